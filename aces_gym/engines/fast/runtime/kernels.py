"""The calls from Python into compiled code. Each serves a range of a batch's games, or of the chosen ones."""

import numba
import numpy as np

from aces_gym.engines.fast.attackers import free
from aces_gym.engines.fast.records import ADMINISTRATOR, LANES, BatchArrays, GameRecords, Record, Records
from aces_gym.engines.fast.rules import stream
from aces_gym.engines.fast.rules.prefetch import prefetch_after
from aces_gym.engines.fast.runtime import turn
from aces_gym.engines.jit import routine, rule, span
from aces_gym.engines.protocol import FREE, Crash, Truths
from aces_gym.engines.threads import PART

FLAGS = ENDED, CRASHED, REFUSED = range(3)  # a byte for each, which is set if it is true of any game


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
        tables.port_ranges,
        tables.lists,
        games.states[index],
        games.hosts[index],
        games.notes[index],
        games.ephemeral_ports[index],
        games.processes[index],
        games.suspects[index],
        games.table[index],
        games.scratch[np.uint64(index) // np.uint64(PART)],
    )


@rule
def _begin(games: BatchArrays, index: int, flags: bytearray) -> None:
    if turn.has_rules_for(games.settings[index].red):
        games.states[index].settings = games.settings[index]
        turn.begin(_game(games, index))
    else:
        flags[REFUSED] = True


@routine
def _restart(games: BatchArrays, lanes: Record, count: int, flags: bytearray) -> None:
    """Restart the games that wait in the first ``count`` lanes."""
    for lane in range(count):
        state = games.states[lanes.games[lane]]
        state.restarts += 1
        lanes.seeds[lane] = stream.next_seed(state)
    stream.seed_lanes(games.states, lanes, count)
    for index in lanes.games[:count]:
        _begin(games, index, flags)


def seed(first: int, last: int, games: BatchArrays, chosen: Records, seeds: Records) -> None:
    lanes = games.scratch[0].lanes
    for at in range(first, last, LANES):
        count = min(LANES, last - at)
        for lane in range(count):
            lanes.games[lane], lanes.seeds[lane] = chosen[at + lane], seeds[at + lane]
        stream.seed_lanes(games.states, lanes, count)


def start(first: int, last: int, games: BatchArrays, chosen: Records, flags: bytearray) -> None:
    for index in chosen[first:last]:
        _begin(games, index, flags)


def step(
    first: int, last: int, games: BatchArrays, actions: Records, rewards: Records, ends: Records, flags: bytearray
) -> None:
    """Without actions, it only restarts the games that are over."""
    lanes, waiting = games.scratch[first // PART].lanes, 0
    for index in range(first, last):
        state = games.states[index]
        if state.over:
            lanes.games[waiting] = index
            waiting += 1
        elif len(actions):
            prefetch_after(games, actions, index, last)
            game = _game(games, index)
            action = games.tables.actions[np.uint64(game.network.actions.first + actions[index])]
            rewards[index] = -turn.step(game, action) / 10
            if state.over:
                ends[index] = flags[ENDED] = True
                if state.crash != Crash.NONE:
                    flags[CRASHED] = True
        if waiting == LANES or (waiting and index == last - 1):
            _restart(games, lanes, waiting, flags)
            waiting = 0


def observe_red(first: int, last: int, games: BatchArrays, bits: Records) -> None:
    for index in range(first, last):
        if games.states[index].settings.red <= FREE and games.states[index].crash == Crash.NONE:
            free.observe(_game(games, index), bits[index])


def write_truths(first: int, last: int, games: BatchArrays, out: Truths) -> None:
    """Write each game's hidden state into ``out``, which must be zeros."""
    for index in span(first, last):
        hosts, notes = games.hosts[index], games.notes[index]
        for at in range(games.tables.networks[games.states[index].settings.network].hosts.count):
            host = hosts[at]
            out.red_access[index, at] = 2 if host.access else host.red_sessions != 0
            out.red_knows[index, at] = notes[at].address_known
            out.service_stopped[index, at], out.decoys[index, at] = host.service_stopped, host.decoy_count


def write_losses(first: int, last: int, games: BatchArrays, out: Records) -> None:
    """Write what each host costs in confidentiality into ``out``, which must be zeros."""
    for index in span(first, last):
        hosts = games.tables.networks[games.states[index].settings.network].hosts
        for at in range(hosts.count):
            if games.hosts[index, at].access == ADMINISTRATOR:
                out[index, at] = games.tables.facts[hosts.first + at].confidentiality
