"""The batch in which the caller plays both sides."""

from collections.abc import Mapping
from typing import Any, Unpack

import gymnasium as gym
import numpy as np
from numpy.typing import ArrayLike, NDArray

from aces_gym.envs.batch import BatchBase, unless_crashed
from aces_gym.envs.config import ParallelBatchKeywords, Scenarios
from aces_gym.envs.core import BySide, EnvCore
from aces_gym.envs.faces import Seeds
from aces_gym.envs.features.memory import checked_actions
from aces_gym.envs.features.protocol import Observations
from aces_gym.errors import InputError
from aces_gym.scenario import CAGE2
from aces_gym.scenario.actions import SIDES, Side
from aces_gym.scenario.settings import check_choice


class ParallelBatch(BatchBase):
    """``num_envs`` games of ``Cage2ParallelEnv``, with the same calls and an array for each side.

    Seeds, resets, restarts and crashes are as in ``Cage2VectorEnv``. Each side's infos have its ``action_mask``,
    and red's ``succeeded``. ``scores`` and ``action_names`` are blue's.
    """

    possible_agents = _sides = SIDES

    def __init__(
        self, num_envs: int = 1, scenario: Scenarios = CAGE2, **keywords: Unpack[ParallelBatchKeywords]
    ) -> None:
        self._build(ParallelBatchKeywords, keywords, num_envs=num_envs, scenario=scenario)

    def _adopt(self, core: EnvCore) -> None:
        self._core, self.num_envs = core, core.count
        self.single_observation_spaces, self.single_action_spaces = spaces_by_side(core)

    def project(self, observation: Observations, index: int | None = None, side: Side = "blue") -> Any:
        """Name what one observation of that side shows. With several networks, ``index`` tells whose it is."""
        check_choice("side", side, SIDES)
        return self._core.project(side, self.game if index is None else self.game_of(index), observation)

    def action_masks(self) -> dict[str, NDArray[np.bool_]]:
        """Give each side's masks, with a row for each sub-env."""
        return {side: self._core.masks(side) for side in SIDES}

    def reset(self, seed: Seeds = None, options: dict[str, Any] | None = None) -> tuple[BySide, BySide]:
        """Begin an episode in each sub-env. ``Cage2VectorEnv`` describes the ``seed`` and the ``options``."""
        self._reset(seed, options)
        return self._core.observe(), self._infos()

    def step(self, actions: Mapping[str, ArrayLike]) -> tuple[BySide, BySide, BySide, BySide, BySide]:
        """Play both sides' ``actions``, which are an array for each side."""
        core = self._running_core()
        check_sides(actions)
        choices = {
            side: checked_actions(actions[side], self.num_envs, core.features[side].action_count) for side in SIDES
        }
        observations, rewards, ended, crashed = core.step(choices)
        infos, crashes = self._infos(), core.crashes() if crashed else {}
        if core.ended is not None:
            for side in SIDES:
                infos[side] |= self._end_infos(side, observations[side], ended)
            if self._restarts_at_once:
                observations, first = self.restart_ended()
                for side in SIDES:
                    infos[side] |= first[side] if self._has_flat_info else {"action_mask": first[side]["action_mask"]}
        terminated: BySide = {side: np.zeros(self.num_envs, bool) for side in SIDES}
        truncated = {"blue": ended, "red": ended.copy()}
        return unless_crashed((observations, rewards, terminated, truncated, infos), crashes)

    def restart_ended(self) -> tuple[BySide, BySide]:
        """Begin the next episode now in each sub-env whose episode has ended. Gives what ``reset`` gives."""
        self._core.restart()
        return self._core.observe(), self._infos()

    def state(self) -> NDArray[np.float32]:
        """A row for each sub-env, as ``Cage2ParallelEnv.state`` gives it. ``single_state_space`` holds one."""
        return self._core.states()

    @property
    def single_state_space(self) -> gym.spaces.Box:
        """The space of one row of ``state``."""
        return self._core.state_space()

    def close(self) -> None:
        """It holds nothing but memory."""

    def _infos(self) -> BySide:
        return {side: self._core.infos(side, self._has_flat_info) for side in SIDES}


def spaces_by_side(core: EnvCore) -> tuple[BySide, BySide]:
    """One game's observation spaces and action spaces."""
    spaces = {side: core.spaces(side) for side in SIDES}
    return {side: spaces[side][0] for side in SIDES}, {side: spaces[side][1] for side in SIDES}


def check_sides(actions: object) -> None:
    if not isinstance(actions, Mapping) or actions.keys() != {*SIDES}:
        given = list(actions) if isinstance(actions, Mapping) else type(actions).__name__
        raise InputError(f"actions must be a dict with the keys 'blue' and 'red', not {given!s:.60}")
