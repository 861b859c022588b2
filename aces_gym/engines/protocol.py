"""What an engine is: a fixed number of games, each on one of its networks, stepped together."""

from collections.abc import Sequence
from enum import IntEnum
from functools import lru_cache
from operator import itemgetter
from typing import Literal, NamedTuple, Protocol, Self

import numpy as np
from numpy.typing import NDArray

from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.observation import red_size
from aces_gym.scenario.settings import SETTINGS


class RedVerb(IntEnum):
    SLEEP = 0
    SWEEP = 1
    SCAN = 2
    EXPLOIT = 3
    ESCALATE = 4
    IMPACT = 5


class Crash(IntEnum):
    """Where in the step CybORG raises."""

    NONE = 0
    BLUE_ACTING = 1
    RED_CHOOSING = 2
    RED_ACTING = 3


# An episode's settings, as `Setting.code` gives them, and the index of its network in the engine's list.
# With `red` at FREE or below, no script plays red: the caller of `step` does.
FREE = -1
SETTING_CODES = np.dtype([*((name, "i4") for name in SETTINGS), ("network", "u4")], align=True)
_RULEBOOK_CODES = itemgetter(*map(list(SETTINGS).index, Rulebook._fields))

STATUS_FIELDS = [
    ("steps_taken", "i4"),
    ("over", "?"),
    ("crash", "i1"),
    ("red_verb", "i1"),  # red's last action
    ("red_object", "i2"),  # the index of its subnet (sweep) or host; 0 for sleep
    ("red_succeeded", "?"),
    ("red_stayed", "?"),  # on the host of blue's last remove or restore, before red's own turn
    ("red_reward", "i4"),  # of the last step, in tenths of a point. This and the next are kept for a free red only
    ("red_action_cost", "i4"),  # so far
    ("restore_step", "i2"),  # which step of a restore the last one was, counted from 1; else 0
    ("restoring", "i2"),  # the index of that restore's host
    ("confidentiality", "i8"),  # the episode's three losses so far, in tenths of a point
    ("availability", "i8"),
    ("action_cost", "i8"),
    ("restarts", "i8"),  # episodes that the engine began by itself since `start`
    ("seed_counter", "u8"),  # see engines/seeds.py
]
Outcome = tuple[NDArray[np.float64], NDArray[np.bool_], bool, bool]


class HostTruth(NamedTuple):
    """What blue can't see of a host."""

    red_access: Literal["none", "user", "privileged"]
    red_knows: bool  # its address
    service_stopped: bool
    decoys: int


class Truths(NamedTuple):
    """``HostTruth`` for a batch. Each array has a row for each game and a column for each host or slot."""

    red_access: NDArray[np.int8]  # 0 for none, 1 for user and 2 for privileged
    red_knows: NDArray[np.bool_]
    service_stopped: NDArray[np.bool_]
    decoys: NDArray[np.int16]


def rulebook_of(codes: tuple[int, ...]) -> Rulebook:
    """Decode one game's ``SETTING_CODES``."""
    return _decoded_rulebook(_RULEBOOK_CODES(codes))


@lru_cache(maxsize=1024)
def _decoded_rulebook(codes: tuple[int, ...]) -> Rulebook:
    return Rulebook(*(SETTINGS[name].decoded(code) for name, code in zip(Rulebook._fields, codes, strict=True)))


def blank_truths(games: int, slots: int) -> Truths:
    shape = games, slots
    return Truths(np.zeros(shape, np.int8), np.zeros(shape, bool), np.zeros(shape, bool), np.zeros(shape, np.int16))


def most_watched(scenarios: Sequence[Scenario]) -> int:
    return max(sum(host.watched for host in scenario.hosts) for scenario in scenarios)


def most_red_bits(scenarios: Sequence[Scenario]) -> int:
    return max(red_size(len(scenario.hosts), len(scenario.subnets)) for scenario in scenarios)


class Engine(Protocol):
    name: str
    settings: NDArray[np.void]  # SETTING_CODES for each game; read whenever that game begins an episode

    @property
    def status(self) -> NDArray[np.void]:
        """A record for each game, with at least STATUS_FIELDS."""

    def observations(self) -> NDArray[np.int8]:
        """Blue's current observation of each game, and zeros up to ``most_watched`` hosts. A step may overwrite it."""

    def red_observations(self) -> NDArray[np.int8]:
        """A new array with the same for red, up to ``most_red_bits``. A row is blank unless that game's red is free."""

    def reserve(self, steps: int) -> None:
        """Make room for episodes of this length. It must come before any game's settings ask for one."""

    def seed(self, games: Sequence[int], seeds: Sequence[int]) -> None:
        """Put these games' random streams where ``random.seed`` would."""

    def start(self, games: Sequence[int]) -> None:
        """Begin an episode in these games, on their streams as they stand."""

    def restart(self) -> None:
        """Begin an episode, under its next derived seed, in each game that is over."""

    def step(self, actions: NDArray[np.int64], red_actions: NDArray[np.int64] | None = None) -> Outcome:
        """Play one of its own network's actions in each game, and one of red's where that is free.

        A game that is over restarts instead. Gives blue's rewards, which games are over now, whether any is, and
        whether any crashed. A crashed game is over, with no reward and a blank observation.
        """

    def step_only_game(self, actions: NDArray[np.int64]) -> tuple[NDArray[np.int8], float, bool]:
        """``step`` for one running game against a script. Gives ``observations``, the reward and whether it is over."""

    def select(self, games: Sequence[int]) -> Self:
        """An independent engine with a copy of each of these games."""

    def truth(self, game: int) -> list[HostTruth]: ...

    def truths(self, slots: int) -> Truths:
        """New arrays, with zeros after each game's hosts. No network has more hosts than ``slots``."""

    def host_losses(self, slots: int) -> NDArray[np.int64]:
        """The confidentiality that each host of each game has cost in the last step, in tenths of a point."""

    def stream_state(self, game: int) -> tuple[int, ...]:
        """The Mersenne Twister's 624 words and its position, as in ``random.getstate``."""
