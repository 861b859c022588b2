"""A CAGE-4 study in a result folder: its rows on every route, its checks and its report."""

import html
import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import aces_gym
from aces_gym import cage4
from aces_gym.cage4 import AGENTS, PARTS
from aces_gym.study import ResultFolder, merge_folders, read_experiment, run_study, verify_folder
from aces_gym.study.results.folder import episode_file
from aces_gym.study.results.rows import checksum
from tests.study.support import Study, command, wait_for

STORED = Path(__file__).with_name("format-3")
EXPERIMENT = """\
scenario: cage4
episodes: 3
block: 2
steps: 60
agent: [warden, random, {agent: "agents/talking.py:Talker", label: talker, method: talking}]
"""


def rows_of(folder):
    return pq.read_table(folder / "episodes").sort_by([("agent", "ascending"), ("episode", "ascending")]).to_pylist()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cage4")
    shutil.copytree(Path(__file__).with_name("agents"), folder / "agents")
    (folder / "experiment.yaml").write_text(EXPERIMENT)
    assert run_study(folder / "experiment.yaml", folder / "out").ok
    return Study(folder / "experiment.yaml", folder / "out")


def replayed(row):
    """The env after all but the last of the row's steps."""
    env = cage4.parallel_env(steps=row["steps"], red=row["red"])
    env.reset(seed=row["seed"])
    for actions in row["actions"][:-1]:
        env.step(dict(zip(AGENTS, actions, strict=True)))
    return env


def test_a_row_has_the_challenges_sum_and_its_parts(study):
    rows = rows_of(study.out)
    assert len(rows) == 9 and len({row["seed"] for row in rows}) == 3
    last_steps = []
    for row in rows:
        env = replayed(row)
        assert [row[name] for name in ("score", *PARTS)] == list(env.score[:5])
        last_steps.append(env.step(dict(zip(AGENTS, row["actions"][-1], strict=True)))[1][AGENTS[0]])
        assert not env.agents
    assert any(last_steps)


def test_evaluate_plays_the_same_episodes(study):
    rows = aces_gym.evaluate("warden", scenario="cage4", episodes=3, steps=60).episodes.to_pylist()
    for ours, stored in zip(rows, rows_of(study.out)[-3:], strict=True):
        assert all(ours[name] == stored[name] for name in ("episode_id", "seed", "actions", "score"))


def test_shards_on_two_workers_merge_to_the_same_rows(study, tmp_path):
    shards = [study.unplayed(tmp_path / name) for name in ("first", "second")]
    run_study(study.file, shards[0], shard=(1, 2), workers=2)
    run_study(study.file, shards[1], shard=(2, 2))
    assert merge_folders(shards, tmp_path / "merged").ok
    assert rows_of(tmp_path / "merged") == rows_of(study.out)


@pytest.mark.slow
def test_a_cluster_finishes_a_study_with_the_same_rows(study, tmp_path):
    from distributed import LocalCluster

    out = study.copy(tmp_path / "out")
    for trial in ResultFolder(out).trials[1:]:
        (out / episode_file(trial)).unlink()
    options = {"n_workers": 1, "processes": False, "host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    with LocalCluster(**options) as cluster:
        assert run_study(study.file, out, cluster=cluster.scheduler_address).played == 5
    assert rows_of(out) == rows_of(study.out)


@pytest.mark.slow
def test_a_killed_run_goes_on_to_the_same_rows(study, tmp_path):
    out = study.unplayed(tmp_path / "out")
    with subprocess.Popen([sys.executable, "-m", "aces_gym", "run", study.file, "--out", out]) as process:
        wait_for(lambda: any(out.glob("episodes/*.parquet")))
        process.kill()
    assert process.returncode < 0 and not (out / "report.html").exists()
    assert run_study(study.file, out).ok
    assert rows_of(out) == rows_of(study.out)


def test_a_stored_folder_of_format_3_verifies_and_has_its_steps():
    """Never write this fixture anew."""
    verdict, results = verify_folder(STORED), aces_gym.load_results(STORED)
    assert (verdict.problems, verdict.replayed) == ([], 4)
    assert sum(results.steps()["reward"].to_pylist()) == sum(results.episodes["score"].to_pylist()) < 0
    assert np.any(results.episodes["messages"].to_pylist())


def test_rows_are_reused(study, tmp_path):
    result = run_study(study.file, study.unplayed(tmp_path / "out"), reuse=study.out)
    assert (result.reused, result.played) == (9, 0)
    assert rows_of(tmp_path / "out") == rows_of(study.out)


def test_a_folder_verifies_and_says_that_cyborg_was_not_asked(study):
    verdict = verify_folder(study.out)
    assert (verdict.problems, verdict.replayed, verdict.checked) == ([], 9, None)
    assert "No episode has been replayed on CybORG" in (study.out / "report.html").read_text()
    assert "cage4 has no such engine" in command("verify", study.out, "--check", 2).stderr


@pytest.mark.parametrize(
    ("change", "problem"),
    [
        (lambda row: {"impact": row["impact"] - 1}, "its impact is"),
        (lambda row: {"actions": [[33, 33, 33, 33, 97]] * 59}, "and its seed and actions give"),
        (lambda row: {"actions": [[82, 0, 0, 0, 0]] * 59}, "one of its actions is not from 0 to 81"),
        (lambda row: {"messages": [[0, 0, 0, 0, 256]] * 59}, "one of its messages is not from 0 to 255"),
    ],
)
def test_a_forged_row_is_found(study, tmp_path, change, problem):
    out = study.copy(tmp_path / "out")
    table = pq.read_table(path := out / episode_file(ResultFolder(out).trials[-1]))
    forged = pa.Table.from_pylist([row | change(row) for row in table.to_pylist()], table.schema)
    pq.write_table(forged.replace_schema_metadata({"aces_gym": json.dumps({"rows_sha256": checksum(forged)})}), path)
    (found,) = verify_folder(out).problems
    assert problem in found


def test_the_checksum_covers_the_messages(study, tmp_path):
    out = study.copy(tmp_path / "out")
    table = pq.read_table(path := out / episode_file(ResultFolder(out).trials[-1]))
    for messages, cause in (([[1] * 5] * 59, "don't match their checksum"), ([[0] * 5], "not of the same steps")):
        pq.write_table(pa.Table.from_pylist([table.to_pylist()[0] | {"messages": messages}], table.schema), path)
        with pytest.raises(aces_gym.InputError, match=cause):
            _ = aces_gym.load_results(out).episodes


def test_the_report_splits_the_loss_by_zone_and_phase(study):
    page = (study.out / "report.html").read_text()
    parts = np.mean([replayed(row).score_parts() for row in rows_of(study.out)[:3]], axis=0)
    section = page[page.index("<h3>random</h3>") :].partition("</table>")[0]
    table = np.array(re.findall(r"<td>([0-9.]+)</td>", section), float).reshape(-1, 4)
    np.testing.assert_allclose(table[:-1, :-1], -parts.sum(axis=2).T, atol=0.051)
    assert table[-1, -1] == pytest.approx(-parts.sum(), abs=0.051)
    assert "from agents that are busy" in section
    assert "it has 500 steps against finite_state" in page
    assert list(json.loads((study.out / "summary.json").read_bytes())["methods"]) == ["talking"]


def test_the_reports_experiment_gives_the_same_study(study):
    text = html.unescape(re.search(r"<pre>(name: .*?)</pre>", (study.out / "report.html").read_text(), re.DOTALL)[1])
    (again := study.file.with_name("again.yaml")).write_text(text)
    assert read_experiment(again).inputs == ResultFolder(study.out).inputs


def test_the_steps_are_those_of_the_env(study):
    row = rows_of(study.out)[3]
    steps = aces_gym.load_results(study.out).steps(episode_id=row["episode_id"]).to_pylist()
    env = cage4.parallel_env(steps=60)
    env.reset(seed=row["seed"])
    for step, actions, messages in zip(steps, row["actions"], row["messages"], strict=True):
        observations, rewards, *_ = env.step(dict(zip(AGENTS, actions, strict=True)))
        truth = env.truth()
        assert step["reward"] == (rewards[AGENTS[0]] if env.agents else 0) == sum(step[part] for part in PARTS)
        assert step["phase"] == env.project(observations[AGENTS[0]], AGENTS[0]).phase
        assert step["blue_action_4"] == env.action_names[AGENTS[4]][actions[4]]
        assert int(step["message_1"], 2) == messages[1]
        assert [step[f"red_action_{index}"] for index in range(6)] == [
            None if steps_left else action for action, steps_left in truth.red.values()
        ]
        assert step["hosts_held"] == sum(host.red_access != "none" for host in truth.hosts.values())
    assert [step["note"] for step in steps][: len(row["notes"])] == row["notes"]


def test_an_episode_is_replayed_as_text_and_as_a_timeline(study, tmp_path):
    row = rows_of(study.out)[0]
    shown = command("replay", study.out, row["episode_id"]).stdout
    assert "Step 59 of 59" in shown and shown.endswith(f"score {row['score']}\n")
    assert command("replay", study.out, row["episode_id"], "--timeline", tmp_path / "one.svg").exit_code == 0
    assert f"restore {row['restore']:.0f}" in (tmp_path / "one.svg").read_text()


def test_an_env_walks_through_the_plan(study):
    env, rows = aces_gym.from_plan(study.out), {row["episode_id"]: row for row in rows_of(study.out)}
    row = rows[env.reset()[1]["aces"]["episode_id"]]
    for actions in row["actions"]:
        *_, truncated, info = env.step(actions)
    assert truncated and info["score"]["challenge_total"] == row["score"]


def test_a_folder_holds_one_game(study, tmp_path):
    (other := tmp_path / "other.yaml").write_text("agent: random")
    assert "the game was cage4 and is now cage2" in command("run", other, "--out", study.out).stderr
