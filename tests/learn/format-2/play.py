"""Prints what the stored policy does in one episode. actions.txt has what it did when it was trained."""

import sys
from pathlib import Path

from aces_gym import cage4
from aces_gym.challenge import challenge_of

factory = challenge_of("cage4").load_agent(str(Path(__file__).with_name("finished") / "policy.safetensors"))
envs = cage4.parallel_batch(1, steps=120, **factory.shown)
agents = {name: factory.build(cage4.AgentGame(envs.game, name), [None]) for name in cage4.AGENTS}
observations, _ = envs.reset(seed=0)
for _ in range(119):
    actions = {name: agent.act_batch(observations[name]) for name, agent in agents.items()}
    observations, *_ = envs.step(actions)
    print(*(action[0] for action in actions.values()))
print("torch was imported:", "torch" in sys.modules)
