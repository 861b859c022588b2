"""Made these files, with Stable-Baselines3 1.6.2, gym 0.21.0 and NumPy 1.23.5: python make.py

The env has the spaces of the challenge's wrapper. actions.json has what that stack chose for some observations.
"""

import json
import zipfile
from pathlib import Path

import gym
import numpy as np
import torch
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

RANDOM = np.random.RandomState(0)


class Bits(gym.Env):
    observation_space = gym.spaces.Box(-1.0, 1.0, shape=(52,), dtype=np.float32)
    action_space = gym.spaces.Discrete(145)

    def reset(self):
        return (RANDOM.rand(52) < 0.3).astype(int)

    def step(self, action):
        return self.reset(), -RANDOM.rand(), False, {}


def save(model, name):
    """Small, and without what describes the machine: schedules have the path of their source."""
    model.policy.optimizer.state.clear()
    model.save(f"{name}.zip", exclude=["lr_schedule", "clip_range", "exploration_schedule"])
    with zipfile.ZipFile(f"{name}.zip") as archive:
        parts = {part: archive.read(part) for part in archive.namelist() if part != "system_info.txt"}
    with zipfile.ZipFile(f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for part, content in parts.items():
            archive.writestr(part, content)


normalized = VecNormalize(DummyVecEnv([Bits]))
models = {
    "ppo": PPO("MlpPolicy", Bits(), n_steps=64, seed=0, policy_kwargs={"net_arch": [{"pi": [8], "vf": [4]}]}),
    "shared": PPO("MlpPolicy", Bits(), n_steps=64, seed=0, policy_kwargs={"net_arch": [8, 6, {"pi": [7]}]}),
    "dqn": DQN(
        "MlpPolicy", Bits(), learning_starts=8, seed=0, policy_kwargs={"net_arch": [8], "activation_fn": torch.nn.Tanh}
    ),
    "normalized": A2C("MlpPolicy", normalized, seed=0, policy_kwargs={"net_arch": [8]}),
}
seen = np.array([Bits().reset() for _ in range(24)])
chosen = {"observations": ["".join(map(str, row)) for row in seen]}
for name, model in models.items():
    save(model.learn(64), name)
    inputs = normalized.normalize_obs(seen) if name == "normalized" else seen
    chosen[name] = model.predict(inputs, deterministic=True)[0].tolist()
normalized.save("stats.pkl")
Path("actions.json").write_text(json.dumps(chosen) + "\n")
