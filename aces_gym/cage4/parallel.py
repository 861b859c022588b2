"""The PettingZoo env."""

from collections.abc import Mapping
from copy import copy
from typing import Any, Unpack

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray
from pettingzoo import ParallelEnv

from aces_gym.cage4.base import SingleBase
from aces_gym.cage4.batch import ByAgent, Cage4ParallelBatch
from aces_gym.cage4.config import EnvKeywords
from aces_gym.cage4.core import Core
from aces_gym.cage4.game import PortableObservation
from aces_gym.cage4.inputs import agents_actions, agents_messages
from aces_gym.cage4.scenario import AGENTS
from aces_gym.envs.core import row_of


class Cage4ParallelEnv(SingleBase, ParallelEnv):
    """Defend a large network as a team of five: CAGE Challenge 4, as its ``BlueEnterpriseWrapper`` plays it.

    ## Actions
    ``Discrete(82)``, and 242 for ``blue_agent_4``, in the challenge's order; ``action_names`` has them. Each info's
    ``action_mask`` rules out those on hosts that the episode lacks, which play ``sleep``. Most actions take several
    steps, during which the agent's further ones are ignored.

    ## Observations
    The challenge's vector of 92 numbers, and 210 for ``blue_agent_4``; or a table of hosts. ``project`` names either.

    ## Rewards
    The same for all five, and never positive. ``score`` has the sum and its parts.

    ## Episode end
    ``truncated`` after ``steps - 1`` steps, with the fields of ``score`` in each ``info["score"]``; never
    ``terminated``.

    ## Seeds and info
    ``reset(seed=s)`` gives the official wrapper's episode after its ``reset(seed=s)``. Derived seeds, ``episode`` and
    the reset options ``red``, ``steps``, ``episode_id`` and ``continue_stream`` are as in ``Cage2Env``.
    """

    metadata = SingleBase.metadata | {"name": "aces_gym_cage4_v0", "is_parallelizable": True}
    _batch = Cage4ParallelBatch

    def __init__(self, **keywords: Unpack[EnvKeywords]) -> None:
        self._build(EnvKeywords, keywords)

    def _adopt(self, core: Core) -> None:
        self._core, self.possible_agents = core, list(AGENTS)
        self.observation_spaces, self.action_spaces = core.layout.agent_spaces()

    @property
    def agents(self) -> list[str]:
        """All five while an episode is running, and else none."""
        return list(AGENTS) if self._core.started and self._core.ended is None else []

    def observation_space(self, agent: str) -> gym.Space[Any]:
        """Give the space of the ``agent``'s observations."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space[Any]:
        """Give the space of the ``agent``'s actions."""
        return self.action_spaces[agent]

    def project(self, observation: Any, agent: str) -> PortableObservation:
        """Name what an ``observation`` of the ``agent``'s shows."""
        return self.game.project(agent, observation)

    def action_masks(self) -> dict[str, NDArray[np.bool_]]:
        """Give each agent's mask."""
        return self._core.layout.split_masks(self._core.masks()[0])

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[ByAgent, ByAgent]:
        """Begin an episode, with this ``seed`` or a derived one."""
        # PettingZoo's own test passes this option, and wants it ignored.
        self._core.reset([0], [seed], {name: value for name, value in (options or {}).items() if name != "options"})
        return self._views(is_reset=True)

    def step(
        self, actions: Mapping[str, Any], messages: Mapping[str, ArrayLike] | None = None
    ) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Play all agents' ``actions``. ``messages`` has 8 bits for any agents, which this step shows the others."""
        core = self._running_core()
        reward, _ = core.step(agents_actions(actions, core.layout.action_counts, None), agents_messages(messages, None))
        observations, infos = self._views(is_reset=False)
        rewards, truncated = dict.fromkeys(AGENTS, reward.item()), dict.fromkeys(AGENTS, core.ended is not None)
        return observations, rewards, dict.fromkeys(AGENTS, False), truncated, infos

    def _views(self, is_reset: bool) -> tuple[ByAgent, ByAgent]:
        core, info = self._core, self._info(is_reset)
        masks = core.layout.split_masks(core.masks()[0].view(np.int8))  # a space samples only under a mask of int8
        infos = {agent: {"action_mask": mask} for agent, mask in masks.items()}
        for key, value in info.items():
            for own in infos.values():
                own[key] = copy(value)
        return core.layout.split(row_of(core.observe(), 0)), infos
