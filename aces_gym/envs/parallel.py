"""The PettingZoo env."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any, Unpack

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray
from pettingzoo import ParallelEnv

from aces_gym.envs.config import ParallelKeywords, Scenarios
from aces_gym.envs.core import BySide, EnvCore, info_of, row_of
from aces_gym.envs.features.protocol import Observations
from aces_gym.envs.parallel_batch import ParallelBatch, check_sides, spaces_by_side
from aces_gym.envs.single import SingleBase, checked_action
from aces_gym.scenario import CAGE2
from aces_gym.scenario.actions import SIDES, Side
from aces_gym.scenario.settings import check_choice


class Cage2ParallelEnv(SingleBase, ParallelEnv):
    """One game for the agents ``"blue"`` and ``"red"``, each as in its own env: ``Cage2Env`` and ``Cage2RedEnv``.

    Both choose without seeing the other's choice, and blue's action takes effect first. Each side's info has its
    ``action_mask``, and at the last step its ``score``; red's has ``succeeded``. The env's own ``score`` and
    ``action_names`` are blue's.
    """

    metadata = SingleBase.metadata | {"name": "aces_gym_cage2_v0", "is_parallelizable": True}
    _sides, _batch = SIDES, ParallelBatch

    def __init__(self, scenario: Scenarios = CAGE2, **keywords: Unpack[ParallelKeywords]) -> None:
        self._build(ParallelKeywords, keywords, scenario=scenario)

    def _adopt(self, core: EnvCore) -> None:
        self._core, self.possible_agents = core, list(SIDES)
        self.observation_spaces, self.action_spaces = spaces_by_side(core)

    @property
    def agents(self) -> list[str]:
        """Both sides while an episode is running, and else none."""
        return list(SIDES) if self._core.started and self._core.ended is None else []

    def observation_space(self, agent: str) -> gym.Space[Any]:
        """Give the space of the ``agent`` "blue" or "red" for its observations."""
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> gym.Space[Any]:
        """Give the space of the ``agent`` "blue" or "red" for its actions."""
        return self.action_spaces[agent]

    def state(self) -> NDArray[np.float32]:
        """For a central critic: blue's and red's plain observations, the hidden state, and the share of steps taken.

        The hidden state has five parts, each with a number for each host: red has a shell, is privileged or knows its
        address, its service is stopped, and its decoys in eighths. Never give this to a policy.
        """
        return self._core.states()[0]

    @cached_property
    def state_space(self) -> gym.spaces.Box:
        """The space of ``state``."""
        return self._core.state_space()

    def project(self, observation: Observations, side: Side = "blue") -> Any:
        """Name what one observation of that side shows."""
        check_choice("side", side, SIDES)
        return self._core.project(side, self.game, observation)

    def action_masks(self) -> dict[str, NDArray[np.bool_]]:
        """Give each side's mask."""
        return {side: self._core.masks(side)[0] for side in SIDES}

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[BySide, BySide]:
        """Begin an episode, with this ``seed`` or a derived one. ``Cage2Env`` describes the ``options``."""
        # PettingZoo's own test passes this option, and wants it ignored.
        self._core.reset([0], [seed], {name: value for name, value in (options or {}).items() if name != "options"})
        if self.render_mode == "human":
            self.render()
        observations, infos = self._views(self._core.observe())
        identities = {side: {} if self._has_flat_info else {"aces": self.episode.as_info()} for side in SIDES}
        return observations, {side: infos[side] | identities[side] for side in SIDES}

    def step(self, actions: Mapping[str, Any]) -> tuple[BySide, BySide, BySide, BySide, BySide]:
        """Play both sides' ``actions``, which are given by side."""
        core = self._running_core()
        check_sides(actions)
        choices = {side: np.array([checked_action(actions[side], core.features[side].action_count)]) for side in SIDES}
        seen, rewards, _, crashed = core.step(choices)
        self._after_step(crashed)
        observations, infos = self._views(seen)
        if (ended := core.ended is not None) and not self._has_flat_info:
            for side in SIDES:
                infos[side]["score"] = core.score(0, side)._asdict()
        both_rewards = {side: rewards[side].item() for side in SIDES}
        return observations, both_rewards, dict.fromkeys(SIDES, False), dict.fromkeys(SIDES, ended), infos

    def _views(self, observations: BySide) -> tuple[BySide, BySide]:
        first: BySide = {side: info_of(self._core.infos(side, self._has_flat_info), 0) for side in SIDES}
        for info in first.values():  # a space samples only under a mask of int8
            info["action_mask"] = info["action_mask"].view(np.int8)
        return {side: row_of(observations[side], 0) for side in SIDES}, first
