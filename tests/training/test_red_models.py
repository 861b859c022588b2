"""Attackers from Stable-Baselines3: they learn, and a saved one plays as it was trained."""

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.vec_env import VecNormalize

from aces_gym import InputError, make_sb3_env
from aces_gym.agents import load_agent
from tests.support import RED_ENV, ROOT, SMALL_SCENARIO, make

torch.set_num_threads(1)
RELEASED = ROOT / "tests/study/models-0.1.0"


def stacked(env):
    return gym.wrappers.FlattenObservation(gym.wrappers.FrameStackObservation(env, 2))


@pytest.mark.slow
def test_maskable_ppo_learns_to_stop_the_service_and_then_attacks_any_defender(tmp_path):
    env = VecNormalize(make_sb3_env(64, seed=0, blue="sleep", steps=40), norm_obs=False)
    options = {"n_steps": 40, "batch_size": 640, "n_epochs": 4, "learning_rate": 3e-3, "gamma": 0.95, "ent_coef": 0.05}
    model, shares = MaskablePPO("MlpPolicy", env, seed=0, **options), []
    for _ in range(8):  # it takes three rounds here; other processors round differently
        model.learn(25_600, reset_num_timesteps=False).save(tmp_path / "red.zip")
        blue = make(red={"agent": tmp_path / "red.zip", "args": {"deterministic": False}}, steps=40)
        blue.reset(seed=0)
        envs = blue.fork_batch(50, seed=1)
        for _ in range(40):
            envs.step([0] * 50)
        shares.append(np.mean(envs.scores[:, 2] < 0))
        if shares[-1] >= 0.9:
            break
    assert shares[0] < 0.5 and shares[-1] >= 0.9


@pytest.mark.parametrize(
    ("keywords", "wrap"),
    [
        ({"space": "box"}, None),
        ({"scenario": ["cage2", SMALL_SCENARIO], "slots": 15}, None),
        ({"observation": "graph"}, None),
        ({}, stacked),
    ],
)
def test_a_saved_attacker_plays_as_in_its_own_env(keywords, wrap, tmp_path):
    def own_env(**changes):
        env = gym.make(RED_ENV, **keywords | changes)
        return wrap(env) if wrap else env

    policy, path = "MultiInputPolicy" if "observation" in keywords else "MlpPolicy", tmp_path / "red.zip"
    model = MaskablePPO(policy, own_env(), n_steps=32, batch_size=32, n_epochs=1, seed=0).learn(32)
    model.save(path)
    more = {"wrap": f"{__file__}:stacked", "env": {}} if wrap else {}
    env, blue, played = own_env(scenario="cage2"), make(red={"agent": path, **more}), set()
    (observation, _), _ = env.reset(seed=1), blue.reset(seed=1)
    for _ in range(20):
        action, _ = model.predict(observation, action_masks=env.unwrapped.action_masks(), deterministic=True)
        observation, *_ = env.step(action)
        blue.step(0)
        assert blue.truth() == env.unwrapped.truth()
        played.add(blue.truth().red_action)
    assert played != {"sleep"}
    with pytest.raises(InputError, match="trained to play red, not blue"):
        load_agent(str(path))


def test_a_defender_is_no_attacker(tmp_path):
    MaskablePPO("MlpPolicy", make()).save(tmp_path / "blue.zip")
    with pytest.raises(InputError, match="trained to play blue, not red"):
        make(red=tmp_path / "blue.zip")
    with pytest.raises(InputError, match=r"red \(.*plain.zip\): its spaces .* fit none"):
        make(red=RELEASED / "plain.zip")  # its file names no side
    env = gym.make(RED_ENV, blue=RELEASED / "plain.zip")
    env.reset(seed=0)
    assert env.step(3)[0].any()
