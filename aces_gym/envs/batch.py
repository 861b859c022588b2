"""The native Gymnasium vector env."""

from collections.abc import Sequence
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import ArrayLike, NDArray

from aces_gym.envs.arena import Arena
from aces_gym.envs.episode import Episode, Truth
from aces_gym.envs.render import render
from aces_gym.envs.shell import METADATA, Seeds, Shell, spread
from aces_gym.errors import EpisodeError, InputError, SimulationError
from aces_gym.scenario import CAGE2, Scenario

Step = tuple[NDArray[np.int8], NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]


class Cage2VectorEnv(Shell, VectorEnv):
    """``num_envs`` games of ``Cage2Env``, with the same keywords, stepped in one compiled call.

    After ``reset(seed=s)``, sub-env ``i`` plays the episodes of a single env reset with ``seed=s + i``. ``seed`` may
    also be a list, and the option ``reset_mask`` limits a reset, with its other options, to some sub-envs. A sub-env
    whose episode has ended ignores its next action and begins a new episode instead (Gymnasium's next-step mode).

    Infos are empty: ``episode(i)`` identifies a sub-env's episode on demand, and ``scores`` has every score so far.
    """

    metadata = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def __init__(self, num_envs: int = 1, scenario: Scenario = CAGE2, **keywords: Any) -> None:
        super().__init__(num_envs, scenario, **keywords)

    @classmethod
    def around(cls, arena: Arena, render_mode: str | None) -> Self:
        batch = cls.__new__(cls)
        batch.render_mode = render_mode
        batch._adopt(arena)
        return batch

    def _adopt(self, arena: Arena) -> None:
        self._arena, self.num_envs = arena, arena.count
        self.single_action_space = gym.spaces.Discrete(len(self.action_names))
        self.single_observation_space = gym.spaces.MultiBinary(arena.memory.observation_size)
        self.action_space = gym.vector.utils.batch_space(self.single_action_space, self.num_envs)
        self.observation_space = gym.vector.utils.batch_space(self.single_observation_space, self.num_envs)

    @property
    def scores(self) -> NDArray[np.float64]:
        """A row for each sub-env: its episode's total so far, confidentiality, availability and action cost."""
        return self._arena.scores()

    def episode(self, index: int) -> Episode:
        return self._arena.episode(index)

    def truth(self, index: int) -> Truth:
        return self._arena.truth(index)

    def action_masks(self) -> NDArray[np.bool_]:
        return self._arena.memory.masks()

    def reset(
        self, *, seed: Seeds = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.int8], dict[str, Any]]:
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(f"reset_mask must be {self.num_envs} booleans, not {mask.dtype} of shape {mask.shape}")
        seeds, games = spread(seed, self.num_envs), np.flatnonzero(mask).tolist()
        if games:
            self._arena.reset(games, [seeds[game] if seeds else None for game in games], options)
        return self._arena.observations(), {}

    def step(self, actions: ArrayLike) -> Step:
        if not self._arena.started:
            raise EpisodeError("not every sub-env has an episode; call reset first")
        observations, rewards, truncated, crashed = self._arena.step(self._checked(actions))
        result: Step = observations, rewards, np.zeros(self.num_envs, bool), truncated, {}
        if crashed:
            crashes = self._arena.crashes()
            first, more = min(crashes), len(crashes) - 1
            others = f" (and in {more} more)" if more else ""
            raise SimulationError(f"in sub-env {first}{others}, {crashes[first]}", crashes, result)
        return result

    def restart_ended(self) -> NDArray[np.int8]:
        """Begin the next episode now in each sub-env whose episode has ended. Gives all observations."""
        self._arena.restart()
        return self._arena.observations()

    def render(self) -> tuple[Any, ...] | None:
        if self.render_mode is None:
            return None
        return tuple(render(self._arena.frame(game), self.render_mode) for game in range(self.num_envs))

    def fork(self, seed: Seeds = None, indices: Sequence[int] | NDArray[np.integer[Any]] | None = None) -> Self:
        """An independent batch with a copy of each sub-env, or of those at ``indices``, which may repeat.

        The copies go on exactly as their originals would or, given a ``seed``, each on a fresh stream.
        """
        games = np.arange(self.num_envs) if indices is None else np.asarray(indices)
        if (
            games.ndim != 1
            or not games.size
            or games.dtype.kind not in "iu"
            or not 0 <= games.min() <= games.max() < self.num_envs
        ):
            raise InputError(f"indices must be one or more whole numbers from 0 to {self.num_envs - 1}")
        return self._fork(games.tolist(), seed)

    def _checked(self, actions: ArrayLike) -> NDArray[np.int64]:
        given, count = np.asarray(actions), len(self.action_names)
        if given.shape != (self.num_envs,) or given.dtype.kind not in "iu":
            raise InputError(f"actions must be {self.num_envs} whole numbers, not {given.dtype} of shape {given.shape}")
        indices = given.astype(np.int64)
        unsigned = indices.view(np.uint64)  # so that one comparison finds negative numbers too
        if unsigned.max() >= count:
            bad = int(np.argmax(unsigned >= count))
            raise InputError(f"an action is a whole number from 0 to {count - 1}, not {given[bad]} (sub-env {bad})")
        return indices
