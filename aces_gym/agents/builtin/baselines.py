"""The simple built-in agents. All are batch agents."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from aces_gym.envs import Game
from aces_gym.scenario.observation import BITS_PER_HOST

Generators = Sequence[np.random.Generator]
_DRAWN_AT_ONCE = 128


class Sleep:
    """Does nothing."""

    def __init__(self, game: Game, rngs: Generators) -> None:
        self._actions = np.full(len(rngs), game.action_index("sleep"))

    def act_batch(self, observations: NDArray[np.int8]) -> NDArray[np.int64]:
        return self._actions


class Random:
    """Chooses among all actions with equal chance."""

    def __init__(self, game: Game, rngs: Generators) -> None:
        self._choices, self._rngs = len(game.actions), rngs
        self._steps = 0

    def act_batch(self, observations: NDArray[np.int8]) -> NDArray[np.int64]:
        column = self._steps % _DRAWN_AT_ONCE
        if column == 0:
            self._drawn = np.array([rng.integers(self._choices, size=_DRAWN_AT_ONCE) for rng in self._rngs])
        self._steps += 1
        return self._drawn[:, column]


class RedSleep(Sleep):
    def __init__(self, game: Game, rngs: Generators) -> None:
        self._actions = np.full(len(rngs), game.red_action_index("sleep"))


class RedRandom:
    """Chooses among red's valid actions with equal chance."""

    def __init__(self, game: Game, rngs: Generators) -> None:
        self._game, self._rngs, self._steps = game, rngs, 0

    def act_batch(self, observations: NDArray[np.int8]) -> NDArray[np.int64]:
        column = self._steps % _DRAWN_AT_ONCE
        if column == 0:
            self._drawn = np.array([rng.random(_DRAWN_AT_ONCE) for rng in self._rngs])
        self._steps += 1
        valid_so_far = self._game.red_mask(observations).cumsum(axis=1, dtype=np.int16)
        return (valid_so_far > self._drawn[:, [column]] * valid_so_far[:, -1:]).argmax(axis=1)


class _React:
    """Answers each exploit that it sees with ``verb`` on that host, oldest first, and otherwise monitors.

    It leaves red's foothold alone, since nothing drives red from there.
    """

    verb: str
    _NOT_WAITING = np.iinfo(np.int64).max

    def __init__(self, game: Game, rngs: Generators) -> None:
        self._answers = np.array([game.action_index(f"{self.verb} {host}") for host in game.hosts])
        self._idle = game.action_index("monitor" if "monitor" in game.actions else "sleep")
        self._defended = np.array(game.hosts) != game.scenario.red.foothold.host
        self._waiting_since = np.full((len(rngs), len(game.hosts)), self._NOT_WAITING)
        self._episodes, self._free_at = np.arange(len(rngs)), np.zeros(len(rngs), np.int64)
        self._duration = game.rulebook.restore_steps if self.verb == "restore" else 1
        self._steps = 0

    def act_batch(self, observations: NDArray[np.int8]) -> NDArray[np.int64]:
        self._steps += 1
        exploited = (observations[:, 1::BITS_PER_HOST] == 1) & self._defended
        np.minimum(self._waiting_since, self._steps, out=self._waiting_since, where=exploited)
        oldest = self._waiting_since.argmin(axis=1)
        waiting = self._waiting_since[self._episodes, oldest] != self._NOT_WAITING
        waiting &= self._free_at <= self._steps
        self._free_at[waiting] = self._steps + self._duration
        self._waiting_since[waiting, oldest[waiting]] = self._NOT_WAITING
        return np.where(waiting, self._answers[oldest], self._idle)


class ReactRemove(_React):
    """Removes malicious processes from each host on which it sees an exploit."""

    verb = "remove"


class ReactRestore(_React):
    """Restores each host on which it sees an exploit."""

    verb = "restore"
