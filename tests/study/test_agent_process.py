"""Users' agents in their own process, on trials that need no compiled plan."""

import gzip
import random
import shutil
import sqlite3
import textwrap

import numpy as np
import pytest

from aces_gym import InputError
from aces_gym.scenario import Settings
from aces_gym.study import read_experiment
from aces_gym.study.run import playing
from tests.study.support import AGENTS, play, write_experiment

PICKY = """\
import helpers.choice

class Picky:
    def __init__(self, game, rng): ...
    def act(self, observation):
        return helpers.choice.ACTION
"""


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


@pytest.mark.parametrize(
    ("state", "count"),
    [
        ("import helper", "helper.count()"),
        ("import functools; seen = functools.cache(list)", "seen().append(1) or len(seen())"),
        ("def f(seen=np.zeros(1, int)): seen += 1; return seen[0]", "f()"),
        ("f = (lambda seen: lambda: seen.append(1) or len(seen))([])", "f()"),
        ("numbers = (n for n in range(1, 99))", "next(numbers)"),
        ("file = open('numbers.bin', 'rb', buffering=0)", "file.read(1)[0]"),
        ("", "int(os.environ.update(N=str(int(os.environ.get('N', 0)) + 1)) or os.environ['N'])"),
    ],
)
def test_nor_does_any_other_state(tmp_path, monkeypatch, state, count):
    write(tmp_path, {"lib/helper.py": "N = 0\ndef count():\n global N\n N += 1\n return N"})
    (tmp_path / "numbers.bin").write_bytes(bytes(range(1, 99)))
    monkeypatch.syspath_prepend(tmp_path / "lib")
    source = f"""
    {state}
    class Agent:
        def __init__(self, game, rng): ...
        def act(self, observation):
            return {count}
    """
    assert actions(*play(agent_from(tmp_path, source), range(3))) == [(1, 2, 3, 4, 5, 6)] * 3


def test_a_generator_at_the_top_of_the_file_scores_like_the_random_agent(tmp_path):
    source = """
    RNG = np.random.default_rng(0)
    class Agent:
        def __init__(self, game, rng): ...
        def act(self, observation):
            return RNG.integers(145)
    """
    agents = agent_from(tmp_path, source), experiment_with(tmp_path, "random")
    (ours,), (built_in,) = (play(agent, range(200), settings=Settings(steps=30)) for agent in agents)
    assert len(set(actions(ours))) == 200
    differences = np.subtract(*([row["score"] for row in rows] for rows in (ours, built_in)))
    assert abs(differences.mean()) < 3 * differences.std() / np.sqrt(200) < 25


@pytest.mark.parametrize(
    ("top", "takes", "built", "method", "acted"),
    [
        ("", "game, rng", "self.own = random.Random(0)", "act", "self.own.randrange(145)"),
        ("", "", "self.own = random.Random(0)", "get_action", "self.own.randrange(145)"),
        ("", "", "self.own = np.random.default_rng()", "get_action", "self.own.integers(145)"),
        ("", "", "self.plan = list(np.random.randint(145, size=6))", "get_action", "self.plan.pop()"),
        ("import functools; own = functools.cache(random.Random)", "game, rng", "...", "act", "own(0).randrange(145)"),
        ("", "", "...", "get_action", "vars(self).setdefault('own', np.random.default_rng(0)).integers(145)"),
        (
            "import functools; load = functools.cache(random.seed)",
            "",
            "...",
            "get_action",
            "load(1) or random.randrange(145)",
        ),
        ("draw = np.random.RandomState(0).randint", "game, rng", "...", "act", "draw(145)"),
        ("R = np.random.default_rng(0)", "game, rng", "...", "act", "R.spawn(1)[0].integers(145)"),
        ("R = np.random.default_rng(0)", "game, rngs", "...", "act_batch", "R.integers(145, size=len(seen))"),
        ("", "game, rngs", "self.own = random.Random(0)", "act_batch", "self.own.sample(range(145), len(seen))"),
        (
            "import torch; UNTRAINED = torch.randint(145, ())",
            "",
            "self.own = {'a': torch.Generator().manual_seed(0)}",
            "get_action",
            "int(torch.randint(145, (), generator=self.own['a']) + UNTRAINED) % 145",
        ),
    ],
)
def test_each_episode_has_its_own_luck_however_the_work_is_split(tmp_path, top, takes, built, method, acted):
    source = f"""
    {top}
    class Agent:
        def __init__(self, {takes}):
            {built}
        def {method}(self, seen, *_):
            return {acted}
    """
    experiment = agent_from(tmp_path, source)
    (whole,), (last, first) = play(experiment, range(4)), play(experiment, range(2, 4), range(2))
    assert len(set(actions(whole))) == 4
    assert first + last == whole


@pytest.mark.parametrize(("top", "own"), [("", "random.Random(0)"), ("R = random.Random(0)", "R"), ("", "random")])
def test_what_a_challenge_agent_draws_for_its_next_episode_differs_between_episodes(tmp_path, top, own):
    source = f"""
    {top}
    class Agent:
        def __init__(self):
            self.own, self.choice = {own}, 0
        def get_action(self, *_):
            return self.choice
        def end_episode(self):
            self.choice = self.own.randrange(145)
    """
    whole, last = play(agent_from(tmp_path, source), range(8), range(7, 8))
    assert len(set(actions(whole))) > 5
    assert last == whole[7:]


@pytest.mark.parametrize(("top", "own"), [("R = random.Random(4)", "R"), ("random.seed(4)", "random")])
def test_a_fixed_draw_in_a_challenge_agents_constructor_stays_fixed(tmp_path, top, own):
    source = f"""
    {top}
    class Agent:
        def __init__(self):
            self.features = {own}.sample(range(145), 6)
        def get_action(self, *_):
            return self.features.pop(0)
    """
    assert actions(*play(agent_from(tmp_path, source), range(2))) == [tuple(random.Random(4).sample(range(145), 6))] * 2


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
    assert gzip.decompress((tmp_path / "trace.gz").read_bytes()) == b"mine" * 18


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
    assert actions(*play(experiment, range(2))) == [(1, 2, 3, 4, 5, 6)] * 2


def test_what_an_agent_writes_stays(tmp_path):
    source = """
    LOG = open("agent.log", "a")
    LOG.write("imported\\n")
    class Agent:
        def __init__(self, game, rng):
            self.me, self.file = self, open("logs/steps.txt", "a")
            LOG.write("built\\n")
        def act(self, observation):
            return self.file.write(".")
    """
    (tmp_path / "logs").mkdir()
    assert len(actions(*play(agent_from(tmp_path, source), range(3)))) == 3
    assert (tmp_path / "agent.log").read_text().split() == ["imported", *["built"] * 5]  # two rehearsals
    assert (tmp_path / "logs/steps.txt").read_text() == "." * 30


@pytest.mark.parametrize("takes", ["", "game, rng"])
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


def test_an_agent_is_imported_and_its_weights_are_read_once(tmp_path):
    source = """
    def note(what):
        with open("notes", "a") as file:
            print(what, file=file)
    note("import")
    class Agent:
        def __init__(self):
            random.seed(1)
            self.steps = 0
            note("weights")
        def get_action(self, *_):
            self.steps += 1
            return self.steps
    """
    first, second = play(agent_from(tmp_path, source), range(3), range(3, 5))
    assert actions(first + second) == [(1, 2, 3, 4, 5, 6)] * 5
    assert (tmp_path / "notes").read_text().split() == ["import", "weights"]


def test_an_agent_that_starts_a_thread_on_import_still_has_it_in_each_episode(tmp_path, capfd):
    source = """
    from concurrent.futures import ThreadPoolExecutor
    POOL, SEEN = ThreadPoolExecutor(1), []
    POOL.submit(int).result()
    class Agent:
        def __init__(self, game, rng): ...
        def act(self, observation):
            SEEN.append(1)
            return POOL.submit(len, SEEN).result(5)
    """
    assert actions(*play(agent_from(tmp_path, source), range(2))) == [(1, 2, 3, 4, 5, 6)] * 2
    assert "is imported for each episode" in capfd.readouterr().err


def test_an_agents_process_holds_no_game(tmp_path):
    source = """
    import sys
    class Agent:
        def get_action(self, *_):
            return sum(name.startswith(("aces_gym.engines.fast", "aces_gym.study")) for name in sys.modules)
    """
    assert actions(*play(agent_from(tmp_path, source), range(1))) == [(0,) * 6]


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


def test_an_installed_package_keeps_nothing_between_episodes(tmp_path, monkeypatch):
    (tmp_path / "site/lab/").mkdir(parents=True)
    (tmp_path / "site/lab/blue.py").write_text("from lab.faulty import Remembering")
    shutil.copy(AGENTS / "faulty.py", tmp_path / "site/lab")
    monkeypatch.syspath_prepend(tmp_path / "site")
    (rows,) = play(experiment_with(tmp_path, "lab.blue:Remembering"), range(2))
    assert [row["actions"] for row in rows] == [[1] * 6] * 2
