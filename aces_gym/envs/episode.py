"""An episode's identity, score and true state, as plain frozen records."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from aces_gym.engines.protocol import HostTruth
from aces_gym.envs.game import PortableObservation
from aces_gym.scenario import Scenario, Settings

Control = Literal["initialize", "reset", "restart"]
TerminalReason = Literal["completed", "timed_out", "truncated", "interrupted"]


@dataclass(frozen=True)
class Episode:
    """Which episode this is, in the terms of ACES.

    Args:
        episode_id: It follows from the network, the settings, the seed and the sequence number, unless one was given.
        sequence_number: The number of episodes that this env has begun before it.
        previous_episode_id: That of the one before, if any.
        seed: The seed that replays it alone; None if it went on from another's stream.
        control: The call that began it.
        status: Whether it is still running.
        terminal_reason: Why it has ended, if it has.
        settings: Its settings, after any mixture's draws.
        scenario: Its network's digest.
    """

    episode_id: str
    sequence_number: int
    previous_episode_id: str | None
    seed: int | None
    control: Control
    status: Literal["running", "terminated"]
    terminal_reason: TerminalReason | None
    settings: Settings
    scenario: str

    def as_info(self) -> dict[str, Any]:
        """Give the fields that a reset's ``info`` has."""
        return {
            "episode_id": self.episode_id,
            "sequence_number": self.sequence_number,
            "previous_episode_id": self.previous_episode_id,
            "seed": None if self.seed is None else str(self.seed),  # a vector env can't hold a large integer
            "control": self.control,
        }


class Score(NamedTuple):
    """An episode's rewards so far. They are summed in whole tenths, so there is no rounding error.

    The ``total`` has three parts: ``confidentiality`` for hosts that red holds, ``availability`` for stopped services,
    and ``action_cost``.
    """

    total: float
    confidentiality: float
    availability: float
    action_cost: float


class Truth(NamedTuple):
    """The hidden state of the ``hosts``, and the last ``red_action``. It is for people: never give it to an agent."""

    hosts: dict[str, HostTruth]
    red_action: str


class SlowRestore(NamedTuple):
    """A restore that takes several steps, and which of them was just played, counted from 1."""

    host: str
    step: int


class Frame(NamedTuple):
    """Everything that a picture shows.

    ``blue_action`` is what blue chose, and ``None`` before the first step. It was ignored if a ``restore`` is past its
    first step.
    """

    scenario: Scenario
    view: PortableObservation
    truth: Truth
    step: int
    settings: Settings
    blue_action: str | None
    score: Score
    restore: SlowRestore | None = None
