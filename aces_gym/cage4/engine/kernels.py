"""The calls from Python into compiled code. Each serves a range of a batch's games, or of the chosen ones."""

from aces_gym.cage4.columns import HOST_COLUMNS
from aces_gym.cage4.engine import observing, turn
from aces_gym.cage4.engine.prefetch import prefetch_game
from aces_gym.cage4.engine.records import AGENT_COUNT, ATTACKER_COUNT, HOST_COUNT
from aces_gym.cage4.episode import Truths
from aces_gym.cage4.scenario import MESSAGE_BITS, SLOTS
from aces_gym.engines.arrays import Records
from aces_gym.engines.machine import copy_bytes

_ZONE_CELLS = SLOTS * len(HOST_COLUMNS)


def start(first: int, last: int, games: Records, chosen: Records) -> None:
    for index in range(first, last):
        turn.begin(games[chosen[index]])


def step(
    first: int, last: int, games: Records, actions: Records, messages: Records, rewards: Records, ends: Records
) -> None:
    """A game that is over stays as it is."""
    for index in range(first, last):
        game = games[index]
        if index + 1 < last:
            prefetch_game(games[index + 1])
        if game.over:
            continue
        turn.step(game, actions[index])
        copy_bytes(messages[index], game.messages, AGENT_COUNT * MESSAGE_BITS)
        rewards[index], ends[index] = -game.step_loss, game.over


def write_vectors(first: int, last: int, games: Records, starts: Records, out: Records) -> None:
    """``starts`` has the column at which each agent's begins."""
    for index in range(first, last):
        for agent in range(AGENT_COUNT):
            observing.write_vector(games[index], agent, out[index, starts[agent] :])


def write_tables(
    first: int,
    last: int,
    games: Records,
    starts: Records,
    hosts: Records,
    subnets: Records,
    status: Records,
    messages: Records,
) -> None:
    """``starts`` has the row of ``subnets`` at which each agent's begin."""
    for index in range(first, last):
        game = games[index]
        for agent in range(AGENT_COUNT):
            observing.write_hosts(game, agent, hosts[index, starts[agent] * _ZONE_CELLS :])
            observing.write_subnets(game, agent, subnets[index, starts[agent] :])
            observing.write_status(game, agent, status[index, agent])
            observing.write_messages(game, agent, messages[index, agent])


def write_truths(first: int, last: int, games: Records, out: Truths) -> None:
    """Write each game's hidden state into ``out``, which must be zeros."""
    for index in range(first, last):
        game = games[index]
        for at in range(HOST_COUNT):
            host, total = game.hosts[at], 0
            if host.exists:
                for service in range(host.service_count):
                    total += host.reliability[service]
                out.exists[index, at], out.reliability[index, at] = True, total / (100 * host.service_count)
                out.service_stopped[index, at], out.decoys[index, at] = host.service_stopped, host.decoys
        for red in range(ATTACKER_COUNT):
            for number in range(game.attackers[red].session_count):
                session = game.attackers[red].sessions[number]
                access = 1 + game.processes[session.process].privileged
                out.red_access[index, session.host] = max(out.red_access[index, session.host], access)
