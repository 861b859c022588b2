"""Users' agents in their own process, on trials that need no compiled plan."""

import io
import shutil
import textwrap
from contextlib import closing

import pyarrow.parquet as pq
import pytest

from aces_gym import InputError
from aces_gym.scenario import Settings
from aces_gym.study import playing, read_experiment
from aces_gym.study.trials import Trial
from tests.study.support import AGENTS, write_experiment

PICKY = """\
import helpers.choice

class Picky:
    def __init__(self, game, rng): ...
    def act(self, observation):
        return helpers.choice.ACTION
"""


def play(experiment, *blocks):
    """The rows of each block of episodes, played one after the other in one process."""
    (label,) = experiment.bundles
    job = playing.Job(experiment.scenario, "cage2", experiment.bundles, "fast", 100, "0")
    trials = [Trial("entry", "run", 0, label, Settings(steps=6), block, 0, "digest") for block in blocks]
    with closing(playing.Player(job)) as player:
        return [pq.read_table(io.BytesIO(player.play(trial).table)).to_pylist() for trial in trials]


def experiment_with(folder, agent):
    return read_experiment(write_experiment(folder, f"agent: {agent}"))


def agent_from(folder, source, files="[agent.py]"):
    (folder / "agent.py").write_text("import os, random, numpy as np\n" + textwrap.dedent(source))
    return experiment_with(folder, f"{{agent: 'agent.py:Agent', files: {files}}}")


def test_no_variable_lasts_into_the_next_episode(tmp_path):
    source = """
    BUILT = []
    class Agent:
        count = 0
        def __init__(self, seen=[]):
            BUILT.append(self)
            seen.append(1)
            Agent.count += 1
            self.action = len(BUILT) + len(seen) + Agent.count
        def get_action(self, observation, action_space):
            return self.action
    """
    (rows,) = play(agent_from(tmp_path, source), range(3))
    assert [row["actions"] for row in rows] == [[3] * 6] * 3


def test_a_cache_in_a_library_does_not_shift_the_global_generators(tmp_path):
    source = """
    class Agent:
        def __init__(self):
            if not hasattr(np, "cached"):
                np.cached = np.random.rand(4)
        def get_action(self, observation, action_space):
            return np.random.randint(action_space)
    """
    first, second = play(agent_from(tmp_path, source), range(1), range(1))
    assert first == second
    assert first[0]["status"] == "completed"


@pytest.mark.parametrize("call", ["ACTION = read()", ""])
def test_an_agent_cannot_swallow_the_refusal_of_an_unlisted_file(tmp_path, call):
    source = f"""
    def read():
        try:
            return int(open("w.txt").read())
        except Exception:
            return 0
    {call}
    class Agent:
        def get_action(self, observation, action_space):
            return globals()["ACTION"] if "ACTION" in globals() else read()
    """
    (tmp_path / "w.txt").write_text("9")
    ((row,),) = play(agent_from(tmp_path, source), range(1))
    assert row["error"].startswith("w.txt is not among the agent's files")


def test_an_agent_in_a_sibling_folder_is_not_scored_without_its_weights(tmp_path):
    files = {
        "models/w.txt": "9",
        "code/b.py": "from pathlib import Path\nweights = Path(__file__).parent.parent / 'models/w.txt'\n"
        "class B:\n def get_action(self, *_): return int(weights.read_text()) if weights.exists() else 0",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_text(text)
    ((row,),) = play(experiment_with(tmp_path / "experiments", "../code/b.py:B"), range(1))
    assert row["error"].startswith("../models/w.txt is not among the agent's files")


def test_what_an_agent_writes_does_not_last_into_the_next_episode(tmp_path):
    source = """
    class Agent:
        def get_action(self, observation, action_space):
            return int(open("q.txt").read()) + len(os.listdir()) + int(open("r.txt").read())
        def end_episode(self):
            open("q.txt", "w").write("7")
            os.replace("s.txt", "r.txt")
            os.makedirs("logs/today")
            open("new.txt", "w").close()
    """
    for name, text in {"q.txt": "1", "r.txt": "2", "s.txt": "3"}.items():
        (tmp_path / name).write_text(text)
    ((first, second),) = play(agent_from(tmp_path, source, "'?.txt'"), range(2))
    assert (second["status"], second["actions"]) == ("completed", first["actions"])


@pytest.mark.parametrize(
    ("built", "acted"),
    [("0", "np.random.randint(145, size=n)"), ("[random.randrange(145) for _ in rngs]", "self.built")],
)
def test_a_batch_agent_on_a_global_generator_does_not_depend_on_its_batch(tmp_path, built, acted):
    source = f"""
    class Agent:
        def __init__(self, game, rngs):
            self.built = {built}
        def act_batch(self, observations):
            n = len(observations)
            return {acted}
    """
    both, second = play(agent_from(tmp_path, source), range(2), range(1, 2))
    assert both[1:] == second
    assert both[0]["actions"] != both[1]["actions"]


def test_a_batch_agent_on_its_own_generators_stays_in_its_batch(tmp_path):
    source = """
    NETWORK = np.random.rand(4)
    class Agent:
        def __init__(self, game, rngs): ...
        def act_batch(self, observations):
            return [len(observations)] * len(observations)
    """
    assert play(agent_from(tmp_path, source), range(3))[0][0]["actions"] == [3] * 6


def test_an_error_shows_no_secret_and_stores_no_home_folder(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("HOME", str(tmp_path / "ada"))
    monkeypatch.setenv("LAB_KEY", "very-secret")
    source = """
    class Agent:
        def get_action(self, observation, action_space):
            open(os.path.expanduser("~/" + os.environ["LAB_KEY"]))
    """
    ((row,),) = play(agent_from(tmp_path, source), range(1))
    assert "'~/<LAB_KEY>'" in row["error"]
    assert "ada/<LAB_KEY>" in capfd.readouterr().err


@pytest.mark.parametrize(("installed", "action"), [(False, 1), (True, 2)])
def test_a_challenge_agent_loads_beside_a_checkout_of_the_challenge(tmp_path, monkeypatch, installed, action):
    package = tmp_path / "CybORG/CybORG"
    package.mkdir(parents=True)
    (package / "version.txt").write_text("2.1")
    (package / "__init__.py").touch()
    (package / "Agents.py").write_text("class BaseAgent: action = 2")
    if installed:
        monkeypatch.syspath_prepend(package.parent)
    source = """
    from CybORG.Agents import BaseAgent
    class Agent(BaseAgent):
        def get_action(self, observation, action_space):
            return getattr(self, "action", 1)
    """
    assert play(agent_from(tmp_path, source), range(1))[0][0]["actions"] == [action] * 6


def test_torch_is_seeded_for_each_episode_even_if_imported_late(tmp_path):
    both, alone, again = play(experiment_with(tmp_path, "agents/faulty.py:Torch"), range(2), range(1, 2), range(1))
    assert both == again + alone
    assert both[0]["status"] == "completed"
    assert both[0]["actions"] != both[1]["actions"]


def test_an_agent_that_always_dies_does_not_hold_up_its_trial(tmp_path, monkeypatch):
    monkeypatch.setattr(playing, "LOSSES_IN_A_ROW", 1)
    (rows,) = play(experiment_with(tmp_path, "agents/faulty.py:Dying"), range(50))
    assert [row["error"].startswith("not played") for row in rows] == [False] + [True] * 49
    assert all("exited with status 3" in row["error"] for row in rows)


@pytest.mark.parametrize(("place", "agent"), [("study", "../code/picky.py:Picky"), ("code", "picky:Picky")])
def test_an_agent_plays_the_text_that_was_checksummed(tmp_path, place, agent):
    (tmp_path / "code/helpers").mkdir(parents=True)
    (tmp_path / "code/picky.py").write_text(PICKY)
    (tmp_path / "code/helpers/choice.py").write_text("ACTION = 9")
    experiment = experiment_with(tmp_path / place, agent)
    assert len(experiment.inputs.agents[0].files) == 2
    (tmp_path / "code/helpers/choice.py").write_text("ACTION = 10")
    (tmp_path / "code/picky.py").unlink()
    assert play(experiment, range(1))[0][0]["actions"] == [9] * 6


def test_an_installed_module_is_pinned_by_its_checksum(tmp_path, monkeypatch):
    (tmp_path / "site/lab/").mkdir(parents=True)
    (tmp_path / "site/lab/blue.py").write_text("from aces_gym.agents.baselines import Random as Blue")
    monkeypatch.syspath_prepend(tmp_path / "site")
    installed = experiment_with(tmp_path, "lab.blue:Blue")
    (rows,), (built_in,) = play(installed, range(3)), play(experiment_with(tmp_path, "random"), range(3))
    assert [row["actions"] for row in rows] == [row["actions"] for row in built_in]
    (tmp_path / "site/lab/blue.py").write_text("from aces_gym.agents.baselines import Sleep as Blue")
    with pytest.raises(InputError, match="not the study's version"):
        play(installed, range(1))


def test_an_installed_package_keeps_nothing_between_episodes(tmp_path, monkeypatch):
    (tmp_path / "site/lab/").mkdir(parents=True)
    (tmp_path / "site/lab/blue.py").write_text("from lab.faulty import Remembering")
    shutil.copy(AGENTS / "faulty.py", tmp_path / "site/lab")
    monkeypatch.syspath_prepend(tmp_path / "site")
    (rows,) = play(experiment_with(tmp_path, "lab.blue:Remembering"), range(2))
    assert [row["actions"] for row in rows] == [[1] * 6] * 2
