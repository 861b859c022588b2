"""Gymnasium's env and batch, in which the five agents are one player."""

from typing import Any, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike, NDArray

from aces_gym.cage4.base import BatchBase, EnvBase, SingleBase
from aces_gym.cage4.config import BatchKeywords, EnvKeywords
from aces_gym.cage4.core import Core, Flags
from aces_gym.cage4.game import PortableObservation
from aces_gym.cage4.inputs import team_actions
from aces_gym.envs.core import row_of
from aces_gym.envs.faces import Seeds, masked
from aces_gym.errors import InputError


class _Team(EnvBase):
    def split(self, observation: Any) -> dict[str, Any]:
        """Give each agent's part of the team's ``observation``, or of a batch of them."""
        return self._core.layout.split(observation)

    def project(self, observation: Any) -> dict[str, PortableObservation]:
        """Name what each agent's part of one ``observation`` shows."""
        return {agent: self.game.project(agent, part) for agent, part in self.split(observation).items()}


class Cage4VectorEnv(_Team, BatchBase, VectorEnv):
    """``num_envs`` games of ``Cage4Env``, stepped in one compiled call.

    Seeds, resets, restarts and infos are as in ``Cage2VectorEnv``. ``threads=None`` takes a thread for each 128 games,
    up to the cores that the process may use.
    """

    def __init__(
        self, num_envs: int = 1, max_episode_steps: int | None = None, **keywords: Unpack[BatchKeywords]
    ) -> None:
        self._build(BatchKeywords, keywords, num_envs=num_envs)
        # Gymnasium gives None or -1 for no limit, and the length itself when it makes a batch from an env's spec.
        if max_episode_steps not in (None, -1, self._episode_length):
            raise InputError("set the length with steps, and not with max_episode_steps: it sets the mission's phases")

    def _adopt(self, core: Core) -> None:
        self._core, self.num_envs = core, core.count
        self.single_observation_space, self.single_action_space = core.layout.team_spaces()
        self.action_space = gym.vector.utils.batch_space(self.single_action_space, self.num_envs)
        self.observation_space = gym.vector.utils.batch_space(self.single_observation_space, self.num_envs)

    def action_masks(self) -> Flags:
        """A row for each sub-env, as ``Cage4Env.action_masks`` gives it."""
        return self._core.masks()

    def reset(self, *, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode in each sub-env. ``Cage2VectorEnv`` describes the ``seed`` and the option ``reset_mask``."""
        super().reset(seed=self._reset(seed, options))
        return self._core.observe(), self._step_infos()

    def step(self, actions: ArrayLike) -> tuple[Any, NDArray[np.float64], Flags, Flags, dict[str, Any]]:
        """Play a row of five ``actions`` in each sub-env."""
        core = self._running_core()
        rewards, truncated = core.step(team_actions(actions, core.layout.action_counts, self.num_envs), None)
        observations, last = core.observe(), {}
        if core.ended is not None:
            last = self._end_infos(observations, self._flat_infos(), truncated)
            if self._restarts_at_once:
                observations = self.restart_ended()
        return observations, rewards, np.zeros(self.num_envs, bool), truncated, self._step_infos() | last

    def restart_ended(self) -> Any:
        """Begin the next episode now in each sub-env whose episode has ended. Gives all observations."""
        self._core.restart()
        return self._core.observe()

    def _flat_infos(self) -> dict[str, Any]:
        if not self._has_flat_info:
            return {}
        return {"action_mask": self.action_masks().view(np.int8), **self._core.flat_scores()}

    def _step_infos(self) -> dict[str, Any]:
        return masked(self._flat_infos(), np.ones(self.num_envs, bool))


class Cage4Env(_Team, SingleBase, gym.Env[Any, Any]):
    """``Cage4ParallelEnv`` for one player, who gives all five actions and sees all five observations side by side.

    The action space is ``MultiDiscrete([82, 82, 82, 82, 242])``. No messages are sent.
    """

    _batch = Cage4VectorEnv

    def __init__(self, **keywords: Unpack[EnvKeywords]) -> None:
        self._build(EnvKeywords, keywords)

    def _adopt(self, core: Core) -> None:
        self._core = core
        self.observation_space, self.action_space = core.layout.team_spaces()

    def action_masks(self) -> Flags:
        """The five agents' masks side by side. ``MaskablePPO`` calls this."""
        return self._core.masks()[0]

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Begin an episode, with this ``seed`` or a derived one."""
        self._core.reset([0], [seed], options or {})
        super().reset(seed=None if seed is None else int(seed))
        return row_of(self._core.observe(), 0), self._info(is_reset=True)

    def step(self, action: ArrayLike) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """Play the five agents' indices of ``action``."""
        core = self._running_core()
        reward, _ = core.step(team_actions(action, core.layout.action_counts, None), None)
        return row_of(core.observe(), 0), reward.item(), False, core.ended is not None, self._info(is_reset=False)

    def _info(self, is_reset: bool) -> dict[str, Any]:
        info = super()._info(is_reset)
        return {"action_mask": self.action_masks().view(np.int8), **info} if self._has_flat_info else info
