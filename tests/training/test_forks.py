import pickle

import numpy as np
import pytest

from aces_gym import InputError
from tests.support import ENGINES, make, make_vec, play, random_actions

ACTIONS = random_actions(30)


def started(engine="fast"):
    env = make(engine=engine, red="meander", green=True, observation="memory")
    env.reset(seed=5)
    play(env, random_actions(12, seed=1))
    return env


@pytest.mark.parametrize("engine", ENGINES)
def test_a_fork_continues_exactly_as_its_original(engine):
    env = started(engine)
    fork = env.fork()
    assert play(fork, ACTIONS) == play(env, ACTIONS)
    assert (fork.episode, fork.score, fork.truth()) == (env.episode, env.score, env.truth())
    assert fork.reset()[1] == env.reset()[1]


@pytest.mark.parametrize("engine", ENGINES)
def test_a_fork_with_a_fresh_stream_starts_from_the_same_state_and_disturbs_nothing(engine):
    env = started(engine)
    fork = env.fork(seed=1)
    assert (fork.truth(), fork.score, fork.episode.seed) == (env.truth(), env.score, None)
    future = play(fork, ACTIONS)
    assert future == play(started().fork(seed=1), ACTIONS) != play(started().fork(seed=2), ACTIONS)
    assert future != play(env, ACTIONS) == play(started(), ACTIONS)


def test_a_snapshot_can_be_restored_again_and_again():
    env, other = started(), make(observation="memory")
    snapshot = env.snapshot()
    future = play(env, ACTIONS)
    for target in (env, env, other):
        target.reset()
        target.restore(pickle.loads(pickle.dumps(snapshot)) if target is other else snapshot)
        assert play(target, ACTIONS) == future
    env.restore(snapshot, seed=1)
    assert play(env, ACTIONS) == play(started().fork(seed=1), ACTIONS)
    with pytest.raises(InputError, match="another size, engine, scenario or spaces"):
        make().restore(snapshot)


def test_one_episode_fans_out_into_a_batch():
    batch = started().fork_batch(3, seed=10)
    futures = np.array([batch.step([action] * 3)[0] for action in ACTIONS])
    for index in range(3):
        assert futures[:, index].tolist() == [seen for seen, _ in play(started().fork(seed=10 + index), ACTIONS)]


def test_a_batch_forks_chosen_sub_envs_through_their_later_episodes():
    envs = make_vec(4, steps=10, mixture={"red": ["b_line", "meander"]})
    envs.reset(seed=0)
    for action in ACTIONS[:21]:  # to the end of the second episode
        envs.step([action] * 4)
    chosen, snapshot = [3, 1, 1], envs.snapshot()
    fork = envs.fork(indices=chosen)
    for action in ACTIONS:
        np.testing.assert_array_equal(fork.step([action] * 3)[0], envs.step([action] * 4)[0][chosen])
    assert [fork.episode(index) for index in range(3)] == [envs.episode(index) for index in chosen]
    envs.restore(snapshot)
    assert (envs.episode(0).sequence_number, envs.episode(0).status) == (1, "terminated")
    for indices in ([], [4], [-1], [0.5]):
        with pytest.raises(InputError, match="indices"):
            envs.fork(indices=indices)
