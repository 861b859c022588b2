"""An agent as the challenge's entrants wrote them: on global generators, with a helper module and a data file."""

import os
import random
import time
from pathlib import Path

import numpy as np
from CybORG.Agents.SimpleAgents.BaseAgent import BaseAgent

from .noisy_helper import favourite

# The seeds that the episodes outside a study's trials give to `random`.
OTHER_SEEDS = [int(np.random.SeedSequence((1 << 60) + n, spawn_key=[1]).generate_state(1)[0]) for n in range(3)]


class Noisy(BaseAgent):
    def __init__(self):
        self.favourite = favourite()
        self.is_probe = None

    def get_action(self, observation, action_space):
        assert observation.shape == (52,)
        if self.is_probe is None:
            self.is_probe = random.getstate() in [random.Random(seed).getstate() for seed in OTHER_SEEDS]
        choices = [random.randrange(action_space), np.random.randint(action_space), self.favourite]
        return choices[hash(f"{random.random()}") % 3]

    def end_episode(self):
        # The tests stop a run in the middle of a trial. An episode that the probe lacks says where it is, and waits.
        if (bait := os.environ.get("NOISY_BAIT")) and not self.is_probe:
            try:
                Path(bait).unlink()
            except FileNotFoundError:
                return
            Path(bait + ".tmp").write_text(str(os.getpid()))
            Path(bait + ".tmp").rename(bait + ".taken")
            time.sleep(100)
