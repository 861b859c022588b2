"""Agents whose actions depend on their own alerts, their generator and the others' messages."""

import numpy as np


class Talker:
    def __init__(self, game, rng):
        self.game, self.rng, self.counters = game, rng, {"heard": 0}

    def act(self, observation):
        seen = self.game.project(observation)
        heard = sum(map(sum, seen.messages.values()))
        self.counters["heard"] += heard
        self.message = self.rng.integers(2, size=8)
        self.step_note = f"heard {heard}" if heard > 20 else None
        alerted = [host for host, view in seen.hosts.items() if view["process_alert"]]
        return self.game.action_index(f"restore {alerted[0]}") if alerted else heard


class BatchTalker:
    def __init__(self, game, rngs):
        self.each = [Talker(game, rng) for rng in rngs]

    def act_batch(self, observations):
        actions = [one.act(row) for one, row in zip(self.each, observations, strict=True)]
        self.message = np.array([one.message for one in self.each])
        self.step_note = [one.step_note for one in self.each]
        self.counters = {"heard": [one.counters["heard"] for one in self.each]}
        return actions
