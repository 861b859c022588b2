"""The engine protocol over the compiled kernels."""

import random
from collections.abc import Sequence
from functools import cache
from inspect import unwrap
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.arrays import copied_rows, usable
from aces_gym.engines.fast import records
from aces_gym.engines.fast.records import BatchArrays, Tables
from aces_gym.engines.fast.runtime import kernels
from aces_gym.engines.fast.runtime.tables import compile_networks
from aces_gym.engines.jit import is_enabled
from aces_gym.engines.protocol import (
    SETTING_CODES,
    HostTruth,
    Outcome,
    Truths,
    blank_truths,
    most_red_bits,
    most_watched,
)
from aces_gym.engines.splitting import SplitKernel, split_kernel
from aces_gym.engines.threads import PART
from aces_gym.errors import UnsupportedError
from aces_gym.scenario import Scenario

_FLAGS, _ENDED = len(kernels.FLAGS), kernels.ENDED
_NO_RULES = "the fast engine has no rules for this attacker"


class _Kernels(NamedTuple):
    seed: SplitKernel
    start: SplitKernel
    step: SplitKernel
    observe_red: SplitKernel
    write_truths: SplitKernel
    write_losses: SplitKernel


@cache
def _kernels() -> _Kernels:
    if not is_enabled():
        raise UnsupportedError("the fast engine runs only compiled, and NUMBA_DISABLE_JIT is set")
    games, integers = _allocate(compile_networks([]), 1, 1, 1), np.zeros(1, np.int64)
    return _Kernels(
        split_kernel(kernels.seed, games, integers, np.zeros(1, np.uint64)),
        split_kernel(kernels.start, games, integers, bytearray()),
        split_kernel(kernels.step, games, integers, np.zeros(1), np.zeros(1, bool), bytearray()),
        split_kernel(kernels.observe_red, games, np.zeros((1, 1), np.int8)),
        split_kernel(kernels.write_truths, games, blank_truths(1, 1)),
        split_kernel(kernels.write_losses, games, integers[None]),
    )


def _scratch(count: int) -> NDArray[np.void]:
    return np.zeros(-(-count // PART), records.SCRATCH)


def _allocate(tables: Tables, count: int, hosts: int, rows: int) -> BatchArrays:
    return BatchArrays(
        tables=tables,
        scratch=_scratch(count),
        settings=np.zeros(count, SETTING_CODES),
        states=np.zeros(count, records.STATE),
        hosts=np.zeros((count, hosts), records.HOST),
        notes=np.zeros((count, hosts), records.NOTES),
        ephemeral_ports=np.zeros((count, hosts), records.PORT_BITS),
        processes=np.zeros((count, 0), records.PROCESS),
        suspects=np.zeros((count, 0), records.SUSPECT),
        table=np.zeros((count, rows), records.ROW),
    )


class FastEngine:
    name = "fast"

    def __init__(self, scenarios: Sequence[Scenario], count: int, threads: int | None) -> None:
        hosts = max(len(scenario.hosts) for scenario in scenarios)
        self._red_bits, self._threads = most_red_bits(scenarios), threads
        self._adopt(_allocate(compile_networks(scenarios), count, hosts, most_watched(scenarios)))

    def _adopt(self, games: BatchArrays) -> None:
        self._games, self._kernels = games, _kernels()
        self.settings, self.status = games.settings, games.states
        self._bits = games.table.view(np.int8)
        self._for_one = unwrap(self._kernels.step), np.zeros(1), np.zeros(1, bool), bytearray(_FLAGS)

    def __getstate__(self) -> dict[str, Any]:
        return {"tables": self._games.tables, "arrays": self._games[1:], "others": (self._red_bits, self._threads)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._red_bits, self._threads = state["others"]
        self._adopt(BatchArrays(Tables(*map(usable, state["tables"])), *map(usable, state["arrays"])))

    @property
    def bytes_per_game(self) -> int:
        return sum(array[0].nbytes for array in self._games[2:])

    def observations(self) -> NDArray[np.int8]:
        return self._bits

    def red_observations(self) -> NDArray[np.int8]:
        bits = np.zeros((len(self.status), self._red_bits), np.int8)
        self._kernels.observe_red(len(bits), self._threads, self._games, bits)
        return bits

    def seed(self, games: Sequence[int], seeds: Sequence[int]) -> None:
        short = np.array([seed & 0xFFFF_FFFF_FFFF_FFFF for seed in seeds], np.uint64)
        # One thread, here and in `start`, since the chosen games' indices don't tell whose scratch they need.
        self._kernels.seed(len(games), 1, self._games, np.array(games, np.int64), short)
        for game, seed in zip(games, seeds, strict=True):
            if seed >> 64:  # too long for the kernel
                self.status[game]["stream"]["words"] = random.Random(seed).getstate()[1][:-1]

    def start(self, games: Sequence[int]) -> None:
        flags = bytearray(_FLAGS)
        self._kernels.start(len(games), 1, self._games, np.array(games, np.int64), flags)
        if flags[kernels.REFUSED]:
            raise UnsupportedError(_NO_RULES)

    def restart(self) -> None:
        self.step(np.zeros(0, np.int64))

    def step(self, actions: NDArray[np.int64], red_actions: NDArray[np.int64] | None = None) -> Outcome:
        if red_actions is not None:
            self.status["red_choice"] = red_actions
        rewards, ends, flags = np.zeros(len(actions)), np.zeros(len(actions), bool), bytearray(_FLAGS)
        self._kernels.step(len(self.status), self._threads, self._games, actions, rewards, ends, flags)
        ended, crashed, refused = flags
        if refused:
            raise UnsupportedError(_NO_RULES)
        return rewards, ends, ended > 0, crashed > 0

    def step_only_game(self, actions: NDArray[np.int64]) -> tuple[NDArray[np.int8], float, bool]:
        step, reward, end, flags = self._for_one
        flags[_ENDED] = False
        step(0, 1, self._games, actions, reward, end, flags)
        return self._bits, reward.item(), flags[_ENDED] > 0

    def select(self, games: Sequence[int]) -> Self:
        chosen, (tables, _, *arrays) = object.__new__(type(self)), self._games
        chosen._red_bits, chosen._threads = self._red_bits, self._threads
        chosen._adopt(BatchArrays(tables, _scratch(len(games)), *(copied_rows(array, games) for array in arrays)))
        return chosen

    def truth(self, game: int) -> list[HostTruth]:
        games = self._games
        count = games.tables.networks[self.status[game]["settings"]["network"]]["hosts"]["count"]
        return [
            HostTruth(
                _access(host), bool(notes["address_known"]), bool(host["service_stopped"]), int(host["decoy_count"])
            )
            for host, notes in zip(games.hosts[game, :count], games.notes[game, :count], strict=True)
        ]

    def truths(self, slots: int) -> Truths:
        truths = blank_truths(len(self.status), slots)
        self._kernels.write_truths(len(self.status), self._threads, self._games, truths)
        return truths

    def host_losses(self, slots: int) -> NDArray[np.int64]:
        losses = np.zeros((len(self.status), slots), np.int64)
        self._kernels.write_losses(len(losses), self._threads, self._games, losses)
        return losses

    def stream_state(self, game: int) -> tuple[int, ...]:
        stream = self.status[game]["stream"]
        return (*stream["words"].tolist(), int(stream["position"]))

    def reserve(self, steps: int) -> None:
        """A step adds at most a decoy, a shell and a suspect, so pools of this size can't overflow."""
        games = self._games
        if (missing := steps - games.suspects.shape[1]) > 0:
            sessions = int(games.tables.networks["session_hosts"]["count"].max())
            processes = sessions + 2 * steps - games.processes.shape[1]
            self._adopt(
                games._replace(
                    processes=_widened(games.processes, processes), suspects=_widened(games.suspects, missing)
                )
            )


def _widened(pool: NDArray[np.void], more: int) -> NDArray[np.void]:
    wider = np.zeros((len(pool), pool.shape[1] + more), pool.dtype)
    wider[:, : pool.shape[1]] = pool
    return wider


def _access(host: np.void) -> Literal["none", "user", "privileged"]:
    return "privileged" if host["access"] else "user" if host["red_sessions"] else "none"
