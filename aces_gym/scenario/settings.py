"""The settings of one episode, apart from its scenario and seed."""

from dataclasses import dataclass, fields
from numbers import Integral
from typing import Any, Literal, get_args

from aces_gym.errors import InputError, suggestion

RedPolicy = Literal["b_line", "meander", "sleep"]
Rules = Literal["release", "leaderboard"]
RED_POLICIES: tuple[RedPolicy, ...] = get_args(RedPolicy)
# A step starts at most two processes on a host, and CybORG hangs once a host has used all its 32,767 pids.
MAX_STEPS = 16_000


@dataclass(frozen=True)
class Settings:
    red: RedPolicy = "b_line"
    steps: int = 100
    green: bool = False
    rules: Rules = "release"
    red_delay: int = 0

    def __post_init__(self) -> None:
        check_choice("red", self.red, RED_POLICIES)
        check_choice("rules", self.rules, get_args(Rules))
        if self.green not in (False, True):
            raise InputError(f"green must be True or False, not {self.green!r}")
        # NumPy's numbers are welcome, but ids and records must not depend on the type that was passed.
        object.__setattr__(self, "red", str(self.red))
        object.__setattr__(self, "rules", str(self.rules))
        object.__setattr__(self, "green", bool(self.green))
        object.__setattr__(self, "steps", check_count("steps", self.steps, 1, MAX_STEPS))
        object.__setattr__(self, "red_delay", check_count("red_delay", self.red_delay, 0, MAX_STEPS))

    def changed(self) -> dict[str, Any]:
        """The settings that are not at their default. Ids and seeds use these, so a later release can add more."""
        return {field.name: value for field in fields(self) if (value := getattr(self, field.name)) != field.default}


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} can't be {value!r}; {suggestion(value, choices)}")


def check_count(name: str, value: object, least: int, most: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        count = int(value)
        if count >= least and (most is None or count <= most):
            return count
    bounds = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise InputError(f"{name} must be a whole number {bounds}, not {value!r}")
