"""What all batches share, and the native Gymnasium vector env."""

from collections.abc import Sequence
from typing import Any, Self, TypeVar, Unpack

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from numpy.typing import ArrayLike, NDArray

from aces_gym.engines.protocol import Crash, Truths
from aces_gym.envs.base import EnvBase, Seeds, spread
from aces_gym.envs.config import BatchKeywords, EnvConfig, Scenarios
from aces_gym.envs.core import EnvCore, row_of
from aces_gym.envs.episode import Episode, Score, Truth
from aces_gym.envs.features.memory import checked_actions
from aces_gym.envs.features.protocol import Observations
from aces_gym.envs.game import Game
from aces_gym.envs.render import METADATA, render
from aces_gym.errors import EpisodeError, InputError, SimulationError
from aces_gym.scenario import CAGE2
from aces_gym.scenario.actions import Side

Step = tuple[Observations, NDArray[np.float64], NDArray[np.bool_], NDArray[np.bool_], dict[str, Any]]
Result = TypeVar("Result")


class BatchBase(EnvBase):
    """What all batches offer alike."""

    num_envs: int
    metadata: dict[str, Any] = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def _configure(self, config: EnvConfig) -> None:
        super()._configure(config)
        self.metadata = self.metadata | {"autoreset_mode": AutoresetMode(config.autoreset_mode)}

    @classmethod
    def around(cls, core: EnvCore, config: EnvConfig) -> Self:
        """Make a batch of an existing ``core``, as ``fork_batch`` does."""
        batch = cls.__new__(cls)
        batch._configure(config)
        batch._adopt(core)
        return batch

    @property
    def autoreset_mode(self) -> AutoresetMode:
        """Gymnasium's own batches have this beside their metadata, and TorchRL reads it."""
        return AutoresetMode(self.metadata["autoreset_mode"])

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

    def episode(self, index: int) -> Episode:
        """The identity and the settings of the episode of the sub-env at ``index``."""
        return self._core.episode(index)

    def truth(self, index: int) -> Truth:
        """The hidden state of the sub-env at ``index``."""
        return self._core.truth(index)

    def truths(self) -> Truths:
        """The hidden state of all sub-envs as arrays, for critics and analysis. Never give it to a policy."""
        return self._core.truths()

    def draws(self) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
        """For critics: each episode's index in ``scenarios``, and its opponent's number. The scripts come first."""
        return self._core.draws()

    def _reset(self, seed: Seeds, options: dict[str, Any] | None) -> int | None:
        """Gives the first seed that it used."""
        options = dict(options or {})
        mask = np.asarray(options.pop("reset_mask", np.ones(self.num_envs, bool)))
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise InputError(f"reset_mask must be {self.num_envs} booleans, not {mask.dtype} of shape {mask.shape}")
        seeds, games = spread(seed, self.num_envs), np.flatnonzero(mask).tolist()
        chosen = [seeds[game] if seeds else None for game in games]
        if games:
            self._core.reset(games, chosen, options)
        return next((int(given) for given in chosen if given is not None), None)

    def _running_core(self) -> EnvCore:
        core = self._core
        if not core.started:
            raise EpisodeError("not every sub-env has an episode; call reset first")
        if core.ended is not None and self.metadata["autoreset_mode"] is AutoresetMode.DISABLED:
            raise EpisodeError(f"the episode of sub-env {core.ended.argmax()} has ended; reset it with reset_mask")
        return core

    @property
    def _restarts_at_once(self) -> bool:
        return self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP

    def _end_infos(self, side: Side, observations: Observations, ended: NDArray[np.bool_]) -> dict[str, Any]:
        scored = ended & (self._core.engine.status["crash"] == Crash.NONE)
        infos = {} if self._has_flat_info else self._score_infos(side, scored)
        if self._restarts_at_once:
            last = np.full(self.num_envs, None, object)
            for game in np.flatnonzero(ended).tolist():
                last[game] = row_of(observations, game)
            final = (
                _masked(self._core.infos(side, is_flat=True), ended)
                if self._has_flat_info
                else self._score_infos(side, scored)
            )
            infos |= _masked({"final_obs": last, "final_info": final}, ended)
        return infos

    def render(self) -> tuple[Any, ...] | None:
        """Show each sub-env, in the batch's ``render_mode``."""
        if self.render_mode is None:
            return None
        return tuple(render(self._core.frame(game), self.render_mode) for game in range(self.num_envs))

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

    def _score_infos(self, side: Side, scored: NDArray[np.bool_]) -> dict[str, Any]:
        games = scored.nonzero()[0]
        if not len(games):
            return {}
        columns = np.zeros((len(Score._fields), self.num_envs))
        columns[:, games] = self._core.scores(side, games).T
        return _masked({"score": _masked(dict(zip(Score._fields, columns, strict=True)), scored)}, scored)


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
        return _masked(self._core.infos(self._side, is_flat=True), np.ones(self.num_envs, bool))


def unless_crashed(result: Result, crashes: dict[int, str]) -> Result:
    if crashes:
        first, more = min(crashes), len(crashes) - 1
        others = f" (and in {more} more)" if more else ""
        raise SimulationError(f"in sub-env {first}{others}, {crashes[first]}", crashes, result)
    return result


def _masked(infos: dict[str, Any], present: NDArray[np.bool_]) -> dict[str, Any]:
    """Gymnasium's form for a batch's infos: ``_key`` tells which sub-envs have ``key``."""
    return infos | {f"_{key}": present.copy() for key in infos}
