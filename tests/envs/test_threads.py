import copy
import os
import pickle
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence

import aces_gym
from aces_gym.engines.threads import HELPERS
from tests.support import DEAD_END, HIDING, RED_ENV, SMALL_SCENARIO, make, make_vec

COUNT = 1600  # for up to three threads, with a short last part
MIXED = {"mixture": {"red": ["b_line", "meander"]}, "steps": 5}
NETWORKS = [HIDING, SMALL_SCENARIO]


def helpers():
    return sum(thread.name == "aces-gym" for thread in threading.enumerate())


def played(envs, steps=12):
    """All that it gives, kept to the end, so that a later step's writes into it would show."""
    rng, results = np.random.default_rng(0), []
    for _ in range(steps):
        if hasattr(envs, "single_action_spaces"):
            actions = {side: rng.integers(one.n, size=COUNT) for side, one in envs.single_action_spaces.items()}
        else:
            actions = rng.integers(envs.single_action_space.n, size=envs.num_envs)
        results.append((envs.step(actions), envs.action_masks(), tuple(envs.truths())))
    return tuple(results)


def started(count=COUNT, **keywords):
    envs = make_vec(count, **keywords)
    envs.reset(seed=1)
    return envs


@pytest.fixture(autouse=True)
def _no_helpers_before_or_after():
    HELPERS.stop()
    yield
    HELPERS.stop()


@pytest.mark.parametrize(
    "build",
    [
        lambda threads: make_vec(COUNT, threads=threads, observation="memory", actions="compact", **MIXED),
        lambda threads: make_vec(COUNT, threads=threads, scenario=NETWORKS, observation="graph", **MIXED),
        lambda threads: aces_gym.parallel_batch(COUNT, NETWORKS, threads=threads, steps=5),
        lambda threads: gym.make_vec(RED_ENV, COUNT, threads=threads, observation="graph", steps=5),
    ],
)
def test_any_number_of_threads_gives_the_same(build):
    results = []
    for threads in (1, 2, 3):
        envs = build(threads)
        envs.reset(seed=1)
        results.append(played(envs))
        assert helpers() == threads - 1
    assert all(data_equivalence(results[0], other, exact=True) for other in results[1:])


def test_a_later_step_changes_nothing_that_was_returned():
    envs = started(threads=2, observation="memory", actions="compact", steps=5)
    kept = copy.deepcopy(results := played(envs, 3))
    played(envs, 6)
    assert data_equivalence(results, kept, exact=True)


def test_threads_report_the_same_crashes():
    crashes = []
    for threads in (1, 3):
        envs = started(threads=threads, scenario=DEAD_END)
        with pytest.raises(aces_gym.SimulationError) as error:
            played(envs, 100)
        crashes.append(error.value.crashes)
    assert crashes[0] == crashes[1]


def test_only_a_large_batch_starts_threads_unasked_and_they_end_by_themselves(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(3), raising=False)
    monkeypatch.setattr("aces_gym.engines.threads._IDLE_SECONDS", 0.3)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    large = started(4096, steps=2)
    played(large, 1)
    monkeypatch.delenv("OMP_NUM_THREADS")
    played(started(1024, observation="graph"), 1), played(started(1000, threads=8), 1)
    assert helpers() == 0
    played(large, 1)
    threads = [thread for thread in threading.enumerate() if thread.name == "aces-gym"]
    for thread in threads:
        thread.join(30)
    assert (len(threads), helpers()) == (2, 0)


def test_copies_go_on_alike_even_from_several_threads_at_once():
    envs = started(threads=3, observation="memory", **MIXED)
    played(envs, 4)
    copies = [pickle.loads(pickle.dumps(envs)), copy.deepcopy(envs), envs.fork()]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(played, copies))
    assert helpers() == 2
    expected = played(envs)
    assert all(data_equivalence(expected, result, exact=True) for result in results)


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")  # other libraries' threads
def test_a_fork_stops_the_threads_and_both_processes_go_on():
    envs = started(threads=2, **MIXED)
    expected = played(envs.fork())
    if not (child := os.fork()):
        try:
            os._exit(0 if data_equivalence(played(envs), expected, exact=True) and helpers() == 1 else 1)
        finally:
            os._exit(2)
    assert helpers() == 0
    assert data_equivalence(played(envs), expected, exact=True)
    assert os.waitpid(child, 0)[1] == 0


def test_after_ctrl_c_all_games_have_taken_the_step_or_none_has():
    envs, sleep = started(threads=3, steps=1000, red="meander"), np.zeros(COUNT, int)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        for seed in range(20):
            envs.reset(seed=seed)
            with pytest.raises(KeyboardInterrupt):
                signal.setitimer(signal.ITIMER_VIRTUAL, 0.002)
                while True:
                    envs.step(sleep)
            steps = envs.steps_taken
            time.sleep(0.002)
            assert len({*steps, *envs.steps_taken}) == 1
    finally:
        signal.signal(signal.SIGVTALRM, before)


def test_the_sb3_env_takes_threads():
    env = aces_gym.make_sb3_env(COUNT, threads=2)
    env.reset(), env.step(np.zeros(COUNT, int))
    assert helpers() == 1


def test_bad_threads_are_refused():
    for threads in (0, -1, 1.5, True, "2"):
        with pytest.raises(aces_gym.InputError, match="threads must be a whole number of at least 1"):
            make_vec(2, threads=threads)
    with pytest.raises(aces_gym.InputError, match="unexpected keyword argument 'threads'"):
        make(threads=2)
