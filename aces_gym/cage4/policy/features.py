"""From agents' ``observation="hosts"`` to what a policy sees, and from its choices to their actions."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.choosing import Spaces
from aces_gym.cage4.columns import STATUS_COLUMNS
from aces_gym.cage4.game import AgentGame
from aces_gym.cage4.policy.columns import HOST_FEATURES, PLACES, VERBS, WHOLE_FEATURES
from aces_gym.cage4.policy.kernel import NO_HOST, compiled
from aces_gym.cage4.scenario import AGENTS, PHASES
from aces_gym.envs.features.protocol import Indices, Masks
from aces_gym.errors import InputError

_PHASE = STATUS_COLUMNS.index("phase")


def spaces_of(observation: str) -> Spaces:
    """They are the same for all five agents."""
    places = PLACES[observation]
    hosts, whole = gym.spaces.Box(0, 1, (places, len(HOST_FEATURES))), gym.spaces.Box(0, 2, (len(WHOLE_FEATURES),))
    return Spaces(gym.spaces.Dict(hosts=hosts, whole=whole), gym.spaces.Discrete(1 + len(VERBS) * places))


def deciding(masks: Masks) -> Masks:
    """The rows of agents that are not busy. Those always have a host at the first place."""
    return masks[:, 1]


class HostFeatures:
    """Those of the ``agents`` in ``count`` games, with a row for each agent, game after game.

    A row follows from that agent's latest observation alone.
    """

    def __init__(self, agents: Sequence[AgentGame], count: int, observation: str) -> None:
        self._agents, self._count, self._places = agents, count, PLACES[observation]
        self._write, self._rows = compiled(), np.arange(count * len(agents))
        self._sleep = np.tile([agent.action_index("sleep") for agent in agents], count)
        # Each verb's actions are in the order of the agent's hosts.
        firsts = [[agent.action_index(f"{verb} {agent.hosts[0]}") for verb in VERBS] for agent in agents]
        self._first_actions = np.tile(firsts, (count, 1))

    def observe(self, observations: Sequence[Any]) -> tuple[dict[str, NDArray[np.float32]], Masks]:
        """Make new features and masks from each agent's observations."""
        rows, places = len(self._rows), self._places
        hosts = np.zeros((rows, places, len(HOST_FEATURES)), np.float32)
        whole = np.zeros((rows, len(WHOLE_FEATURES)), np.float32)
        self._listed, masks = np.full((rows, places), NO_HOST), np.zeros((rows, 1 + len(VERBS) * places), bool)
        for index, (agent, observation) in enumerate(zip(self._agents, observations, strict=True)):
            given = AGENTS.index(agent.agent), *self._checked(agent, observation), index, len(self._agents)
            self._write(*given, np.empty(len(agent.hosts), np.int32), self._listed, hosts, whole, masks)
        return {"hosts": hosts, "whole": whole}, masks

    def translate(self, choices: Indices) -> Indices:
        """Give the agent's action for each row's allowed choice."""
        verbs, places = np.divmod(choices - 1, self._places)
        actions = self._first_actions[self._rows, verbs] + self._listed[self._rows, places]
        return np.where(choices == 0, self._sleep, actions)

    def actions(self) -> Indices:
        """Give what ``translate`` gives for every choice, with a column for each."""
        on_hosts = self._first_actions[:, :, None] + self._listed[:, None, :]
        return np.column_stack([self._sleep, on_hosts.reshape(len(on_hosts), -1)])

    def _checked(self, agent: AgentGame, observation: Any) -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
        """Its hosts without any padding, and its status."""
        if not isinstance(observation, Mapping) or not observation.keys() >= {"hosts", "status"}:
            raise InputError("a policy needs one agent's observations from an env with observation='hosts'")
        table, status = (np.asarray(observation[name], np.uint8) for name in ("hosts", "status"))
        shape = (self._count, *agent.whole.table_shapes(agent.agent)["hosts"])
        if table.shape != shape:
            raise InputError(f"{agent.agent}'s hosts have the shape {shape}, not {table.shape}")
        if status.shape != (self._count, len(STATUS_COLUMNS)) or status[:, _PHASE].max() >= len(PHASES):
            raise InputError(f"{agent.agent}'s status is none that the game shows")
        return table[:, : len(agent.hosts)], status
