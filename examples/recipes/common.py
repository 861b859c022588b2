"""What the recipes share: the env's keywords, an agent that gives a network the env's features, and the experiment."""

import argparse
import shutil
from pathlib import Path

import torch

from aces_gym.envs import Memory

ENV = "aces_gym:aces_gym/Cage2-v0"  # with the module's name, a worker process can make it too
FEATURES = {"observation": "memory", "actions": "compact"}
KEYWORDS = FEATURES | {
    "space": "box",
    "steps": 50,
    "rules": "leaderboard",
    "mixture": {"red": {"b_line": 9, "meander": 10, "sleep": 1}},
    # Small rewards are easier on a critic. They don't change `score`.
    "reward": {"confidentiality": 0.1, "availability": 0.1, "action_cost": 0.1},
}
# The network is built on import: that draws random numbers, and an agent that does so in play is given no batches.
AGENT = """\
from common import Greedy
from {name} import load


class Defender(Greedy):
    logits = staticmethod(load())
    masked = {masked}
"""
EXPERIMENT = """\
name: {name}
seed: 153
episodes: 100
agent: {{agent: "agent.py:Defender", label: {name}, files: [{files}]}}
rules: leaderboard
red: [b_line, meander, sleep]
steps: [30, 50, 100]
"""


class Greedy:
    """A study gives an agent the challenge's bits and takes its 145 actions. `Memory` translates, as the env did."""

    logits = None  # from rows of features to the actions' logits
    masked = False  # a network that learnt with masks knows nothing of the actions that they forbid

    def __init__(self, game, rngs):
        self.memory, self.played = Memory(game, len(rngs), **FEATURES), None

    @torch.no_grad()
    def act_batch(self, observations):
        if self.played is not None:
            self.memory.record(self.played, observations)
        features = torch.as_tensor(self.memory.observe(observations), dtype=torch.float32)
        # Row by row: a product rounds differently at another size, and no episode may depend on its batch.
        logits = torch.cat([self.logits(row) for row in features.split(1)])
        if self.masked:
            logits[~torch.as_tensor(self.memory.masks())] = -torch.inf
        self.played = self.memory.translate(logits.argmax(1).tolist())
        return self.played


def start(description, steps):
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--out", type=Path, required=True, help="a new folder")
    parser.add_argument("--steps", type=int, default=steps)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    if args.out.exists():
        parser.error(f"{args.out} exists; choose another --out")
    args.out.mkdir(parents=True)
    torch.manual_seed(args.seed)
    torch.set_num_threads(1)  # the networks are too small to gain from more
    return args


def env_seed(seed):
    """Sub-env `i` is seeded with this plus `i`, so runs with neighbouring seeds would share games."""
    return seed * 100_000


def write_experiment(folder, script, files, masked=False, agent=AGENT, experiment=EXPERIMENT):
    """The folder gets the agent's code too, so that it can be scored anywhere."""
    shutil.copy(script, folder)
    shutil.copy(__file__, folder)
    (folder / "agent.py").write_text(agent.format(name=Path(script).stem, masked=masked))
    (folder / "experiment.yaml").write_text(experiment.format(name=Path(script).stem, files=files))
    print(f"score it with: aces-gym run {folder / 'experiment.yaml'} --out {folder / 'study'}")
