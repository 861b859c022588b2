"""Learners' steps a second, in one run and on the same cores, and what the env costs Stable-Baselines3.

python -m benchmarks.training_speed
"""

import argparse
import tempfile
import time

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv
from torch import nn

import aces_gym
from aces_gym.learn import RECIPES, train
from benchmarks.speed import ACTIONS, STEPS
from examples.lstm import Lstm
from testkit.cyborg import challenge_wrapper

ENVS, ROLLOUT = 512, 50
SPACES = gym.spaces.MultiBinary(52), gym.spaces.Discrete(ACTIONS)


class Idle(VecEnv):
    """Has our spaces, and does nothing."""

    def __init__(self) -> None:
        super().__init__(ENVS, *SPACES)
        self.result = np.zeros((ENVS, 52), np.int8), np.zeros(ENVS, np.float32), np.zeros(ENVS, bool), [{}] * ENVS

    def reset(self):
        return self.result[0]

    def step_wait(self):
        return self.result

    def get_attr(self, attr_name, indices=None):
        return [None] * ENVS

    step_async = close = set_attr = env_method = env_is_wrapped = lambda *_, **__: None


class Challenge(gym.Env):
    """CybORG's own wrapper, with just enough around it for SB3."""

    observation_space, action_space = SPACES

    def __init__(self) -> None:
        self.wrapper = challenge_wrapper("b_line")

    def reset(self, *, seed=None, options=None):
        return self.wrapper.reset()

    def step(self, action):
        observation, reward, *_ = self.wrapper.step(action)
        return observation, reward, False, self.wrapper.step_counter == STEPS, {}


class OwnFlat(nn.Module):
    """The form `flat`, as a user would write it."""

    def __init__(self, observation_space, action_space) -> None:
        super().__init__()
        bits, width = observation_space.shape[0], RECIPES["flat"].width
        self.body = nn.Sequential(nn.Linear(bits, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.head = nn.Linear(width, int(action_space.n))

    def forward(self, observations):
        features = self.body(observations)
        return self.head(features), features


def sb3(env: VecEnv, rollout: int, rollouts: int, threads: int):
    steps = env.num_envs * rollout
    model = PPO("MlpPolicy", env, n_steps=rollout, batch_size=min(steps, 5120), n_epochs=4, device="cpu", seed=0)

    def rate() -> float:
        torch.set_num_threads(threads)
        start = time.perf_counter()
        model.learn(steps * rollouts, reset_num_timesteps=False)
        return steps * rollouts / (time.perf_counter() - start)

    return rate


def ours(steps: int, **options):
    def rate() -> float:
        """From the end of the first round, as SB3's time is without its start."""
        with tempfile.TemporaryDirectory() as folder:
            first, *_, last = train(folder, steps=steps, **options).curve
        return (last.steps - first.steps) / (last.seconds - first.seconds)

    return rate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=3)
    rounds, cores = parser.parse_args().rounds, torch.get_num_threads()
    learners = {
        f"SB3's PPO, {cores} torch threads": sb3(aces_gym.make_sb3_env(ENVS), ROLLOUT, 4, cores),
        "SB3's PPO, 1 torch thread": sb3(aces_gym.make_sb3_env(ENVS), ROLLOUT, 4, 1),
        "The same on an env that does nothing": sb3(Idle(), ROLLOUT, 4, 1),
        "The same on ChallengeWrapper": sb3(DummyVecEnv([Challenge] * 4), STEPS, 1, 1),
        "aces-gym train": ours(500_000),
        "The same with the flat form": ours(2_000_000, form="flat"),
        "The same with a user's module": ours(2_000_000, model=OwnFlat),
        "The same with the recurrent form": ours(600_000, form="recurrent"),
        "The same with examples/lstm.py": ours(600_000, model=Lstm, observation="challenge"),
        "aces-gym train on suite:train": ours(500_000, scenario="suite:train"),
        "The same with the shared form": ours(100_000, scenario="suite:train", form="shared"),
    }
    rates = np.median([[rate() for rate in learners.values()] for _ in range(rounds)], axis=0)
    for name, rate in zip(learners, rates, strict=True):
        print(f"{name:40} {rate:10,.0f} steps/s {rate / rates[:2].max():6.2f} times SB3's best")


if __name__ == "__main__":
    main()
