"""An attacker for any network. It reads the routes off the network's map, and its progress off its observations."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from aces_gym.envs import RED_HOST, RED_SUBNET, RED_TURN, Game
from aces_gym.scenario import Scenario
from aces_gym.scenario.actions import RED_HOST_VERBS

# Hosts are ranked by what is left to do after them, in steps. These are on the same scale.
_STEPS_FOR_A_HOST = 3  # scan, exploit and escalate
_DEAD_END = 30.0
_WHIM = 3.0  # the most that an episode's liking for a host counts
_SETBACK = 0.75  # for each action that failed on it
_TRIES_FOR_A_SCAN = 3  # failed exploits, after which it looks again

Flags = NDArray[np.bool_]


class Pathfinder:
    """Takes the known host that seems nearest to the target, and then stops the target's service in every step.

    Each episode draws how much it likes each host, and so its route. It turns to another route after failures, and
    takes an enterprise host again when a firewall shuts.
    """

    def __init__(self, game: Game, rngs: Sequence[np.random.Generator]) -> None:
        scenario, names = game.scenario, game.scenario.host_names
        self._game, self._episodes = game, np.arange(len(rngs))
        self._members = np.array([[name in subnet.hosts for name in names] for subnet in scenario.subnets])
        self._guarded, closed = _firewalls(scenario, self._members)
        self._is_target = np.array(names) == scenario.red.target
        self._is_key = np.array(["enterprise" in host.roles for host in scenario.hosts]) & ~self._guarded
        self._whim = _WHIM * np.array([rng.random(len(names)) for rng in rngs]) + np.where(closed, np.inf, 0)
        self._distance = _distances(scenario, self._members, closed)
        self._failures = np.zeros(self._whim.shape, np.int64)
        self._held, self._searched, self._must_scan = np.zeros((3, *self._whim.shape), bool)
        self._goal = np.zeros(len(rngs), np.int64)
        self._first = {verb: game.red_action_index(f"{verb} {names[0]}") for verb in RED_HOST_VERBS}

    def act_batch(self, observations: NDArray[np.int8]) -> NDArray[np.int64]:
        count, split = len(observations), len(RED_TURN) + len(RED_HOST) * len(self._is_target)
        bits = observations.astype(bool)
        turn = dict(zip(RED_TURN, bits.T, strict=False))
        hosts = bits[:, len(RED_TURN) : split].reshape(count, -1, len(RED_HOST))
        host = dict(zip(RED_HOST, hosts.transpose(2, 0, 1), strict=True))
        subnets = bits[:, split :: len(RED_SUBNET)]
        self._learn(turn, host)

        in_sight = host["address"] | (subnets @ self._members)
        cost = np.where(in_sight, self._whim + _SETBACK * self._failures - host["scanned"] - self._held, np.inf)
        goal = np.where(self._searched & ~self._is_target, np.inf, cost + self._distance).argmin(axis=1)
        key_cost = np.where(self._is_key, cost, np.inf)
        needs_key = self._guarded[goal] & ~(self._held & self._is_key).any(axis=1) & ~self._held[self._episodes, goal]
        self._goal = goal = np.where(needs_key & np.isfinite(key_cost).any(axis=1), key_cost.argmin(axis=1), goal)

        at = self._episodes, goal
        actions = np.select(
            [
                ~host["address"][at],
                ~self._held[at] & (self._must_scan[at] | ~host["answered"][at]),
                ~self._held[at],
                ~host["privileged"][at] | ~self._is_target[goal],
            ],
            [
                1 + (subnets & self._members.T[goal]).argmax(axis=1),
                *(self._first[verb] + goal for verb in ("scan", "exploit", "escalate")),
            ],
            self._first["impact"] + goal,
        )
        return np.where(self._game.red_mask(observations)[self._episodes, actions], actions, 0)

    def _learn(self, turn: dict[str, Flags], host: dict[str, Flags]) -> None:
        at = self._episodes, self._goal
        unanswered = turn["scan"] & ~host["answered"][at]
        failed = ~turn["succeeded"] & (turn["sweep"] | turn["exploit"] | turn["escalate"] | turn["impact"])
        shut_out = self._guarded[self._goal] & (unanswered | (failed & turn["sweep"]))
        self._held[at] |= turn["exploit"] & turn["succeeded"]
        self._held &= host["shell"] & ~(shut_out[:, None] & self._is_key)
        self._searched |= host["privileged"]
        self._failures[at] += failed | unanswered
        due = self._guarded[self._goal] | (self._failures[at] % _TRIES_FOR_A_SCAN == 0)
        self._must_scan[at] = failed & turn["exploit"] & due


def _firewalls(scenario: Scenario, members: Flags) -> tuple[Flags, Flags]:
    """For each host, whether it is guarded and whether it is closed to red's foothold."""
    home = {subnet.name for subnet in scenario.subnets if scenario.red.foothold.host in subnet.hosts}
    guarded = np.array([not home.isdisjoint(subnet.guarded_from) for subnet in scenario.subnets])
    closed = np.array([not home.isdisjoint(subnet.closed_to) for subnet in scenario.subnets])
    return guarded @ members, ~(~closed @ members)


def _distances(scenario: Scenario, members: Flags, closed: Flags) -> NDArray[np.float64]:
    """The fewest steps from holding each host to holding the target."""
    place = {name: index for index, name in enumerate(scenario.host_names)}
    steps = np.full((len(place), len(place)), np.inf)
    for index, host in enumerate(scenario.hosts):
        for reveal in host.reveals:
            if reveal.subnet:
                steps[index, members[members[:, place[reveal.host]]].any(axis=0)] = _STEPS_FOR_A_HOST + 1
        steps[index, [place[reveal.host] for reveal in host.reveals]] = _STEPS_FOR_A_HOST
    steps[:, closed] = np.inf
    distance = np.where(np.array(scenario.host_names) == scenario.red.target, 0, np.inf)
    while ((nearer := np.minimum(distance, (steps + distance).min(axis=1))) < distance).any():
        distance = nearer
    return np.where(np.isfinite(distance), distance, distance[np.isfinite(distance)].max(initial=0) + _DEAD_END)
