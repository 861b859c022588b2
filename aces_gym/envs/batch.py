"""What all batches share, and the native Gymnasium vector env."""

from typing import Any, TypeVar, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.vector import VectorEnv
from numpy.typing import ArrayLike, NDArray

from aces_gym.engines.protocol import Crash, Truths
from aces_gym.envs.base import EnvBase
from aces_gym.envs.config import BatchKeywords, Scenarios
from aces_gym.envs.core import EnvCore
from aces_gym.envs.episode import Score, Truth
from aces_gym.envs.faces import BatchFace, Seeds, final_infos, masked, score_infos
from aces_gym.envs.features.memory import checked_actions
from aces_gym.envs.features.protocol import Observations
from aces_gym.envs.game import Game
from aces_gym.errors import InputError, SimulationError
from aces_gym.scenario import CAGE2
from aces_gym.scenario.actions import Side

Step = tuple[Observations, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]
Result = TypeVar("Result")


class BatchBase(EnvBase, BatchFace):
    """What all of CAGE-2's batches offer alike."""

    @property
    def scores(self) -> NDArray[np.float64]:
        """A row for each sub-env: its episode's total so far, confidentiality, availability and action cost."""
        return self._core.scores(self._side)

    @property
    def steps_taken(self) -> NDArray[np.int64]:
        """The length so far of each sub-env's episode."""
        return self._core.engine.status["steps_taken"].astype(np.int64)

    @property
    def game(self) -> Game:
        """The first sub-env's ``game``. Where a mixture draws the rulebook, ``game_of`` has each one's."""
        if len(self.scenarios) > 1:
            raise InputError("each sub-env draws its own network; call game_of(index) or project(observation, index)")
        return self._core.game(0)

    @property
    def action_names(self) -> tuple[str, ...]:
        """With several networks or a shortlist, they name no hosts; ``action_names_of`` does."""
        are_alike = len(self.scenarios) == 1 and self._config.observation != "shortlist"
        return self._core.action_names(0 if are_alike else None, self._side)

    def game_of(self, index: int) -> Game:
        """The ``game`` of the sub-env at ``index``."""
        return self._core.game(index)

    def action_names_of(self, index: int) -> tuple[str, ...]:
        """The ``action_names`` of the sub-env at ``index``."""
        return self._core.action_names(index, self._side)

    def project(self, observation: Observations, index: int | None = None) -> Any:
        """Name what one observation shows of each host. With several networks, ``index`` tells whose it is."""
        return self._core.project(self._side, self.game if index is None else self.game_of(index), observation)

    def truth(self, index: int) -> Truth:
        """The hidden state of the sub-env at ``index``."""
        return self._core.truth(index)

    def truths(self) -> Truths:
        """The hidden state of all sub-envs as arrays, for critics and analysis. Never give it to a policy."""
        return self._core.truths()

    def draws(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For critics: each episode's index in ``scenarios``, and its opponent's number. The scripts come first."""
        return self._core.draws()

    def _end_infos(self, side: Side, observations: Observations, ended: NDArray[np.bool_]) -> dict[str, Any]:
        scored = ended & (self._core.engine.status["crash"] == Crash.NONE)
        infos = {} if self._has_flat_info else self._score_infos(side, scored)
        if self._restarts_at_once:
            final = (
                masked(self._core.infos(side, is_flat=True), ended)
                if self._has_flat_info
                else self._score_infos(side, scored)
            )
            infos |= final_infos(observations, final, ended)
        return infos

    def _score_infos(self, side: Side, scored: NDArray[np.bool_]) -> dict[str, Any]:
        return score_infos(Score._fields, self._core.scores(side, scored.nonzero()[0]), scored)


class Cage2VectorEnv(BatchBase, VectorEnv):
    """``num_envs`` games of ``Cage2Env``, with the same keywords, stepped in one compiled call.

    After ``reset(seed=s)``, sub-env ``i`` plays the episodes of a single env reset with ``seed=s + i``. ``seed`` may
    also be a list, and the option ``reset_mask`` limits a reset, with its other options, to some sub-envs.

    ``autoreset_mode`` is Gymnasium's: by default, a sub-env whose episode has ended ignores its next action and begins
    a new episode instead. Infos are empty but for ``score`` where an episode ends, and what the same-step mode adds.
    ``episode(i)`` identifies a sub-env's episode on demand, and ``scores`` has every score so far.

    ``threads`` is the most threads that share a step, which changes no result. ``None`` takes one for each 1,024 games,
    up to the cores that the process may use.
    """

    def __init__(self, num_envs: int = 1, scenario: Scenarios = CAGE2, **keywords: Unpack[BatchKeywords]) -> None:
        self._build(BatchKeywords, keywords, num_envs=num_envs, scenario=scenario)

    def _adopt(self, core: EnvCore) -> None:
        self._core, self.num_envs = core, core.count
        self.single_observation_space, self.single_action_space = core.spaces(self._side)
        self.action_space = gym.vector.utils.batch_space(self.single_action_space, self.num_envs)
        self.observation_space = gym.vector.utils.batch_space(self.single_observation_space, self.num_envs)

    def action_masks(self) -> NDArray[np.bool_]:
        """A row for each sub-env, as ``Cage2Env.action_masks`` gives it."""
        return self._core.masks(self._side)

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[Observations, dict[str, Any]]:
        """Begin an episode in each sub-env. ``Cage2VectorEnv`` describes the ``seed`` and the ``options``."""
        super().reset(seed=self._reset(seed, options))
        return self._core.observe()[self._side], self._step_infos()

    def step(self, actions: ArrayLike) -> Step:
        """Play one of the ``actions`` in each sub-env."""
        core, side = self._running_core(), self._side
        choices = checked_actions(actions, self.num_envs, core.features[side].action_count)
        seen, paid, truncated, crashed = core.step({side: choices})
        observations, rewards, terminated = seen[side], paid[side], np.zeros(self.num_envs, bool)
        if core.ended is None:
            return observations, rewards, terminated, truncated, self._step_infos()
        crashes, infos = core.crashes() if crashed else {}, self._end_infos(side, observations, truncated)
        if self._restarts_at_once:
            observations = self.restart_ended()
        return unless_crashed((observations, rewards, terminated, truncated, self._step_infos() | infos), crashes)

    def restart_ended(self) -> Observations:
        """Begin the next episode now in each sub-env whose episode has ended. Gives all observations."""
        self._core.restart()
        return self._core.observe()[self._side]

    def _step_infos(self) -> dict[str, Any]:
        if not self._has_flat_info:
            return {}
        return masked(self._core.infos(self._side, is_flat=True), np.ones(self.num_envs, bool))


def unless_crashed(result: Result, crashes: dict[int, str]) -> Result:
    if crashes:
        first, more = min(crashes), len(crashes) - 1
        others = f" (and in {more} more)" if more else ""
        raise SimulationError(f"in sub-env {first}{others}, {crashes[first]}", crashes, result)
    return result
