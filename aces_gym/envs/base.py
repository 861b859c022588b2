"""What all the envs offer alike."""

import copy
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from gymnasium.envs.registration import EnvSpec

from aces_gym.engines.protocol import Engine
from aces_gym.envs.config import EnvConfig
from aces_gym.envs.core import EnvCore
from aces_gym.envs.features.protocol import Features, Observations
from aces_gym.envs.game import Game
from aces_gym.errors import InputError, KeywordError, suggestion
from aces_gym.scenario import Scenario
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import check_choice, check_count

Seeds = int | Sequence[Any] | None


@dataclass(frozen=True)
class Snapshot:
    """An env's whole state at one moment. It can be restored any number of times, and pickled."""

    core: EnvCore


class EnvBase:
    """All that needs no Gymnasium base class. An env's constructor only names its arguments, and calls ``_build``."""

    metadata: dict[str, Any]
    render_mode: str | None
    _core: EnvCore
    _sides: tuple[Side, ...] = ("blue",)  # that the caller plays
    _spec: EnvSpec | None = None

    def _build(self, known: type, keywords: Mapping[str, Any], **arguments: Any) -> None:
        """``known`` is the TypedDict of this env's keywords."""
        names = [*arguments, *known.__annotations__]
        if unknown := [name for name in keywords if name not in names]:
            raise KeywordError(
                f"{type(self).__name__}.__init__() got an unexpected keyword argument {unknown[0]!r}; "
                + suggestion(unknown[0], names)
            )
        config = EnvConfig.from_keywords(self._sides, **arguments, **keywords)
        if config.render_mode is not None:
            check_choice("render_mode", config.render_mode, tuple(self.metadata["render_modes"]))
        self._configure(config)
        self._adopt(EnvCore(config))

    def _configure(self, config: EnvConfig) -> None:
        """Take what is this env's own, and no part of its core."""
        self._config, self.render_mode = config, config.render_mode
        self._has_flat_info, self._side = config.info == "flat", config.sides[0]  # whose `score` and `action_names`

    def _adopt(self, core: EnvCore) -> None:
        """Take over a core, and make new spaces for it."""
        raise NotImplementedError

    @property
    def spec(self) -> EnvSpec | None:
        """Gymnasium's record of how the env was made."""
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        # Gymnasium learns of a length only from the registry, where it would cut off every longer episode.
        self._spec = spec and replace(spec, max_episode_steps=self._core.first_settings.steps)

    @property
    def game(self) -> Game:
        """The fixed facts of the episode: its network and its rulebook, with this env's padding."""
        return self._core.game(0)

    @property
    def scenarios(self) -> tuple[Scenario, ...]:
        """The networks from which each episode draws one."""
        return self._core.networks.scenarios

    @property
    def slots(self) -> int | None:
        """The number of hosts that the spaces are padded to; None if they are one network's own."""
        return self._core.networks.slots

    @property
    def engine(self) -> Engine:
        """For checks of the engine itself. It holds the hidden state."""
        return self._core.engine

    @property
    def features(self) -> Features:
        """What makes this env's observations, actions and masks."""
        return self._core.features[self._side]

    @property
    def engine_name(self) -> str:
        """The engine that plays: "fast" or "cyborg"."""
        return self._core.engine.name

    @property
    def action_names(self) -> tuple[str, ...]:
        """The names of this env's actions: ``game.actions``, unless it has the compact ones."""
        return self._core.action_names(0, self._side)

    def project(self, observation: Observations) -> Any:
        """Name what an ``observation`` shows, as a ``PortableObservation`` or a ``PortableRedObservation``."""
        return self._core.project(self._side, self.game, observation)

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
