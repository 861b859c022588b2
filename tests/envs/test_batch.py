import pickle

import numpy as np
import pytest
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from aces_gym import EpisodeError, InputError, SimulationError
from tests.support import DEAD_END, ENGINES, make, make_vec, play

TRAINING = {"observation": "memory", "actions": "compact", "mixture": {"red": ["b_line", "meander"], "green": [0, 1]}}


def assert_equal_steps(native, sync, count, rng):
    for actions in rng.integers(native.single_action_space.n, size=(count, native.num_envs)):
        for ours, theirs in zip(native.step(actions)[:4], sync.step(actions)[:4], strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
    assert [native.episode(index) for index in range(native.num_envs)] == list(sync.call("episode"))
    np.testing.assert_array_equal(native.action_masks(), sync.call("action_masks"))
    np.testing.assert_array_equal(native.scores, sync.call("score"))


@pytest.mark.parametrize(
    ("count", "engine", "keywords"),
    [(37, "fast", {"red": "meander", "green": True}), (19, "fast", TRAINING), (2, "cyborg", TRAINING)],
)
def test_the_batch_equals_sync_vector_env_across_autoresets(count, engine, keywords):
    native = make_vec(count, engine=engine, steps=15, **keywords)
    sync = make_vec(count, vectorization_mode="sync", steps=15, **keywords)
    assert type(native) is not type(sync)
    assert (native.observation_space, native.action_space) == (sync.observation_space, sync.action_space)
    rng = np.random.default_rng(0)
    np.testing.assert_array_equal(native.reset(seed=2**32 - 9)[0], sync.reset(seed=2**32 - 9)[0], strict=True)
    assert_equal_steps(native, sync, 40, rng)
    mask = np.arange(count) % 3 == 0
    for seed in (None, [index << 62 for index in range(count)]):
        ours, theirs = (envs.reset(seed=seed, options={"reset_mask": mask, "steps": 21})[0] for envs in (native, sync))
        np.testing.assert_array_equal(ours, theirs)
        assert_equal_steps(native, sync, 25, rng)


def test_gymnasiums_statistics_wrapper_sees_the_scores():
    envs = RecordEpisodeStatistics(make_vec(4, steps=10))
    envs.reset(seed=0)
    *_, info = [envs.step(np.zeros(4, int)) for _ in range(10)][-1]
    np.testing.assert_allclose(info["episode"]["r"], envs.unwrapped.scores[:, 0])


def test_bad_calls_change_nothing():
    envs = make_vec(3)
    envs.reset(options={"reset_mask": np.array([True, False, True])})
    with pytest.raises(EpisodeError, match="every sub-env"):
        envs.step([0, 0, 0])
    envs.reset(seed=1)
    before = pickle.dumps(envs)
    for actions, message in [
        ([0, 145, 0], "sub-env 1"),
        ([0, 0, -1], "sub-env 2"),
        ([0, 0], "shape"),
        ([0.0] * 3, "float"),
    ]:
        with pytest.raises(InputError, match=message):
            envs.step(actions)
    for keywords in (
        {"seed": [1, 2]},
        {"seed": [1, 2, -3]},
        {"options": {"episode_id": "x"}},
        {"options": {"reset_mask": [1, 0, 1]}},
    ):
        with pytest.raises(InputError):
            envs.reset(**keywords)
    twin = pickle.loads(before)
    for _ in range(20):
        np.testing.assert_array_equal(envs.step([0, 50, 140])[0], twin.step([0, 50, 140])[0])
    assert envs.episode(2) == twin.episode(2)


def test_returned_arrays_are_the_callers():
    envs, twin, actions = make_vec(2, steps=3), make_vec(2, steps=3), np.array([60, 70])
    envs.reset(seed=0), twin.reset(seed=0)
    for _ in range(9):
        given = actions.copy()
        for ours, theirs in zip(envs.step(given)[:4], twin.step(actions)[:4], strict=True):
            np.testing.assert_array_equal(ours, theirs)
            ours[:] = given[:] = 1
        np.testing.assert_array_equal(envs.action_masks(), twin.action_masks())


@pytest.mark.parametrize("engine", ENGINES)
def test_a_crash_names_the_sub_env_and_the_others_go_on(engine):
    envs, alone = make_vec(2, engine=engine, scenario=DEAD_END), make(scenario=DEAD_END, red="meander")
    envs.reset(seed=0)
    envs.reset(seed=0, options={"red": "meander", "reset_mask": np.array([True, False])})
    alone.reset(seed=0)
    with pytest.raises(SimulationError, match="in sub-env 1, CybORG crashes") as crash:
        for _ in range(100):
            expected = play(alone, [0])
            envs.step([0, 0])
    observations, rewards, _, truncated, _ = crash.value.result
    assert list(crash.value.crashes) == [1] and truncated.tolist() == [False, True]
    assert [(observations[0].tolist(), rewards[0])] == expected
    envs.step([0, 0])
    assert (envs.episode(0).sequence_number, envs.episode(1).control) == (1, "restart")
