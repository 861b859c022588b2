"""What is drawn anew for each episode, for training: its network and its settings."""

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
_NETWORK_DRAW = 0  # the settings have the numbers from 1
_SALT = 0x6D69787475726521
_MASK = (1 << 64) - 1


class Mixture:
    """For each mixed setting, a list of equally likely values or a mapping from values to weights.

    The draws are a hash of the episode's seed. They take nothing from the game's stream, so the episode is the very
    one that a plain env gives for that seed and those settings.
    """

    def __init__(self, spec: MixtureSpec, players: Players) -> None:
        if not isinstance(spec, Mapping):
            raise InputError(f"a mixture maps settings to values, like {{'red': ['b_line', 'meander']}}, not {spec!r}")
        self.values: dict[str, list[Any]] = {}
        self._codes: dict[str, list[int]] = {}
        self._bounds: dict[str, NDArray[np.float64]] = {}
        for name, levels in spec.items():
            check_choice("a mixed setting", name, tuple(MIXABLE))
            # A set's order, and so each draw, would differ from one process to the next.
            if isinstance(levels, str | Set) or not isinstance(levels, Iterable):
                raise InputError(f"the mixture's {name} must be a list of values, or values with weights")
            pairs = list(levels.items()) if isinstance(levels, Mapping) else [(level, 1.0) for level in levels]
            weights = [weight for _, weight in pairs]
            if not all(isinstance(weight, Real) and 0 <= float(weight) < np.inf for weight in weights) or not any(
                weights
            ):
                raise InputError(f"the mixture's {name} needs a value, and weights that are not negative or all zero")
            checked = players.enter if name == "red" else partial(SETTINGS[name].checked, name)
            self.values[name] = [checked(value) for value, _ in pairs]
            self._codes[name] = [players.code(name, value) for value in self.values[name]]
            totals = np.cumsum(weights, dtype=float)
            self._bounds[name] = totals / totals[-1]

    def apply(self, settings: Settings, seed: int) -> Settings:
        if not self.values:
            return settings
        drawn = {name: self.values[name][choice] for name, choice in self._choices(seed & _MASK)}
        return replace(settings, **drawn)

    def write(self, records: NDArray[np.void], games: NDArray[np.intp], seeds: NDArray[np.uint64]) -> None:
        """``apply`` for many games at once, on an engine's settings."""
        for name, choices in self._choices(seeds):
            records[name][games] = np.take(self._codes[name], choices)

    def _choices(self, seeds: Any) -> Iterator[tuple[str, Any]]:
        for name, bounds in self._bounds.items():
            yield name, np.searchsorted(bounds, _hashed(seeds, MIXABLE[name]) / (1 << SEED_BITS), side="right")


def network_for(seeds: Words, count: int) -> Words:
    """A place in a list of ``count`` networks, for an episode's seed or for an array of them."""
    return _hashed(seeds & _MASK, _NETWORK_DRAW) % count


def _hashed(seeds: Words, draw: int) -> Words:
    return mix(((seeds ^ _SALT) + ((draw * GAMMA) & _MASK)) & _MASK) >> (64 - SEED_BITS)
