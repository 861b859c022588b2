"""`--reuse`: a new study takes an earlier one's rows."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aces_gym import load_scenario
from aces_gym.envs import Game
from aces_gym.study import ResultFolder, run_study, verify_folder
from aces_gym.study.results import rows
from aces_gym.study.results.folder import episode_file
from tests.study.support import EXPERIMENT, command, rows_of, write_experiment
from tests.support import SMALL_SCENARIO

pytestmark = pytest.mark.slow


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def forge(path, change):
    """With a checksum that fits."""
    table = pq.read_table(path)
    table = pa.Table.from_pylist(list(map(change, table.to_pylist())), table.schema)
    facts = json.loads(table.schema.metadata[b"aces_gym"]) | {"rows_sha256": rows.checksum(table)}
    pq.write_table(table.replace_schema_metadata({"aces_gym": json.dumps(facts)}), path)


def test_a_larger_study_takes_the_rows_and_equals_a_fresh_one(study, tmp_path, capsys):
    text = EXPERIMENT.replace("episodes: 7", "episodes: 9").replace("a-random", "b, method: m")
    file, before = write_experiment(tmp_path, text.replace("agent:\n", "agent:\n  - sleep\n")), contents(study.out)
    result = run_study(file, tmp_path / "new", reuse=study.out, check=0)
    assert (result.reused, result.played) == (26, 10)  # a user's code can't go on from a shorter trial
    assert "Reused 26 of 54 episodes" in capsys.readouterr().err
    assert contents(study.out) == before
    assert verify_folder(tmp_path / "new", check=0).problems == []

    fresh = tmp_path / "fresh"
    shutil.copytree(tmp_path / "new", fresh, ignore=shutil.ignore_patterns("episodes"))
    assert run_study(file, fresh, check=0).summary.reused == {}
    assert rows_of(tmp_path / "new") == rows_of(fresh)
    assert result.summary.reused == {ResultFolder(study.out).header.plan_id: 26}
    page = (tmp_path / "new/report.html").read_text()
    assert "26 episodes were taken from" in page
    assert "No episode has been replayed on CybORG" in page  # the earlier study's proof is not this one's


def test_rows_that_fail_a_check_are_played_anew(study, tmp_path, capsys):
    earlier = study.copy(tmp_path / "earlier")
    files = [earlier / episode_file(trial) for trial in ResultFolder(earlier).trials]
    forge(files[1], lambda row: row | {"score": 0.5})
    files[2].write_bytes(b"damaged")
    failure = {"status": "failed", "error": "an outage"} | dict.fromkeys(
        ["score", "confidentiality", "availability", "action_cost"]
    )
    forge(files[3], lambda row: row | failure if row["episode"] == 1 else row)
    records = json.loads((earlier / "inputs/agents.json").read_text())
    records["noisy"]["sources"] = dict.fromkeys(records["noisy"]["sources"], "0" * 64)
    (earlier / "inputs/agents.json").write_text(json.dumps(records))

    result = run_study(study.file, study.unplayed(tmp_path / "new"), reuse=[earlier], check=0)
    said = capsys.readouterr().err
    assert result.reused == 14 - 3 - 1 - 1
    assert "its score is 0.5, and its seed and actions give" in said
    assert f"Agent noisy takes no rows from {earlier}: its module" in said
    assert rows_of(tmp_path / "new") == rows_of(study.out)


def test_an_agent_whose_data_has_changed_for_the_second_network_only_takes_no_rows(tmp_path, capsys):
    (tmp_path / "a.py").write_text(
        "class A:\n"
        "    def __init__(self, game, rng): self.action = int(open(f'unlisted-{len(game.hosts)}').read())\n"
        "    def act(self, observation): return self.action\n"
    )
    (tmp_path / "e.yaml").write_text(
        f"episodes: 3\nsteps: 4\nagent: ['a.py:A', sleep]\nscenario: [cage2, {SMALL_SCENARIO}]"
    )
    sizes = {}
    for name in ("cage2", SMALL_SCENARIO):
        scenario = load_scenario(name)
        sizes[scenario.digest] = len(Game(scenario).hosts)
        (tmp_path / f"unlisted-{sizes[scenario.digest]}").write_text("0")
    run_study(tmp_path / "e.yaml", tmp_path / "first", check=0)
    (tmp_path / f"unlisted-{sizes[ResultFolder(tmp_path / 'first').inputs.networks[1].digest]}").write_text("2")
    result = run_study(tmp_path / "e.yaml", tmp_path / "second", reuse=tmp_path / "first", check=0)
    assert result.reused == 6  # sleep's
    assert f"Agent a.py:A takes no rows from {tmp_path / 'first'}: it plays otherwise" in capsys.readouterr().err
    played = [row["actions"][0] for row in rows_of(tmp_path / "second") if row["agent"] != "sleep"]
    assert sorted(played) == [0, 0, 0, 2, 2, 2]


def test_the_same_code_in_another_root_is_another_agent(tmp_path):
    """It doesn't repeat itself, so no check could tell that it reads other weights."""
    for root, action in ("a", 2), ("b", 3):
        (tmp_path / root).mkdir()
        (tmp_path / root / "unlisted").write_text(str(action))
        (tmp_path / root / "a.py").write_text(
            "import os\n"
            "class A:\n"
            "    def __init__(self, game, rng): self.actions = iter([int(open('unlisted').read())])\n"
            "    def act(self, observation): return next(self.actions, os.urandom(1)[0] % 100)\n"
        )
        (tmp_path / "e.yaml").write_text(f"episodes: 2\nsteps: 6\nagent: {{agent: 'a.py:A', root: {root}}}")
        run_study(tmp_path / "e.yaml", tmp_path / f"out-{root}", reuse=list(tmp_path.glob("out-a")), check=0)
        assert {row["actions"][0] for row in rows_of(tmp_path / f"out-{root}")} == {action}


@pytest.mark.parametrize(
    ("earlier", "more", "message"),
    [
        (Path(__file__).with_name("format-1"), [], "was played by aces-gym 0.1.0 in format 1"),
        ("nowhere", [], "is not a result folder"),
        (Path(__file__).with_name("format-2"), ["--via", "aces"], "can't go with --via aces"),
    ],
)
def test_a_folder_that_cannot_serve_is_refused_at_once(study, tmp_path, earlier, more, message):
    result = command("run", study.file, "--out", tmp_path / "out", "--reuse", earlier, *more)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert not (tmp_path / "out").exists()


def test_the_new_folder_is_outside_the_earlier(study):
    result = command("run", study.file, "--out", study.out / "new", "--reuse", study.out)
    assert (result.exit_code, "--out must be outside it" in result.stderr) == (2, True)
