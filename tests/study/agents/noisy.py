"""An agent as the challenge's entrants wrote them: on global generators, with a helper module and a data file."""

import os
import random
import time
from pathlib import Path

import numpy as np
from CybORG.Agents.SimpleAgents.BaseAgent import BaseAgent

from .noisy_helper import favourite


class Noisy(BaseAgent):
    def __init__(self):
        self.favourite = favourite()

    def get_action(self, observation, action_space):
        assert observation.shape == (52,)
        choices = [random.randrange(action_space), np.random.randint(action_space), self.favourite]
        return choices[hash(f"{random.random()}") % 3]

    def end_episode(self):
        # The tests stop a run in the middle of a trial. One episode says where it is, and waits.
        if bait := os.environ.get("NOISY_BAIT"):
            try:
                Path(bait).unlink()
            except FileNotFoundError:
                return
            Path(bait + ".tmp").write_text(str(os.getpid()))
            Path(bait + ".tmp").rename(bait + ".taken")
            time.sleep(100)
