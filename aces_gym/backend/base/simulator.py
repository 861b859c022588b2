"""A Gymnasium env, as the facades see it."""

from collections.abc import Collection, Mapping
from typing import Any, ClassVar, NamedTuple

import gymnasium as gym

Scalar = bool | int | float | str


class Move(NamedTuple):
    """An action contract's name, and the node that it is aimed at."""

    name: str
    node: str | None = None


class Simulator:
    """Plays any env whose episodes follow from their seed and actions. A subclass says what things mean.

    The facades pass on the text of an ``InputError``. Of any other exception they only say that there was one.
    """

    participant: ClassVar[str] = "blue"  # the SDL agent that the score is about
    argument: ClassVar[str] = "node"  # the action argument that names a node
    scripted: ClassVar[Collection[str]] = ()  # the SDL agents that the env plays itself
    properties: ClassVar[Mapping[str, type]] = {}  # what `state` tells of each node
    measures: ClassVar[Collection[str]] = ("score",)  # what `score` tells

    def __init__(
        self, env: gym.Env[Any, Any], moves: Mapping[Move, Any], nodes: Collection[str], seed: int = 0
    ) -> None:
        self.env = env
        self.moves = moves
        self.nodes = nodes
        self.seed = seed
        self.observation: Any = None
        self._total = 0.0

    def begin(self, number: int, episode_id: str | None) -> str:
        """Start the episode with this sequence number, and give its id. Earlier episodes must not affect it."""
        self.observation, _ = self.env.reset(seed=self.seed + number)
        self._total = 0.0
        return episode_id or f"episode-{self.seed}-{number}"

    def step(self, move: Move) -> bool:
        """Play one action, and tell whether that finished the episode."""
        self.observation, reward, terminated, truncated, _ = self.env.step(self.moves[move])
        self._total += float(reward)
        return bool(terminated or truncated)

    def end(self, reason: str) -> None:
        """Called when an episode is terminated before it has finished."""

    def view(self) -> list[str]:
        """The observation in portable terms. It is all that the participant gets to see."""
        return [str(self.observation)]

    def state(self) -> Mapping[str, Mapping[str, Scalar]]:
        """The true ``properties`` of each node, for the evaluator alone."""
        return {}

    def score(self) -> Mapping[str, float]:
        """The episode's ``measures`` so far."""
        return {"score": self._total}
