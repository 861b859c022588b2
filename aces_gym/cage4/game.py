"""What an agent may know before it plays: names for its hosts and actions, and how to read an observation."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from aces_gym.cage4.actions import ACTIONS, MOST_ACTIONS, VERBS
from aces_gym.cage4.columns import (
    AGES,
    HOST_COLUMNS,
    LONG_AGO,
    SENDERS,
    STATUS_COLUMNS,
    SUBNET_BITS,
    ZONE_BITS,
    vector_size,
)
from aces_gym.cage4.scenario import AGENTS, DEFENDED, HOSTS, MESSAGE_BITS, PHASES, SLOTS, SUBNETS, ZONES
from aces_gym.errors import InputError, suggestion
from aces_gym.scenario.settings import check_choice


class SubnetView(NamedTuple):
    """The subnets whose traffic to this one is ``blocked``, and those that the policy has ``forbidden`` to it."""

    blocked: tuple[str, ...]
    forbidden: tuple[str, ...]


@dataclass(frozen=True)
class PortableObservation:
    """One agent's observation, by name.

    Args:
        phase: The mission's phase.
        subnets: Its subnets.
        hosts: From the challenge's vector, ``process_alert`` and ``connection_alert`` for each of its slots. From
            ``observation="hosts"``, the columns of each host that exists.
        messages: The bits from each other agent.
        status: The columns of its status; empty for the challenge's vector.
    """

    phase: str
    subnets: dict[str, SubnetView]
    hosts: dict[str, dict[str, int]]
    messages: dict[str, tuple[int, ...]]
    status: dict[str, int]

    @property
    def text(self) -> str:
        """One line about all that shows anything."""
        parts = [f"phase {self.phase}"]
        if self.status.get("busy_steps"):
            parts.append(f"busy with {VERBS[self.status['pending']]} for {self.status['busy_steps']} more steps")
        parts += [f"{name} blocks {', '.join(view.blocked)}" for name, view in self.subnets.items() if view.blocked]
        for name, row in self.hosts.items():
            if notable := [f"{column} {value}" for column, value in row.items() if _is_notable(column, value)]:
                parts.append(f"{name}: {', '.join(notable)}")
        parts += [f"{name} says {''.join(map(str, bits))}" for name, bits in self.messages.items() if any(bits)]
        return "; ".join(parts)

    def __str__(self) -> str:
        return self.text


def _is_notable(column: str, value: int) -> bool:
    return column not in ("exists", "server") and value != (LONG_AGO if column in AGES else 0)


class Game:
    """The public side of CAGE-4. It holds nothing about any episode.

    ``subnets``, ``hosts`` and ``actions`` have each agent's names, in the order of its observation and its action
    space. An episode has only some of the hosts.

    Args:
        pad: Whether it describes an env in which all agents have the spaces of the largest.
    """

    agents = AGENTS

    def __init__(self, pad: bool = False) -> None:
        self.pad = bool(pad)
        self.subnets: dict[str, tuple[str, ...]] = {}
        self.hosts: dict[str, tuple[str, ...]] = {}
        self.actions: dict[str, tuple[str, ...]] = {}
        for agent, zones, actions in zip(AGENTS, DEFENDED, ACTIONS, strict=True):
            self.subnets[agent] = tuple(ZONES[zone] for zone in zones)
            self.hosts[agent] = HOSTS[zones[0] * SLOTS :][: len(zones) * SLOTS]
            padding = [f"padding {index}" for index in range(len(actions), MOST_ACTIONS)] if pad else []
            self.actions[agent] = (*(action.name for action in actions), *padding)

    def action_index(self, agent: str, name: str) -> int:
        """Find the ``agent``'s action with this ``name``, such as ``"restore admin_network_subnet_user_host_0"``."""
        check_choice("agent", agent, AGENTS)
        if name not in self.actions[agent]:
            raise InputError(f"{agent} has no action {name!r}; {suggestion(name, self.actions[agent])}")
        return self.actions[agent].index(name)

    def subnet_rows(self, agent: str) -> int:
        """Count the subnets that the ``agent``'s observation has room for."""
        check_choice("agent", agent, AGENTS)
        return max(map(len, DEFENDED)) if self.pad else len(self.subnets[agent])

    def table_shapes(self, agent: str) -> dict[str, tuple[int, ...]]:
        """Give the shape of each part of the ``agent``'s ``observation="hosts"``."""
        rows = self.subnet_rows(agent)
        return {
            "hosts": (rows * SLOTS, len(HOST_COLUMNS)),
            "messages": (SENDERS, MESSAGE_BITS),
            "status": (len(STATUS_COLUMNS),),
            "subnets": (rows, SUBNET_BITS),
        }

    def project(self, agent: str, observation: Any) -> PortableObservation:
        """Name what an ``observation`` of the ``agent``'s shows. The result depends on the observation alone."""
        if isinstance(observation, Mapping) and "observation" in observation:
            observation = observation["observation"]
        read = self._read_tables if isinstance(observation, Mapping) else self._read_vector
        phase, subnets, hosts, messages, status = read(agent, observation)
        if not 0 <= phase < len(PHASES):
            raise InputError(f"the game never shows the phase {phase}")
        views = {}
        for name, row in zip(self.subnets[agent], subnets, strict=False):
            _, *bits = row.reshape(3, len(SUBNETS))
            views[name] = SubnetView(*(tuple(SUBNETS[index] for index in np.flatnonzero(part)) for part in bits))
        senders = [other for other in AGENTS if other != agent]
        inbox = dict(zip(senders, map(tuple, messages.tolist()), strict=True))
        return PortableObservation(PHASES[phase], views, hosts, inbox, status)

    def _read_vector(self, agent: str, observation: Any) -> tuple[Any, ...]:
        vector = _checked(agent, "observation", observation, (vector_size(self.subnet_rows(agent)),))
        count = len(self.subnets[agent])
        zones, messages = np.split(vector[1 : vector_size(count)], [count * ZONE_BITS])
        subnets, processes, connections = np.split(zones.reshape(count, -1), [SUBNET_BITS, SUBNET_BITS + SLOTS], 1)
        alerts = zip(self.hosts[agent], processes.ravel().tolist(), connections.ravel().tolist(), strict=True)
        hosts = {name: {"process_alert": one, "connection_alert": other} for name, one, other in alerts}
        return vector[0], subnets, hosts, messages.reshape(SENDERS, MESSAGE_BITS), {}

    def _read_tables(self, agent: str, observation: Mapping[str, Any]) -> tuple[Any, ...]:
        shapes = self.table_shapes(agent)
        parts = {name: _checked(agent, name, observation.get(name, ()), shape) for name, shape in shapes.items()}
        rows = [dict(zip(HOST_COLUMNS, row, strict=True)) for row in parts["hosts"].tolist()]
        hosts = {name: row for name, row in zip(self.hosts[agent], rows, strict=False) if row["exists"]}
        status = dict(zip(STATUS_COLUMNS, parts["status"].tolist(), strict=True))
        return status["phase"], parts["subnets"], hosts, parts["messages"], status


class AgentGame:
    """One agent's part of the ``Game``, with which a study builds that agent.

    ``subnets``, ``hosts`` and ``actions`` are the names of its own.

    Args:
        game: The whole game.
        agent: The agent's name, such as ``"blue_agent_0"``.
    """

    def __init__(self, game: Game, agent: str) -> None:
        check_choice("agent", agent, AGENTS)
        self.whole, self.agent = game, agent
        self.subnets, self.hosts, self.actions = game.subnets[agent], game.hosts[agent], game.actions[agent]

    def action_index(self, name: str) -> int:
        """Find its action with this ``name``, such as ``"sleep"``."""
        return self.whole.action_index(self.agent, name)

    def project(self, observation: Any) -> PortableObservation:
        """Name what an ``observation`` of its own shows."""
        return self.whole.project(self.agent, observation)


def _checked(agent: str, name: str, part: Any, shape: tuple[int, ...]) -> NDArray[np.int64]:
    if (array := np.asarray(part)).shape != shape:
        raise InputError(f"{agent}'s {name} has the shape {shape}, not {array.shape}")
    return array.astype(np.int64)
