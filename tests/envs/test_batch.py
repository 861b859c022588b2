import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from aces_gym import EpisodeError, InputError, SimulationError
from tests.support import DEAD_END, ENGINES, ENV, make, make_vec, play

TRAINING = {"observation": "memory", "actions": "compact", "mixture": {"red": ["b_line", "meander"], "green": [0, 1]}}


def assert_equal_steps(native, sync, count, rng):
    for actions in rng.integers(native.single_action_space.n, size=(count, native.num_envs)):
        (*arrays, infos), (*expected_arrays, expected_infos) = native.step(actions), sync.step(actions)
        for ours, theirs in zip(arrays, expected_arrays, strict=True):
            np.testing.assert_array_equal(ours, theirs, strict=True)
        if "final_info" in expected_infos:
            expected_infos |= expected_infos["final_info"]  # our score is at the top in every mode
            for either in (infos, expected_infos):
                either["final_obs"] = list(either["final_obs"])
        np.testing.assert_equal(infos, {key: value for key, value in expected_infos.items() if "aces" not in key})
        if native.metadata["autoreset_mode"] is AutoresetMode.DISABLED and arrays[3].any():
            np.testing.assert_array_equal(
                *(envs.reset(options={"reset_mask": arrays[3]})[0] for envs in (native, sync))
            )
    assert [native.episode(index) for index in range(native.num_envs)] == list(sync.call("episode"))
    np.testing.assert_array_equal(native.action_masks(), sync.call("action_masks"))
    np.testing.assert_array_equal(native.scores, sync.call("score"))


@pytest.mark.parametrize(
    ("count", "engine", "mode", "keywords"),
    [
        (37, "fast", AutoresetMode.NEXT_STEP, {"red": "meander", "green": True}),
        (19, "fast", AutoresetMode.NEXT_STEP, TRAINING),
        (2, "cyborg", AutoresetMode.NEXT_STEP, TRAINING),
        (5, "fast", AutoresetMode.SAME_STEP, TRAINING | {"space": "box"}),
        (5, "fast", "Disabled", TRAINING),
    ],
)
def test_the_batch_equals_sync_vector_env_across_autoresets(count, engine, mode, keywords):
    native = make_vec(count, engine=engine, autoreset_mode=mode, steps=15, **keywords)
    sync = make_vec(count, vectorization_mode="sync", vector_kwargs={"autoreset_mode": mode}, steps=15, **keywords)
    assert native.metadata["autoreset_mode"] is native.autoreset_mode is sync.autoreset_mode is AutoresetMode(mode)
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


def test_without_autoreset_an_ended_sub_env_must_be_reset():
    envs = make_vec(2, steps=5, autoreset_mode=AutoresetMode.DISABLED)
    envs.reset(seed=0)
    envs.reset(options={"steps": 1, "reset_mask": np.array([False, True])})
    envs.step([0, 0])
    for batch in (envs, envs.fork()):
        with pytest.raises(EpisodeError, match="sub-env 1 has ended"):
            batch.step([0, 0])
        assert batch.steps_taken.tolist() == [1, 1]
    assert make_vec(2).metadata["autoreset_mode"] is AutoresetMode.NEXT_STEP


@pytest.mark.parametrize(
    ("keywords", "length"),
    [
        ({}, 100),
        ({"max_episode_steps": 200}, 200),
        ({"max_episode_steps": 7, "steps": 30}, 7),
        ({"max_episode_steps": 30, "steps": 7}, 7),
        ({"max_episode_steps": -1, "steps": 7}, 7),
    ],
)
def test_max_episode_steps_sets_the_length_and_the_spec_tells_it(keywords, length):
    made = make_vec(2, **keywords)
    for envs in (made, gym.make_vec(made.spec)):
        envs.reset(seed=0)
        assert [envs.step([0, 0])[3].all() for _ in range(length)] == [False] * (length - 1) + [True]
        assert envs.spec.max_episode_steps == length


@pytest.mark.parametrize("seed", [7, [7, 3]])
def test_a_seed_reaches_np_random(seed):
    envs, reference = make_vec(2), np.random.default_rng(7)
    for given in (seed, None):
        envs.reset(seed=given)
        assert (envs.np_random_seed, envs.np_random.random()) == (7, reference.random())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"autoreset_mode": "same_step"}, "did you mean 'SameStep'"),
        ({"autoreset": True}, "unexpected keyword argument 'autoreset'; did you mean 'autoreset_mode'"),
        ({"max_episode_steps": 0}, "max_episode_steps must be a whole number"),
        ({"max_episode_steps": 5, "steps": "9"}, "steps must be a whole number"),
        ({"render_mode": "human"}, "choose from ansi, rgb_array$"),
    ],
)
def test_a_bad_keyword_names_the_cause(keywords, message):
    with pytest.raises(InputError, match=message):
        gym.make_vec(ENV, 2, **keywords)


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


@pytest.mark.parametrize("mode", AutoresetMode)
def test_a_crashed_episode_has_no_score(mode):
    alone = make(scenario=DEAD_END)
    alone.reset(seed=1)
    steps = 0
    with pytest.raises(SimulationError):
        while True:
            steps += 1
            alone.step(0)
    envs = make_vec(2, scenario=DEAD_END, steps=steps, autoreset_mode=mode)
    envs.reset(seed=0)
    envs.reset(seed=0, options={"red": "meander", "reset_mask": np.array([True, False])})
    with pytest.raises(SimulationError, match=f"in sub-env 1, CybORG crashes at step {steps}") as crash:
        for _ in range(steps):
            envs.step([0, 0])
    *_, truncated, infos = crash.value.result
    assert (truncated.tolist(), infos["_score"].tolist()) == ([True, True], [True, False])
    assert infos["score"]["total"][0] < infos["score"]["total"][1] == 0
    assert envs.episode(1).status == ("running" if mode is AutoresetMode.SAME_STEP else "terminated")
