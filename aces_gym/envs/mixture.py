"""What is drawn anew for each episode, for training: its network, its settings and its opponent."""

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import replace
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.seeds import GAMMA, SEED_BITS, Words, mix
from aces_gym.envs.players import Players
from aces_gym.errors import InputError
from aces_gym.scenario import Settings
from aces_gym.scenario.settings import SETTINGS, check_choice

MIXABLE = {name: setting.draw for name, setting in SETTINGS.items() if setting.draw}
MixtureSpec = Mapping[str, Iterable[Any] | Mapping[Any, float]]
_NETWORK_DRAW, _DEFENDER_DRAW = 0, -1  # the settings have the numbers from 1
_SALT = 0x6D69787475726521
_MASK = (1 << 64) - 1


class Mixture:
    """For each mixed setting, and for ``blue`` in red's env, a list of equally likely values or a mapping to weights.

    The draws are a hash of the episode's seed. They take nothing from the game's stream, so the episode is the very
    one that a plain env gives for that seed and those settings.
    """

    def __init__(self, spec: MixtureSpec, players: Players) -> None:
        if not isinstance(spec, Mapping):
            raise InputError(f"a mixture maps settings to values, like {{'red': ['b_line', 'meander']}}, not {spec!r}")
        self.values: dict[str, list[Any]] = {}
        self._codes: dict[str, list[int]] = {}
        self._bounds: dict[str, NDArray[np.float64]] = {}
        self._defenders, self._defender_bounds = [0], np.ones(1)
        self.spec = dict(spec)
        for name, levels in spec.items():
            if name in players.sides:
                raise InputError(f"you play {name} here, so a mixture can't draw it")
            check_choice("a mixed setting", name, (*MIXABLE, *(() if "blue" in players.sides else ("blue",))))
            values, bounds = _weighted(name, levels)
            self.spec[name] = dict(levels) if isinstance(levels, Mapping) else values
            if name == "blue":
                self._defenders, self._defender_bounds = list(map(players.enter_defender, values)), bounds
                continue
            checked = players.enter_attacker if name == "red" else partial(SETTINGS[name].checked, name)
            self.values[name], self._bounds[name] = [checked(value) for value in values], bounds
            self._codes[name] = [players.code(name, value) for value in self.values[name]]

    def apply(self, settings: Settings, seed: int) -> Settings:
        if not self.values:
            return settings
        drawn = {name: self.values[name][choice] for name, choice in self._choices(seed & _MASK)}
        return replace(settings, **drawn)

    def write(self, records: NDArray[np.void], games: NDArray[np.intp], seeds: NDArray[np.uint64]) -> None:
        """``apply`` for many games at once, on an engine's settings."""
        for name, choices in self._choices(seeds):
            records[name][games] = np.take(self._codes[name], choices)

    def defenders(self, seeds: NDArray[np.uint64]) -> NDArray[np.int64]:
        """For each episode, its defender's index among the opponents."""
        return np.take(self._defenders, _choose(self._defender_bounds, seeds, _DEFENDER_DRAW))

    def _choices(self, seeds: Any) -> Iterator[tuple[str, Any]]:
        for name, bounds in self._bounds.items():
            yield name, _choose(bounds, seeds, MIXABLE[name])


def _weighted(name: str, levels: Any) -> tuple[list[Any], NDArray[np.float64]]:
    """The values, and where each one's share of the range from 0 to 1 ends."""
    # A set's order, and so each draw, would differ from one process to the next.
    if isinstance(levels, str | Set) or not isinstance(levels, Iterable):
        raise InputError(f"the mixture's {name} must be a list of values, or values with weights")
    values = list(levels)
    weights = list(levels.values()) if isinstance(levels, Mapping) else [1.0] * len(values)
    if not all(isinstance(weight, Real) and 0 <= float(weight) < np.inf for weight in weights) or not any(weights):
        raise InputError(f"the mixture's {name} needs a value, and weights that are not negative or all zero")
    totals = np.cumsum(weights, dtype=float)
    return values, totals / totals[-1]


def _choose(bounds: NDArray[np.float64], seeds: Any, draw: int) -> Any:
    return np.searchsorted(bounds, _hashed(seeds, draw) / (1 << SEED_BITS), side="right")


def network_for(seeds: Words, count: int) -> Words:
    """An index in a list of ``count`` networks, for an episode's seed or for an array of them."""
    return _hashed(seeds & _MASK, _NETWORK_DRAW) % count


def _hashed(seeds: Words, draw: int) -> Words:
    return mix(((seeds ^ _SALT) + ((draw * GAMMA) & _MASK)) & _MASK) >> (64 - SEED_BITS)
