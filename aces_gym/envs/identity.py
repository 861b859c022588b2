"""Which episode each game is playing."""

import copy
import hashlib
import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Self

from aces_gym.engines.seeds import SEED_BITS, episode_seed
from aces_gym.envs.episode import Control, Episode, TerminalReason
from aces_gym.envs.mixture import Mixture, network_for
from aces_gym.envs.networks import Networks
from aces_gym.errors import EpisodeError, InputError, suggestion
from aces_gym.scenario import Settings
from aces_gym.scenario.settings import check_count

_SETTING_OPTIONS = tuple(Settings().only(at_reset=True))
_OPTIONS = (*_SETTING_OPTIONS, "episode_id", "continue_stream")
_IGNORED_OPTIONS = ("minari_autoseed",)


class Origin(NamedTuple):
    """How an episode began. Its id follows from this, and is computed only when someone asks."""

    root: int  # the last explicit seed
    resets: int  # since that seed
    sequence: int
    settings: Settings
    network: int  # its place in the env's list
    control: Control
    continued: bool = False  # its stream does not begin at its seed
    name: str | None = None

    @property
    def seed(self) -> int:
        return episode_seed(self.root, self.resets)


Entry = tuple[Origin, Origin | None]  # an episode, and the one before it


class EpisodeIdentities:
    """Keeps, for each game, the episode that the last reset began and the one before.

    The engine counts the ``restarts`` since, and all later episodes follow from that count.
    """

    def __init__(self, networks: Networks, settings: Settings, mixture: Mixture, count: int) -> None:
        self._networks, self._mixture = networks, mixture
        self._checked = networks.check_settings
        self._check_unmixed(settings.changed())
        self._first_settings = self._checked(settings)
        for name, values in mixture.values.items():
            for value in values:
                self._checked(replace(settings, **{name: value}))
        self._entries: list[Entry | None] = [None] * count

    @property
    def all_started(self) -> bool:
        return all(self._entries)

    def prepare(
        self, games: Sequence[int], seeds: Sequence[int | None], options: Mapping[str, Any], status: Any
    ) -> list[Entry]:
        """Check a reset of ``games``, and give what ``enter`` needs for it. Nothing changes yet."""
        for option in options:
            if option not in _OPTIONS + _IGNORED_OPTIONS:
                raise InputError(f"unknown reset option {option!r}; {suggestion(option, _OPTIONS)}")
        name, continued = options.get("episode_id"), options.get("continue_stream", False)
        if name is not None and not (isinstance(name, str) and name and len(games) == 1):
            raise InputError(f"episode_id must be text that names one episode, not {name!r} for {len(games)}")
        if continued not in (False, True):
            raise InputError(f"continue_stream must be True or False, not {continued!r}")
        changes = {option: options[option] for option in _SETTING_OPTIONS if option in options}
        self._check_unmixed(changes)
        restarts, over = status["restarts"].tolist(), status["over"].tolist()
        earlier = [self._entry(game, restarts[game])[0] if self._entries[game] else None for game in games]
        in_use = {last.settings if last else self._first_settings for last in earlier}
        changed = {settings: self._checked(replace(settings, **changes)) for settings in in_use}

        origins = []
        for game, seed, last in zip(games, seeds, earlier, strict=True):
            if continued and (seed is not None or last is None):
                raise InputError("continue_stream takes no seed, and needs an earlier reset whose stream it continues")
            if seed is not None:
                root, resets = check_count("seed", seed, 0), 0
            elif last is not None:
                root, resets = last.root, last.resets + 1
            else:
                root, resets = secrets.randbits(SEED_BITS), 0
            drawn = self._drawn(changed[last.settings if last else self._first_settings], episode_seed(root, resets))
            control: Control = "initialize" if last is None else "restart" if over[game] else "reset"
            sequence = last.sequence + 1 if last else 0
            origins.append(Origin(root, resets, sequence, *drawn, control, bool(continued), name))
        return list(zip(origins, earlier, strict=True))

    def enter(self, games: Sequence[int], entries: Sequence[Entry]) -> None:
        for game, entry in zip(games, entries, strict=True):
            self._entries[game] = entry

    def reseed(self, game: int, restarts: int, seed: int) -> None:
        """The episode goes on with a fresh stream. No seed replays it, and later episodes derive from this one."""
        origin, earlier = self._entry(game, restarts)
        self._entries[game] = origin._replace(root=seed, resets=0, continued=True, name=None), earlier

    def select(self, games: Sequence[int]) -> Self:
        chosen = copy.copy(self)
        chosen._entries = [self._entries[game] for game in games]
        return chosen

    def episode(self, game: int, restarts: int, end: TerminalReason | None) -> Episode:
        origin, earlier = self._entry(game, restarts)
        return Episode(
            episode_id=self._id(origin),
            sequence_number=origin.sequence,
            previous_episode_id=self._id(earlier) if earlier else None,
            seed=None if origin.continued else origin.seed,
            control=origin.control,
            status="terminated" if end else "running",
            terminal_reason=end,
            settings=origin.settings,
            scenario=self._networks.digest(origin.network),
        )

    def network(self, game: int, restarts: int) -> int:
        return self._entry(game, restarts)[0].network

    def _entry(self, game: int, restarts: int) -> Entry:
        if (entry := self._entries[game]) is None:
            raise EpisodeError("there is no episode yet; call reset first")
        return (self._restarted(entry[0], restarts), self._restarted(entry[0], restarts - 1)) if restarts else entry

    def _restarted(self, origin: Origin, times: int) -> Origin:
        if times == 0:
            return origin
        drawn = self._drawn(origin.settings, episode_seed(origin.root, origin.resets + times))
        return Origin(origin.root, origin.resets + times, origin.sequence + times, *drawn, "restart")

    def _drawn(self, settings: Settings, seed: int) -> tuple[Settings, int]:
        return self._mixture.apply(settings, seed), network_for(seed, len(self._networks))

    def _id(self, origin: Origin) -> str:
        digest = self._networks.digest(origin.network)
        facts = [digest, hex(origin.seed), origin.continued, origin.settings.changed(), origin.sequence]
        return origin.name or "episode-" + hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:32]

    def _check_unmixed(self, given: Mapping[str, Any]) -> None:
        for name in given:
            if name in self._mixture.values:
                raise InputError(f"{name} is drawn by the mixture, so it can't be set as well")
