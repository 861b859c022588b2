"""The users. In each step, each calls on a server, works on its own host, or sleeps."""

import numpy as np

from aces_gym.cage4.engine.records import ATTACKER_COUNT, NOTHING, ZONE_COUNT
from aces_gym.cage4.engine.rules.hosts import draw_port, zone_of
from aces_gym.cage4.engine.rules.losses import charge
from aces_gym.cage4.engine.rules.sessions import first_attacker_on, open_abstract_session
from aces_gym.cage4.engine.rules.sightings import see_connection, see_process
from aces_gym.cage4.engine.rules.stream import below, fraction
from aces_gym.cage4.scenario import ACCESS, GENERATION_ORDER, LOCAL_WORK, MAX_SERVERS, SLOTS, TRAFFIC
from aces_gym.engines.arrays import Record
from aces_gym.engines.jit import rule, subroutine

_CALL, _WORK, _SLEEP = range(3)
_FALSE_ALARM_RATE = _PHISHING_RATE = 0.01
_CALLS = np.array(
    [
        [[a == b or (a, b) in pairs or (b, a) in pairs for b in range(ZONE_COUNT)] for a in range(ZONE_COUNT)]
        for pairs in TRAFFIC
    ]
)


@subroutine
def list_reachable_servers(game: Record) -> None:
    """Call this when a phase begins."""
    for zone in range(ZONE_COUNT):
        count = 0
        for other in GENERATION_ORDER:
            for at in range(other * SLOTS, other * SLOTS + MAX_SERVERS):
                if _CALLS[game.phase, zone, other] and game.hosts[at].exists:
                    game.reachable[zone, count] = at
                    count += 1
        game.reachable_counts[zone] = count


@rule
def choose(game: Record) -> int:
    """Draw what each user does, and give the number of ``workers``."""
    count = 0
    for user in range(game.user_count):
        choice = below(game.stream, 3)
        game.workers[count], game.works_locally[count] = game.users[user], choice == _WORK
        count += choice != _SLEEP  # a branch here would often be misjudged
    return count


@rule
def act(game: Record, workers: int) -> None:
    for worker in range(workers):
        at = game.workers[worker]
        if game.works_locally[worker]:
            _work(game, at)
        else:
            _call_server(game, at)


@rule
def _call_server(game: Record, at: int) -> None:
    """Only a block makes this fail: CybORG never asks whether the server's services run."""
    zone = zone_of(at)
    server = game.reachable[zone, below(game.stream, game.reachable_counts[zone])]
    draw_port(game, server)
    if game.blocked[zone, zone_of(server)] or game.blocked[zone_of(server), zone]:
        see_connection(game, server)
        charge(game, at, ACCESS)
    elif fraction(game.stream) < _FALSE_ALARM_RATE:
        see_connection(game, server)


@rule
def _work(game: Record, at: int) -> None:
    """A user takes a decoy for a service like any other."""
    host = game.hosts[at]
    reliability = host.reliability[below(game.stream, host.service_count)]
    if below(game.stream, 100) >= reliability:
        charge(game, at, LOCAL_WORK)
        return
    if fraction(game.stream) < _FALSE_ALARM_RATE:
        draw_port(game, at)
        see_process(game, at)
    if fraction(game.stream) < _PHISHING_RATE and first_attacker_on(host) == NOTHING:
        open_abstract_session(game, _phisher(game, zone_of(at)), at)


@subroutine
def _phisher(game: Record, zone: int) -> int:
    """The attacker on the zone's last host that has one. Without any, each attacker has a chance for each host."""
    for member in range(game.member_counts[zone] - 1, -1, -1):
        red = first_attacker_on(game.hosts[game.members[zone, member]])
        if red != NOTHING:
            return red
    holdings = 0
    for host in game.hosts:
        for red in range(ATTACKER_COUNT):
            holdings += host.red_sessions[red] > 0
    chosen = below(game.stream, holdings)  # there is always one, since nobody defends the contractor's hosts
    for other in GENERATION_ORDER:
        for member in range(game.member_counts[other]):
            for red in range(ATTACKER_COUNT):
                chosen -= game.hosts[game.members[other, member]].red_sessions[red] > 0
                if chosen < 0:
                    return red
    return NOTHING
