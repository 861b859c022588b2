"""The calls from Python into compiled code. Each serves a whole batch."""

import numba

from aces_gym.engines.fast import stream, turn
from aces_gym.engines.fast.jit import routine
from aces_gym.engines.fast.layout import Game, Games, Records
from aces_gym.engines.protocol import Crash


@numba.njit(inline="always")  # a real call would return copies of the records
def _game(games: Games, index: int) -> Game:
    return Game(
        games.network[0],
        games.states[index],
        games.hosts[index],
        games.notes[index],
        games.ephemeral_ports[index],
        games.processes[index],
        games.suspects[index],
        games.table[index],
        games.scratch[0],
    )


@routine
def _restart(games: Games, index: int) -> None:
    game = _game(games, index)
    game.state.restarts += 1
    stream.seed_next_episode(game.state, game.scratch.key)
    turn.begin(game, games.settings[index])


def seed(games: Games, chosen: Records, keys: Records, lengths: Records) -> None:
    for row in range(len(chosen)):
        stream.seed(games.states[chosen[row]].stream, keys[row], lengths[row])


def start(games: Games, chosen: Records, reseed: bool) -> None:
    for index in chosen:
        if reseed:
            _restart(games, index)
        else:
            turn.begin(_game(games, index), games.settings[index])


def step(games: Games, actions: Records, rewards: Records, ends: Records) -> bool:
    crashed = False
    for index in range(len(actions)):
        state = games.states[index]
        if state.over:
            _restart(games, index)
            rewards[index] = 0.0
        else:
            rewards[index] = -turn.step(_game(games, index), games.network[0].actions[actions[index]]) / 10
        ends[index] = state.over
        crashed |= state.crash != Crash.NONE
    return crashed
