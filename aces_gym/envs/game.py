"""What each side may know before it plays: names for hosts and actions, and how to read an observation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aces_gym.envs.red_layout import PortableRedObservation, RedLayout
from aces_gym.errors import InputError, suggestion
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.actions import Side, actions_over
from aces_gym.scenario.model import MAX_HOSTS, Verb
from aces_gym.scenario.observation import ACTIVITY, BITS_PER_HOST, COMPROMISE, Activity, Compromise
from aces_gym.scenario.settings import check_count


class HostView(NamedTuple):
    """What blue sees of one host: its ``activity`` in the last step, and its ``compromise`` as far as blue knows."""

    activity: Activity
    compromise: Compromise

    @property
    def bits(self) -> tuple[int, ...]:
        """Its four bits in an observation."""
        return ACTIVITY[self.activity] + COMPROMISE[self.compromise]


_VIEWS = {view.bits: view for view in (HostView(seen, known) for seen in ACTIVITY for known in COMPROMISE)}


@dataclass(frozen=True)
class PortableObservation:
    """Blue's view: ``hosts`` has a ``HostView`` for each host, by name."""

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
    What is red's has ``red`` in its name.

    Args:
        scenario: The network.
        slots: If given, it describes the spaces of an env that is padded to so many hosts.
        rulebook: The rule set, the sensors' rates and the costs under which it is played; by default its file's.
    """

    def __init__(self, scenario: Scenario, slots: int | None = None, rulebook: Rulebook | None = None) -> None:
        self.scenario, self.slots = scenario, None if slots is None else checked_slots(slots, [scenario])
        self.rulebook = rulebook or scenario.default_settings.rulebook
        self.hosts = tuple(host.name for host in scenario.hosts if host.watched)
        self.observation_size = BITS_PER_HOST * (self.slots or len(self.hosts))
        verbs = padded_verbs(scenario) if self.slots else scenario.blue.verbs
        self.actions = tuple(action.name for action in actions_over(verbs, slot_names(scenario.host_names, self.slots)))
        self._indices = {name: index for index, name in enumerate(self.actions)}

    def action_index(self, name: str) -> int:
        """Find the action with this ``name``, such as ``"restore enterprise0"``."""
        if name not in self._indices:
            raise InputError(f"there is no action {name!r}; {suggestion(name, self.actions)}")
        return self._indices[name]

    def project(self, observation: ArrayLike) -> PortableObservation:
        """Name what an observation shows. The result depends on the observation alone."""
        bits = np.asarray(observation)
        if bits.shape != (self.observation_size,):
            raise InputError(f"an observation has {self.observation_size} bits, not the shape {bits.shape}")
        views = list(map(_VIEWS.get, zip(*[iter(bits.tolist())] * BITS_PER_HOST, strict=False)))[: len(self.hosts)]
        if None in views:
            row, name = bits.reshape(-1, BITS_PER_HOST)[views.index(None)].tolist(), self.hosts[views.index(None)]
            raise InputError(f"the game never shows the bits {row} for a host ({name})")
        return PortableObservation(dict(zip(self.hosts, views, strict=False)))  # type: ignore[arg-type]

    @cached_property
    def red_layout(self) -> RedLayout:
        """Where each of red's actions and bits is."""
        return RedLayout(self.scenario, self.slots)

    @property
    def red_actions(self) -> tuple[str, ...]:
        """The names of red's actions, by index."""
        return self.red_layout.actions

    @property
    def red_observation_size(self) -> int:
        """The number of bits in red's plain observation."""
        return self.red_layout.size

    def red_action_index(self, name: str) -> int:
        """Find red's action with this ``name``, such as ``"exploit user1"``."""
        if name not in self.red_actions:
            raise InputError(f"red has no action {name!r}; {suggestion(name, self.red_actions)}")
        return self.red_actions.index(name)

    def red_mask(self, observation: ArrayLike) -> NDArray[np.bool_]:
        """True for each action that red may take after this observation, or after each row of a matrix of them."""
        return self.red_layout.mask(observation)

    def project_red(self, observation: ArrayLike) -> PortableRedObservation:
        """Name what an ``observation`` of red's shows."""
        return self.red_layout.project(observation)

    def red_observation(self, view: PortableRedObservation) -> NDArray[np.int8]:
        """Turn a ``view`` from ``project_red`` back into bits."""
        return self.red_layout.bits(view)

    def actions_of(self, side: Side) -> tuple[str, ...]:
        """Name the actions of this ``side``."""
        return self.red_actions if side == "red" else self.actions

    def observation_size_of(self, side: Side) -> int:
        """Count the bits of this ``side``'s plain observation."""
        return self.red_observation_size if side == "red" else self.observation_size


def checked_slots(slots: int | None, scenarios: Sequence[Scenario]) -> int:
    """The given number, or else the least that will do."""
    least = max(len(scenario.hosts) for scenario in scenarios)
    if slots is not None and check_count("slots", slots, 1, MAX_HOSTS) < least:
        raise InputError(f"a network has {least} hosts, which don't fit in {slots} slots")
    return least if slots is None else int(slots)


def padded_verbs(scenario: Scenario) -> tuple[Verb, ...]:
    """The challenge's, whichever blue has, so that spaces with equal slots are equal. Misinform is only added."""
    return tuple(verb for verb in get_args(Verb) if verb != "misinform" or verb in scenario.blue.verbs)


def slot_names(hosts: tuple[str, ...], slots: int | None) -> tuple[str, ...]:
    """No host's name has a space."""
    return (*hosts, *(f"slot {slot}" for slot in range(len(hosts), slots or 0)))
