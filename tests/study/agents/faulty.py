"""Agents that go wrong in the episodes in which their generator's first number is low."""

import os
import time

import numpy as np


class Faulty:
    def __init__(self, game, rng, fault=None):
        self.fault = fault if rng.random() < float(os.environ.get("FAULTY_SHARE", "0.3")) else None
        self.rng, self.counters = rng, {"steps": 0}

    def act(self, observation):
        self.counters["steps"] += 1
        if self.counters["steps"] == 3:
            match self.fault:
                case "raise":
                    raise RuntimeError(f"<b>=1+1</b> \x1b[2J {os.environ.get('FAULTY_API_KEY')} {object()}")
                case "hang":
                    time.sleep(100)
                case "exit":
                    os._exit(3)
                case "invalid":
                    return 145
        print("thinking")
        return self.rng.integers(145)


class FaultyBatch:
    def __init__(self, game, rngs):
        self.agents = [Faulty(game, rng, "invalid") for rng in rngs]

    def act_batch(self, observations):
        return np.array([agent.act(row) for agent, row in zip(self.agents, observations, strict=True)])


class Dying:
    def __init__(self, game, rng):
        os._exit(3)

    def act(self, observation):
        return 0
