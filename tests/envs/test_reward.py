import gymnasium as gym
import numpy as np
import pytest

import aces_gym
from tests.support import ENGINES, RED_ENV, make, make_vec, random_actions

WEIGHTS = {"confidentiality": 2, "action_cost": 0.25}
FACTORS = np.array([2, 1, 0.25])


@pytest.mark.parametrize("engine", ENGINES)
def test_weights_change_the_rewards_and_not_the_score(engine):
    env, plain = make(engine=engine, steps=30, reward=WEIGHTS), make(steps=30)
    env.reset(seed=1), plain.reset(seed=1)
    for action in [env.game.action_index("restore user4"), *[0] * 29]:
        before = np.array(plain.score[1:])
        plain.step(action)
        assert env.step(action)[1] == pytest.approx(FACTORS @ (plain.score[1:] - before))
    assert env.score == plain.score and all(env.score)


def test_a_restart_has_no_reward_and_a_batch_gives_a_single_envs():
    envs, env = make_vec(3, steps=10, reward=WEIGHTS), make(steps=10, reward=WEIGHTS)
    envs.reset(seed=0), env.reset(seed=2)
    for _ in range(2):
        for action in random_actions(10):
            assert envs.step([action] * 3)[1][2] == env.step(action)[1]
        assert envs.step([0] * 3)[1].tobytes() == np.zeros(3).tobytes()
        env.reset()


@pytest.mark.parametrize("zero_sum", [False, True])
def test_each_side_has_its_own_parts_weighted(zero_sum):
    envs, rng = aces_gym.parallel_batch(50, zero_sum=zero_sum, reward=WEIGHTS), np.random.default_rng(0)
    envs.reset(seed=0)
    sums = {"blue": 0, "red": 0}
    for _ in range(100):
        _, rewards, _, _, infos = envs.step({"blue": rng.integers(145, size=50), "red": rng.integers(56, size=50)})
        sums = {side: sums[side] + rewards[side] for side in sums}
    for side, total in sums.items():
        parts = np.array([infos[side]["score"][part] for part in ("confidentiality", "availability", "action_cost")])
        assert parts[0].any() and parts[2].any() and np.allclose(total, FACTORS @ parts)
    assert np.array_equal(sums["red"], -sums["blue"]) == zero_sum


def test_reds_env_weighs_the_cost_of_an_invalid_action():
    env = gym.make(RED_ENV, reward={"action_cost": 5}).unwrapped
    env.reset(seed=0)
    assert env.step(env.game.red_action_index("impact op_server0"))[1] == -0.5


def test_a_snapshot_does_not_bring_another_reward():
    with pytest.raises(aces_gym.InputError, match="reward"):
        make(reward=WEIGHTS).restore(make().snapshot())


@pytest.mark.parametrize(
    ("reward", "message"),
    [
        ([1, 1, 1], "maps parts to weights"),
        ({"availabilty": 1}, "'availability'"),
        ({"total": 1}, "a part of the reward"),
        *(({"availability": bad}, "finite number") for bad in ("1", None, True, float("nan"), float("inf"), 10**400)),
    ],
)
def test_bad_weights_are_refused(reward, message):
    with pytest.raises(aces_gym.InputError, match=message):
        make(reward=reward)
