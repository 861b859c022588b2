"""A quick score on the challenge's nine cells, under the leaderboard's rules, for comparing learners."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from aces_gym.agents import load_agent

GOAL = -70
EPISODES = 200


def score(start: Callable[[Any], Callable[[Any], Any]], **keywords: Any) -> float:
    """``start`` takes a batch, and gives the function from its observations to actions.

    An agent isn't told an episode's length, so the first 30 and 50 steps of 100 stand for the shorter cells.
    """
    total = 0.0
    for red in ("b_line", "meander", "sleep"):
        envs = gym.make_vec("aces_gym/Cage2-v0", EPISODES, red=red, rules="leaderboard", **keywords)
        act, (observations, _) = start(envs), envs.reset(seed=10**9)
        for step in range(1, 101):
            observations, *_ = envs.step(act(observations))
            total += envs.scores[:, 0].mean() * (step in (30, 50, 100))
    return total


def score_of_agent(name: str) -> float:
    factory = load_agent(name)
    return score(lambda envs: factory.build(envs.game, list(map(np.random.default_rng, range(EPISODES)))).act_batch)
