"""What the env costs a trainer, as ratios within one run on one core.

python -m benchmarks.training_speed
"""

import argparse
import time

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv

import aces_gym
from benchmarks.speed import ACTIONS, ENV, STEPS, Play, rates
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


def ppo(env: VecEnv, rollout: int, rollouts: int) -> Play:
    steps = env.num_envs * rollout
    model = PPO("MlpPolicy", env, n_steps=rollout, batch_size=min(steps, 5120), n_epochs=4, device="cpu", seed=0)

    def play() -> int:
        model.learn(steps * rollouts, reset_num_timesteps=False)
        return steps * rollouts

    return play


def report(results: dict[str, float]) -> None:
    for name, rate in results.items():
        print(f"{name:32} {rate:12,.0f} steps/s {rate / next(iter(results.values())):8.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    rounds = parser.parse_args().rounds
    torch.set_num_threads(1)
    learners = {
        "PPO on an env that does nothing": ppo(Idle(), ROLLOUT, 2),  # two rollouts are one episode
        "PPO on make_sb3_env": ppo(aces_gym.make_sb3_env(ENVS), ROLLOUT, 2),
        "PPO on ChallengeWrapper": ppo(DummyVecEnv([Challenge] * 4), STEPS, 1),
    }
    report(rates(learners, rounds))
    env = gym.make(ENV).unwrapped
    env.reset(seed=0)
    snapshot = env.snapshot()
    for name, call in {
        "restore": lambda: env.restore(snapshot),
        "fork": env.fork,
        "fork_batch(1024, seed=0)": lambda: env.fork_batch(1024, seed=0),
    }.items():
        start = time.process_time()
        for _ in range(50):
            call()
        print(f"{name:32} {(time.process_time() - start) / 50 * 1e3:12.2f} ms")


if __name__ == "__main__":
    main()
