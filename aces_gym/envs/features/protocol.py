"""What features are: one side's observations, actions and masks, in the form that a policy wants."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Self

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.arrays import Records
from aces_gym.engines.protocol import SETTING_CODES
from aces_gym.envs.game import Game
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import RELEASE

ObservationKind = Literal["challenge", "memory", "graph", "shortlist"]
ActionKind = Literal["challenge", "compact"]
Bits = NDArray[np.int8]
Indices = NDArray[np.int64]
Masks = NDArray[np.bool_]
Observations = Any  # an array with a row for each episode, or a dict of such arrays
FLAT: tuple[ObservationKind, ...] = ("challenge", "memory")  # the others are dicts


class FeatureSpec(NamedTuple):
    side: Side
    scenarios: Sequence[Scenario]
    observation: ObservationKind = "challenge"
    actions: ActionKind = "challenge"
    slots: int | None = None  # that the features are padded to
    game_slots: int | None = None  # that blue's actions in the game are padded to
    rulebook: Rulebook = RELEASE
    threads: int | None = 1


class Features(ABC):
    """The features of a batch of episodes, made only from what that side has seen and done.

    A step is ``observe``, ``masks``, ``translate`` and then, once the game has played it, ``record``. A choice is what
    a policy picks, and an action is the game's. They trust their caller; ``Memory`` checks.
    """

    action_count: int  # of choices
    observation_size: int  # if the observation is flat

    def __init__(self, spec: FeatureSpec, count: int) -> None:
        self.spec, self.networks = spec, np.zeros(count, np.int64)

    @abstractmethod
    def observe(self, bits: Bits) -> Observations:
        """Make new arrays from the game's current observations."""

    @abstractmethod
    def masks(self) -> Masks:
        """Make a new array of the choices that are allowed after the latest ``observe``."""

    @abstractmethod
    def translate(self, choices: Indices) -> Indices:
        """Give the game's action for each choice."""

    @abstractmethod
    def record(self, actions: Indices, bits: Bits) -> None:
        """Note the actions that were played, in an array that it may keep, and the observations that followed."""

    @abstractmethod
    def names(self, game: Game | None, episode: int = 0) -> tuple[str, ...]:
        """Name each choice in one episode, which is on the network of ``game``. Without that, name no host."""

    @abstractmethod
    def project(self, game: Game, observation: Observations) -> Any:
        """Name what one episode's observation shows."""

    @abstractmethod
    def observation_space(self) -> gym.Space[Any]:
        """Make the space of one episode's observation."""

    def forget(self, episodes: Masks, settings: Records | None = None) -> None:
        """Begin a new episode where ``episodes`` is true.

        ``settings`` has each one's ``network``, as an index in ``spec.scenarios``, and its ``restore_steps``.
        """
        if settings is not None and len(self.spec.scenarios) > 1:
            self.networks = np.where(episodes, settings["network"], self.networks)

    def select(self, episodes: Sequence[int]) -> Self:
        """Make independent features with a copy of each of these episodes."""
        chosen = copy.copy(self)
        chosen.networks = self.networks[list(episodes)]
        return chosen

    def begun_on(self, networks: NDArray[np.integer[Any]]) -> Self:
        """Make independent features for new episodes on these networks."""
        fresh = self.select([0] * len(networks))
        settings = np.zeros(len(networks), SETTING_CODES)
        settings["network"], settings["restore_steps"] = networks, self.spec.rulebook.restore_steps
        fresh.forget(np.ones(len(networks), bool), settings)
        return fresh
