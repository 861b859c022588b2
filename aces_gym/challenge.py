"""The one protocol through which studies, the learner and the ACES backend reach a game, and the list of games."""

import hashlib
from abc import ABC, abstractmethod
from functools import cache
from importlib import import_module
from typing import Any

from pydantic import BaseModel

from aces_gym.errors import InputError
from aces_gym.scenario.settings import GameSettings

# A scenario that names none of these, such as a file or a suite, is a network for the first.
CHALLENGES = {"cage2": "aces_gym.cage2:Cage2", "cage4": "aces_gym.cage4.challenge:Cage4"}
DEFAULT = next(iter(CHALLENGES))


class Challenge(ABC):
    """A game. Its methods import what they need when they are called, since raes and torch take seconds."""

    name: str
    title: str
    settings: type[GameSettings]
    parts: tuple[str, ...]  # of the score

    @abstractmethod
    def learning(self) -> Any:
        """What the learner needs of this game."""

    @abstractmethod
    def backend(self) -> Any:
        """What the ACES backend needs of this game."""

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
