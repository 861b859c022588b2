"""The one protocol through which studies, the learner and the ACES backend reach a game, and the list of games."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, cached_property
from importlib import import_module
from typing import Any

from pydantic import BaseModel

from aces_gym.errors import InputError
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import GameSettings

# A scenario that names none of these, such as a file or a suite, is a network for the first.
CHALLENGES = {"cage2": "aces_gym.cage2:Cage2", "cage4": "aces_gym.cage4.challenge:Cage4"}
DEFAULT = next(iter(CHALLENGES))


class Challenge(ABC):
    """A game. Its methods import what they need when they are called, since raes and torch take seconds.

    They give objects of the layers above this one, so each names its result's type in words. A *move* is all that
    one side does in a step: one action, or for a team an array with a row of actions and a row of messages.
    """

    name: str
    title: str
    network: Any  # its own: a ``Scenario``, or a ``DrawnNetwork``
    settings: type[GameSettings]
    parts: tuple[str, ...]  # of the score
    built_in: Mapping[Side, Sequence[str]]  # the agents of each side that a user may play
    move_shape: tuple[int, ...]
    has_cyborg: bool  # as an engine, on which a sample of each study is replayed
    folder_format: int  # the earliest that can hold a study of it

    @abstractmethod
    def load_agent(self, agent: Any, **options: Any) -> Any:
        """An ``AgentFactory``, from the arguments of ``aces_gym.agents.load_agent``."""

    @abstractmethod
    def policy(self, factory: Any, network: Any, rulebook: Any, side: Side) -> Any:
        """What drives that factory's agents, and gives their side's moves: a ``Policy``, or one like it."""

    @abstractmethod
    def action_names(self, network: Any, side: Side) -> Sequence[Sequence[str]]:
        """The actions of each of that side's agents."""

    @abstractmethod
    def route(self, network: Any, engine: str) -> Any:
        """The ``Route`` on which a study's batches are played. Raises InputError for an ``engine`` that it lacks."""

    @abstractmethod
    def move_env(self, network: Any, settings: Any, **keywords: Any) -> Any:
        """An env of one game that takes moves, by side if red is no script. Its ``score`` is the study's."""

    @abstractmethod
    def gym_env(self, network: Any, **keywords: Any) -> Any:
        """The Gymnasium env in which the caller plays blue."""

    @abstractmethod
    def analysis(self, study: Any, engine: str = "auto") -> Any:
        """The ``Analysis`` of a study's episodes, for its report."""

    @abstractmethod
    def learning(self) -> Any:
        """The learner's ``Course``."""

    @abstractmethod
    def backend(self) -> Any:
        """What the ACES backend needs of this game."""

    @property
    def sides(self) -> tuple[Side, ...]:
        """Those that an agent may play."""
        return tuple(self.built_in)

    @property
    def has_networks(self) -> bool:
        """Whether users can choose its network."""
        return not isinstance(self.network, DrawnNetwork)

    @property
    def move_size(self) -> int:
        return math.prod(self.move_shape)

    @cached_property
    def digest(self) -> str:
        """That of its own network."""
        return str(self.network.digest)

    def __reduce__(self) -> tuple[Any, ...]:
        return challenge_named, (self.name,)


class DrawnNetwork(BaseModel, frozen=True, extra="forbid"):
    """Stands in a study for the network of a ``challenge`` whose episodes each draw their own."""

    challenge: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.challenge.encode()).hexdigest()


_BY_DIGEST = {DrawnNetwork(challenge=name).digest: name for name in CHALLENGES}


@cache
def challenge_named(name: str) -> Challenge:
    module, _, kind = CHALLENGES[name].partition(":")
    return getattr(import_module(module), kind)()


def built_in_names(challenges: Iterable[str] = CHALLENGES) -> list[str]:
    """The built-in agents of these games."""
    sides = (names for one in challenges for names in challenge_named(one).built_in.values())
    return list(dict.fromkeys(name for names in sides for name in names))


def challenge_with(digest: str) -> Challenge:
    """The game that is played on the network with this ``digest``."""
    return challenge_named(_BY_DIGEST.get(digest, DEFAULT))


def challenge_of(scenario: Any) -> Challenge:
    """The game that a user's ``scenario``, or list of them, chooses."""
    listed = scenario if isinstance(scenario, list | tuple) else [scenario]
    names = [one.strip().lower() for one in listed if isinstance(one, str)]
    chosen = next((name for name in names if name in CHALLENGES and name != DEFAULT), DEFAULT)
    if chosen != DEFAULT and len(listed) > 1:
        raise InputError(f"{chosen} is a game of its own, and can't be listed with other scenarios")
    return challenge_named(chosen)
