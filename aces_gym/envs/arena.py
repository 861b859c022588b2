"""The step loop that the single env and the batch share: an engine's games, and which episode each is playing."""

import secrets
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines import create_engine
from aces_gym.engines.protocol import Crash, RedVerb
from aces_gym.engines.seeds import SEED_BITS, seed_counter
from aces_gym.envs.episode import Control, Episode, Origin, TerminalReason, Truth
from aces_gym.errors import EpisodeError, InputError, suggestion
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.settings import RED_POLICIES, check_count

_SETTING_OPTIONS = ("red", "steps", "green", "red_delay")
_OPTIONS = (*_SETTING_OPTIONS, "episode_id", "continue_stream")
_IGNORED_OPTIONS = ("minari_autoseed",)


class Arena:
    def __init__(self, scenario: Scenario, settings: Settings, engine: str, count: int) -> None:
        self.scenario = scenario
        self._digest = scenario.digest
        self._first_settings = self._checked(settings)
        self.engine = create_engine(engine, scenario, count)
        # The episode that the last reset began, and the one before. The engine counts the episodes since.
        self._origins: list[Origin | None] = [None] * count
        self._earlier: list[Origin | None] = [None] * count
        self._ended_early: dict[int, TerminalReason] = {}

    def reset(self, games: Sequence[int], seeds: Sequence[int | None], options: Mapping[str, Any]) -> None:
        """Begin an episode in each of ``games``. Everything is checked before anything changes."""
        for option in options:
            if option not in _OPTIONS + _IGNORED_OPTIONS:
                raise InputError(f"unknown reset option {option!r}; {suggestion(option, _OPTIONS)}")
        name, continued = options.get("episode_id"), options.get("continue_stream", False)
        if name is not None and not (isinstance(name, str) and name and len(games) == 1):
            raise InputError(f"episode_id must be text that names one episode, not {name!r} for {len(games)}")
        if continued not in (False, True):
            raise InputError(f"continue_stream must be True or False, not {continued!r}")
        changes = {option: options[option] for option in _SETTING_OPTIONS if option in options}
        earlier = [self._origin(game) for game in games]
        in_use = {origin.settings if origin else self._first_settings for origin in earlier}
        changed = {settings: self._checked(replace(settings, **changes)) for settings in in_use}
        over = self.engine.status["over"]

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
            control: Control = "initialize" if last is None else "restart" if over[game] else "reset"
            settings = changed[last.settings if last else self._first_settings]
            origins.append(
                Origin(root, resets, last.sequence + 1 if last else 0, settings, control, bool(continued), name)
            )

        for game, origin, last in zip(games, origins, earlier, strict=True):
            self._origins[game], self._earlier[game] = origin, last
            self._ended_early.pop(game, None)
        rows = list(games)
        self.engine.settings[rows] = [_settings_record(origin.settings) for origin in origins]
        self.engine.status["restarts"][rows] = 0
        self.engine.status["seed_counter"][rows] = [seed_counter(origin.root, origin.resets) for origin in origins]
        if not continued:
            self.engine.seed(games, [origin.seed for origin in origins])
        self.engine.start(games)

    def terminate(self, game: int, reason: TerminalReason) -> None:
        self._ended_early[game] = reason
        self.engine.status["over"][game] = True

    def episode(self, game: int) -> Episode:
        origin, earlier = self._origins[game], self._earlier[game]
        if origin is None:
            raise EpisodeError("there is no episode yet; call reset first")
        status = self.engine.status[game]
        if restarts := int(status["restarts"]):
            origin, earlier = origin.restarted(restarts), origin.restarted(restarts - 1)
        reason: TerminalReason = self._ended_early.get(game, "interrupted" if status["crash"] else "truncated")
        return Episode(
            episode_id=origin.episode_id(self._digest),
            sequence_number=origin.sequence,
            previous_episode_id=earlier.episode_id(self._digest) if earlier else None,
            seed=None if origin.continued else origin.seed,
            control=origin.control,
            status="terminated" if status["over"] else "running",
            terminal_reason=reason if status["over"] else None,
            settings=origin.settings,
        )

    def scores(self) -> NDArray[np.float64]:
        """A row for each game, with the fields of ``Score``."""
        parts = [self.engine.status[part] for part in ("confidentiality", "availability", "action_cost")]
        return -np.stack([sum(parts), *parts], axis=1) / 10

    def truth(self, game: int) -> Truth:
        if self._origins[game] is None:
            raise EpisodeError("there is no episode yet; call reset first")
        return Truth(dict(zip(self.scenario.host_names, self.engine.truth(game), strict=True)), self._red_action(game))

    def crashes(self) -> dict[int, str]:
        """What was going on in each game that has just crashed."""
        return {game: self._crash(game) for game in np.flatnonzero(self.engine.status["crash"]).tolist()}

    def _crash(self, game: int) -> str:
        status, action = self.engine.status[game], self._red_action(game)
        red = f"red ({self.episode(game).settings.red})"
        doing = {
            Crash.BLUE_ACTING: f"in blue's action, after {red} played '{action}'",
            Crash.RED_CHOOSING: f"as {red} finds no next move after '{action}'",
            Crash.RED_ACTING: f"as {red} plays '{action}'",
        }[Crash(status["crash"])]
        return f"CybORG crashes at step {status['steps_taken']}, {doing}"

    def _red_action(self, game: int) -> str:
        status = self.engine.status[game]
        verb = RedVerb(status["red_verb"])
        objects = self.scenario.subnets if verb == RedVerb.SWEEP else self.scenario.hosts
        return "sleep" if verb == RedVerb.SLEEP else f"{verb.name.lower()} {objects[status['red_object']].name}"

    def _origin(self, game: int) -> Origin | None:
        origin = self._origins[game]
        return origin and origin.restarted(int(self.engine.status["restarts"][game]))

    def _checked(self, settings: Settings) -> Settings:
        if settings.green and self.scenario.green is None:
            raise InputError("green is on, but this scenario has no green agent")
        return settings


def _settings_record(settings: Settings) -> tuple[int, int, int, bool, bool]:
    red = RED_POLICIES.index(settings.red)
    return settings.steps, settings.red_delay, red, settings.green, settings.rules == "leaderboard"
