"""All that the learner needs of a game. ``Challenge.learning`` gives a game's ``Course``."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

from aces_gym.learn.arena import Arena
from aces_gym.learn.design import Design, Observations
from aces_gym.learn.recipe import Recipe
from aces_gym.scenario.actions import Side


class Agent(Protocol):
    """One that the course has loaded."""

    @property
    def label(self) -> str: ...

    @property
    def description(self) -> str:
        """For the training's record. It differs if the agent does."""


Player = str | Agent  # a script goes by its name


class Games(ABC):
    """Those of one training, in which ``side`` learns."""

    side: Side

    @abstractmethod
    def arena(self, opponents: Mapping[Any, float], count: int, teacher: Any = None) -> Arena:
        """Make ``count`` sub-envs, whose episodes draw the ``opponents`` by their weights."""

    @abstractmethod
    def record(self, arena: Any) -> dict[str, Any]:
        """Give the options, as JSON, that say which games these are. ``env`` has their settings."""

    @abstractmethod
    def policy_fields(self, arena: Any, design: Design) -> dict[str, Any]:
        """Give the fields of a policy's ``Description`` that say which game it plays, and what it sees."""

    def check(self, arena: Any, opponents: Sequence[Any]) -> list[str]:
        """Refuse an opponent that can't play them. Give lines for people about what may be a mistake."""
        return []

    def fingerprints(self, arena: Any, opponents: Sequence[Any]) -> dict[str, dict[str, str]]:
        """Give the digests by which a folder knows each opponent with code of the user's again, by its label."""
        return {}


class Course(ABC):
    """How one game is learnt. Each method raises InputError for what that game does not have."""

    observations: Observations

    @abstractmethod
    def opponents(self, side: Side, scenario: Any, against: Sequence[Any]) -> list[Player]:
        """Load those that the user has named or, if there are none, the usual ones."""

    @abstractmethod
    def teacher(self, side: Side, given: Any) -> Agent:
        """Load the agent that the user has named."""

    @abstractmethod
    def games(
        self, side: Side, scenario: Any, design: Design, episode_steps: int | None, keywords: dict[str, Any]
    ) -> Games:
        """``keywords`` are the env's."""

    @abstractmethod
    def recipe(self, side: Side, design: Design, opponents: Sequence[Any]) -> Recipe:
        """Give the tuned settings of PPO."""


def other(side: Side) -> Side:
    return "red" if side == "blue" else "blue"


def label_of(player: Player) -> str:
    return player if isinstance(player, str) else player.label
