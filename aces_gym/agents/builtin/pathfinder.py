"""An attacker for any network. It reads the routes off the network's map, and its progress off its observations."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from aces_gym.envs import RED_HOST, RED_SUBNET, RED_TURN, Game
from aces_gym.envs.players import BuildAcross
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.actions import RED_HOST_VERBS
from aces_gym.scenario.observation import red_size
from aces_gym.scenario.reach import entrances, reach

# Hosts are ranked by what is left to do after them, in steps. These are on the same scale.
_STEPS_FOR_A_HOST = 3  # scan, exploit and escalate
_DEAD_END = 30.0
_WHIM = 3.0  # the most that an episode's liking for a host counts
_SETBACK = 0.75  # for each action that failed on it
_TRIES_FOR_A_SCAN = 3  # failed exploits, after which it looks again
_TRIES_FOR_A_PIVOT = 8  # failures on a host, after which it doubts that it still holds the way there
_NO_WAY = 10_000  # hops
_SCAN, _EXPLOIT, _ESCALATE, _IMPACT = range(len(RED_HOST_VERBS))
_READ = ("address", "name", "scanned", "answered", "shell", "privileged", "last_host")

Flags = NDArray[np.bool_]
Hosts = NDArray[np.int64]  # one for each episode
Costs = NDArray[np.float64]


class _Map(NamedTuple):
    """Of one network, padded; or of one for each episode. Flags and distances are by host."""

    members: Flags  # by subnet and host
    present: Flags
    guarded: Flags
    closed: Flags
    is_foothold: Flags
    has_leads: Flags  # a foothold on which an escalation would tell more, if red pivots
    is_target: Flags
    is_key: Flags  # it opens the firewall
    distance: NDArray[np.float64]
    subnet_bits: NDArray[np.int64]  # in the observation
    subnet_count: NDArray[np.int64]


class Maps(NamedTuple):
    charts: _Map  # by network
    hops: NDArray[np.int16] | None  # if red pivots: by network, subnet and host, how many hosts it must take on the way


class Pathfinder:
    """Takes the known host that seems nearest to the target, and then stops the target's service in every step.

    Each episode draws how much it likes each host, and so its route. It turns to another route after failures, and
    takes an enterprise host again when a firewall shuts. Under repaired rules, it takes the hosts to send from.
    """

    def __init__(self, game: Game, rngs: Sequence[np.random.Generator]) -> None:
        self._begin(maps_of([game.scenario], game.rulebook), np.zeros(len(rngs), np.int64), rngs)

    @classmethod
    def across(cls, scenarios: Sequence[Scenario], rulebook: Rulebook) -> BuildAcross:
        maps = maps_of(scenarios, rulebook)
        return lambda networks, rngs: cls.__new__(cls)._begin(maps, networks, rngs)

    def _begin(self, maps: Maps, networks: NDArray[np.int64], rngs: Sequence[np.random.Generator]) -> Self:
        self._map = chart = _Map._make(column[networks] for column in maps.charts)
        self._hops, self._networks = maps.hops, networks
        self._episodes, self._host_count = np.arange(len(rngs)), chart.present.sum(axis=1)
        self._whim = np.where(chart.present & ~chart.closed, 0, np.inf)
        for whim, count, rng in zip(self._whim, self._host_count, rngs, strict=True):
            whim[:count] += _WHIM * rng.random(count)
        self._failures = np.zeros(self._whim.shape, np.int64)
        self._held, self._searched, self._must_scan = np.zeros((3, *self._whim.shape), bool)
        self._goal = np.zeros(len(rngs), np.int64)
        return self

    def act_batch(self, observations: NDArray[np.int8]) -> NDArray[np.int64]:
        chart, episodes, bits = self._map, self._episodes, observations.astype(bool)
        turn = dict(zip(RED_TURN, bits.T, strict=False))
        hosts = bits[:, len(RED_TURN) : red_size(chart.present.shape[1], 0)].reshape(len(bits), -1, len(RED_HOST))
        host = {name: hosts[..., RED_HOST.index(name)] & chart.present for name in _READ}
        subnets = np.take_along_axis(bits, chart.subnet_bits, axis=1)
        self._learn(turn, host)

        in_sight = host["address"] | (subnets[..., None] & chart.members).any(axis=1)
        cost = np.where(in_sight, self._whim + _SETBACK * self._failures - host["scanned"] - self._held, np.inf)
        goal = np.where(self._searched & ~chart.is_target, np.inf, cost + chart.distance).argmin(axis=1)
        self._goal = goal = self._key_to(goal, cost) if self._hops is None else self._pivot_to(goal, cost)

        at = episodes, goal
        subnet = (subnets & chart.members[episodes, :, goal]).argmax(axis=1)
        verb = np.select(
            [
                ~self._held[at] & (self._must_scan[at] | ~host["answered"][at]),
                ~self._held[at],
                ~host["privileged"][at] | ~chart.is_target[at],
            ],
            [_SCAN, _EXPLOIT, _ESCALATE],
            _IMPACT,
        )
        actions = 1 + np.where(host["address"][at], chart.subnet_count + verb * self._host_count + goal, subnet)
        is_valid = np.where(host["address"][at], (verb <= _EXPLOIT) | host["name"][at], subnets[episodes, subnet])
        return actions * (is_valid & ~turn["waiting"])

    def _key_to(self, goal: Hosts, cost: Costs) -> Hosts:
        """Give the goal, or else an enterprise host that opens its firewall."""
        chart, at = self._map, (self._episodes, goal)
        key_cost = np.where(chart.is_key, cost, np.inf)
        needs_key = chart.guarded[at] & ~(self._held & chart.is_key).any(axis=1) & ~self._held[at]
        return np.where(needs_key & np.isfinite(key_cost).any(axis=1), key_cost.argmin(axis=1), goal)

    def _pivot_to(self, goal: Hosts, cost: Costs) -> Hosts:
        """Give the goal if it can break in there. Else give a host nearer to its firewall, or one that may show one."""
        assert self._hops is not None
        chart, at = self._map, (self._episodes, goal)
        sources = (chart.members & self._held[:, None]).any(axis=2)
        by_subnet = self._hops[self._networks]
        least = np.where(sources[..., None], by_subnet, _NO_WAY).min(axis=1)  # for each host
        onward = np.where(chart.members, by_subnet[self._episodes, :, goal][..., None], _NO_WAY).min(axis=1)
        open_cost = np.where((least == 0) | self._held, cost, np.inf)
        pivots = np.where(onward < least[at][:, None], open_cost + _STEPS_FOR_A_HOST * onward, np.inf)
        others = np.where(self._searched, np.inf, open_cost + chart.distance)
        choices = [goal, pivots.argmin(axis=1), others.argmin(axis=1)]
        return np.select(
            [np.isfinite(one) for one in (open_cost[at], pivots.min(axis=1), others.min(axis=1))], choices, goal
        )

    def _learn(self, turn: dict[str, Flags], host: dict[str, Flags]) -> None:
        at = self._episodes, self._goal
        unanswered = turn["scan"] & ~host["answered"][at]
        failed = ~turn["succeeded"] & (turn["sweep"] | turn["exploit"] | turn["escalate"] | turn["impact"])
        shut_out = self._map.guarded[at] & (unanswered | (failed & turn["sweep"]))
        self._held[at] |= turn["exploit"] & turn["succeeded"]
        if self._hops is None:
            doubted = shut_out[:, None] & self._map.is_key
        else:  # a filter may answer a scan and still stop every exploit
            shut_out |= (
                self._map.guarded[at] & failed & (self._failures[at] % _TRIES_FOR_A_PIVOT == _TRIES_FOR_A_PIVOT - 1)
            )
            is_entrance = shut_out[:, None] & (self._hops[self._networks, :, self._goal] == 0)
            doubted = (self._map.members & is_entrance[..., None]).any(axis=1) & ~self._map.is_foothold
            self._held |= self._map.is_foothold
        self._held &= host["shell"] & ~doubted
        self._searched |= host["privileged"] & ~self._map.has_leads
        self._searched[at] |= turn["escalate"] & turn["succeeded"] & self._map.has_leads[at]
        self._failures[at] += failed | unanswered
        due = self._map.guarded[at] | (self._failures[at] % _TRIES_FOR_A_SCAN == 0)
        self._must_scan[at] = failed & turn["exploit"] & due


def maps_of(scenarios: Sequence[Scenario], rulebook: Rulebook) -> Maps:
    hosts, subnets = max(len(one.hosts) for one in scenarios), max(len(one.subnets) for one in scenarios)
    charts = _Map(*map(np.array, zip(*(_map(one, rulebook, hosts, subnets) for one in scenarios), strict=True)))
    if not rulebook.is_repaired:
        return Maps(charts, None)
    hops = np.full(charts.members.shape, _NO_WAY, np.int16)
    for own, members, closed, scenario in zip(hops, charts.members, charts.closed, scenarios, strict=True):
        enters = np.zeros(members.shape, bool)
        enters[: len(scenario.subnets), : len(scenario.hosts)] = entrances(scenario)
        leads, front = (enters & ~closed) @ members.T, enters
        for count in range(len(scenario.subnets)):
            own[front & (own == _NO_WAY)] = count
            front = leads @ front
    return Maps(charts, hops)


def _map(scenario: Scenario, rulebook: Rulebook, most_hosts: int, most_subnets: int) -> _Map:
    names, subnets = np.array(scenario.host_names), len(scenario.subnets)
    members = np.array([[name in subnet.hosts for name in scenario.host_names] for subnet in scenario.subnets])
    is_foothold, has_leads = names == scenario.red.foothold.host, np.zeros(len(names), bool)
    if rulebook.is_repaired:
        foothold = scenario.hosts[is_foothold.argmax()]
        leads = {reveal for reveal in foothold.reveals if reveal.host != foothold.name}
        has_leads = is_foothold & (not leads.issubset(scenario.red.knows))
        guarded = ~entrances(scenario)[members @ is_foothold].any(axis=0)
        closed = ~np.isin(names, list(reach(scenario, pivots=True).held))
    else:
        guarded, closed = _firewalls(scenario, members)
    is_key = np.array(["enterprise" in host.roles for host in scenario.hosts]) & ~guarded
    is_target, distance = names == scenario.red.target, distances(scenario, members, closed, scenario.red.target)
    by_host: list[Any] = [
        np.ones(len(names), bool),
        guarded,
        closed,
        is_foothold,
        has_leads,
        is_target,
        is_key,
        distance,
    ]
    subnet_bits = red_size(len(names), 0) + len(RED_SUBNET) * np.arange(most_subnets).clip(max=subnets - 1)
    spare = (0, most_hosts - len(names))
    by_host = [np.pad(column, spare) for column in by_host]
    return _Map._make([np.pad(members, ((0, most_subnets - subnets), spare)), *by_host, subnet_bits, subnets])


def _firewalls(scenario: Scenario, members: Flags) -> tuple[Flags, Flags]:
    """For each host, whether it is guarded and whether it is closed to red's foothold."""
    home = {subnet.name for subnet in scenario.subnets if scenario.red.foothold.host in subnet.hosts}
    guarded = np.array([not home.isdisjoint(subnet.guarded_from) for subnet in scenario.subnets])
    closed = np.array([not home.isdisjoint(subnet.closed_to) for subnet in scenario.subnets])
    return guarded @ members, ~(~closed @ members)


def distances(scenario: Scenario, members: Flags, closed: Flags, target: str | None) -> NDArray[np.float64]:
    """The fewest steps from holding each host to holding the ``target``."""
    index_of = {name: index for index, name in enumerate(scenario.host_names)}
    steps = np.full((len(index_of), len(index_of)), np.inf)
    for index, host in enumerate(scenario.hosts):
        for reveal in host.reveals:
            if reveal.subnet:
                steps[index, members[members[:, index_of[reveal.host]]].any(axis=0)] = _STEPS_FOR_A_HOST + 1
        steps[index, [index_of[reveal.host] for reveal in host.reveals]] = _STEPS_FOR_A_HOST
    steps[:, closed] = np.inf
    distance = np.where(np.array(scenario.host_names) == target, 0, np.inf)
    while ((nearer := np.minimum(distance, (steps + distance).min(axis=1))) < distance).any():
        distance = nearer
    return np.where(np.isfinite(distance), distance, distance[np.isfinite(distance)].max(initial=0) + _DEAD_END)
