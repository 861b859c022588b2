"""The generator of an episode's network. Addresses and systems decide nothing, so they are drawn and dropped."""

import numpy as np

from aces_gym.cage4.engine.records import (
    APACHE,
    FIRST_PID,
    HOST_COUNT,
    NOTHING,
    OT_SERVICE,
    PIDS,
    SMTP,
    SSHD,
    ZONE_COUNT,
)
from aces_gym.cage4.engine.rules.hosts import draw_pid_gap, find_service, start_afresh, take_bit
from aces_gym.cage4.engine.rules.sessions import open_abstract_session
from aces_gym.cage4.engine.rules.stream import below, fraction
from aces_gym.cage4.scenario import (
    ATTACKED,
    DEFENDED,
    GENERATION_ORDER,
    MAX_SERVERS,
    MAX_USERS,
    MIN_SERVERS,
    MIN_USERS,
    OPERATIONAL_A,
    OPERATIONAL_B,
    SLOTS,
)
from aces_gym.engines.arrays import Record, Records
from aces_gym.engines.jit import rule, subroutine

_BLOCKS, _ADDRESSES, _SYSTEMS = 256, 254, 2
_EXTRA_SERVICES = SMTP + 1 - APACHE


def _zone_table(players: tuple[tuple[int, ...], ...]) -> Records:
    """A row for each player: the number of its zones, and then those, in the order of their generation."""
    rows = [[len(zones), *sorted(zones, key=GENERATION_ORDER.index)] for zones in players]
    return np.array([row + [NOTHING] * (ZONE_COUNT - len(row)) for row in rows])


_DEFENDED, _ATTACKED = _zone_table(DEFENDED), _zone_table(ATTACKED)


@subroutine
def generate(game: Record) -> None:
    for at in range(HOST_COUNT):
        host = game.hosts[at]
        host.exists = host.service_stopped = False
        host.service_count = host.decoys = host.starting_sessions = 0
        host.first_suspect = NOTHING
        host.red_sessions[:] = 0
    game.used_pids[:] = 0
    game.user_count = game.process_count = game.suspect_count = 0
    for subnet in range(ZONE_COUNT + 1):
        below(game.stream, _BLOCKS - subnet)
    for zone in GENERATION_ORDER:
        _generate_zone(game, zone)
    _draw_router(game)  # the internet's
    _place_players(game)


@rule
def _draw_router(game: Record) -> None:
    below(game.stream, _ADDRESSES)
    below(game.stream, _SYSTEMS)


@subroutine
def _generate_zone(game: Record, zone: int) -> None:
    _draw_router(game)
    game.member_counts[zone] = 0
    for user in range(MIN_USERS + below(game.stream, MAX_USERS + 1 - MIN_USERS)):
        below(game.stream, _ADDRESSES - 1 - user)
        game.users[game.user_count] = zone * SLOTS + MAX_SERVERS + user
        game.user_count += 1
        _generate_host(game, zone, zone * SLOTS + MAX_SERVERS + user)
    for server in range(MIN_SERVERS + below(game.stream, MAX_SERVERS + 1 - MIN_SERVERS)):
        _generate_host(game, zone, zone * SLOTS + server)


@subroutine
def _generate_host(game: Record, zone: int, at: int) -> None:
    host = game.hosts[at]
    host.exists, host.starting_pid = True, 0
    game.members[zone, game.member_counts[zone]] = at
    game.member_counts[zone] += 1
    below(game.stream, _SYSTEMS)
    _add_service(host, SSHD, _draw_pid(game))
    if zone in (OPERATIONAL_A, OPERATIONAL_B):
        _add_service(host, OT_SERVICE, _draw_pid(game))
    pids = _draw_pid(game), _draw_pid(game), _draw_pid(game)
    for taken in range(below(game.stream, _EXTRA_SERVICES + 1)):
        chosen, kind = below(game.stream, _EXTRA_SERVICES - taken), APACHE - 1
        while chosen >= 0:
            kind += 1
            chosen -= find_service(host, kind) == NOTHING
        _add_service(host, kind, pids[kind - APACHE])
    for _ in range(host.service_count):
        fraction(game.stream)  # for the chance that it is vulnerable, which is 0
    host.starting_service_count = host.service_count
    start_afresh(game, at)


@rule
def _add_service(host: Record, kind: int, pid: int) -> None:
    host.services[host.service_count] = host.starting_services[host.service_count] = kind
    host.service_count += 1
    host.starting_pid = max(host.starting_pid, pid)


@subroutine
def _draw_pid(game: Record) -> int:
    """One that no service of the network has."""
    while True:
        drawn = below(game.stream, PIDS)
        if take_bit(game.used_pids, drawn):
            return FIRST_PID + drawn


@subroutine
def _place_players(game: Record) -> None:
    """Every player's place is drawn before any session starts. Only the first attacker begins with one."""
    for agent in range(len(_DEFENDED)):
        below(game.stream, _DEFENDED[agent, 0])
        game.defenders[agent].home = below(game.stream, _watched_count(game, agent))
    foothold = 0
    for red in range(len(_ATTACKED)):
        zone = _ATTACKED[red, 1 + below(game.stream, _ATTACKED[red, 0])]
        member = below(game.stream, game.member_counts[zone])
        game.attackers[red].known_zones = 1 << zone
        if red == 0:
            foothold = game.members[zone, member]
    for agent in range(len(_DEFENDED)):
        home = game.defenders[agent].home
        _start_session(game, _watched(game, agent, home))
        for position in range(_watched_count(game, agent)):
            if position != home:
                _start_session(game, _watched(game, agent, position))
    for user in range(game.user_count):
        _start_session(game, game.users[user])
    open_abstract_session(game, 0, foothold)


@subroutine
def _watched_count(game: Record, agent: int) -> int:
    count = 0
    for index in range(_DEFENDED[agent, 0]):
        count += 1 + game.member_counts[_DEFENDED[agent, 1 + index]]
    return count


@subroutine
def _watched(game: Record, agent: int, position: int) -> int:
    """The host at this position among an agent's, where each zone begins with its router. That is NOTHING."""
    for index in range(_DEFENDED[agent, 0]):
        zone = _DEFENDED[agent, 1 + index]
        if 0 < position <= game.member_counts[zone]:
            return game.members[zone, position - 1]
        position -= 1 + game.member_counts[zone]
    return NOTHING


@subroutine
def _start_session(game: Record, at: int) -> None:
    gap = draw_pid_gap(game)
    if at != NOTHING:
        game.hosts[at].starting_pid += gap
        game.hosts[at].starting_sessions += 1
