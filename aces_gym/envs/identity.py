"""Which episode each game is playing."""

import copy
import hashlib
import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple, Self

import numpy as np

from aces_gym.engines.seeds import SEED_BITS, episode_seed
from aces_gym.envs.episode import Control, Episode, TerminalReason
from aces_gym.envs.mixture import Mixture, network_for
from aces_gym.envs.networks import Networks
from aces_gym.errors import EpisodeError, InputError, suggestion
from aces_gym.scenario import Settings
from aces_gym.scenario.settings import SETTINGS, check_count

_SETTING_OPTIONS = tuple(Settings().only(at_reset=True))
_EPISODE_OPTIONS = ("episode_id", "continue_stream")
_IGNORED_OPTIONS = ("minari_autoseed",)
_episode_seed = lru_cache(4)(episode_seed)  # a reset asks for its own and the one before several times


class Origin(NamedTuple):
    """How an episode began. Its id and its draws follow from this, and are computed only when someone asks."""

    root: int  # the last explicit seed
    resets: int  # since that seed
    sequence: int
    settings: Any  # the game's frozen dataclass, before the mixture's draws
    control: Control
    mixture: Any  # None in a game that has none
    continued: bool = False  # its stream does not begin at its seed
    name: str | None = None
    first_seed: int | None = None  # if it was given another on the way

    @property
    def seed(self) -> int:
        return _episode_seed(self.root, self.resets)

    @property
    def drawing_seed(self) -> int:
        return self.seed if self.first_seed is None else self.first_seed

    def restarted(self, times: int) -> "Origin":
        if times == 0:
            return self
        return Origin(self.root, self.resets + times, self.sequence + times, self.settings, "restart", self.mixture)


Entry = tuple[Origin, Origin | None, int]  # an episode, and the one before it as an origin and its restarts


class Identities:
    """Keeps, for each game, the episode that the last reset began and the one before.

    The engine counts the ``restarts`` since, and all later episodes follow from that count. ``settings`` is a frozen
    dataclass that checks itself, a reset may change its ``settable`` fields, and ``scenario`` names the game in ids.
    """

    _first_mixture: Any = None

    def __init__(self, settings: Any, settable: Sequence[str], count: int, scenario: str = "") -> None:
        self._first_settings, self._settable, self._scenario = settings, tuple(settable), scenario
        self._entries: list[Entry | None] = [None] * count

    @property
    def all_started(self) -> bool:
        return all(self._entries)

    def prepare(
        self,
        games: Sequence[int],
        seeds: Sequence[int | None],
        options: Mapping[str, Any],
        status: Any,
        mixture: Mixture | None = None,
    ) -> list[Entry]:
        """Check a reset of ``games``, and give what ``enter`` needs for it. Nothing changes yet."""
        settable = tuple(SETTINGS) if mixture else self._settable  # SB3's `set_attr` may change the rules too
        for option in options:
            if option not in _EPISODE_OPTIONS + _IGNORED_OPTIONS + settable:
                known = self._settable + _EPISODE_OPTIONS
                raise InputError(f"unknown reset option {option!r}; {suggestion(option, known)}")
        name, continued = options.get("episode_id"), options.get("continue_stream", False)
        if name is not None and not (isinstance(name, str) and name and len(games) == 1):
            raise InputError(f"episode_id must be text that names one episode, not {name!r} for {len(games)}")
        if continued not in (False, True):
            raise InputError(f"continue_stream must be True or False, not {continued!r}")
        changes = {option: options[option] for option in settable if option in options}
        restarts, over = status["restarts"].tolist(), status["over"].tolist()
        changed: dict[int, Any] = {}  # by the id of those before

        entries: list[Entry] = []
        for game, seed in zip(games, seeds, strict=True):
            last, times = entry[0] if (entry := self._entries[game]) else None, restarts[game]
            if continued and (seed is not None or last is None):
                raise InputError("continue_stream takes no seed, and needs an earlier reset whose stream it continues")
            if seed is not None:
                root, resets = seed if type(seed) is int and seed >= 0 else check_count("seed", seed, 0), 0
            elif last is not None:
                root, resets = last.root, last.resets + times + 1
            else:
                root, resets = secrets.randbits(SEED_BITS), 0
            settings = last.settings if last else self._first_settings
            own = mixture or (last.mixture if last else self._first_mixture)
            if changes:
                if own:
                    _check_unmixed(changes, own)
                if id(settings) not in changed:
                    changed[id(settings)] = self._checked(replace(settings, **changes))
                settings = changed[id(settings)]
            control: Control = "initialize" if last is None else "restart" if over[game] else "reset"
            sequence = last.sequence + times + 1 if last else 0
            entries.append((Origin(root, resets, sequence, settings, control, own, bool(continued), name), last, times))
        return entries

    def enter(self, games: Sequence[int], entries: Sequence[Entry]) -> None:
        for game, entry in zip(games, entries, strict=True):
            self._entries[game] = entry

    def reseed(self, game: int, restarts: int, seed: int) -> None:
        """The episode goes on with a fresh stream. No seed replays it, and later episodes derive from this one."""
        origin, earlier = self._origins(game, restarts)
        origin = origin._replace(root=seed, resets=0, continued=True, name=None, first_seed=origin.drawing_seed)
        self._entries[game] = origin, earlier, 0

    def select(self, games: Sequence[int]) -> Self:
        chosen = copy.copy(self)
        chosen._entries = [self._entries[game] for game in games]
        return chosen

    def episode(self, game: int, restarts: int, end: TerminalReason | None) -> Episode:
        origin, earlier = self._origins(game, restarts)
        settings, digest = self._drawn(origin)
        return Episode(
            episode_id=_id(origin, settings, digest),
            sequence_number=origin.sequence,
            previous_episode_id=_id(earlier, *self._drawn(earlier)) if earlier else None,
            seed=None if origin.continued else origin.seed,
            control=origin.control,
            status="terminated" if end else "running",
            terminal_reason=end,
            settings=settings,
            scenario=digest,
        )

    def seed(self, game: int, restarts: int) -> int:
        return self._origins(game, restarts)[0].seed

    def _origins(self, game: int, restarts: int) -> tuple[Origin, Origin | None]:
        """Of the game's episode, and of the one before."""
        if (entry := self._entries[game]) is None:
            raise EpisodeError("there is no episode yet; call reset first")
        origin, earlier, times = entry
        if restarts:
            return origin.restarted(restarts), origin.restarted(restarts - 1)
        return origin, earlier and earlier.restarted(times)

    def _checked(self, settings: Any) -> Any:
        return settings

    def _drawn(self, origin: Origin) -> tuple[Any, str]:
        """Its settings, and its network's digest."""
        return origin.settings, self._scenario


class EpisodeIdentities(Identities):
    """CAGE-2's, where each episode draws its network from a list, and settings from a mixture."""

    def __init__(self, networks: Networks, settings: Settings, mixture: Mixture, count: int) -> None:
        self._networks = networks
        _check_unmixed(settings.changed(), mixture)
        super().__init__(self._checked(settings), _SETTING_OPTIONS, count)
        self._first_mixture = self.checked_mixture(mixture)
        self.mixtures = {mixture: np.ones(count, bool)} if mixture.spec else {}  # each with the games that draw from it

    def checked_mixture(self, mixture: Mixture) -> Mixture:
        for name, values in mixture.values.items():
            for value in values:
                self._checked(replace(self._first_settings, **{name: value}))
        return mixture

    def enter(self, games: Sequence[int], entries: Sequence[Entry]) -> None:
        super().enter(games, entries)
        if any(new.mixture is not (last.mixture if last else self._first_mixture) for new, last, _ in entries):
            self._group_by_mixture()

    def select(self, games: Sequence[int]) -> Self:
        chosen = super().select(games)
        chosen.mixtures = {mixture: is_its[list(games)] for mixture, is_its in self.mixtures.items()}
        return chosen

    def network(self, game: int, restarts: int) -> int:
        return network_for(self._origins(game, restarts)[0].drawing_seed, len(self._networks))

    def _checked(self, settings: Settings) -> Settings:
        return self._networks.check_settings(settings)

    def _drawn(self, origin: Origin) -> tuple[Settings, str]:
        seed = origin.drawing_seed
        network = network_for(seed, len(self._networks)) if len(self._networks) > 1 else 0
        return origin.mixture.apply(origin.settings, seed), self._networks.digest(network)

    def _group_by_mixture(self) -> None:
        own = [entry[0].mixture if entry else self._first_mixture for entry in self._entries]
        self.mixtures = {one: np.array([other is one for other in own]) for one in dict.fromkeys(own) if one.spec}


def _check_unmixed(given: Mapping[str, Any], mixture: Mixture) -> None:
    for name in given:
        if name in mixture.values:
            raise InputError(f"{name} is drawn by the mixture, so it can't be set as well")


@lru_cache(maxsize=16)  # each reset asks for the last one's again
def _derived_id(digest: str, seed: int, continued: bool, settings: Any, sequence: int) -> str:
    facts = [digest, hex(seed), continued, settings.changed(), sequence]
    return "episode-" + hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]


def _id(origin: Origin, settings: Any, digest: str) -> str:
    return origin.name or _derived_id(digest, origin.seed, origin.continued, settings, origin.sequence)
