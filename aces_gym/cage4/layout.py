"""The team's arrays hold the five agents' side by side. This has their spaces, and where each agent's part is."""

from itertools import accumulate, pairwise
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from aces_gym.cage4.actions import ACTIONS, HOST_VERBS
from aces_gym.cage4.columns import LONG_AGO, PROCESS_AGE, RESTORE_AGE, vector_size
from aces_gym.cage4.config import Config
from aces_gym.cage4.game import Game
from aces_gym.cage4.scenario import AGENTS, HOSTS, PHASES, SLOTS

_ALWAYS, _NEVER = len(HOSTS), len(HOSTS) + 1  # what an action needs, if not a host


class Layout:
    """It never changes, so forks share it."""

    def __init__(self, config: Config) -> None:
        game = self.game = Game(config.pad)
        self.has_tables, self.space = config.observation == "hosts", config.space
        self.action_counts = tuple(len(game.actions[agent]) for agent in AGENTS)
        self._rows = [game.subnet_rows(agent) for agent in AGENTS]
        self._subnets, self._hosts = _parts(self._rows), _parts([rows * SLOTS for rows in self._rows])
        self._vectors, self._masks = _parts(list(map(vector_size, self._rows))), _parts(self.action_counts)
        self.vector_starts, self.subnet_starts = _starts(self._vectors), _starts(self._subnets)
        needs = []
        for actions, count in zip(ACTIONS, self.action_counts, strict=True):
            needs += [action.target if action.verb in HOST_VERBS else _ALWAYS for action in actions]
            needs += [_NEVER] * (count - len(actions))
        self._needs = np.array(needs)

    def masks(self, exists: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The team's masks, for each row of the hosts that exist."""
        return np.concatenate([exists, np.tile([True, False], (len(exists), 1))], axis=1).take(self._needs, axis=1)

    def mark_padding(self, hosts: NDArray[np.uint8]) -> None:
        """Give the zeros that pad the team's ``hosts`` the ages of an absent host, since 0 would mean this step."""
        for agent, part in zip(AGENTS, self._hosts, strict=True):
            hosts[:, part.start + len(self.game.hosts[agent]) : part.stop, PROCESS_AGE : RESTORE_AGE + 1] = LONG_AGO

    def split_masks(self, masks: NDArray[Any]) -> dict[str, NDArray[Any]]:
        return {agent: masks[..., part] for agent, part in zip(AGENTS, self._masks, strict=True)}

    def split(self, team: Any) -> dict[str, Any]:
        """Each agent's part of the team's observation, or of a batch of them. They are views."""
        if self.space == "masked":
            vectors, masks = self._split_vectors(team["observation"]), self.split_masks(team["action_mask"])
            return {agent: {"observation": vectors[agent], "action_mask": masks[agent]} for agent in AGENTS}
        if not self.has_tables:
            return self._split_vectors(team)
        return {
            agent: {
                "hosts": team["hosts"][..., self._hosts[index], :],
                "messages": team["messages"][..., index, :, :],
                "status": team["status"][..., index, :],
                "subnets": team["subnets"][..., self._subnets[index], :],
            }
            for index, agent in enumerate(AGENTS)
        }

    def agent_spaces(self) -> tuple[dict[str, gym.Space[Any]], dict[str, gym.Space[Any]]]:
        """Each agent's observation space and action space."""
        observations = {
            agent: self._space(self.game.table_shapes(agent), [rows], count)
            for agent, rows, count in zip(AGENTS, self._rows, self.action_counts, strict=True)
        }
        return observations, dict(zip(AGENTS, map(gym.spaces.Discrete, self.action_counts), strict=True))

    def team_spaces(self) -> tuple[gym.Space[Any], gym.Space[Any]]:
        shapes = self.game.table_shapes(AGENTS[0])
        for name, parts in (("hosts", self._hosts), ("subnets", self._subnets)):
            shapes[name] = (parts[-1].stop, shapes[name][1])
        for name in ("messages", "status"):
            shapes[name] = (len(AGENTS), *shapes[name])
        return self._space(shapes, self._rows, sum(self.action_counts)), gym.spaces.MultiDiscrete([*self.action_counts])

    def _split_vectors(self, team: NDArray[Any]) -> dict[str, Any]:
        return {agent: team[..., part] for agent, part in zip(AGENTS, self._vectors, strict=True)}

    def _space(self, shapes: dict[str, tuple[int, ...]], rows: list[int], actions: int) -> gym.Space[Any]:
        """The observation space for tables of these shapes, or else for vectors with so many subnets each."""
        if self.has_tables:
            kind = np.uint8 if self.space == "bits" else np.float32
            highs = {"hosts": LONG_AGO, "messages": 1, "status": LONG_AGO, "subnets": 1}
            return gym.spaces.Dict({name: gym.spaces.Box(0, highs[name], shapes[name], kind) for name in shapes})
        values = np.concatenate([[len(PHASES), *[2] * (vector_size(count) - 1)] for count in rows])
        if self.space == "bits":
            space = gym.spaces.MultiDiscrete(values, np.int8)
            space.nvec = values  # SB3 adds these up, which would overflow in int8
            return space
        box = gym.spaces.Box(0, (values - 1).astype(np.float32))
        if self.space == "box":
            return box
        return gym.spaces.Dict(observation=box, action_mask=gym.spaces.Box(0, 1, (actions,), np.int8))


def _parts(sizes: Any) -> list[slice]:
    return [slice(*ends) for ends in pairwise(accumulate(sizes, initial=0))]


def _starts(parts: list[slice]) -> NDArray[np.int64]:
    return np.array([0, *(part.stop for part in parts)], np.int64)
