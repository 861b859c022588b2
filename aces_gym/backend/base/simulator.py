"""A Gymnasium env, as the facades see it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym

from aces_gym.backend.base.resources import short_name
from aces_gym.errors import InputError

Scalar = bool | int | float | str
MESSAGE = "message"  # the name of that argument
NODE_REFERENCE = "nodes."
NODE_SECTIONS = (NODE_REFERENCE, "infrastructure.")


class Move(NamedTuple):
    """An action as ACES names it.

    Attributes:
        name: The name of its contract.
        node: The node that it is aimed at, if any.
        source: A second node, such as the one whose traffic it blocks.
        message: What it tells the other participants, as a number.
    """

    name: str
    node: str | None = None
    source: str | None = None
    message: int = 0

    @property
    def nodes(self) -> list[str]:
        """The nodes that it names, in the order of its arguments."""
        return [node for node in (self.node, self.source) if node]


class Seat(NamedTuple):
    """What one participant can do and see."""

    moves: Mapping[Move, Any]  # each one's action in the env. None has a message
    shown: Collection[str]  # the nodes that its view tells of


def node_name(reference: str) -> str:
    return reference.partition(".")[2] if reference.startswith(NODE_SECTIONS) else reference


def allowed_nodes(values: Iterable[object], copies: Mapping[str, Sequence[str]]) -> set[str]:
    """The nodes that an argument's ``allowed_values`` stand for. An import leaves these without its namespace."""
    names = {node_name(str(value)) for value in values}
    bare = names - copies.keys()
    return names.union(*(found for node, found in copies.items() if node in names or short_name(node) in bare))


class Terms:
    """What an SDL file can say about a simulator. A file can be checked against this without starting one."""

    participant: ClassVar[str] = "blue"  # the SDL agent that the score is about
    teammates: ClassVar[Collection[str]] = ()  # further agents with its role and score, each with a seat
    others: ClassVar[Collection[str]] = ()  # the game's other SDL agents; the env plays those that have no seat
    properties: ClassVar[Mapping[str, type]] = {}  # what `state` tells of each node
    measures: ClassVar[Collection[str]] = ("score",)  # what `score` tells
    messages: ClassVar[int] = 0  # how many there are, if a move can carry one

    seats: Mapping[str, Seat]  # by agent. A step needs a move from each
    nodes: Collection[str]  # those that `state` tells of
    copies: Mapping[str, Sequence[str]] = {}  # the nodes that a plan's node stands for, if not just itself
    settings: Mapping[str, tuple[Scalar, Scalar]] = {}  # each one's value as played, and its usual one

    @property
    def team(self) -> list[str]:
        """The agents that the score is about."""
        return [self.participant, *self.teammates]

    @property
    def scripted(self) -> list[str]:
        """The game's agents that the env plays itself."""
        return [agent for agent in self.others if agent not in self.seats]

    def seat_of(self, agent: str) -> str:
        """Return the seat for the name or address ``agent``. The ``participant`` may go by any name but another's."""
        name = short_name(agent)
        return name if name in self.others or name in self.teammates else self.participant

    def why_seated(self, seat: str) -> str:
        """Say why ``seat`` needs a participant, for an error message."""
        return "it is a participant"

    def argument(self, action: str) -> str:
        """Return the name of the argument of ``action`` that is a move's ``node``."""
        return "node"

    def node_arguments(self, action: str) -> tuple[str, ...]:
        """Name the arguments of ``action`` that can be a move's ``node`` and its ``source``."""
        return (self.argument(action),)

    def arguments(self, action: str) -> tuple[str, ...]:
        """Name all the arguments that ``action`` can have."""
        nodes = self.node_arguments(action)
        return (*nodes, MESSAGE) if self.messages else nodes

    def has_move(self, seat: str, move: Move) -> bool:
        """Tell whether ``seat`` has this ``move``, with whatever message."""
        return (move._replace(message=0) if move.message else move) in self.seats[seat].moves

    def setting(self, value: Scalar) -> Scalar:
        """Return the setting that a variable's ``value`` stands for."""
        return value

    def node(self, reference: str) -> str | None:
        """Return the node that an SDL ``reference`` names, if it is one of ours."""
        names = (reference.removeprefix(section) for section in NODE_SECTIONS)
        return next((name for name in names if name in self.nodes), None)

    def with_copies(self, nodes: Iterable[str]) -> list[str]:
        """Replace each of a plan's ``nodes`` by all those that it stands for."""
        return [copy for node in nodes for copy in self.copies.get(node, (node,))]

    def check_disclosed(self, seat: str, where: str, references: Iterable[str]) -> None:
        """Refuse the ``references`` at ``where`` unless they cover all that ``seat`` is shown: a view can't be cut."""
        disclosed = set(self.with_copies(map(node_name, references)))
        if hidden := [node for node in self.seats[seat].shown if node not in disclosed]:
            raise InputError(f"{where} leaves out {NODE_REFERENCE}{hidden[0]}, which every observation tells of")


class Simulator(Terms):
    """Plays any env whose episodes follow from their seed and actions. A subclass says what things mean.

    The record pins each episode's ``episode_seed`` by a digest, so that a stored run can't go on as another game.
    The facades pass on the text of an ``InputError``. Of any other exception they only say that there was one.

    Args:
        env: The Gymnasium env.
        moves: Each move's action in the env.
        nodes: The names of the plan's nodes that it simulates.
        seed: The first episode's seed. Each later one adds 1.
        shown: The nodes that an observation tells of. All, by default.
    """

    episode_seed: int | None = None

    def __init__(
        self,
        env: gym.Env[Any, Any],
        moves: Mapping[Move, Any],
        nodes: Collection[str],
        seed: int = 0,
        shown: Collection[str] | None = None,
    ) -> None:
        self.env = env
        self.seats = {self.participant: Seat(moves, nodes if shown is None else shown)}
        self.nodes = nodes
        self.seed = self.episode_seed = seed
        self.observation: Any = None
        self._total = 0.0

    def begin(self, number: int, episode_id: str | None) -> str:
        """Start episode ``number``, which earlier ones must not affect. Return ``episode_id``, or a new id."""
        self.episode_seed = self.seed + number
        self.observation, _ = self.env.reset(seed=self.episode_seed)
        self._total = 0.0
        return episode_id or f"episode-{self.seed}-{number}"

    def action(self, seat: str, move: Move) -> Any:
        """Return what ``step`` takes for this ``move`` of ``seat``."""
        return self.seats[seat].moves[move]

    def step(self, actions: Mapping[str, Any]) -> bool:
        """Play ``actions``, one for each seat, and tell whether that finished the episode."""
        self.observation, reward, terminated, truncated, _ = self.env.step(actions[self.participant])
        self._total += float(reward)
        return bool(terminated or truncated)

    def end(self, reason: str) -> None:
        """Note that the episode was terminated for this ``reason`` before it had finished."""

    def view(self, seat: str) -> list[str]:
        """Return the observation of ``seat`` in portable terms. It is all that its participant gets to see."""
        return [str(self.observation)]

    def state(self) -> Mapping[str, Mapping[str, Scalar]]:
        """The true ``properties`` of each node, for the evaluator alone."""
        return {}

    def score(self) -> Mapping[str, float]:
        """The episode's ``measures`` so far."""
        return {"score": self._total}
