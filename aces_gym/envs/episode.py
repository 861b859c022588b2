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
    """Which episode this is, in the terms of ACES. ``control`` is the call that began it."""

    episode_id: str
    sequence_number: int
    previous_episode_id: str | None
    seed: int | None
    control: Control
    status: Literal["running", "terminated"]
    terminal_reason: TerminalReason | None
    settings: Settings
    scenario: str  # its network's digest

    def as_info(self) -> dict[str, Any]:
        return {
            "episode_id": self.episode_id,
            "sequence_number": self.sequence_number,
            "previous_episode_id": self.previous_episode_id,
            "seed": None if self.seed is None else str(self.seed),  # a vector env can't hold a large integer
            "control": self.control,
        }


class Score(NamedTuple):
    """An episode's rewards so far, and their parts. Summed in whole tenths, so there is no rounding error."""

    total: float
    confidentiality: float
    availability: float
    action_cost: float


class Truth(NamedTuple):
    """The hidden state, for people and evaluators. Never give it to an agent."""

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
