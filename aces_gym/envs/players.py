"""Who plays each side of an env: its caller, a script, or an agent that the env runs."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.protocol import FREE
from aces_gym.envs.events import Event
from aces_gym.errors import InputError
from aces_gym.scenario import Rulebook, Scenario, Settings
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import SCRIPTED, SETTINGS, check_choice

BuildAcross = Callable[[NDArray[np.int64], Sequence[np.random.Generator]], Any]  # gives a batch agent
CALLER = "player"  # the label of a red that the caller plays, unless it gives another


class RunningAgent(Protocol):
    """It is given plain observations, and gives valid actions. Call it inside ``callers_generators_kept``."""

    def begin(self, scenario: Scenario, rulebook: Rulebook, rngs: Sequence[np.random.Generator], seed: int) -> None:
        """An episode for each generator. ``seed`` is for the global ones."""

    def tell(self, event: Event) -> None: ...
    def act(self, observations: NDArray[np.int8]) -> NDArray[np.int64]: ...
    def end(self) -> None: ...


class Opponent(ABC):
    """An agent for the side that the caller does not play. Unless ``batched``, it plays one episode at a time."""

    label: str
    batched: bool
    has_code: bool  # of the user's, which may draw from the global generators
    lasts: bool  # one agent plays all episodes of a sub-env
    sees_cyborg: bool

    @abstractmethod
    def check(self, scenario: Scenario) -> None:
        """Raise InputError if it is known that it can't play this network."""

    @abstractmethod
    def new_agent(self) -> RunningAgent: ...

    @abstractmethod
    def across(self, scenarios: Sequence[Scenario], rulebook: Rulebook) -> BuildAcross | None:
        """If one agent can play episodes on any of these networks at once, which is faster: what builds it.

        That takes each episode's index among the networks. The agent is shown short rows with zeros at their end.
        """

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


class Players:
    """The caller plays ``sides``. The ``opponents`` are the defenders, or else the attackers that are not scripts."""

    def __init__(self, sides: tuple[Side, ...], blue: Opponent | None = None, zero_sum: bool = False) -> None:
        if zero_sum not in (False, True):
            raise InputError(f"zero_sum must be True or False, not {zero_sum!r}")
        self.sides, self.zero_sum, self.opponents = sides, bool(zero_sum), list[Opponent]()
        if blue is not None:
            self.enter_defender(blue)

    def enter_attacker(self, red: str | Opponent) -> str:
        """Gives its label."""
        if "red" not in self.sides and isinstance(red, Opponent):
            self._enter(red, "attackers", self._labels)
            return red.label
        self.code("red", red)
        return str(red)

    def enter_defender(self, blue: Opponent) -> int:
        """Gives its index in ``opponents``."""
        if not isinstance(blue, Opponent):
            raise InputError(f"blue must be an Opponent, not {blue!r:.60}; gym.make takes an agent's name or class")
        self._enter(blue, "defenders", [one.label for one in self.opponents])
        return self.opponents.index(blue)

    def _enter(self, opponent: Opponent, noun: str, taken: Sequence[str]) -> None:
        if opponent not in self.opponents:
            if opponent.label in taken:
                raise InputError(f"two {noun} have the label {opponent.label!r}; give one of them another")
            self.opponents.append(opponent)

    def code(self, name: str, value: Any) -> int:
        """The number by which an engine knows a setting's value. Opponents count down from ``FREE``."""
        if name != "red":
            return SETTINGS[name].code(value)
        if "red" in self.sides:
            if not isinstance(value, str) or Settings(red=value).red in SCRIPTED:
                raise InputError(f"you play red here, so red is only a label, and can't be {value!r:.60}")
            return FREE
        check_choice("red", value, self._labels)
        index = self._labels.index(value)
        return index if index < len(SCRIPTED) else FREE - (index - len(SCRIPTED))

    @property
    def _labels(self) -> tuple[str, ...]:
        return (*SCRIPTED, *(opponent.label for opponent in self.opponents))
