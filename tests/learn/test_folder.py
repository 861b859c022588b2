"""A training's folder holds the game that was asked for, is checked, and gives nothing private away."""

import importlib
import json
import re
import shutil
import sys
import traceback
from dataclasses import replace
from pathlib import Path

import pytest
from filelock import FileLock

from aces_gym import InputError
from aces_gym.agents import AgentError
from aces_gym.learn import Recipe, train, training
from aces_gym.learn.cage2.games import usual_opponents
from aces_gym.study import read_experiment
from tests.learn.support import stopped
from tests.study.support import command
from tests.support import SMALL_SCENARIO

STORED = Path(__file__).with_name("format-1-trainings")
TINY = {"recipe": Recipe(envs=4, width=4, minibatch=20), "episode_steps": 10, "steps": 160}
RELEASED = TINY | {"mixture": {"green": [False, True]}}  # as the stored trainings were made


def options_of(done):
    return json.loads(done.policy.with_name("training.json").read_bytes())["options"]


def test_the_trainings_of_a_release_open_and_go_on(tmp_path):
    """Never write these fixtures anew."""
    folder = shutil.copytree(STORED, tmp_path / "stored")
    before = (folder / "finished/policy.safetensors").read_bytes()
    finished, resumed = (train(folder / name, **RELEASED) for name in ("finished", "stopped"))
    assert (finished.steps, finished.policy.read_bytes()) == (160, before)
    assert (resumed.steps, [point.score for point in resumed.curve[:2]]) == (
        160,
        [one.score for one in finished.curve[:2]],
    )
    assert "green" not in options_of(resumed)["env"]  # which the mixture draws


@pytest.mark.parametrize(
    ("stated", "against"),
    [("RedMeanderAgent", ["meander"]), ("B_lineAgent", ["b_line"]), ("SleepAgent", ["b_line", "meander"])],
)
def test_a_files_attacker_is_the_opponent(tmp_path, stated, against):
    start, _, rest = SMALL_SCENARIO.read_text().rpartition("agent_type: SleepAgent")
    (file := tmp_path / "network.yaml").write_text(f"{start}agent_type: {stated}{rest}")
    assert options_of(train(tmp_path / "a", scenario=file, **TINY))["against"] == against
    if against == ["meander"]:
        assert command("convert", file, "--out", tmp_path / "network.sdl.yaml").exit_code == 0
        assert usual_opponents("blue", tmp_path / "network.sdl.yaml") == against
        with pytest.raises(InputError, match="all name the same attacker"):
            train(tmp_path / "b", scenario=[file, "cage2"], **TINY)


CELL = """
LATE = {late}
class Attacker:
    def __init__(self, game, rng): self.steps = 0
    def act(self, observation):
        self.steps += 1
        return LATE if self.steps > 99 else int(open(WEIGHTS).read())
"""


def test_an_opponent_that_has_changed_is_noticed_without_a_file_too(tmp_path):
    def attacker(late=0):
        exec(compile(CELL.format(late=late), "<cell>", "exec"), names := {"WEIGHTS": str(tmp_path / "weights")})
        return names["Attacker"]

    (tmp_path / "weights").write_text("0")
    first = train(tmp_path / "out", against=attacker(), **TINY)
    assert train(tmp_path / "out", against=attacker(), **TINY) == first
    with pytest.raises(InputError, match="the opponent Attacker has changed in its value of LATE"):
        train(tmp_path / "out", against=attacker(late=1), **TINY)
    (tmp_path / "weights").write_text("4")
    (tmp_path / "pathfinder.py").write_text(
        "from aces_gym.agents.builtin.pathfinder import Pathfinder\n"
        "class Tuned(Pathfinder):\n"
        "    def act_batch(self, seen):\n"
        f"        return super().act_batch(seen) * (open({str(tmp_path / 'weights')!r}).read() == '4')\n"
    )
    train(tmp_path / "file", against=f"{tmp_path}/pathfinder.py:Tuned", **TINY)
    (tmp_path / "weights").write_text("5")
    with pytest.raises(InputError, match="has changed in its play"):
        train(tmp_path / "file", against=f"{tmp_path}/pathfinder.py:Tuned", **TINY)


NOTEBOOK = """
import torch
CALLS = []
class Attacker:
    built, PLAN = 0, [0, 0, 0]
    def __init__(self, game, rng): Attacker.built += 1
    @torch.no_grad()
    def act(self, observation):
        CALLS.append(None)
        return self.PLAN[0] if observation is not None else 7
"""


@pytest.mark.parametrize(("old", "new", "part"), [("else 7", "else 8", "code"), ("0, 0]", "0, 1]", "Attacker.PLAN")])
def test_an_edit_that_no_sample_shows_is_noticed_and_a_counter_is_no_edit(tmp_path, old, new, part):
    def attacker(cell):
        exec(compile(cell, "<cell>", "exec"), names := {})
        return names["Attacker"]

    same = attacker(NOTEBOOK)
    assert train(tmp_path, against=same, **TINY) == train(tmp_path, against=same, **TINY)
    with pytest.raises(InputError, match=f"has changed in its .*{part}"):
        train(tmp_path, against=attacker(NOTEBOOK.replace(old, new)), **TINY)


def test_an_edited_module_that_the_user_has_imported_too_is_noticed(tmp_path, monkeypatch):
    (tmp_path / "common_part.py").write_text("RARE = 0")
    (tmp_path / "red.py").write_text(
        "import common_part\nclass Red:\n    def __init__(self, game, rng): ...\n    def act(self, seen): return 0\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(sys.modules, "common_part", importlib.import_module("common_part"))
    train(tmp_path / "out", against=f"{tmp_path}/red.py:Red", **TINY)
    (tmp_path / "common_part.py").write_text("RARE = 1")
    with pytest.raises(InputError, match="has changed in its files"):
        train(tmp_path / "out", against=f"{tmp_path}/red.py:Red", **TINY)


def test_a_damaged_or_foreign_state_or_policy_is_named(tmp_path):
    ours, theirs = (stopped(tmp_path / str(seed), seed=seed, **TINY) for seed in range(2))
    state = (ours / "state.pt").read_bytes()
    (ours / "state.pt").write_bytes(
        state[: len(state) // 2] + bytes([state[len(state) // 2] ^ 1]) + state[len(state) // 2 + 1 :]
    )
    with pytest.raises(InputError, match=r"state\.pt is damaged"):
        train(ours, **TINY)
    for name in ("state.pt", "curve.csv"):
        shutil.copy(theirs / name, ours)
    with pytest.raises(InputError, match="the state of another training"):
        train(ours, **TINY)

    policy = train(theirs, seed=1, **TINY).policy
    whole = policy.read_bytes()
    for content, cause in [(whole[:-9], "is damaged"), (min(theirs.glob("checkpoints/*")).read_bytes(), "is not this")]:
        policy.write_bytes(content)
        with pytest.raises(InputError, match=f"policy.safetensors {cause}"):
            train(theirs, seed=1, **TINY)
    policy.unlink()
    assert train(theirs, seed=1, **TINY).policy.read_bytes() == whole


def test_a_run_that_failed_at_its_first_step_does_not_block_the_corrected_one(tmp_path):
    stopped(tmp_path, **TINY)
    record = json.loads((tmp_path / "training.json").read_text())
    (tmp_path / "training.json").write_text(json.dumps(record | {"steps": 0}))
    assert (
        train(tmp_path, seed=3, **TINY).policy.read_bytes()
        == train(tmp_path / "fresh", seed=3, **TINY).policy.read_bytes()
    )


def test_long_episodes_get_fewer_in_a_round(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "_ROUND_BYTES", 1 << 20)
    recipe = replace(TINY["recipe"], envs=64)
    short, long = (train(tmp_path / str(n), form="flat", recipe=recipe, episode_steps=n, steps=1) for n in (10, 200))
    assert (short.steps, options_of(long)["recipe"]["envs"]) == (640, long.steps // 200)
    assert long.steps <= 1200
    monkeypatch.setattr(training, "_ROUND_BYTES", 1 << 10)  # as for a folder of a release that had no bound
    assert train(tmp_path / "10", form="flat", recipe=recipe, episode_steps=10, steps=1) == short


LEAKY = """
import os
{top}
class Leaky:
    def __init__(self, game, rng): ...
    def act(self, observation): raise ValueError(os.environ["LAB_API_KEY"])
"""


@pytest.mark.parametrize("top", ["", "raise ValueError(os.environ['LAB_API_KEY'])"])
def test_an_opponents_error_shows_no_secret_and_leaves_no_obstacle(tmp_path, monkeypatch, top):
    monkeypatch.setenv("LAB_API_KEY", "very-secret-value")
    (tmp_path / "leaky.py").write_text(LEAKY.format(top=top))
    result = command("train", "--out", tmp_path / "out", "--against", f"{tmp_path}/leaky.py:Leaky", "--steps", 1)
    assert (result.exit_code != 0, "<LAB_API_KEY>" in result.output, "very-secret" in result.output) == (
        True,
        True,
        False,
    )
    with pytest.raises((AgentError, InputError)) as error:
        train(tmp_path / "out", against=f"{tmp_path}/leaky.py:Leaky", **TINY)
    assert "very-secret" not in "".join(traceback.format_exception(error.value))
    assert train(tmp_path / "out", **TINY).steps == 160


def test_one_attack_runs_in_a_folder_at_a_time(tmp_path):
    with FileLock(tmp_path / ".lock"):
        assert "another attack is running" in command("attack", "sleep", "--out", tmp_path, "--steps", 1).output


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["train", "--steps", 0], "--steps: expected a whole number"),
        (["train", "--episode-steps", 0], "--episode-steps"),
        (["train", "--rules", "old"], "--rules: there is no rule set"),
        (["attack", "sleep", "--minutes", -3], "'--minutes': give a number above 0, not -3"),
    ],
)
def test_an_error_names_the_option(tmp_path, options, cause):
    result = command(*options, "--out", tmp_path / "out")
    assert (result.exit_code, cause in re.sub(r"\x1b\[[0-9;]*m", "", result.output)) == (2, True), result.output


def test_a_missing_library_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "threadpoolctl", None)
    assert "needs threadpoolctl: install aces-gym with the extra 'train'" in command("train", "--out", tmp_path).output


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two finished trainings with a rival each, and a killed one outside their pattern."""
    folder = tmp_path_factory.mktemp("runs")
    for seed in range(2):
        train(folder / f"runs/ours-{seed}", seed=seed, **TINY)
        shutil.copytree(folder / f"runs/ours-{seed}", folder / "rival", dirs_exist_ok=True)
        shutil.copytree(folder / "rival", folder / f"runs/ours-{seed}/rivals/rival-1")
    stopped(folder / "killed", at=0.25, seed=2, **TINY)
    return folder


def method(folder, pattern):
    (folder / "e.yaml").write_text(f"agent: {{agent: '{pattern}', method: ours}}")
    return read_experiment(folder / "e.yaml").inputs.agents


def test_a_pattern_takes_each_policy_of_a_training_once_and_no_rival(runs):
    specs = method(runs, "runs/ours-*/**/*.safetensors")
    assert [(spec.training, spec.trained_steps) for spec in specs] == [
        (f"seed {seed}", steps) for seed in range(2) for steps in (40, 80, 120, 160)
    ]
    assert specs[3].agent.endswith("policy.safetensors")


@pytest.mark.parametrize("pattern", ["runs/ours-*/**/*.safetensors", "runs/*/policy.safetensors"])
def test_a_killed_training_is_neither_counted_nor_dropped(runs, tmp_path, pattern):
    folder = shutil.copytree(runs, tmp_path / "copy")
    (folder / "killed").rename(folder / "runs/ours-2")
    with pytest.raises(InputError, match="the training in runs/ours-2 is not finished"):
        method(folder, pattern)
    (folder / "runs/ours-2/training.json").unlink()  # as when only its policies were copied
    with (
        pytest.raises(InputError, match="ends after 40 of its 160 steps")
        if "**" in pattern
        else pytest.warns(match="ours-2")
    ):
        method(folder, pattern)
