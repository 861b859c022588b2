"""What the backend needs of a challenge. Each one's ``Challenge.backend()`` gives its ``GameBackend``."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from raes.scenario import ExpandedScenario, InstantiatedScenario
from raes_backend_protocols.capabilities import BackendManifest

from aces_gym.backend.base.resources import Payload, Resources
from aces_gym.backend.base.simulator import Move, Simulator
from aces_gym.backend.manifest import backend_manifest
from aces_gym.challenge import CHALLENGES, DEFAULT, Challenge, challenge_named, challenge_with
from aces_gym.errors import InputError
from aces_gym.scenario.settings import check_choice

Episodes = Sequence[tuple[str, int]]  # each one's id and seed
Facts = dict[tuple[str, str, str], Any]  # about a network, by address, field and realization concern


class TaskWording(NamedTuple):
    """What a compile request says of the game. A plan pins all of it by digest."""

    description: str
    metrics: Mapping[str, str]  # the meaning of the score and of each of its parts, in their order
    population: str
    hidden: str  # from an agent
    apparatus: str
    turn_order: str
    termination: str


class GameSimulator(Simulator, ABC):
    """One of our envs behind the facades. It also translates between a study's arrays and the participants' terms."""

    env: Any
    episodes: Episodes | None = None  # to play instead of those that follow from ``seed``

    def begin(self, number: int, episode_id: str | None) -> str:
        seed = self.seed if number == 0 else None
        if self.episodes is not None:
            if number >= len(self.episodes):
                raise InputError(f"all {len(self.episodes)} episodes of this target have been played")
            listed_id, seed = self.episodes[number]
            episode_id = episode_id or listed_id
        self.observation, _ = self.env.reset(seed=seed, options={"episode_id": episode_id})
        self.episode_seed = self.env.episode.seed
        return str(self.env.episode.episode_id)

    def end(self, reason: Any) -> None:
        self.env.terminate(reason)

    @property
    @abstractmethod
    def engine_name(self) -> str:
        """The engine that plays."""

    @abstractmethod
    def moves(self, actions: Mapping[str, Any]) -> dict[str, Move]:
        """Turn a study's ``actions`` in one step of one game, by side, into each seat's move."""

    @abstractmethod
    def observations(self, views: Mapping[str, list[str]], shown: Mapping[str, Any]) -> dict[str, Any]:
        """Rebuild each side's observation from the seats' ``views`` alone. ``shown`` are the env's keywords for it."""

    @abstractmethod
    def stored_actions(self, row: Payload) -> list[dict[str, Any]]:
        """List the steps in a study's ``row``, each as ``moves`` takes it. Raises ValueError if they are incomplete."""

    @abstractmethod
    def longest_view(self, seat: str, view: list[str]) -> list[str]:
        """Give texts as long as the seat's ``view`` can become."""

    @abstractmethod
    def facts(self) -> Facts:
        """Read the network from the engine's own state, for comparison with ``GameBackend.planned_facts``."""


class GameBackend(ABC):
    """A challenge in ACES. A ``scenario`` here is a study's network, and a ``source`` is one with its settings."""

    name: ClassVar[str]  # of the challenge, and in its SDL file
    reference: ClassVar[Path]  # that file
    engines: ClassVar[tuple[str, ...]]  # the first is a target's default, and gives the evidence of conformance
    libraries: ClassVar[tuple[str, ...]]  # whose versions a run records, beside ours and raes's
    roles: ClassVar[tuple[str, ...]]  # that a participant may take
    defenders: ClassVar[tuple[str, ...]]  # the participants that a study's agent plays
    realized: ClassVar[Mapping[str, str]]  # the means of each realization concern that is played
    wording: ClassVar[TaskWording]

    @property
    def challenge(self) -> Challenge:
        return challenge_named(self.name)

    def manifest(self, scenario_name: str) -> BackendManifest:
        return backend_manifest(scenario_name, tuple(self.realized.items()), self.roles)

    @abstractmethod
    def simulator(self, resources: Resources, engine: str, seed: int, episodes: Episodes | None) -> GameSimulator:
        """Build the simulator for a provisioning plan's ``resources``, or refuse them by raising InputError."""

    @abstractmethod
    def planned_facts(self, resources: Resources) -> Facts:
        """Read the network in the plan of the ``reference``, without the code that makes a game of it."""

    @abstractmethod
    def sdl(self, source: Any = None) -> str:
        """Write the SDL file of a ``source``, or else the ``reference``."""

    @abstractmethod
    def document(self, source: Any, namespace: str | None, variables: Collection[str]) -> Payload:
        """The same as plain data, with these settings as ``variables``. Its network is imported at ``namespace``."""

    @abstractmethod
    def read_member(self, family: ExpandedScenario, member: InstantiatedScenario) -> tuple[Any, Payload]:
        """Read the scenario and the goals of a study's ``family``, from one ``member`` of it."""

    @abstractmethod
    def node_count(self, scenario: Any) -> int:
        """Count the compute nodes in the scenario's SDL file."""

    def allowed_values(self, levels: Mapping[str, Sequence[Any]]) -> dict[str, list[Any]]:
        """Give the variables whose values in a study with these ``levels`` are not those of the ``document``."""
        return {}


@cache
def game_named(name: str) -> GameBackend:
    check_choice("scenario", name, tuple(CHALLENGES))
    return challenge_named(name).backend()


def game_on(scenario: Any) -> GameBackend:
    """The game that a study plays on this network."""
    return game_named(challenge_with(scenario.digest).name)


def game_in(paths: Collection[str]) -> str:
    """Name the game of an SDL file whose content has these ``paths``."""
    return next((name for name in CHALLENGES if name != DEFAULT and settings_path(name) in paths), DEFAULT)


def game_of(family: ExpandedScenario) -> GameBackend:
    return game_named(game_in([item.path for item in family.content.values()]))


def settings_path(name: str) -> str:
    """The content item with the settings of a game that draws its own networks. It marks an SDL file as that game's."""
    return f"/aces-gym/{name}.yaml"
