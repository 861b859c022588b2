"""Where each of red's actions and bits is on one network, and red's observation by name."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aces_gym.errors import InputError
from aces_gym.scenario import Scenario
from aces_gym.scenario.actions import RED_HOST_VERBS, red_action_names
from aces_gym.scenario.observation import PORTS, RED_HOST, RED_SUBNET, RED_TURN, red_size

NOTHING = -1
WAITING = RED_TURN.index("waiting")
_VERBS = ("sweep", *RED_HOST_VERBS)
_NEEDED = [RED_HOST.index(column) for column in ("address", "address", "name", "name")]  # by RED_HOST_VERBS


class RedHostView(NamedTuple):
    """What red knows of one host."""

    address: bool = False  # whether red knows it
    name: bool = False
    scanned: bool = False
    answered: bool = False  # the latest scan found an open port
    ports: tuple[int, ...] = ()  # those found that red has an exploit for
    access: Literal["none", "user", "privileged"] = "none"  # as far as red knows
    service_found: bool = False
    impacted: bool = False  # since red last got in


class RedSubnetView(NamedTuple):
    """Whether red knows a subnet, and whether it has swept it for hosts."""

    known: bool = False
    swept: bool = False


@dataclass(frozen=True)
class PortableRedObservation:
    """Red's view of the ``hosts`` and ``subnets``, by name, and the ``outcome`` of its ``last_action``.

    While it is ``waiting``, any action counts as sleep.
    """

    hosts: dict[str, RedHostView]
    subnets: dict[str, RedSubnetView]
    last_action: str
    outcome: Literal["none", "succeeded", "failed", "invalid"]  # none after sleep
    waiting: bool

    @property
    def text(self) -> str:
        """One line about the last action and all that red knows of."""
        parts = ["waiting to start"] if self.waiting else []
        parts += [f"{self.last_action}: {self.outcome}"] if self.outcome != "none" else []
        parts += [
            f"subnet {name}: {'swept' if one.swept else 'known'}" for name, one in self.subnets.items() if one.known
        ]
        for name, host in self.hosts.items():
            if host.address:
                ports = f"ports {' '.join(map(str, host.ports)) or 'none'}" if host.scanned else "not scanned"
                more = (", operational service" if host.service_found else "") + (", impacted" if host.impacted else "")
                parts.append(f"{name}: {ports}, access {host.access}{more}")
        return "; ".join(parts)

    def __str__(self) -> str:
        return self.text


class RedLayout:
    """With ``slots``, each slot stands for its host's subnet too, so that a policy can treat all hosts alike.

    ``own_bits`` and ``own_actions`` give the index of each in the network's own layout, which the engines use.
    ``needs`` gives the bit that makes an action valid. An empty slot has no bits, and its actions are sleep.
    """

    def __init__(self, scenario: Scenario, slots: int | None = None) -> None:
        self._hosts, self._subnets = scenario.host_names, tuple(subnet.name for subnet in scenario.subnets)
        self._is_padded = slots is not None
        empty = [NOTHING] * (slots - len(self._hosts)) if slots else []
        hosts = np.array([*range(len(self._hosts)), *empty])
        subnets = np.array([*_subnet_of_each_host(scenario), *empty] if slots else range(len(self._subnets)))
        self.actions = red_action_names(_named(self._subnets, subnets), _named(self._hosts, hosts))
        self.size, self._own_size = red_size(len(hosts), len(subnets)), red_size(len(self._hosts), len(self._subnets))

        host_bits = _bit_indices(hosts, len(RED_TURN), len(RED_HOST))
        subnet_bits = _bit_indices(subnets, red_size(len(self._hosts), 0), len(RED_SUBNET))
        self.own_bits = np.concatenate([range(len(RED_TURN)), host_bits.ravel(), subnet_bits.ravel()])
        self.needs = np.concatenate([[NOTHING], subnet_bits[:, 0], host_bits[:, _NEEDED].T.ravel()])
        by_host = 1 + len(self._subnets) + len(self._hosts) * np.arange(len(RED_HOST_VERBS))[:, None] + hosts
        self.own_actions = np.concatenate([[0], 1 + subnets, np.where(hosts == NOTHING, 0, by_host).ravel()])

    @cached_property
    def padded_actions(self) -> NDArray[np.int64]:
        """For each of the network's own actions, the first of these that plays it."""
        own, firsts = np.unique(self.own_actions, return_index=True)
        actions = np.zeros(own[-1] + 1, np.int64)
        actions[own] = firsts
        return actions

    def unpadded(self, observations: ArrayLike) -> NDArray[np.int8]:
        """One observation or rows of them, in the network's own layout."""
        bits = np.asarray(observations)
        if bits.ndim not in (1, 2) or bits.shape[-1] != self.size:
            raise InputError(f"red's observation has {self.size} bits, not the shape {bits.shape}")
        if not self._is_padded:
            return bits.astype(np.int8, copy=False)
        own = np.zeros((*bits.shape[:-1], self._own_size + 1), np.int8)  # the last bit stands for NOTHING
        own[..., self.own_bits] = bits
        return own[..., :-1]

    def mask(self, observations: ArrayLike) -> NDArray[np.bool_]:
        own = self.unpadded(observations)
        mask = (own[..., self.needs] > own[..., [WAITING]]) & (self.needs != NOTHING)
        mask[..., 0] = True
        return mask

    def project(self, observation: ArrayLike) -> PortableRedObservation:
        own = self.unpadded(observation)
        if own.ndim != 1 or not np.isin(np.asarray(observation), (0, 1)).all():
            raise InputError(f"one observation of red's is {self.size} bits, each 0 or 1")
        bits = map(bool, own.tolist())
        turn = dict(zip(RED_TURN, bits, strict=False))
        hosts = {name: dict(zip(RED_HOST, bits, strict=False)) for name in self._hosts}
        subnets = {name: dict(zip(RED_SUBNET, bits, strict=False)) for name in self._subnets}
        named = [name for name, host in hosts.items() if host["last_host"]]
        named += [name for name, subnet in subnets.items() if subnet["last_subnet"]]
        action = " ".join([*(verb for verb in _VERBS if turn[verb]), *named]) or "sleep"
        if action not in self.actions:
            raise InputError(f"the game never shows {action!r:.60} as red's last action")
        failure: Literal["none", "failed", "invalid"] = "invalid" if turn["invalid"] else "failed" if named else "none"
        return PortableRedObservation(
            hosts={name: _host_view(host) for name, host in hosts.items()},
            subnets={name: RedSubnetView(subnet["subnet"], subnet["swept"]) for name, subnet in subnets.items()},
            last_action=action,
            outcome="succeeded" if turn["succeeded"] else failure,
            waiting=turn["waiting"],
        )

    def bits(self, view: PortableRedObservation) -> NDArray[np.int8]:
        """The inverse of ``project``."""
        fits = (view.hosts.keys(), view.subnets.keys()) == ({*self._hosts}, {*self._subnets})
        if not fits or view.last_action not in self.actions:
            raise InputError("this observation names other hosts or subnets than the network has")
        verb, _, named = view.last_action.partition(" ")
        own = [column in (verb, view.outcome) for column in RED_TURN]
        own[WAITING] = view.waiting
        for name in self._hosts:
            host = view.hosts[name]
            own += [host.address, host.name, host.scanned, host.answered, *(port in host.ports for port in PORTS)]
            own += [host.access != "none", host.access == "privileged", host.service_found, host.impacted]
            own.append(verb != "sweep" and name == named)
        for name in self._subnets:
            own += [*view.subnets[name], verb == "sweep" and name == named]
        return np.array([*own, False], np.int8)[self.own_bits]


def _host_view(bits: dict[str, bool]) -> RedHostView:
    return RedHostView(
        ports=tuple(port for port in PORTS if bits[f"found_{port}"]),
        access="privileged" if bits["privileged"] else "user" if bits["shell"] else "none",
        **{name: bits[name] for name in RedHostView._fields if name in bits},
    )


def _bit_indices(items: NDArray[np.int64], first: int, width: int) -> NDArray[np.int64]:
    return np.where(items[:, None] == NOTHING, NOTHING, first + width * items[:, None] + np.arange(width))


def _named(names: tuple[str, ...], items: NDArray[np.int64]) -> tuple[str, ...]:
    return tuple(f"slot {slot}" if item == NOTHING else names[item] for slot, item in enumerate(items.tolist()))


def _subnet_of_each_host(scenario: Scenario) -> list[int]:
    """A host in several subnets stands for the smallest."""
    by_size = sorted(enumerate(scenario.subnets), key=lambda pair: -len(pair[1].hosts))
    chosen = {host: index for index, subnet in by_size for host in subnet.hosts}
    for index, subnet in by_size:
        if subnet.hosts and index not in chosen.values():
            raise InputError(f"red can't be padded here: each host of subnet {subnet.name} stands for another subnet")
    return [chosen[host] for host in scenario.host_names]
