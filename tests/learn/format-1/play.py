"""Prints what each stored policy does in one episode. actions.txt has what it did when it was trained."""

import sys
from pathlib import Path

import gymnasium as gym

from aces_gym.agents import load_agent

for name in ("flat", "shared", "red", "shortlist", "red-shortlist"):
    side = "red" if name.startswith("red") else "blue"
    envs = gym.make_vec("aces_gym/Cage2Red-v0" if side == "red" else "aces_gym/Cage2-v0", 1)
    observations, _ = envs.reset(seed=0)
    agent = load_agent(str(Path(__file__).with_name(f"{name}.safetensors")), side=side).build(envs.game, [None])
    for _ in range(20):
        observations, *_ = envs.step(actions := agent.act_batch(observations))
        print(name, envs.game.actions_of(side)[actions[0]])
print("torch was imported:", "torch" in sys.modules)
