"""`evaluate`, `load_results`, the table of steps, and agents' notes."""

import base64
import json
import random
import runpy
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import aces_gym
from aces_gym import AcesGymError, InputError, evaluate, load_results
from aces_gym.study import evaluation, run_study, verify_folder
from tests.study.support import command, rows_of

PARTS = ("confidentiality", "availability", "action_cost")
KEYS = {"seed": 7, "episodes": 7, "block": 3, "red": ["b_line", "meander"], "steps": 12}
TALKER = """
import os

class Talker:
    def __init__(self, game, rng):
        self.step, self.rng = 0, rng

    def act(self, observation):
        self.step += 1
        said = f"step {self.step}: <b>\\x1b[2J{os.environ['MADE_UP_API_KEY']}\\nsecond line"
        self.step_note = None if self.step == 2 else said
        return int(self.rng.integers(145))
"""


def without(rows, *names):
    return [{name: value for name, value in row.items() if name not in names} for row in rows]


def test_evaluate_gives_a_studys_rows_and_statistics(study, monkeypatch):
    monkeypatch.chdir(study.file.parent)
    agents = [
        {"agent": "random", "label": "a-random"},
        {"agent": "agents/noisy.py:Noisy", "label": "noisy", "files": "agents/*.txt"},
    ]
    ours, stored = evaluate(agents, name="test", **KEYS), load_results(study.out)
    added = ("network", "method", "training", "trained_steps")
    assert without(stored.episodes.to_pylist(), *added) == rows_of(study.out)
    assert without(ours.episodes.to_pylist(), "plan_entry_id") == without(stored.episodes.to_pylist(), "plan_entry_id")
    written = json.loads((study.out / "summary.json").read_text())
    for key in ("cells", "totals", "paired"):
        assert ours.summary[key] == stored.summary[key] == written[key]
    assert ours.steps() == stored.steps()


def test_a_class_scores_as_its_file_does_and_leaves_the_callers_generators_alone(tmp_path):
    file = tmp_path / "drawing.py"
    file.write_text(
        "import random, numpy as np\n"
        "class Drawing:\n"
        "    def __init__(self, game, rng): self.rng = rng\n"
        "    def act(self, _): return int(self.rng.integers(50) + random.randrange(40) + np.random.randint(40))\n"
    )
    before = random.getstate(), np.random.get_state()[1].tolist()
    given = evaluate(runpy.run_path(str(file))["Drawing"], **KEYS)
    assert (random.getstate(), np.random.get_state()[1].tolist()) == before
    assert given.episodes == evaluate({"agent": f"{file}:Drawing", "label": "Drawing"}, **KEYS).episodes
    assert given.score == pytest.approx(pc.sum(given.episodes["score"]).as_py() / 7)


def test_evaluate_loads_no_raes_and_writes_nothing(tmp_path):
    code = "import sys, aces_gym; print(aces_gym.evaluate('triage', episodes=3)); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "triage" in printed.stdout and "±" in printed.stdout
    assert not {"raes", "raes_contracts", "torch", "matplotlib"} & set(printed.stdout.split())
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "keys",
    [
        {"red": ["b_line", "meander", "sleep", "pathfinder"]},
        {"red": "meander", "rules": "repaired", "restore_steps": 3, "decoy_cost": 0.3, "miss_rate": 0.2, "green": True},
        {"scenario": ["suite:test/3", "suite:test/4"], "red": "b_line"},
    ],
)
def test_each_episodes_steps_add_up_to_its_score(keys):
    results = evaluate(["random", "triage"], episodes=5, steps=40, **keys)
    sums = results.steps().group_by("episode_id").aggregate([(name, "sum") for name in ("reward", *PARTS)])
    by_id = {row["episode_id"]: row for row in sums.to_pylist()}
    assert len(by_id) == len(results.episodes) and len(results.steps()) == 40 * len(by_id)
    for row in results.episodes.to_pylist():
        found = [by_id[row["episode_id"]][f"{name}_sum"] for name in ("reward", *PARTS)]
        assert found == pytest.approx([row[name] for name in ("score", *PARTS)])


@pytest.mark.parametrize("agent", ["react-remove", "triage"])
def test_the_steps_tell_what_real_cyborg_does(agent):
    results = evaluate(agent, red="meander", steps=70, episodes=1, seed=3)
    (row,), steps = results.episodes.to_pylist(), results.steps().to_pylist()
    env = gym.make("aces_gym/Cage2-v0", red="meander", steps=70, engine="cyborg").unwrapped
    env.reset(seed=row["seed"])
    held = {"user0"}
    for step, action in zip(steps, row["actions"], strict=True):
        observation, reward, *_ = env.step(action)
        truth, shown = env.truth(), env.project(observation).hosts
        verb, _, host = env.game.actions[action].partition(" ")
        assert (step["blue_action"], step["reward"]) == (env.game.actions[action], pytest.approx(reward))
        assert step["red_action"] == truth.red_action
        assert step["shown_exploit"].split() == [name for name in shown if shown[name].activity == "exploit"]
        if verb in ("remove", "restore"):
            assert (step["blue_result"] == "host was clean") == (host not in held)
        held = {name for name, one in truth.hosts.items() if one.red_access != "none"}
        assert set(step["held"].split()) == held
        if step["blue_result"] == "red stayed":
            assert host in held
    assert "evicted red" in {step["blue_result"] for step in steps}


def test_steps_are_filtered_and_come_in_parts(monkeypatch):
    results = evaluate(["sleep", "triage"], red=["b_line", "meander"], steps=20, episodes=4)
    whole = results.steps()
    assert results.steps(agent="triage", red=["meander"]) == whole.filter(
        (pc.field("agent") == "triage") & (pc.field("red") == "meander")
    )
    low = results.episodes.filter(pc.field("score") < -20)["episode_id"]
    assert 0 < len(low) < 16
    assert set(results.steps(pc.field("score") < -20)["episode_id"].to_pylist()) == set(low.to_pylist())
    assert results.steps(status="failed") == whole.slice(0, 0)
    assert (
        results.steps(episode=np.arange(4), episode_id=results.episodes["episode_id"], red={"b_line", "meander"})
        == whole
    )
    with pytest.raises(InputError, match="no episode has the agent 'triaje'; did you mean 'triage'"):
        results.steps(agent=["sleep", "triaje"])
    with pytest.raises(InputError, match=r"no column 'agnet'.*agent"):
        results.steps(agnet="sleep")
    with pytest.raises(InputError, match="doesn't fit"):
        results.steps(pc.field("step") == 1)
    monkeypatch.setattr(evaluation, "MAX_STEPS_AT_ONCE", 100)
    with pytest.raises(InputError, match="steps_in_parts"):
        results.steps()
    parts = list(results.steps_in_parts())
    assert len(parts) == 4 and pa.concat_tables(parts) == whole


def test_a_failure_is_no_score_and_its_steps_go_as_far_as_it_went():
    class Tiring:
        def __init__(self, game, rng):
            self.left = 3

        def act(self, observation):
            self.left -= 1
            return 0 if self.left >= 0 else 1 / 0

    results = evaluate(Tiring, episodes=2, steps=10)
    assert results.episodes["score"].null_count == 2 and results.steps()["step"].to_pylist() == [1, 2, 3] * 2
    with pytest.raises(AcesGymError, match=r"2 episodes have no score.*ZeroDivisionError"):
        _ = results.score


@pytest.mark.parametrize(
    ("agent", "keys", "cause"),
    [
        ("sleep", {"epsiodes": 3}, "episodes"),
        ("sleep", {"episodes": 0}, "episodes"),
        ("slepe", {}, "sleep"),
        (object(), {}, "its class or its saved file"),
        (lambda observation: 0, {}, "is a class"),
        ({"agent": "siege", "args": {"host": {1: 2}}}, {}, "are text, and 1 is not"),
        ("sleep", {"miss_rate": float("nan")}, "can't hold"),
        ("sleep", {"time_limit": 0}, "time_limit"),
    ],
)
def test_bad_keywords_are_refused_by_name(agent, keys, cause):
    with pytest.raises(InputError, match=cause):
        evaluate(agent, **keys)


def test_in_a_notebook_results_are_a_table_and_a_label_stays_text():
    shown = evaluate({"agent": "sleep", "label": "<script>x"}, episodes=2, steps=3)._repr_html_()
    assert "<table" in shown and "&lt;script&gt;x" in shown and "<script" not in shown


@pytest.mark.parametrize("name", ["format-1", "format-2-released"])
def test_a_released_folder_has_steps(name):
    (folder,) = (path.parents[1] for path in (Path(__file__).parent / name).rglob("inputs/study.json"))
    results = aces_gym.load_results(folder)
    assert pc.sum(results.steps()["reward"]).as_py() == pytest.approx(pc.sum(results.episodes["score"]).as_py())


def test_a_batch_agent_has_a_note_for_each_episode():
    class Numbering:
        def __init__(self, game, rngs):
            self.step_note = [f"{rng.integers(10**9)}" for rng in rngs]

        def act_batch(self, observations):
            return np.zeros(len(observations), int)

    class One(Numbering):
        def act_batch(self, observations):
            self.step_note = "for all"
            return super().act_batch(observations)

    notes = evaluate(Numbering, episodes=3, steps=2).steps()["note"].to_pylist()
    assert notes[::2] == notes[1::2] and len(set(notes)) == 3
    assert evaluate(Numbering, episodes=3, steps=2, block=1).steps()["note"].to_pylist() == notes
    assert evaluate(One, episodes=3, steps=2).steps()["note"].to_pylist() == ["for all"] * 6


@pytest.mark.parametrize("before", ["", "Bearer ", "user:"])
def test_a_key_in_base_64_is_taken_from_a_note(monkeypatch, before):
    monkeypatch.setenv("MADE_UP_API_KEY", key := "made-up-key-0123456789")

    class Quoting:
        def __init__(self, game, rng):
            self.step_note = base64.b64encode(f"{before}{key}!".encode()).decode()

        def act(self, observation):
            return 0

    (note,) = evaluate(Quoting, episodes=1, steps=1).steps()["note"].to_pylist()
    assert len(note.replace("<MADE_UP_API_KEY>", "")) <= len(before) * 4 / 3 + 8


@pytest.mark.slow
def test_notes_are_stored_without_secrets_and_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("MADE_UP_API_KEY", "made-up-key-0123456789")
    (tmp_path / "talker.py").write_text(TALKER)
    (tmp_path / "talk.yaml").write_text("agent: [talker.py:Talker, sleep]\nepisodes: 2\nsteps: 3\n")
    out = tmp_path / "out"
    assert run_study(tmp_path / "talk.yaml", out, check=0).ok
    results = load_results(out)
    first, second, third = results.steps(agent="talker.py:Talker", episode=0).to_pylist()
    assert first["note"].startswith("step 1: <b>") and first["note"].endswith("<MADE_UP_API_KEY>\nsecond line")
    assert second["note"] is None and third["note"].startswith("step 3") and "\x1b" not in third["note"]
    assert results.steps(agent="sleep")["note"].null_count == 6
    shown = command("replay", out, first["episode_id"]).output
    assert shown.count("Blue's note: step") == 2 and "<MADE_UP_API_KEY>" in shown
    assert "made-up-key" not in repr(rows_of(out)) + shown
    assert verify_folder(out, check=0).problems == []
