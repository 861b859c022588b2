"""Failures are never scores, and never take other episodes with them."""

import csv
import json
import shutil
from collections import defaultdict

import pytest

from aces_gym.scenario import CAGE2
from aces_gym.study import run_study, verify_folder
from tests.study.support import command, rows_of, write_experiment

pytestmark = pytest.mark.slow

FAULTS = """\
episodes: 8
steps: 5
agent:
  - {agent: "agents/faulty.py:Faulty", label: sound}
  - {agent: "agents/faulty.py:Faulty", label: raise, args: {fault: raise}}
  - {agent: "agents/faulty.py:Faulty", label: hang, args: {fault: hang}}
  - {agent: "agents/faulty.py:Faulty", label: exit, args: {fault: exit}}
  - {agent: "agents/faulty.py:Faulty", label: invalid, args: {fault: invalid}}
  - {agent: "agents/faulty.py:FaultyBatch", label: batch}
"""


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    folder = tmp_path_factory.mktemp("faulty")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAULTY_API_KEY", "sk-very-secret")
        file = write_experiment(folder, FAULTS)
        result = command("run", file, "--out", folder / "out", "--time-limit", 2, "--check", 1)
    by_agent = defaultdict(list)
    for row in rows_of(folder / "out"):
        by_agent[row["agent"]].append(row)
    return result, folder / "out", by_agent


@pytest.mark.parametrize(
    ("agent", "reason"),
    [
        (
            "raise",
            "the agent raised RuntimeError: <b>=1+1</b> ?[2J <FAULTY_API_KEY> <object object> (faulty.py, line 19)",
        ),
        ("hang", "the agent exceeded the time limit of 2 s; see --time-limit"),
        ("exit", "the agent's process exited with status 3"),
        ("invalid", "invalid action: an action is a whole number from 0 to 144, not 145"),
        ("batch", "invalid action: an action is a whole number from 0 to 144, not 145"),
    ],
)
def test_a_fault_fails_its_own_episode_only(faulty, agent, reason):
    _, _, rows = faulty
    assert {row["status"] for row in rows[agent]} == {"completed", "failed"}
    for row, sound, invalid in zip(rows[agent], rows["sound"], rows["invalid"], strict=True):
        assert row["status"] == invalid["status"]
        if row["status"] == "failed":
            assert (row["score"], row["error"], row["actions"]) == (None, reason, sound["actions"][:2])
        else:
            assert (row["score"], row["error"], row["actions"]) == (sound["score"], None, sound["actions"])


def test_failures_are_shown_wherever_scores_are(faulty):
    result, out, rows = faulty
    failed = sum(row["status"] == "failed" for row in rows["raise"])
    assert result.exit_code == 1
    assert "thinking" not in result.stdout
    for text in (
        result.stdout,
        *((out / name).read_text() for name in ("report.html", "tables/results.md", "tables/results.tex")),
    ):
        assert text.count(f"({failed} failed)") >= 10  # five agents' cells and totals
    totals = {total["agent"]: total for total in json.loads((out / "summary.json").read_text())["totals"]}
    assert [totals["raise"][key] for key in ("rank", "score", "failed")] == [None, None, failed]
    assert totals["sound"]["rank"] == 1
    table = list(csv.DictReader((out / "tables/results.csv").read_text().splitlines()))
    assert [(row["failed"], bool(row["mean"])) for row in table if row["agent"] == "raise"] == [
        (str(failed), True),
        (str(failed), False),
    ]


def test_an_error_text_stays_text_and_holds_no_secret(faulty):
    result, out, _ = faulty
    assert "&lt;b&gt;=1+1" in (out / "report.html").read_text()
    assert "\x1b" not in result.stdout
    assert not any(b"very-secret" in path.read_bytes() for path in out.rglob("*.*"))


def test_counters_are_stored_and_shown(faulty):
    result, out, rows = faulty
    assert {tuple(row["counters"]) for row in rows["sound"]} == {(("steps", 5),)}
    assert ["sound", "steps", "40", "5.00"] in [line.split() for line in result.stdout.splitlines()]
    assert "<td>40</td><td>5.00</td>" in (out / "report.html").read_text()


def test_retry_failed_keeps_completed_rows_and_heals_the_others(faulty, tmp_path, monkeypatch):
    _, source, rows = faulty
    file, out = source.with_name("experiment.yaml"), shutil.copytree(source, tmp_path / "out")
    sound_and_batch = {"shard": (1, 5), "check": 0}
    assert run_study(file, out, **sound_and_batch).played == 0
    monkeypatch.setenv("FAULTY_SHARE", "1")  # the outage has spread to every episode
    assert run_study(file, out, retry_failed=True, **sound_and_batch).played == 1
    assert rows_of(out) == rows_of(source)
    monkeypatch.setenv("FAULTY_SHARE", "0")
    assert run_study(file, out, retry_failed=True, **sound_and_batch).played == 1
    healed = [(row["score"], row["actions"]) for row in rows_of(out) if row["agent"] == "batch"]
    assert healed == [(row["score"], row["actions"]) for row in rows["sound"]]


def test_where_cyborg_crashes_the_rest_of_the_block_goes_on(tmp_path, capsys):
    """B_line finds no way on if it begins with user1 or user2, and these reveal no server."""
    hosts = {host.name: host for host in CAGE2.hosts}
    for name in ("user1", "user2"):
        own = tuple(reveal for reveal in hosts[name].reveals if reveal.host == name)
        hosts[name] = hosts[name].model_copy(update={"reveals": own})
    (tmp_path / "inputs").mkdir()
    scenario = CAGE2.model_copy(update={"hosts": tuple(hosts.values())})
    (tmp_path / "inputs/scenario.json").write_text(scenario.model_dump_json())
    file = write_experiment(tmp_path, "{agent: random, episodes: 12, steps: 16, scenario: inputs/scenario.json}")

    result = run_study(file, tmp_path / "out")
    assert "b_line crashes in some episodes" in capsys.readouterr().err
    crashed = [row for row in rows_of(tmp_path / "out") if row["status"] == "failed"]
    assert 0 < len(crashed) == result.failed < 12
    for row in crashed:
        assert row["error"].startswith(f"CybORG crashes at step {len(row['actions'])}")
        assert row["score"] is None
    assert (len(result.checked.episode_ids), result.checked.differences) == (12, [])
    verdict = verify_folder(tmp_path / "out", check=0)
    assert (verdict.problems, verdict.failed) == ([], len(crashed))


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        ("agents/faulty.py:Fautly", "has no class Fautly; did you mean 'Faulty'?"),
        ("{agent: 'agents/faulty.py:Faulty', args: {falt: 1}}", "unexpected keyword argument 'falt'"),
        ("broken.py:Agent", "SyntaxError: invalid syntax (broken.py, line 1)"),
        ("{agent: sleep, args: {depth: 1}}", "unexpected keyword argument 'depth'"),
    ],
)
def test_an_agent_that_cannot_be_loaded_is_bad_input_and_writes_nothing(tmp_path, agent, cause):
    (tmp_path / "broken.py").write_text("class")
    result = command("run", write_experiment(tmp_path, f"agent: {agent}"), "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert cause in result.stderr
    assert not (tmp_path / "out").exists()
