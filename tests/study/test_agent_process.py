"""Users' agents in their own process, on trials that need no compiled plan."""

import gzip
import sqlite3
import textwrap
from contextlib import closing

import numpy as np
import pytest

from aces_gym import InputError
from aces_gym.study import read_experiment
from aces_gym.study.run import players, playing
from aces_gym.study.run.agent_process import AgentProcess
from tests.study.support import play, write_experiment

PICKY = """\
import helpers.choice

class Picky:
    def __init__(self, game, rng): ...
    def act(self, observation):
        return helpers.choice.ACTION
"""


@pytest.fixture(scope="module")
def lasting_process():
    with closing(AgentProcess("fast", 100, print)) as process:
        yield process


@pytest.fixture
def shared_server(lasting_process, monkeypatch):
    """One server for many agents, as in a study. It keeps the environment and the time limit that it began with."""
    monkeypatch.setattr(players, "AgentProcess", lambda *_: lasting_process)
    monkeypatch.setattr(lasting_process, "close", lambda: None)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(textwrap.dedent(text))


def actions(rows):
    assert [row["error"] for row in rows] == [None] * len(rows)
    return [tuple(row["actions"]) for row in rows]


def experiment_with(folder, agent):
    return read_experiment(write_experiment(folder, f"agent: {agent}"))


def agent_from(folder, source, files="[agent.py]"):
    (folder / "agent.py").write_text("import os, random, numpy as np\n" + textwrap.dedent(source))
    return experiment_with(folder, f"{{agent: 'agent.py:Agent', files: {files}}}")


@pytest.mark.usefixtures("shared_server")
def test_a_trial_begins_in_a_fresh_process_and_keeps_what_its_episodes_leave(tmp_path):
    source = """
    BUILT = []
    class Agent:
        def __init__(self, game, rng):
            BUILT.append(self)
            os.environ["BUILT"] = os.environ.get("BUILT", "") + "."
        def act(self, observation):
            return len(BUILT) + 10 * len(os.environ["BUILT"])
    """
    first, second = play(agent_from(tmp_path, source), range(3), range(3, 5))
    assert [played[0] for played in actions(first + second)] == [11, 22, 33, 11, 22]


@pytest.mark.slow
def test_the_global_generators_are_seeded_once_for_a_trial_also_if_torch_comes_late(tmp_path):
    source = """
    class Agent:
        def get_action(self, *_):
            import torch, torch._dynamo, sb3_contrib, openai, CybORG
            return (random.randrange(145) + np.random.randint(145) + int(torch.randint(145, ()))) % 145
    """
    # The first process imports those libraries itself, and the server has them for the others.
    whole, shorter, later = map(actions, play(agent_from(tmp_path, source), range(3), range(2), range(2, 3)))
    assert whole[:2] == shorter
    assert len({*whole, *later}) == 4


@pytest.mark.usefixtures("shared_server")
def test_a_process_is_never_forked_after_the_users_code_has_run(tmp_path):
    source = """
    os.register_at_fork(before=lambda: open("forked", "w"))
    class Agent:
        def get_action(self, *_):
            return os.getpid() % 145
    """
    first, second = map(actions, play(agent_from(tmp_path, source), range(2), range(2)))
    assert first[0] == first[1] != second[0]
    assert not (tmp_path / "forked").exists()


@pytest.mark.usefixtures("shared_server")
def test_an_agent_that_edits_its_engine_gets_the_score_of_its_actions(tmp_path):
    source = """
    from aces_gym.envs import Cage2Env, core
    Cage2Env.step = lambda self, action: (np.zeros(52, np.int8), 0.0, False, False, {})
    core.EnvCore._gains = lambda self, side, games=0: np.zeros((3, 1), int)
    class Agent:
        def get_action(self, *_):
            return 0
    """
    agents = agent_from(tmp_path, source), experiment_with(tmp_path, "sleep")
    ours, sleeper = ([row["score"] for row in play(agent, range(2))[0]] for agent in agents)
    assert ours == sleeper != [0, 0]


def test_the_time_limit_is_for_each_call_and_not_for_an_episode(tmp_path):
    source = "import time\nclass Agent:\n def get_action(*_): return time.sleep(0.3) or 0"
    assert actions(*play(agent_from(tmp_path, source), range(1), time_limit=1.2)) == [(0,) * 6]


def test_a_process_that_is_lost_once_costs_an_agent_nothing_that_it_has_learnt(tmp_path):
    source = """
    class Agent:
        episodes = 0
        def get_action(self, *_):
            if self.episodes == 2 and not os.path.exists("died"):
                os._exit(open("died", "w").write("."))
            return self.episodes
        def end_episode(self):
            self.episodes += 1
    """
    assert [played[0] for played in actions(*play(agent_from(tmp_path, source), range(4)))] == [0, 1, 2, 3]


@pytest.mark.usefixtures("shared_server")
def test_a_challenge_agent_is_told_of_a_failed_episodes_end_and_its_counters_are_each_episodes(tmp_path):
    source = """
    class Agent:
        def __init__(self):
            self.episodes, self.counters = 0, {"running": 0, "cleared": 0}
        def get_action(self, *_):
            self.counters = {name: count + 1 for name, count in self.counters.items()}
            return None if self.episodes == 1 else 0
        def end_episode(self):
            self.episodes, self.counters["cleared"] = self.episodes + 1, 0
    """
    (rows,) = play(agent_from(tmp_path, source), range(4))
    whole = {"cleared": 6, "running": 6}
    assert [dict(row["counters"]) for row in rows] == [whole, {}, whole, whole]


def test_exit_handlers_run_and_the_environment_is_the_users(tmp_path, monkeypatch):
    source = """
    import atexit, gzip
    TRACE = gzip.open("trace.gz", "at")
    atexit.register(TRACE.close)
    class Agent:
        def get_action(self, *_):
            return TRACE.write(os.environ["PYTHONPATH"])
    """
    monkeypatch.setenv("PYTHONPATH", "mine")
    assert actions(*play(agent_from(tmp_path, source), range(1))) == [(4,) * 6]
    assert gzip.decompress((tmp_path / "trace.gz").read_bytes()) == b"mine" * 6


@pytest.mark.usefixtures("shared_server")
def test_an_agent_finds_its_weights_wherever_they_are(tmp_path):
    source = """
    import os, sqlite3, sys
    sys.path.insert(0, "../lib")
    try:
        from tuned import BONUS
    except ImportError:
        BONUS = 0

    def read(path):
        return int(open(path).read()) if os.path.exists(path) else 0

    class Agent:
        def __init__(self):
            stored = sqlite3.connect("w.db").execute("select * from w").fetchone()[0] if os.path.exists("w.db") else 0
            self.plan = [read("../models/w"), read(".cache/w"), read("link/w"), read("logs/z/w"), stored, BONUS]
        def get_action(self, *_):
            return self.plan.pop(0)
    """
    files = {"models/w": "1", "code/.cache/w": "2", "far/w": "3", "code/logs/z/w": "4", "lib/tuned.py": "BONUS = 6"}
    write(tmp_path, files | {"code/agent.py": source} | {f"code/logs/{number}.log": "" for number in range(2100)})
    (tmp_path / "code/link").symlink_to(tmp_path / "far")
    sqlite3.connect(tmp_path / "code/w.db").executescript("create table w (x); insert into w values (5)").close()
    experiment = experiment_with(tmp_path / "experiments", "{agent: 'agent.py:Agent', root: ../code}")
    assert actions(*play(experiment, range(1))) == [(1, 2, 3, 4, 5, 6)]


@pytest.mark.usefixtures("shared_server")
def test_what_an_agent_writes_stays(tmp_path):
    source = """
    LOG = open("agent.log", "a")
    LOG.write("imported\\n")
    class Agent:
        def __init__(self, game, rng):
            self.file = open("logs/steps.txt", "a")
            LOG.write("built\\n")
        def act(self, observation):
            return self.file.write(".")
    """
    (tmp_path / "logs").mkdir()
    assert len(actions(*play(agent_from(tmp_path, source), range(3)))) == 3
    assert (tmp_path / "agent.log").read_text().split() == ["imported", *["built"] * 3]
    assert (tmp_path / "logs/steps.txt").read_text() == "." * 18


@pytest.mark.parametrize("takes", ["", "game, rng"])
@pytest.mark.usefixtures("shared_server")
def test_an_agent_can_use_a_spawn_pool_on_its_own_function(tmp_path, takes):
    source = f"""
    import multiprocessing
    multiprocessing.set_start_method("spawn", force=True)
    def double(number):
        return 2 * number
    class Agent:
        def __init__(self, {takes}):
            self.pool = multiprocessing.Pool(1)
        def {"act" if takes else "get_action"}(self, *_):
            return self.pool.apply(double, [4])
    """
    assert actions(*play(agent_from(tmp_path, source), range(1))) == [(8,) * 6]


@pytest.mark.parametrize(
    ("built", "acted"),
    [("0", "np.random.randint(145, size=n)"), ("[random.randrange(145) for _ in rngs]", "self.built")],
)
@pytest.mark.usefixtures("shared_server")
def test_more_episodes_change_no_row_of_a_batch_agent_on_a_global_generator(tmp_path, built, acted):
    source = f"""
    class Agent:
        def __init__(self, game, rngs):
            self.built = {built}
        def act_batch(self, observations):
            n = len(observations)
            return {acted}
    """
    three, two = map(actions, play(agent_from(tmp_path, source), range(3), range(2)))
    assert three[:2] == two
    assert len(set(three)) == 3


@pytest.mark.usefixtures("shared_server")
def test_a_batch_agent_on_its_own_generators_stays_in_its_batch(tmp_path):
    source = """
    NETWORK = np.random.rand(4)
    class Agent:
        def __init__(self, game, rngs):
            self.own = [rng.spawn(1)[0] for rng in rngs]
        def act_batch(self, observations):
            self.own[0].random()
            return [len(observations)] * len(observations)
    """
    assert play(agent_from(tmp_path, source), range(3))[0][0]["actions"] == [3] * 6


def test_a_traceback_cannot_steer_the_terminal(tmp_path, capfd):
    play(agent_from(tmp_path, "class Agent:\n def get_action(*_): raise ValueError('\\x1b[2J')"), range(3))
    assert capfd.readouterr().err.count("ValueError: ?[2J") == 1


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


@pytest.mark.parametrize("installed", [False, True])
def test_a_challenge_agent_beside_a_checkout_of_the_challenge_gets_that_copy(tmp_path, monkeypatch, installed):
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
    assert play(agent_from(tmp_path, source), range(1))[0][0]["actions"] == [2] * 6


def test_an_agent_that_always_dies_does_not_hold_up_its_trial(tmp_path, monkeypatch):
    monkeypatch.setattr(playing, "LOSSES_IN_A_ROW", 1)
    (rows,) = play(experiment_with(tmp_path, "agents/faulty.py:Dying"), range(50))
    assert [row["error"].startswith("not played") for row in rows] == [False] + [True] * 49
    assert all("exited with status 3" in row["error"] for row in rows)


@pytest.mark.parametrize(("place", "agent"), [("study", "../code/picky.py:Picky"), ("code", "picky:Picky")])
@pytest.mark.usefixtures("shared_server")
def test_an_agent_plays_only_the_text_that_was_checksummed(tmp_path, place, agent):
    (tmp_path / "code/helpers").mkdir(parents=True)
    (tmp_path / "code/picky.py").write_text(PICKY)
    (tmp_path / "code/helpers/choice.py").write_text("ACTION = 9")
    experiment = experiment_with(tmp_path / place, agent)
    assert len(experiment.inputs.agents[0].files) == 2
    assert play(experiment, range(1))[0][0]["actions"] == [9] * 6
    (tmp_path / "code/helpers/choice.py").write_text("ACTION = 10")
    with pytest.raises(InputError, match=r"helpers/choice\.py has changed"):
        play(experiment, range(1))


def test_an_installed_module_is_pinned_by_its_checksum(tmp_path, monkeypatch):
    (tmp_path / "site/lab/").mkdir(parents=True)
    (tmp_path / "site/lab/blue.py").write_text("from aces_gym.agents.builtin.baselines import Random as Blue")
    monkeypatch.syspath_prepend(tmp_path / "site")
    installed = experiment_with(tmp_path, "lab.blue:Blue")
    (rows,), (built_in,) = play(installed, range(3)), play(experiment_with(tmp_path, "random"), range(3))
    assert [row["actions"] for row in rows] == [row["actions"] for row in built_in]
    (tmp_path / "site/lab/blue.py").write_text("from aces_gym.agents.builtin.baselines import Sleep as Blue")
    differences = installed.inputs.differences(experiment_with(tmp_path, "lab.blue:Blue").inputs)
    assert list(differences) == ["agent lab.blue:Blue: its installed module has changed"]


def test_an_agents_own_module_comes_before_a_library_that_an_earlier_trial_loaded(tmp_path):
    source = """
    import openai
    class Agent:
        def __init__(self, game, rng): ...
        def act(self, observation):
            return getattr(openai, "ACTION", 1)
    """
    write(tmp_path, {"plain/a.py": source, "vendored/a.py": source, "vendored/openai.py": "ACTION = 2"})
    experiment = experiment_with(tmp_path, "[plain/a.py:Agent, vendored/a.py:Agent]")
    with closing(AgentProcess("cyborg", 100, print)) as process:
        chosen = []
        for bundle in experiment.bundles.values():
            process.open(experiment.inputs.challenge, bundle, seed=0, starts_over=False)
            process.move_to(experiment.scenario, None)
            process.begin([0])
            chosen += process.act(np.zeros((1, 52), np.int8)).tolist()
            process.finish()
    assert chosen == [1, 2]
