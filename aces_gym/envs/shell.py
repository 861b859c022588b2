"""What the single env and the batch offer alike."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import ArrayLike

from aces_gym.envs.arena import Arena, SpaceKind
from aces_gym.envs.game import BITS_PER_HOST, Game, PortableObservation
from aces_gym.envs.imprint import spaces_for
from aces_gym.envs.memory import ActionKind, ObservationKind
from aces_gym.envs.mixture import MixtureSpec
from aces_gym.errors import InputError, KeywordError, suggestion
from aces_gym.scenario import CAGE2, Scenario, Settings
from aces_gym.scenario.settings import RedPolicy, Rules, check_choice, check_count

Seeds = int | Sequence[Any] | None


@dataclass(frozen=True)
class Snapshot:
    """An env's whole state at one moment. It can be restored any number of times, and pickled."""

    _arena: Arena


class Shell:
    """The keywords with their defaults, and all that needs no Gymnasium base class. ``Cage2Env`` describes them."""

    metadata: dict[str, Any]
    _arena: Arena
    _count = 1  # of games; a batch sets its own first
    _spec: EnvSpec | None = None

    def __init__(
        self,
        scenario: Scenario = CAGE2,
        *,
        red: RedPolicy = "b_line",
        steps: int = 100,
        green: bool = False,
        rules: Rules = "release",
        red_delay: int = 0,
        engine: str = "auto",
        observation: ObservationKind = "challenge",
        actions: ActionKind = "challenge",
        space: SpaceKind = "bits",
        mixture: MixtureSpec | None = None,
        render_mode: str | None = None,
        **unknown: object,
    ) -> None:
        for keyword in unknown:
            known = [name for face in (Shell, type(self)) for name in face.__init__.__kwdefaults__ or ()]
            raise KeywordError(
                f"{type(self).__name__}.__init__() got an unexpected keyword argument {keyword!r}; "
                + suggestion(keyword, ["scenario", *known])
            )
        if render_mode is not None:
            check_choice("render_mode", render_mode, tuple(self.metadata["render_modes"]))
        self.render_mode = render_mode
        settings = Settings(red, steps, green, rules, red_delay)
        self._adopt(Arena(self._count, scenario.validated(), settings, engine, observation, actions, space, mixture))

    def _adopt(self, arena: Arena) -> None:
        """Take over an arena, and make new spaces for it."""
        raise NotImplementedError

    def _spaces(self) -> tuple[gym.Space[Any], gym.Space[Any]]:
        """One game's observation space and action space."""
        return spaces_for(self._arena.memory, self._arena.imprint)

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        # Gymnasium learns of a length only from the registry, where it would cut off every longer episode.
        self._spec = spec and replace(spec, max_episode_steps=self._arena.first_settings.steps)

    @property
    def game(self) -> Game:
        return self._arena.game

    @property
    def engine_name(self) -> str:
        return self._arena.engine.name

    @property
    def action_names(self) -> tuple[str, ...]:
        """The names of this env's actions: ``game.actions``, unless it has the compact ones."""
        return self._arena.memory.action_names

    def project(self, observation: ArrayLike) -> PortableObservation:
        """Name what one observation shows of each host."""
        bits = np.asarray(observation)
        has_memory = bits.shape == (self._arena.memory.observation_size,)
        return self.game.project(bits[: BITS_PER_HOST * len(self.game.hosts)] if has_memory else bits)

    def snapshot(self) -> Snapshot:
        return Snapshot(self._arena.fork(range(self._arena.count)))

    def restore(self, snapshot: Snapshot, seed: Seeds = None) -> None:
        """Go back to a snapshot of this env or of one like it. With a ``seed``, go on from there on a fresh stream."""
        mine, saved = (
            (
                arena.count,
                arena.engine.name,
                arena.game.scenario,
                arena.memory.action_names,
                arena.memory.observation_size,
                arena.boxed,
            )
            for arena in (self._arena, snapshot._arena)
        )
        if mine != saved:
            raise InputError("this snapshot is of an env with another size, engine, scenario or spaces")
        self._arena = snapshot._arena.fork(range(self._arena.count), spread(seed, self._arena.count))

    def _fork(self, games: Sequence[int], seed: Seeds) -> Self:
        fork = copy.copy(self)
        vars(fork).update(_np_random=None, _np_random_seed=None)
        fork._adopt(self._arena.fork(games, spread(seed, len(games))))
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
