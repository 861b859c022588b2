"""How the score on unseen networks grows with the number of training networks, at one small budget.

python -m benchmarks.unseen_networks --out runs/unseen

Each seed trains on another stretch of suite:train, against B_line and Meander. All are scored on the same episodes of
suite:test, and the interval is across the seeds.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import torch

from aces_gym import load_suite
from aces_gym.learn import RECIPES, load_model, train
from aces_gym.learn.cage2.arena import ShortlistArena
from aces_gym.learn.rivals import mean_score
from aces_gym.study.report.methods import across
from aces_gym.study.report.tables import with_margin

RECIPE = replace(RECIPES["shortlist"], envs=256, minibatch=640, width=32)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--steps", type=int, default=1_500_000)
    parser.add_argument("--seeds", type=int, default=3)
    options, networks = parser.parse_args(), load_suite("suite:train")
    torch.set_num_threads(1)
    keywords = {"scenario": "suite:test", "observation": "shortlist", "mixture": {"red": ["b_line", "meander"]}}
    arena = ShortlistArena(gym.make_vec("aces_gym/Cage2-v0", 2000, **keywords))
    for count in (1, 10, 100, 1000):
        scores = []
        for seed in range(options.seeds):
            own = [networks[(seed * count + index) % len(networks)] for index in range(count)]
            budget = {"steps": options.steps, "seed": seed, "recipe": RECIPE}
            done = train(options.out / f"{count}-{seed}", scenario=own, form="shortlist", **budget)
            scores.append(mean_score(load_model(done.policy), arena, 2027))
        print(f"{count} networks: {with_margin(across(scores))} from", *(f"{one:.1f}" for one in scores), flush=True)
