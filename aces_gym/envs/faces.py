"""What the envs of both games offer alike. Each face has a core, which plays a batch, and a configuration."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, get_args

import numpy as np
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector import AutoresetMode
from numpy.typing import NDArray

from aces_gym.envs.core import row_of
from aces_gym.envs.episode import Episode, TerminalReason
from aces_gym.envs.render import METADATA, RENDER_MODES
from aces_gym.errors import EpisodeError, InputError, KeywordError, suggestion
from aces_gym.scenario.settings import check_choice, check_count

Seeds = int | Sequence[Any] | None
NOT_RUNNING = "no episode is running; call reset first"


@dataclass(frozen=True)
class Snapshot:
    """An env's whole state at one moment. It can be restored any number of times, and pickled."""

    core: Any


class Face:
    """What every env offers."""

    metadata: dict[str, Any]
    render_mode: str | None
    _core: Any
    _spec: EnvSpec | None = None

    def _check_keywords(self, known: type, keywords: Mapping[str, Any], *arguments: str) -> None:
        """``known`` is the TypedDict of this env's keywords."""
        names = [*arguments, *known.__annotations__]
        if unknown := [name for name in keywords if name not in names]:
            raise KeywordError(
                f"{type(self).__name__}.__init__() got an unexpected keyword argument {unknown[0]!r}; "
                + suggestion(unknown[0], names)
            )

    def _configure(self, config: Any) -> None:
        """Take what is this env's own, and no part of its core."""
        if config.render_mode is not None:
            check_choice("render_mode", config.render_mode, tuple(self.metadata["render_modes"]))
        self._config, self.render_mode, self._has_flat_info = config, config.render_mode, config.info == "flat"

    @property
    def _episode_length(self) -> int:
        raise NotImplementedError

    def _show(self, game: int, mode: str) -> Any:
        """Render one game in one of ``RENDER_MODES``."""
        raise NotImplementedError

    def _adopt(self, core: Any) -> None:
        """Take over a core, and make new spaces for it."""
        raise NotImplementedError

    @property
    def spec(self) -> EnvSpec | None:
        """Gymnasium's record of how the env was made."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        # Gymnasium learns of a length only from the registry, where it would cut off every longer episode.
        self._spec = spec and replace(spec, max_episode_steps=self._episode_length)

    def snapshot(self) -> Snapshot:
        """Save the env's whole state, for ``restore``."""
        return Snapshot(self._core.fork(range(self._core.count)))

    def restore(self, snapshot: Snapshot, seed: Seeds = None) -> None:
        """Go back to a ``snapshot`` of this env or one like it. With a ``seed``, go on from there on a fresh stream."""
        if snapshot.core.kind != self._core.kind:
            raise InputError(
                "this snapshot is of an env with another size, engine, scenario or spaces, or of another side or reward"
            )
        self._core = snapshot.core.fork(range(self._core.count), spread(seed, self._core.count))

    def _fork(self, games: Sequence[int], seed: Seeds) -> Self:
        fork = copy.copy(self)
        vars(fork).update(_np_random=None, _np_random_seed=None)
        fork._adopt(self._core.fork(games, spread(seed, len(games))))
        return fork


class BatchFace(Face):
    """What every batch offers."""

    num_envs: int
    metadata: dict[str, Any] = METADATA | {"autoreset_mode": AutoresetMode.NEXT_STEP}

    def _configure(self, config: Any) -> None:
        super()._configure(config)
        self.metadata = self.metadata | {"autoreset_mode": AutoresetMode(config.autoreset_mode)}

    @classmethod
    def around(cls, core: Any, config: Any) -> Self:
        """Make a batch of an existing ``core``, as ``fork_batch`` does."""
        batch = cls.__new__(cls)
        batch._configure(config)
        batch._adopt(core)
        return batch

    @property
    def autoreset_mode(self) -> AutoresetMode:
        """Gymnasium's own batches have this beside their metadata, and TorchRL reads it."""
        return AutoresetMode(self.metadata["autoreset_mode"])

    def episode(self, index: int) -> Episode:
        """The identity and the settings of the episode of the sub-env at ``index``."""
        return self._core.episode(index)

    def render(self) -> tuple[Any, ...] | None:
        """Show each sub-env, in the batch's ``render_mode``."""
        if self.render_mode is None:
            return None
        return tuple(self._show(game, self.render_mode) for game in range(self.num_envs))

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

    def _running_core(self) -> Any:
        core = self._core
        if not core.started:
            raise EpisodeError("not every sub-env has an episode; call reset first")
        if core.ended is not None and self.metadata["autoreset_mode"] is AutoresetMode.DISABLED:
            raise EpisodeError(f"the episode of sub-env {core.ended.argmax()} has ended; reset it with reset_mask")
        return core

    @property
    def _restarts_at_once(self) -> bool:
        return self.metadata["autoreset_mode"] is AutoresetMode.SAME_STEP


class SingleFace(Face):
    """What every env of one game offers."""

    metadata: dict[str, Any] = METADATA | {"render_modes": [*RENDER_MODES, "human"]}
    _batch: type[BatchFace]

    @property
    def episode(self) -> Episode:
        """The identity and the settings of the episode."""
        return self._core.episode(0)

    def terminate(self, reason: TerminalReason = "interrupted") -> None:
        """End the running episode early, for this ``reason``."""
        check_choice("reason", reason, get_args(TerminalReason))
        self._running_core().terminate(0, reason)

    def render(self) -> Any:
        """Show the game as it stands, in the env's ``render_mode``."""
        if self.render_mode == "human":
            print(self._show(0, "ansi"), end="\n\n", flush=True)
            return None
        return self._show(0, self.render_mode) if self.render_mode else None

    def fork(self, seed: int | None = None) -> Self:
        """An independent copy. It goes on exactly as this env would or, given a ``seed``, on a fresh stream."""
        return self._fork([0], seed)

    def fork_batch(self, num_envs: int, seed: Seeds = None) -> Any:
        """A batch of ``num_envs`` copies of the running episode. With a ``seed``, each has its own fresh stream."""
        games = [0] * check_count("num_envs", num_envs, 1)
        core = self._running_core().fork(games, spread(seed, num_envs))
        render_mode = self.render_mode if self.render_mode in RENDER_MODES else None
        return self._batch.around(core, replace(self._config, render_mode=render_mode))

    def _running_core(self) -> Any:
        if not self._core.started or self._core.ended is not None:
            raise EpisodeError(NOT_RUNNING)
        return self._core


def spread(seed: Seeds, count: int) -> Sequence[Any] | None:
    """A seed for each of ``count`` games, from a first one or from a list."""
    if seed is None:
        return None
    if not isinstance(seed, Sequence | np.ndarray):
        first = check_count("seed", seed, 0)
        return range(first, first + count)
    if len(seed) != count:
        raise InputError(f"{count} sub-envs need as many seeds, not {len(seed)}")
    return list(seed)


def masked(infos: dict[str, Any], present: NDArray[np.bool_]) -> dict[str, Any]:
    """Gymnasium's form for a batch's infos: ``_key`` tells which sub-envs have ``key``."""
    return infos | {f"_{key}": present.copy() for key in infos}


def score_infos(names: Sequence[str], scores: NDArray[np.float64], scored: NDArray[np.bool_]) -> dict[str, Any]:
    """``scores`` has a row for each sub-env that is ``scored``."""
    if not len(scores):
        return {}
    columns = np.zeros((len(names), len(scored)))
    columns[:, scored] = scores.T
    return masked({"score": masked(dict(zip(names, columns, strict=True)), scored)}, scored)


def final_infos(observations: Any, infos: dict[str, Any], ended: NDArray[np.bool_]) -> dict[str, Any]:
    """What the same-step mode tells of the episodes that have just ended."""
    last = np.full(len(ended), None, object)
    for game in np.flatnonzero(ended).tolist():
        last[game] = row_of(observations, game)
    return masked({"final_obs": last, "final_info": infos}, ended)
