"""The native Gymnasium vector env."""

from collections.abc import Sequence
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import ArrayLike, NDArray

from aces_gym.envs.arena import Arena
from aces_gym.envs.episode import Episode, Truth
from aces_gym.envs.game import BITS_PER_HOST, Game, PortableObservation
from aces_gym.errors import EpisodeError, InputError, SimulationError
from aces_gym.scenario import CAGE2, Scenario, Settings
from aces_gym.scenario.settings import RedPolicy, Rules, check_count

Step = tuple[NDArray[np.int8], NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]


class Cage2VectorEnv(VectorEnv):
    """``num_envs`` games of ``Cage2Env``, with the same keywords, stepped in one compiled call.

    After ``reset(seed=s)``, sub-env ``i`` plays the episodes of a single env reset with ``seed=s + i``. ``seed`` may
    also be a list, and the option ``reset_mask`` limits a reset, with its other options, to some sub-envs. A sub-env
    whose episode has ended ignores its next action and begins a new episode instead (Gymnasium's next-step mode).

    Infos are empty: ``episode(i)`` identifies a sub-env's episode on demand, and ``scores`` has every score so far.
    """

    metadata: ClassVar[dict[str, Any]] = {"render_modes": [], "autoreset_mode": AutoresetMode.NEXT_STEP}  # type: ignore[misc]

    def __init__(
        self,
        num_envs: int = 1,
        scenario: Scenario = CAGE2,
        *,
        red: RedPolicy = "b_line",
        steps: int = 100,
        green: bool = False,
        rules: Rules = "release",
        red_delay: int = 0,
        engine: str = "auto",
        render_mode: str | None = None,
    ) -> None:
        self.num_envs = check_count("num_envs", num_envs, 1)
        self.render_mode = render_mode
        self.game = Game(scenario)
        self.single_action_space = gym.spaces.Discrete(len(self.game.actions))
        self.single_observation_space = gym.spaces.MultiBinary(BITS_PER_HOST * len(self.game.hosts))
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self._arena = Arena(scenario, Settings(red, steps, green, rules, red_delay), engine, self.num_envs)
        self._started = False

    @property
    def engine_name(self) -> str:
        return self._arena.engine.name

    @property
    def scores(self) -> NDArray[np.float64]:
        """A row for each sub-env: its episode's total so far, confidentiality, availability and action cost."""
        return self._arena.scores()

    def episode(self, index: int) -> Episode:
        return self._arena.episode(index)

    def project(self, observation: ArrayLike) -> PortableObservation:
        """Name what one sub-env's observation shows."""
        return self.game.project(observation)

    def truth(self, index: int) -> Truth:
        return self._arena.truth(index)

    def reset(
        self, *, seed: int | Sequence[int | None] | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.int8], dict[str, Any]]:
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(f"reset_mask must be {self.num_envs} booleans, not {mask.dtype} of shape {mask.shape}")
        if not self._started and not mask.all():
            raise EpisodeError("the first reset must include every sub-env")
        seeds, games = self._seeds(seed), np.flatnonzero(mask).tolist()
        if games:
            self._arena.reset(games, [seeds[game] for game in games], options)
        self._started = True
        return self._arena.engine.observations(), {}

    def step(self, actions: ArrayLike) -> Step:
        if not self._started:
            raise EpisodeError("no episode is running; call reset first")
        engine = self._arena.engine
        rewards, truncated, crashed = engine.step(self._checked(actions))
        result: Step = engine.observations(), rewards, np.zeros(self.num_envs, bool), truncated, {}
        if crashed:
            crashes = self._arena.crashes()
            first, more = min(crashes), len(crashes) - 1
            others = f" (and in {more} more)" if more else ""
            raise SimulationError(f"in sub-env {first}{others}, {crashes[first]}", crashes, result)
        return result

    def _seeds(self, seed: Any) -> Sequence[int | None]:
        if seed is None:
            return [None] * self.num_envs
        if not isinstance(seed, Sequence | np.ndarray):
            first = check_count("seed", seed, 0)
            return range(first, first + self.num_envs)
        if len(seed) != self.num_envs:
            raise InputError(f"{self.num_envs} sub-envs need as many seeds, not {len(seed)}")
        return list(seed)

    def _checked(self, actions: ArrayLike) -> NDArray[np.int64]:
        given, count = np.asarray(actions), len(self.game.actions)
        if given.shape != (self.num_envs,) or given.dtype.kind not in "iu":
            raise InputError(f"actions must be {self.num_envs} whole numbers, not {given.dtype} of shape {given.shape}")
        indices = given.astype(np.int64)
        unsigned = indices.view(np.uint64)  # so that one comparison finds negative numbers too
        if unsigned.max() >= count:
            bad = int(np.argmax(unsigned >= count))
            raise InputError(f"an action is a whole number from 0 to {count - 1}, not {given[bad]} (sub-env {bad})")
        return indices
