"""The batch with an array for each agent."""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike, NDArray

from aces_gym.cage4.base import BatchBase
from aces_gym.cage4.config import BatchKeywords
from aces_gym.cage4.core import Core
from aces_gym.cage4.game import PortableObservation
from aces_gym.cage4.inputs import agents_actions, agents_messages
from aces_gym.cage4.scenario import AGENTS
from aces_gym.envs.faces import Seeds

ByAgent = dict[str, Any]


class Cage4ParallelBatch(BatchBase):
    """``num_envs`` games of ``Cage4ParallelEnv``, with the same calls and an array for each agent.

    Seeds, resets and restarts are as in ``Cage2VectorEnv``. Each agent's infos have its ``action_mask``.
    """

    possible_agents = AGENTS

    def __init__(self, num_envs: int = 1, **keywords: Unpack[BatchKeywords]) -> None:
        self._build(BatchKeywords, keywords, num_envs=num_envs)

    def _adopt(self, core: Core) -> None:
        self._core, self.num_envs = core, core.count
        self.single_observation_spaces, self.single_action_spaces = core.layout.agent_spaces()

    def project(self, observation: Any, agent: str) -> PortableObservation:
        """Name what the ``agent``'s ``observation`` of one sub-env shows."""
        return self.game.project(agent, observation)

    def action_masks(self) -> dict[str, NDArray[np.bool_]]:
        """Give each agent's masks, with a row for each sub-env."""
        return self._core.layout.split_masks(self._core.masks())

    def reset(self, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        """Begin an episode in each sub-env. ``Cage2VectorEnv`` describes the ``seed`` and the option ``reset_mask``."""
        self._reset(seed, options)
        return self._views()

    def step(
        self, actions: Mapping[str, ArrayLike], messages: Mapping[str, ArrayLike] | None = None
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Play each agent's array of ``actions``. ``messages`` has a row of 8 bits for each sub-env, for any agents."""
        core, count = self._running_core(), self.num_envs
        reward, ended = core.step(
            agents_actions(actions, core.layout.action_counts, count), agents_messages(messages, count)
        )
        observations, infos = self._views()
        if core.ended is not None:
            last = {agent: self._end_infos(observations[agent], infos[agent], ended) for agent in AGENTS}
            if self._restarts_at_once:
                observations, infos = self.restart_ended()
            infos = {agent: infos[agent] | last[agent] for agent in AGENTS}
        rewards, truncated = ({agent: array.copy() for agent in AGENTS} for array in (reward, ended))
        return observations, rewards, {agent: np.zeros(count, bool) for agent in AGENTS}, truncated, infos

    def restart_ended(self) -> tuple[ByAgent, ByAgent]:
        """Begin the next episode now in each sub-env whose episode has ended. Gives what ``reset`` gives."""
        self._core.restart()
        return self._views()

    def close(self) -> None:
        """It holds nothing but memory."""

    def _views(self) -> tuple[ByAgent, ByAgent]:
        core, masks = self._core, self.action_masks()
        if self._has_flat_info:
            scores = core.flat_scores()
            infos = {agent: {"action_mask": masks[agent].view(np.int8), **deepcopy(scores)} for agent in AGENTS}
        else:
            infos = {agent: {"action_mask": masks[agent]} for agent in AGENTS}
        return core.layout.split(core.observe()), infos
