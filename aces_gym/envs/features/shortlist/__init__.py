"""The shortlist: the few hosts that matter now, whatever the network's size. Saved policies depend on every column.

A fixed rule picks them from what the player has seen and done. The policy sees only those hosts and a summary of the
whole, and acts only on them, so its layers cost the same on 200 hosts as on 13.
"""

from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.saved.shortlist.facts import NOTHING, PLACES, facts_of
from aces_gym.scenario import Scenario
from aces_gym.scenario.actions import Side

Indices = NDArray[np.int64]
Masks = NDArray[np.bool_]


class Shortlists:
    """For episodes on these networks, from a side's plain observations and compact actions, padded to ``slots``."""

    def __init__(self, scenarios: Sequence[Scenario], side: Side, slots: int) -> None:
        self.facts = facts_of(scenarios, slots)
        self.rules = import_module(f"{__name__}.{side}")  # numba is slow to load

    def begin(self, networks: Indices) -> "Shortlist":
        """Of new episodes, given the place of each one's network."""
        return Shortlist(self, networks)


class Shortlist:
    """For each step, call ``look`` and then ``translate``. It trusts its caller.

    A choice is sleep, or else verb by verb over the places.
    """

    def __init__(self, lists: Shortlists, networks: Indices) -> None:
        self._facts, self._rules, self._networks = lists.facts, lists.rules, networks.astype(np.int64)
        count, self._slots = len(networks), lists.facts.shape[1]
        self._wholes = np.zeros(count, self._rules.EPISODE)
        self._hosts = np.zeros((count, self._slots), self._rules.HOST)
        self._places = np.full((count, PLACES), NOTHING, np.int64)
        self._actions = np.zeros(count, np.int64)

    def look(self, bits: NDArray[np.int8], masks: Masks) -> tuple[dict[str, Any], Masks]:
        """The policy's observations, and which choices are allowed."""
        rules, count = self._rules, len(self._networks)
        hosts, whole = np.zeros((count, PLACES), rules.ROW), np.zeros(count, rules.WHOLE)
        allowed = np.zeros((count, 1 + rules.VERBS * PLACES), bool)
        state = self._facts, self._networks, self._wholes, self._hosts, self._places
        rules.LOOK(count, 1, *state, self._actions, np.ascontiguousarray(bits, np.int8), masks, hosts, whole, allowed)
        return {"hosts": hosts[..., None].view(np.float32), "whole": whole[:, None].view(np.float32)}, allowed

    def translate(self, choices: Indices) -> Indices:
        """The compact actions for allowed choices."""
        verbs, places = np.divmod(choices - 1, PLACES)
        self._actions = (1 + verbs * self._slots + self._places[np.arange(len(places)), places]) * (choices > 0)
        return self._actions
