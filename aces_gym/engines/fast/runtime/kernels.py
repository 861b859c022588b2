"""The calls from Python into compiled code. Each serves a whole batch."""

import numba
import numpy as np

from aces_gym.engines.fast.attackers import free
from aces_gym.engines.fast.records import LANES, BatchArrays, GameRecords, Records
from aces_gym.engines.fast.rules import stream
from aces_gym.engines.fast.rules.prefetch import prefetch_after
from aces_gym.engines.fast.runtime import turn
from aces_gym.engines.jit import routine, rule
from aces_gym.engines.protocol import FREE, Crash, Truths


@numba.njit(inline="always")  # a real call would return copies of the records
def _game(games: BatchArrays, index: int) -> GameRecords:
    tables = games.tables
    network = tables.networks[games.states[index].settings.network]
    return GameRecords(
        network,
        tables.facts[network.hosts.first :],
        tables.subnets[network.subnets.first :],
        tables.images,
        tables.reveals,
        tables.lists,
        games.states[index],
        games.hosts[index],
        games.notes[index],
        games.ephemeral_ports[index],
        games.processes[index],
        games.suspects[index],
        games.table[index],
        games.scratch[0],
    )


@rule
def _begin(games: BatchArrays, index: int) -> None:
    games.states[index].settings = games.settings[index]
    turn.begin(_game(games, index))


@routine
def _restart(games: BatchArrays, count: int) -> None:
    """Restart the games that wait in the first ``count`` lanes."""
    lanes = games.scratch[0].lanes
    for lane in range(count):
        state = games.states[lanes.games[lane]]
        state.restarts += 1
        lanes.seeds[lane] = stream.next_seed(state)
    stream.seed_lanes(games.states, lanes, count)
    for index in lanes.games[:count]:
        _begin(games, index)


def seed(games: BatchArrays, chosen: Records, seeds: Records) -> None:
    lanes = games.scratch[0].lanes
    for first in range(0, len(chosen), LANES):
        count = min(LANES, len(chosen) - first)
        for lane in range(count):
            lanes.games[lane], lanes.seeds[lane] = chosen[first + lane], seeds[first + lane]
        stream.seed_lanes(games.states, lanes, count)


def start(games: BatchArrays, chosen: Records) -> None:
    for index in chosen:
        _begin(games, index)


def step(games: BatchArrays, actions: Records, rewards: Records, ends: Records) -> tuple[bool, bool]:
    """Gives whether any game ended, and whether any crashed. Without actions, it only restarts those that are over."""
    ended, crashed, waiting = False, False, 0
    for index in range(len(games.states)):
        state = games.states[index]
        if state.over:
            games.scratch[0].lanes.games[waiting] = index
            waiting += 1
        elif len(actions):
            prefetch_after(games, actions, index)
            game = _game(games, index)
            action = games.tables.actions[np.uint64(game.network.actions.first + actions[index])]
            rewards[index] = -turn.step(game, action) / 10
            ends[index] = state.over
            ended |= state.over
            crashed |= state.crash != Crash.NONE
        if waiting == LANES or (waiting and index == len(games.states) - 1):
            _restart(games, waiting)
            waiting = 0
    return ended, crashed


def observe_red(games: BatchArrays, bits: Records) -> None:
    for index in range(len(games.states)):
        if games.states[index].settings.red <= FREE and games.states[index].crash == Crash.NONE:
            free.observe(_game(games, index), bits[index])


def write_truths(games: BatchArrays, out: Truths) -> None:
    """Onto zeros."""
    for index in range(len(games.states)):
        hosts, notes = games.hosts[index], games.notes[index]
        for at in range(games.tables.networks[games.states[index].settings.network].hosts.count):
            host = hosts[at]
            out.red_access[index, at] = 2 if host.access else host.red_sessions != 0
            out.red_knows[index, at] = notes[at].address_known
            out.service_stopped[index, at], out.decoys[index, at] = host.service_stopped, host.decoy_count
