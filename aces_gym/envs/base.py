"""What all the envs offer alike."""

import copy
import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self, TypeVar, get_args

import numpy as np
from gymnasium.envs.registration import EnvSpec

from aces_gym.engines.protocol import Engine
from aces_gym.envs.core import EnvCore, InfoKind, SpaceKind
from aces_gym.envs.features.core import ActionKind, ObservationKind, Observations
from aces_gym.envs.game import Game
from aces_gym.envs.mixture import MixtureSpec
from aces_gym.envs.networks import Networks
from aces_gym.envs.players import Opponent, Players
from aces_gym.envs.rewards import checked_weights
from aces_gym.errors import InputError, KeywordError, suggestion
from aces_gym.scenario import CAGE2, Scenario, Settings
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import SETTINGS, Rules, check_choice, check_count

Seeds = int | Sequence[Any] | None
Face = TypeVar("Face", bound="EnvBase")


@dataclass(frozen=True)
class Snapshot:
    """An env's whole state at one moment. It can be restored any number of times, and pickled."""

    core: EnvCore


class EnvBase:
    """The keywords with their defaults, and all that needs no Gymnasium base class. ``Cage2Env`` describes them."""

    metadata: dict[str, Any]
    _core: EnvCore
    _side: Side = "blue"  # that its plain names speak of, such as `action_names` and `score`
    _count = 1  # of games; a batch sets its own first
    _threads: int | None = None  # likewise
    _players: Players | None = None  # an env in which the caller plays red sets its own first
    _spec: EnvSpec | None = None

    def __init__(
        self,
        scenario: Scenario | Sequence[Scenario] = CAGE2,
        *,
        red: str | Opponent = Settings.red,
        steps: int = Settings.steps,
        green: bool = Settings.green,
        rules: Rules = Settings.rules,
        red_delay: int = Settings.red_delay,
        engine: str = "auto",
        observation: ObservationKind = "challenge",
        actions: ActionKind = "challenge",
        space: SpaceKind = "bits",
        info: InfoKind = "events",
        slots: int | None = None,
        mixture: MixtureSpec | None = None,
        reward: Mapping[str, float] | None = None,
        render_mode: str | None = None,
        **others: Any,
    ) -> None:
        for keyword in [name for name in others if name not in SETTINGS]:
            known = [*list(inspect.signature(type(self)).parameters)[:-1], *SETTINGS]
            raise KeywordError(
                f"{type(self).__name__}.__init__() got an unexpected keyword argument {keyword!r}; "
                + suggestion(keyword, known)
            )
        if render_mode is not None:
            check_choice("render_mode", render_mode, tuple(self.metadata["render_modes"]))
        check_choice("info", info, get_args(InfoKind))
        self.render_mode, self._has_flat_info = render_mode, info == "flat"
        players = self._players or Players(("blue",))
        settings = Settings(players.enter_attacker(red), steps, green, rules, red_delay, **others)
        networks = Networks(scenario, slots, needs_slots=observation == "graph")
        spaces, weights = (observation, actions, space), checked_weights(reward)
        self._adopt(EnvCore(self._count, networks, settings, engine, *spaces, mixture, players, weights, self._threads))

    def _adopt(self, core: EnvCore) -> None:
        """Take over a core, and make new spaces for it."""
        raise NotImplementedError

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        # Gymnasium learns of a length only from the registry, where it would cut off every longer episode.
        self._spec = spec and replace(spec, max_episode_steps=self._core.first_settings.steps)

    @property
    def game(self) -> Game:
        """Of the episode's network, with this env's padding."""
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
    def engine_name(self) -> str:
        return self._core.engine.name

    @property
    def action_names(self) -> tuple[str, ...]:
        """The names of this env's actions: ``game.actions``, unless it has the compact ones."""
        return self._core.action_names(0, self._side)

    def project(self, observation: Observations) -> Any:
        """Name what one observation shows: a ``PortableObservation``, or for red a ``PortableRedObservation``."""
        return self._core.project(self._side, self.game, observation)

    def snapshot(self) -> Snapshot:
        return Snapshot(self._core.fork(range(self._core.count)))

    def restore(self, snapshot: Snapshot, seed: Seeds = None) -> None:
        """Go back to a snapshot of this env or of one like it. With a ``seed``, go on from there on a fresh stream."""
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


def name_keywords(face: type[Face]) -> type[Face]:
    """So that ``help`` and editors show the keywords that a face passes on, which are declared once."""
    own, base = inspect.signature(face.__init__), inspect.signature(super(face, face).__init__)
    first = list(own.parameters.values())[:-1]
    rest = [one for one in base.parameters.values() if one.name not in own.parameters and one.kind >= one.KEYWORD_ONLY]
    vars(face.__init__)["__signature__"] = own.replace(parameters=[*first, *rest])
    return face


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
