"""The settings as ACES documents hold them. This needs no raes, which is slow to import."""

from collections.abc import Iterable, Mapping
from typing import Any

from aces_gym.scenario.settings import SETTINGS

# Every study records these. A later setting or rule set enters only where it is played, so that no digest moves.
FIRST_SETTINGS = ("red", "steps", "green", "rules", "red_delay")
FIRST_RULES = ("release", "leaderboard")
FLOAT_SETTINGS = tuple(name for name, setting in SETTINGS.items() if isinstance(setting.default, float))
_TYPES = {str: "string", int: "integer", bool: "boolean"}


def later_settings(levels: Mapping[str, Iterable[Any]]) -> list[str]:
    """Name the settings beyond ``FIRST_SETTINGS`` that have a level other than their default."""
    return [
        name
        for name, setting in SETTINGS.items()
        if name not in FIRST_SETTINGS and any(level != setting.default for level in levels.get(name, ()))
    ]


def recorded(levels: Mapping[str, Any]) -> dict[str, Any]:
    """Leave out the settings that a plan doesn't record. Other keys stay."""
    kept = {*FIRST_SETTINGS, *later_settings(levels)}
    return {name: values for name, values in levels.items() if name in kept or name not in SETTINGS}


def canonical_value(value: Any) -> Any:
    """Turn a whole float into an int. Canonical JSON writes 1.0 as 1, and to raes those are different values."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def type_of(name: str, value: Any) -> str:
    """Give the ACES type of a variable with this name and value."""
    return "number" if name in FLOAT_SETTINGS else _TYPES[type(value)]
