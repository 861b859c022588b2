"""Defenders of different habits, to reach all of the rules. Each sees only one agent's ``observation="hosts"``."""

import numpy as np

from testkit.cage4.told import COLUMNS

# By the last digit of a case's number.
STYLES = ("strong", "any", "churn", "remove", "traffic", "stack", "restore", "sleep", "warden", "churn")


def defender(style, agent, names, rng):
    if style != "warden":
        return Defender(style, names, rng)
    from aces_gym import cage4

    return cage4.Warden(cage4.Game(), agent)


class Defender:
    """``names`` are the agent's actions, each a verb and its object."""

    def __init__(self, style, names, rng):
        self._choose, self._rng, self._count = getattr(self, f"_{style}"), rng, len(names)
        self._actions = {}
        for index, name in enumerate(names):
            self._actions.setdefault(name.split()[0], []).append(index)
        self._sleep_action = self._actions["sleep"][0]

    def act(self, observation):
        hosts = dict(zip(COLUMNS, observation["hosts"].astype(int).T, strict=True))
        return int(self._choose(hosts, observation))

    def _on_any(self, verb, wanted):
        return self._actions[verb][self._rng.choice(np.flatnonzero(wanted))]

    def _sleep(self, hosts, observation):
        return self._sleep_action

    def _any(self, hosts, observation):
        """Masked actions too."""
        return self._rng.integers(self._count)

    def _traffic(self, hosts, observation):
        return self._rng.choice(self._actions[self._rng.choice(["allow", "allow", "block", "monitor"])])

    def _restore(self, hosts, observation):
        alerts = hosts["process_age"] < hosts["restore_age"]
        return self._on_any("restore", alerts) if alerts.any() else self._on_any("analyse", hosts["exists"])

    def _remove(self, hosts, observation):
        fresh = hosts["shell_age"] < hosts["remove_age"]
        return self._on_any("remove", fresh) if fresh.any() else self._on_any("decoy", hosts["exists"])

    def _churn(self, hosts, observation):
        """It stays on hosts that had a shell, where old suspects' pids come to be those of decoys and new shells."""
        hit = hosts["shell_age"] < 255
        if not hit.any():
            return self._sleep_action
        if (hosts["shell_age"] < hosts["restore_age"]).any() and self._rng.random() < 0.5:
            return self._on_any("restore", hosts["shell_age"] < hosts["restore_age"])
        return self._on_any(self._rng.choice(["decoy", "decoy", "remove"]), hit)

    def _stack(self, hosts, observation):
        """It piles decoys on the first server of each subnet."""
        return self._on_any("decoy", np.arange(len(hosts["exists"])) % 16 == 0)

    def _strong(self, hosts, observation):
        """It restores what red holds, blocks as the policy says, and else searches and lays decoys."""
        if observation["status"][3]:
            return self._sleep_action
        evidence = np.minimum(hosts["shell_age"], hosts["source_age"])
        held = (evidence <= hosts["restore_age"]) & (evidence < 255) | (hosts["escalation_file"] > 0)
        if held.any():
            return self._on_any("restore", held)
        own, blocked, forbidden = np.split(observation["subnets"] > 0, 3, axis=1)
        wrong = np.flatnonzero(blocked[~own] != forbidden[~own])
        if len(wrong):
            return self._actions["allow" if blocked[~own][wrong[0]] else "block"][wrong[0]]
        bare = hosts["exists"] & (hosts["apache"] + hosts["tomcat"] + hosts["haraka"] + hosts["vsftpd"] == 0)
        if bare.any() and self._rng.random() < 0.5:
            return self._on_any("decoy", bare)
        waited = hosts["exists"] * (1 + np.minimum(hosts["analyse_age"], hosts["restore_age"]))
        return self._on_any("analyse", waited == waited.max())
