"""Asking for memory a little before it is needed. It changes no result, and a large batch fits no cache.

A step asks for a few lines at a time, since the processor drops most of a long run of such hints.
"""

from typing import Any

from aces_gym.cage4.engine.records import ATTACKER, EPHEMERAL_PORTS, GAME
from aces_gym.cage4.engine.rules.hosts import zone_of
from aces_gym.cage4.engine.rules.stream import below, fraction
from aces_gym.engines.arrays import Record
from aces_gym.engines.jit import rule
from aces_gym.engines.machine import CACHE_LINE, fetch


def _offset(record: Any, field: str) -> int:
    return record.fields[field][1]


_HOSTS, _USED_PORTS = _offset(GAME, "hosts"), _offset(GAME, "used_ports")
_SESSIONS, _SESSION_IDS = _offset(ATTACKER, "sessions"), _offset(ATTACKER, "session_ids")


@rule
def prefetch_game(game: Record) -> None:
    """The small fields at its beginning, which every step reads."""
    for offset in range(0, _HOSTS, CACHE_LINE):
        fetch(game, offset)


@rule
def prefetch_attackers(game: Record) -> None:
    for attacker in game.attackers:
        for offset in range(0, _SESSIONS + 2 * CACHE_LINE, CACHE_LINE):
            fetch(attacker, offset)
        fetch(attacker, _SESSION_IDS)


@rule
def prefetch_workers(game: Record, workers: int) -> None:
    for worker in range(workers):
        fetch(game.hosts[game.workers[worker]], 0)


@rule
def prefetch_ports(game: Record, workers: int) -> None:
    """Find the ports that ``green.act`` will draw if nothing rare happens, and put the stream back."""
    stream = game.stream
    saved = stream.high, stream.low, stream.has_spare, stream.spare
    for worker in range(workers):
        at = game.workers[worker]
        if game.works_locally[worker]:
            host = game.hosts[at]
            if host.reliability[below(stream, host.service_count)] > below(stream, 100):
                fraction(stream)
                fraction(stream)
        else:
            zone = zone_of(at)
            server = game.reachable[zone, below(stream, game.reachable_counts[zone])]
            fetch(game, _USED_PORTS + ((server * EPHEMERAL_PORTS + below(stream, EPHEMERAL_PORTS)) >> 3))
            if not game.blocked[zone, zone_of(server)] | game.blocked[zone_of(server), zone]:
                fraction(stream)
    stream.high, stream.low, stream.has_spare, stream.spare = saved
