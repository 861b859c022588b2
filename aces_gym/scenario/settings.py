"""The settings of one episode, apart from its scenario and seed.

Each is declared here and nowhere else. Env keywords, reset options, mixtures, the engines' records, experiment keys,
columns, plan factors and SDL variables all follow from ``SETTINGS``.
"""

from dataclasses import dataclass, field, fields
from functools import cache
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple, get_args

from aces_gym.errors import InputError, suggestion
from aces_gym.files.redaction import printable

RedPolicy = Literal["b_line", "meander", "sleep"]
SCRIPTED: tuple[str, ...] = get_args(RedPolicy)  # the only attackers that draw from the game's stream
Rules = Literal["release", "leaderboard", "repaired"]
# A step starts at most two processes on a host, and CybORG hangs once a host has used all its 32,767 pids.
MAX_STEPS = 16_000
MAX_LABEL = 200
MAX_POINTS = 1000  # that a host or an action can cost in one step
TENTHS, BILLIONTHS = 10, 10**9  # what the engines count points and rates in


class Setting(NamedTuple):
    """One of ``choices``, a switch if its default is a bool, or else a number from ``least`` to ``most``."""

    default: Any
    choices: tuple[str, ...] = ()
    noun: str = "value"  # for one of the choices
    least: int = 0
    most: int = MAX_STEPS
    units: int = 1  # in 1; with more, the number is a float
    at_reset: bool = True  # whether a reset can change it
    draw: int | None = None  # if a mixture can draw it: its own number, for good, which enters that draw
    labels: bool = False  # whether `Settings` also takes an agent's label, which `checked` refuses

    def checked(self, name: str, value: Any) -> Any:
        """NumPy's values are welcome, but ids and records must not depend on the type that was passed."""
        if self.choices:
            check_choice(name, value, self.choices)
            return str(value)
        if self.units == TENTHS:
            return check_points(name, value)
        if self.units == BILLIONTHS:
            return check_rate(name, value)
        if not isinstance(self.default, bool):
            return check_count(name, value, self.least, self.most)
        if value not in (False, True):
            raise InputError(f"{name} must be True or False, not {value!r}")
        return bool(value)

    def code(self, value: Any) -> int:
        """The number by which an engine knows this value."""
        return self.choices.index(value) if self.choices else round(value * self.units)

    def decoded(self, code: int) -> Any:
        """The value that an engine knows by this number."""
        return self.choices[code] if self.choices else type(self.default)(code / self.units)


def setting(default: Any, **facts: Any) -> Any:
    """Declare a field of a game's settings."""
    return field(default=default, metadata={"setting": Setting(default, **facts)})


@dataclass(frozen=True)
class GameSettings:
    """What the settings of every challenge have in common. Each field of a subclass is declared with ``setting``."""

    red: str
    steps: int

    @classmethod
    @cache
    def declared(cls) -> dict[str, Setting]:
        """Give each setting's default and bounds, by its name."""
        return {each.name: each.metadata["setting"] for each in fields(cls)}

    def __post_init__(self) -> None:
        for name, one in self.declared().items():
            value = getattr(self, name)
            is_label = one.labels and isinstance(value, str) and value not in one.choices
            object.__setattr__(self, name, check_label(value) if is_label else one.checked(name, value))

    def changed(self) -> dict[str, Any]:
        """The settings that are not at their default. Ids and seeds use these, so a later release can add more."""
        declared = self.declared()
        return {name: value for name, value in vars(self).items() if value != declared[name].default}

    def only(self, *, at_reset: bool) -> dict[str, Any]:
        """Those that are options of a reset, or those that an env keeps for good."""
        declared = self.declared()
        return {name: value for name, value in vars(self).items() if declared[name].at_reset == at_reset}

    @property
    def is_scripted(self) -> bool:
        """Whether red is one of the game's scripts, and no agent."""
        return self.red in self.declared()["red"].choices

    @property
    def length(self) -> int:
        """The number of steps in an episode."""
        return self.steps

    @property
    def rulebook(self) -> Any:
        """Those of the settings that every player is told."""
        return ()


@dataclass(frozen=True)
class Settings(GameSettings):
    """What sets an episode's game apart on one network. Each field is a keyword of ``Cage2Env``."""

    red: str = setting("b_line", choices=SCRIPTED, noun="attacker", draw=1, labels=True)
    steps: int = setting(100, least=1)
    green: bool = setting(False, draw=3)
    rules: Rules = setting("release", choices=get_args(Rules), noun="rule set", at_reset=False)  # noqa: RUF009
    red_delay: int = setting(0, draw=2)
    miss_rate: float = setting(0.0, most=1, units=BILLIONTHS, draw=4)
    false_alarm_rate: float = setting(0.0, most=1, units=BILLIONTHS, draw=5)
    restore_steps: int = setting(1, least=1, draw=6)
    restore_cost: float = setting(1.0, most=MAX_POINTS, units=TENTHS, draw=7)
    decoy_cost: float = setting(0.0, most=MAX_POINTS, units=TENTHS, draw=8)

    @property
    def rulebook(self) -> "Rulebook":
        return Rulebook(*(getattr(self, name) for name in Rulebook._fields))


class Rulebook(NamedTuple):
    """The settings that every player is told. The others describe its opponent, the users and the episode's length."""

    rules: Rules = Settings.rules
    miss_rate: float = Settings.miss_rate
    false_alarm_rate: float = Settings.false_alarm_rate
    restore_steps: int = Settings.restore_steps
    restore_cost: float = Settings.restore_cost
    decoy_cost: float = Settings.decoy_cost

    @property
    def is_repaired(self) -> bool:
        return self.rules == "repaired"


RELEASE = Rulebook()  # the challenge's own
SETTINGS = Settings.declared()


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} can't be {value!r}; {suggestion(value, choices)}")


def check_label(text: str) -> str:
    if not (text.strip() and printable(text) == text and "\n" not in text and len(text) <= MAX_LABEL):
        raise InputError(f"a name or label is one line of 1 to {MAX_LABEL} printable characters, not {text!r:.60}")
    return str(text)


def check_points(name: str, value: Any) -> float:
    """Scores are summed in whole tenths, so that they have no rounding error."""
    if _is_number_up_to(value, MAX_POINTS) and abs((tenths := round(float(value) * TENTHS)) - value * TENTHS) < 1e-4:
        return tenths / TENTHS
    raise InputError(f"{name} must be a number from 0 to {MAX_POINTS:,} in whole tenths, not {value!r:.60}")


def check_rate(name: str, value: Any) -> float:
    """Round to nine places, so that 0.1 + 0.2 is the same setting as 0.3."""
    if _is_number_up_to(value, 1):
        return round(float(value) * BILLIONTHS) / BILLIONTHS
    raise InputError(f"{name} must be a number from 0 to 1, not {value!r:.60}")


def _is_number_up_to(value: Any, most: int) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool) and not value < 0 and value <= most


def check_count(name: str, value: object, least: int, most: int | None = None) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool):
        count = int(value)
        if count >= least and (most is None or count <= most):
            return count
    bounds = f"of at least {least}" if most is None else f"from {least} to {most:,}"
    raise InputError(f"{name} must be a whole number {bounds}, not {value!r}")
