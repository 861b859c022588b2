"""A batch of games, over the compiled kernels. It checks nothing: each array must be a writable one in C order."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from aces_gym.cage4.columns import HOST_COLUMNS, INBOX_BITS, SENDERS, STATUS_COLUMNS, SUBNET_BITS
from aces_gym.cage4.engine import kernels
from aces_gym.cage4.engine.records import AGENT_COUNT, GAME, HOST_COUNT
from aces_gym.cage4.episode import Truths
from aces_gym.cage4.scenario import MESSAGE_BITS, RED_POLICIES, SLOTS, Settings
from aces_gym.engines.arrays import copied_rows, usable
from aces_gym.engines.jit import Unit, is_enabled
from aces_gym.engines.splitting import SplitKernel, split_kernel
from aces_gym.errors import UnsupportedError

Integers = NDArray[np.int64]

_UNIT = Unit(
    "the CAGE-4 engine",
    (
        "engines/*.py",
        "cage4/engine/**/*.py",
        "cage4/actions.py",
        "cage4/columns.py",
        "cage4/episode.py",
        "cage4/scenario.py",
    ),
)
_WEIGHT = 8  # a step takes at least as long as so many of CAGE-2's
_compiled: dict[Callable[..., None], SplitKernel] = {}


class Engine:
    def __init__(self, count: int, threads: int | None) -> None:
        if not is_enabled():
            raise UnsupportedError("CAGE-4 runs only compiled, and NUMBA_DISABLE_JIT is set")
        self.games, self._threads = np.zeros(count, GAME), threads

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, games=usable(state["games"]))

    def select(self, games: Sequence[int]) -> Self:
        chosen = object.__new__(type(self))
        chosen.games, chosen._threads = copied_rows(self.games, games), self._threads
        return chosen

    def configure(self, games: Sequence[int], settings: Sequence[Settings]) -> None:
        """Call ``start`` next."""
        self.games["red"][games] = [RED_POLICIES.index(one.red) for one in settings]
        self.games["steps"][games] = [one.steps for one in settings]

    def seed(self, games: Sequence[int], seeds: Sequence[int]) -> None:
        states = [np.random.PCG64(seed).state["state"] for seed in seeds]
        self.games["stream"][games] = [
            (*divmod(state["state"], 2**64), *divmod(state["inc"], 2**64), False, 0) for state in states
        ]

    def stream_state(self, game: int) -> tuple[int, int | None]:
        """PCG64's state, and the half of its last output that it still holds."""
        high, low, _, _, has_spare, spare = self.games[game]["stream"].item()
        return high << 64 | low, spare if has_spare else None

    def start(self, games: Sequence[int]) -> None:
        self._run(kernels.start, len(games), self.games, np.array(games, np.int64))

    def step(self, actions: Integers, messages: NDArray[np.int8]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
        """Gives the rewards, and which games have just ended. One that was over stays so."""
        count = len(self.games)
        rewards, ends = np.zeros(count), np.zeros(count, bool)
        self._run(kernels.step, count, self.games, actions, messages, rewards, ends)
        return rewards, ends

    def vectors(self, starts: Integers) -> NDArray[np.int8]:
        """The challenge's vectors side by side, each at its column of ``starts``. The last of those is the width."""
        vectors = np.zeros((len(self.games), starts[-1]), np.int8)
        self._run(kernels.write_vectors, len(vectors), self.games, usable(starts), vectors)
        return vectors

    def tables(self, starts: Integers) -> dict[str, NDArray[np.uint8]]:
        """All five ``observation="hosts"``. ``starts`` has each one's first row of subnets, and then their number."""
        count = len(self.games)
        hosts = np.zeros((count, starts[-1] * SLOTS, len(HOST_COLUMNS)), np.uint8)
        subnets = np.zeros((count, starts[-1], SUBNET_BITS), np.uint8)
        status = np.zeros((count, AGENT_COUNT, len(STATUS_COLUMNS)), np.uint8)
        inboxes = np.zeros((count, AGENT_COUNT, INBOX_BITS), np.uint8)
        self._run(
            kernels.write_tables, count, self.games, usable(starts), hosts.reshape(count, -1), subnets, status, inboxes
        )
        messages = inboxes.reshape(count, AGENT_COUNT, SENDERS, MESSAGE_BITS)
        return {"hosts": hosts, "messages": messages, "status": status, "subnets": subnets}

    def truths(self, game: int | None = None) -> Truths:
        """Of all games, or of this one."""
        games = self.games if game is None else self.games[game, None]
        shape = len(games), HOST_COUNT
        truths = Truths(*(np.zeros(shape, kind) for kind in (bool, np.int8, bool, np.float32, np.int16)))
        self._run(kernels.write_truths, len(games), games, truths)
        return truths

    def _run(self, kernel: Callable[..., None], count: int, *arguments: Any) -> None:
        if kernel not in _compiled:
            _compiled[kernel] = split_kernel(kernel, *arguments, unit=_UNIT, weight=_WEIGHT)
        _compiled[kernel](count, self._threads, *arguments)
