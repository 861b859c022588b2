"""The layout of the graph observation, and its fixed part. Saved models depend on every column and its place.

All values are from 0 to 1. A recency is ``1 / (1 + n)`` for something that last happened ``n`` steps ago, or else 0.
"""

import math
from collections.abc import Sequence
from enum import IntFlag
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from aces_gym.envs.game import Game
from aces_gym.errors import InputError
from aces_gym.scenario import Reveal, Rulebook, Scenario
from aces_gym.scenario.decoys import DECOYS
from aces_gym.scenario.model import Value, loss_tenths
from aces_gym.scenario.observation import PORTS, RED_HOST, RED_SUBNET, RED_TURN
from aces_gym.scenario.reach import entrances, reach

# What blue has seen and done on a host.
HISTORY = (
    "scan",  # this step's activity
    "exploit",
    "unknown",  # the known compromise
    "user",
    "privileged",
    "scanned",  # at any time in this episode
    "exploited",
    "restored",
    "latest_scan",  # no scan has been seen elsewhere since
    "scans",  # n / (n + 1) after n scans since the last restore
    "scan_recency",
    "exploit_recency",
    "analyse_recency",
    "remove_recency",
    "restore_recency",
    "decoy_recency",
    "start_recency",  # of the episode's start, so the same on every host
)


class Facts(NamedTuple):
    """Fixed facts, each with a value for every host."""

    windows: ArrayLike
    other_ports: ArrayLike
    weak_password: ArrayLike
    service: ArrayLike  # it runs an operational service
    confidentiality: ArrayLike  # 0, 1/3, 2/3 and 1 for none, low, medium and high; see `rank`
    availability: ArrayLike
    session: ArrayLike  # blue can act here
    sensor: ArrayLike  # blue sees activity here
    green_target: ArrayLike
    enterprise: ArrayLike
    enterprise_like: ArrayLike
    operational: ArrayLike
    foothold: ArrayLike
    target: ArrayLike
    subnet_share: ArrayLike  # 1 / n in a subnet of n hosts
    foothold_subnet: ArrayLike
    guarded: ArrayLike  # from the foothold, until red has got further
    closed: ArrayLike  # for good
    from_foothold: ArrayLike  # 1 / (1 + n) if the shortest route has n links; 0 without a route
    to_target: ArrayLike


FIXED = (*(f"port_{port}" for port in PORTS), *Facts._fields)
GRAPH_COLUMNS: tuple[str, ...] = (*HISTORY, *DECOYS, *FIXED)
RED_GRAPH_COLUMNS: tuple[str, ...] = (*RED_HOST, *RED_SUBNET, *RED_TURN, *FIXED)
ROW = np.dtype([*((name, "f4") for name in HISTORY), ("decoys", "f4", len(DECOYS)), ("fixed", "f4", len(FIXED))])


class Link(IntFlag):
    """The bits of ``links[i, j]``."""

    SUBNET = 1  # i and j share one; so does each host with itself
    GUARDED = 2  # j's subnet is shut to i's until red holds an enterprise host; never under repaired rules
    CLOSED = 4  # j's subnet is shut to i's for good. Under repaired rules, j is, also if its weak ports are
    REVEALS = 8  # red learns j's address on i: by escalating there, or from the start if i is its foothold
    REVEALS_SUBNET = 16  # red learns j's subnet on i, so that a sweep finds j


def rank(value: Value | float) -> float:
    """Give 0 for none, 1 for low, 2 for medium and 3 for high or more. A number between goes by its logarithm."""
    return min(1 + math.log10(tenths), 3) if (tenths := loss_tenths(value)) else 0


class Graphs:
    """The fixed parts of the graphs of several networks."""

    def __init__(self, scenarios: Sequence[Scenario], slots: int, rulebook: Rulebook) -> None:
        self.present = np.zeros((len(scenarios), slots), np.int8)
        self.links = np.zeros((len(scenarios), slots, slots), np.uint8)
        self.fixed = np.zeros((len(scenarios), slots, len(FIXED)), np.float32)
        for number, scenario in enumerate(scenarios):
            hosts, pairs = len(scenario.hosts), links(scenario, rulebook)
            self.present[number, :hosts], self.links[number, :hosts, :hosts] = 1, pairs
            self.fixed[number, :hosts] = fixed_features(scenario, rulebook, pairs)

    def around(self, hosts: NDArray[np.float32], networks: NDArray[Any]) -> dict[str, NDArray[Any]]:
        """The whole observations of episodes with these ``hosts``, each on its network."""
        return {"hosts": hosts, "links": self.links.take(networks, 0), "present": self.present.take(networks, 0)}

    def space(self, columns: Sequence[str]) -> gym.spaces.Dict:
        slots = self.present.shape[1]
        return gym.spaces.Dict(
            hosts=gym.spaces.Box(0, 1, (slots, len(columns)), np.float32),
            links=gym.spaces.Box(0, sum(Link), (slots, slots), np.uint8),
            present=gym.spaces.Box(0, 1, (slots,), np.int8),
        )


def links(scenario: Scenario, rulebook: Rulebook) -> NDArray[np.uint8]:
    index, subnets = {name: at for at, name in enumerate(scenario.host_names)}, scenario.subnets
    members = np.zeros((len(index), len(subnets)), bool)
    for column, subnet in enumerate(subnets):
        members[[index[name] for name in subnet.hosts], column] = True
    guarded = np.array([[source.name in subnet.guarded_from for subnet in subnets] for source in subnets])
    closed = np.array([[source.name in subnet.closed_to for subnet in subnets] for source in subnets])

    learnt: list[tuple[str, Reveal]] = [(host.name, reveal) for host in scenario.hosts for reveal in host.reveals]
    addresses, with_subnet = np.zeros((2, len(index), len(index)), bool)
    for name, reveal in (*learnt, *((scenario.red.foothold.host, reveal) for reveal in scenario.red.knows)):
        addresses[index[name], index[reveal.host]] = True
        with_subnet[index[name], index[reveal.host]] |= reveal.subnet
    kinds = {
        Link.SUBNET: members @ members.T,
        Link.GUARDED: members @ guarded @ members.T,
        Link.CLOSED: members @ closed @ members.T,
        Link.REVEALS: addresses,
        Link.REVEALS_SUBNET: with_subnet @ members @ members.T,
    }
    if rulebook.is_repaired:
        del kinds[Link.GUARDED]
        kinds[Link.CLOSED] = ~(members @ entrances(scenario))
    return np.sum([pairs * np.uint8(kind) for kind, pairs in kinds.items()], axis=0, dtype=np.uint8)


def fixed_features(scenario: Scenario, rulebook: Rulebook, links: NDArray[np.uint8]) -> NDArray[np.float32]:
    """A row of ``FIXED`` for each host."""
    hosts, names, blue = scenario.hosts, scenario.host_names, scenario.blue
    ports = [{port for process in host.image.processes for port in process.ports} for host in hosts]
    sensors, green_targets = {one.host for one in blue.sensors}, scenario.green.targets if scenario.green else ()
    foothold, target = (np.array(names) == name for name in (scenario.red.foothold.host, scenario.red.target))
    from_foothold = links[foothold][0]
    guarded, closed = _has(from_foothold, Link.GUARDED), _has(from_foothold, Link.CLOSED)
    if rulebook.is_repaired:  # red's traffic comes from every host that it holds
        is_reached = np.isin(names, list(reach(scenario, pivots=True).held))
        guarded, closed = closed & is_reached, closed & ~is_reached
    routes = _has(links, Link.REVEALS | Link.REVEALS_SUBNET) & ~closed
    facts = Facts(
        windows=[host.image.os == "windows" for host in hosts],
        other_ports=[not open_ports.issubset(PORTS) for open_ports in ports],
        weak_password=[any(account.weak_password for account in host.image.accounts) for host in hosts],
        service=[host.image.service_pid is not None for host in hosts],
        confidentiality=[rank(host.confidentiality) / 3 for host in hosts],
        availability=[rank(host.availability) / 3 for host in hosts],
        session=[name in sensors or name == blue.server.host for name in names],
        sensor=[name in sensors for name in names],
        green_target=[name in green_targets for name in names],
        enterprise=["enterprise" in host.roles for host in hosts],
        enterprise_like=["enterprise_like" in host.roles for host in hosts],
        operational=["operational" in host.roles for host in hosts],
        foothold=foothold,
        target=target,
        subnet_share=1 / _has(links, Link.SUBNET).sum(axis=1),
        foothold_subnet=_has(from_foothold, Link.SUBNET),
        guarded=guarded,
        closed=closed,
        from_foothold=_nearness(foothold, routes),
        to_target=_nearness(target, routes.T),
    )
    return np.array([*([port in open_ports for open_ports in ports] for port in PORTS), *facts], np.float32).T


def challenge_bits(game: Game, hosts: ArrayLike) -> NDArray[np.int8]:
    """The game's own observation, from one episode's ``hosts``."""
    rows, shape = np.asarray(hosts), (game.slots, len(GRAPH_COLUMNS))
    if rows.shape != shape:
        raise InputError(f"a graph's hosts have the shape {shape}, not {rows.shape}")
    watched = rows[[slot for slot, host in enumerate(game.scenario.hosts) if host.watched]]
    scan, exploit, unknown, user, privileged = watched.T[: HISTORY.index("privileged") + 1] != 0
    bits = np.stack([scan | exploit, exploit, unknown | privileged, user | privileged], axis=1).astype(np.int8)
    return np.pad(bits.ravel(), (0, game.observation_size - bits.size))


def _has(links: NDArray[np.uint8], kinds: Link) -> NDArray[np.bool_]:
    return links & kinds.value != 0


def _nearness(start: NDArray[np.bool_], routes: NDArray[np.bool_]) -> NDArray[np.float64]:
    nearness, frontier, distance = np.zeros(len(start)), start, 0
    while frontier.any():
        nearness[frontier] = 1 / (1 + distance)
        frontier, distance = (frontier @ routes) & (nearness == 0), distance + 1
    return nearness
