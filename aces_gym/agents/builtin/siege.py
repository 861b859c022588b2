"""An attacker that makes its way to one host, and then breaks into it again and again."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.builtin.pathfinder import Flags, Maps, Pathfinder, distances, maps_of
from aces_gym.envs import Game
from aces_gym.envs.players import BuildAcross
from aces_gym.errors import InputError, suggestion
from aces_gym.scenario import Rulebook, Scenario

HostChoice = str | Mapping[str, str] | None
_RESOLVE = 1e9  # a liking for its host that no setbacks outweigh


class Siege(Pathfinder):
    """Takes ``pathfinder``'s way to one host, and exploits it for good, so that a defender pays for each restore.

    It scans again after every third failure, since the host's decoys come and go.

    Args:
        game: The fixed facts of the network.
        rngs: A generator for each episode.
        host: Its name, or a mapping from networks' digests to names. By default, the target.
    """

    def __init__(self, game: Game, rngs: Sequence[np.random.Generator], host: HostChoice = None) -> None:
        self._begin(_maps_to(host, [game.scenario], game.rulebook), np.zeros(len(rngs), np.int64), rngs)

    @classmethod
    def across(cls, scenarios: Sequence[Scenario], rulebook: Rulebook, host: HostChoice = None) -> BuildAcross:
        maps = _maps_to(host, scenarios, rulebook)
        return lambda networks, rngs: cls.__new__(cls)._begin(maps, networks, rngs)

    def _begin(self, maps: Maps, networks: NDArray[np.int64], rngs: Sequence[np.random.Generator]) -> Self:
        super()._begin(maps, networks, rngs)
        self._whim[self._map.is_target] -= _RESOLVE
        return self

    def _learn(self, turn: dict[str, Flags], host: dict[str, Flags]) -> None:
        # As a learner's teacher, it may be overruled. So it goes by the action that was played.
        self._goal = np.where(host["last_host"].any(axis=1), host["last_host"].argmax(axis=1), self._goal)
        super()._learn(turn, host)
        self._held &= ~self._map.is_target  # so it never gets past the exploit


def _maps_to(host: HostChoice, scenarios: Sequence[Scenario], rulebook: Rulebook) -> Maps:
    """Give ``pathfinder``'s maps, with this host in the place of each network's target."""
    maps = maps_of(scenarios, rulebook)
    for index, scenario in enumerate(scenarios):
        name, count, charts = _host_on(scenario, host), len(scenario.hosts), maps.charts
        members, closed = charts.members[index, : len(scenario.subnets), :count], charts.closed[index, :count]
        charts.is_target[index, :count] = np.array(scenario.host_names) == name
        charts.distance[index, :count] = distances(scenario, members, closed, name)
    return maps


def _host_on(scenario: Scenario, host: HostChoice) -> str:
    name = host.get(scenario.digest) if isinstance(host, Mapping) else scenario.red.target if host is None else host
    if name is None:
        raise InputError("siege needs a host for this network, as in args: {host: NAME}")
    if name not in scenario.host_names:
        raise InputError(f"this network has no host {name!r:.60}; {suggestion(str(name), scenario.host_names)}")
    return name
