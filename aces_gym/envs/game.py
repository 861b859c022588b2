"""What blue may know before it plays: names for hosts and actions, and how to read an observation."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from aces_gym.errors import InputError, suggestion
from aces_gym.scenario import Scenario, action_table
from aces_gym.scenario.observation import ACTIVITY, BITS_PER_HOST, COMPROMISE, Activity, Compromise


class HostView(NamedTuple):
    activity: Activity  # in the last step
    compromise: Compromise  # as far as blue knows

    @property
    def bits(self) -> tuple[int, ...]:
        return ACTIVITY[self.activity] + COMPROMISE[self.compromise]


_VIEWS = {view.bits: view for view in (HostView(seen, known) for seen in ACTIVITY for known in COMPROMISE)}


@dataclass(frozen=True)
class PortableObservation:
    """Blue's view of each host, by name."""

    hosts: dict[str, HostView]

    @property
    def text(self) -> str:
        """One line about the hosts that show anything."""
        notable = [
            f"{name}: activity {view.activity}, compromise {view.compromise}"
            for name, view in self.hosts.items()
            if view != ("none", "no")
        ]
        return "; ".join(notable) or "no activity, no known compromise"

    def __str__(self) -> str:
        return self.text


class Game:
    """The public side of a scenario. It holds nothing about any episode.

    ``hosts`` names the observed hosts in the observation's order, and ``actions`` the challenge's actions by index.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.hosts = tuple(host.name for host in scenario.hosts if host.watched)
        self.observation_size = BITS_PER_HOST * len(self.hosts)
        self.actions = tuple(action.name for action in action_table(scenario))
        self._indices = {name: index for index, name in enumerate(self.actions)}

    def action_index(self, name: str) -> int:
        """The index of an action such as ``"restore enterprise0"``."""
        if name not in self._indices:
            raise InputError(f"there is no action {name!r}; {suggestion(name, self.actions)}")
        return self._indices[name]

    def project(self, observation: ArrayLike) -> PortableObservation:
        """Name what an observation shows. The result depends on the observation alone."""
        bits = np.asarray(observation)
        if bits.shape != (self.observation_size,):
            raise InputError(f"an observation has {self.observation_size} bits, not the shape {bits.shape}")
        views = list(map(_VIEWS.get, zip(*[iter(bits.tolist())] * BITS_PER_HOST, strict=False)))
        if None in views:
            row, name = bits.reshape(-1, BITS_PER_HOST)[views.index(None)].tolist(), self.hosts[views.index(None)]
            raise InputError(f"the game never shows the bits {row} for a host ({name})")
        return PortableObservation(dict(zip(self.hosts, views, strict=False)))  # type: ignore[arg-type]
