"""How long another library's PPO needs to score -70 on the nine cells, with the features that ours has.

    python -m benchmarks.other_learners stable_baselines3
    python -m benchmarks.other_learners sbx    # in an environment of its own, with aces-gym and sbx-rl

The settings are those of `examples/agents/ppo.py`. The time is without scoring, and with any compilation.
"""

import argparse
import importlib
import time

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecNormalize

import aces_gym
from testkit.nine_cells import GOAL, score

FEATURES = {"observation": "memory", "actions": "compact", "space": "box"}
SETTINGS = {"n_steps": 50, "batch_size": 1600, "n_epochs": 2, "gamma": 0.98, "gae_lambda": 0.9, "ent_coef": 0.04}
STEPS, SCORED_EVERY = 3_000_000, 256_000


class Scoring(BaseCallback):
    def _on_training_start(self) -> None:
        self.start = time.perf_counter()

    def _on_step(self) -> bool:
        if self.num_timesteps % SCORED_EVERY:
            return True
        seconds = time.perf_counter() - self.start
        reached = score(lambda _: lambda seen: self.model.predict(seen, deterministic=True)[0], **FEATURES)
        print(f"{seconds:4.0f} s, {self.num_timesteps / seconds:7,.0f} steps a second: {reached:.1f}", flush=True)
        self.start = time.perf_counter() - seconds
        return bool(reached < GOAL)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("library")
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    mixture = {"red": {"b_line": 9, "meander": 10, "sleep": 1}}
    env = aces_gym.make_sb3_env(256, steps=50, rules="leaderboard", mixture=mixture, **FEATURES)
    env, ppo = VecNormalize(env, norm_obs=False, gamma=0.98), importlib.import_module(options.library).PPO
    ppo("MlpPolicy", env, lambda left: 3e-3 * left, seed=options.seed, **SETTINGS).learn(STEPS, Scoring())
