"""What it takes to follow a game on a second CybORG. Only an agent that sees CybORG is told this."""

from typing import Any, NamedTuple


class Begun(NamedTuple):
    settings: Any
    stream: int | tuple[int, ...]  # its seed, or the state from which the stream goes on


class Played(NamedTuple):
    """A step, with the agent's last action."""

    other: int  # the other side's action; a script's is 0


class Reseeded(NamedTuple):
    seed: int


class Scored(NamedTuple):
    score: list[float]  # blue's, and its parts


Event = Begun | Played | Reseeded | Scored
