"""An entry in the form that CAGE Challenge 4 asks for. It runs unedited here, and in the challenge's evaluation."""

import numpy as np
from CybORG.Agents import BaseAgent
from CybORG.Agents.Wrappers import EnterpriseMAE

ZONE, ALERTS, SLOTS = 59, 27, 16  # in the vector: a zone's length, where its process alerts begin, and their number


class Responder(BaseAgent):
    """Restores a host after a process alert, and otherwise places decoys in turn."""

    def __init__(self, name):
        super().__init__(name)
        self.env = None

    def begin(self):
        labels = self.env.action_labels(self.name)
        self.hosts = [host for host in self.env.hosts(self.name) if "router" not in host]
        self.index = {label: index for index, label in enumerate(labels)}
        self.decoys = [index for label, index in self.index.items() if label.startswith("DeployDecoy")]
        self.suspects, self.busy = [], 0

    def get_action(self, observation, action_space):
        zones = observation[1 : 1 + ZONE * len(self.hosts) // SLOTS].reshape(-1, ZONE)
        alerted = np.flatnonzero(zones[:, ALERTS : ALERTS + SLOTS])
        self.suspects += [self.hosts[row] for row in alerted if self.hosts[row] not in self.suspects]
        if self.busy:
            self.busy -= 1
            return self.index["Sleep"]
        if self.suspects:
            self.busy = 4
            return self.index[f"Restore {self.suspects.pop(0)}"]
        self.busy, self.decoys = 1, [*self.decoys[1:], self.decoys[0]]
        return self.decoys[-1]


class Telling(EnterpriseMAE):
    """The evaluation tells no agent that an episode begins, so this does."""

    def reset(self, *args, **kwargs):
        result = super().reset(*args, **kwargs)
        for agent in Submission.AGENTS.values():
            agent.env = self
            agent.begin()
        return result


class Submission:
    NAME = "Responder"
    TEAM = "aces-gym"
    TECHNIQUE = "Written rules"
    AGENTS = {f"blue_agent_{index}": Responder(f"blue_agent_{index}") for index in range(5)}  # noqa: RUF012

    def wrap(env):
        return Telling(env)
