"""Red's actions, and what each teaches the attacker. A failure teaches it nothing."""

import numpy as np

from aces_gym.cage4.actions import DEGRADE, ESCALATE, EXPLOIT, RED_IMPACT, SCAN, SEEK_DECOYS, STEALTH_SCAN, SWEEP
from aces_gym.cage4.columns import DECOY_AGE
from aces_gym.cage4.engine.records import FOUND, NOTHING, OT_SERVICE, ROOT, SCANNED, SHELL, UNKNOWN, USER, ZONE_COUNT
from aces_gym.cage4.engine.rules.exploits import exploit
from aces_gym.cage4.engine.rules.hosts import draw_port, find_service, open_ports, real_service_count, zone_of
from aces_gym.cage4.engine.rules.knowledge import OWNERS, finish_with, learn_host, learn_session
from aces_gym.cage4.engine.rules.sessions import find_root_session, find_session
from aces_gym.cage4.engine.rules.sightings import note, see_probe
from aces_gym.cage4.engine.rules.stream import below, fraction
from aces_gym.cage4.scenario import GENERATION_ORDER, SERVER_LINKS, SLOTS
from aces_gym.engines.arrays import Record
from aces_gym.engines.jit import rule, subroutine

_SCAN_SEEN_RATE, _STEALTH_SCAN_SEEN_RATE, _DECOY_FOUND_RATE = 0.75, 0.25, 0.5
_DEGRADATION = 20
_LINKED = np.array(
    [[(a, b) in SERVER_LINKS or (b, a) in SERVER_LINKS for b in range(ZONE_COUNT)] for a in range(ZONE_COUNT)]
)


@subroutine
def act(game: Record, red: int) -> None:
    """The session that the action names was there when the step began, but blue may have ended it since."""
    attacker = game.attackers[red]
    verb, at = attacker.verb, attacker.target
    acting = find_session(attacker, attacker.session_id)
    if verb == ESCALATE:
        _escalate(game, red, at, acting)
    elif verb == DEGRADE:
        if find_root_session(game, attacker, at) != NOTHING:
            _degrade(game.hosts[at])
    elif acting == NOTHING:
        return
    elif verb == SWEEP:
        _sweep(game, attacker, at)
    elif verb == SEEK_DECOYS:
        _seek_decoys(game, at)
    elif verb == RED_IMPACT:
        if find_root_session(game, attacker, at) != NOTHING:
            _stop_service(game.hosts[at])
    else:
        session = attacker.sessions[acting]
        if not session.abstract or game.blocked[zone_of(at), zone_of(session.host)]:
            return
        if verb == EXPLOIT:
            _exploit(game, red, session, at)
        elif verb in (SCAN, STEALTH_SCAN):
            _scan(game, attacker, session, at)


@subroutine
def _sweep(game: Record, attacker: Record, zone: int) -> None:
    for member in range(game.member_counts[zone]):
        at = game.members[zone, member]
        if attacker.stages[at] == UNKNOWN:
            learn_host(attacker, at, False)
        else:
            attacker.swept[at] = True


@subroutine
def _scan(game: Record, attacker: Record, session: Record, at: int) -> None:
    """Only this session learns the ports. A decoy reports every scan."""
    host = game.hosts[at]
    is_seen = fraction(game.stream) <= (_SCAN_SEEN_RATE if attacker.verb == SCAN else _STEALTH_SCAN_SEEN_RATE)
    reports = host.decoys + (real_service_count(host) if is_seen else 0)
    for _ in range(reports):
        draw_port(game, at)
    if reports:
        see_probe(game, at, session.host)
    if host.decoys:
        note(game, at, DECOY_AGE)
    game.scans[session.scans, at] = open_ports(host)
    if attacker.stages[at] == FOUND:
        attacker.stages[at] = SCANNED


@subroutine
def _seek_decoys(game: Record, at: int) -> None:
    """It only draws: the attacker files what it finds by a host's name, and looks it up by address."""
    host = game.hosts[at]
    for _ in range(2 * (real_service_count(host) + host.starting_sessions)):
        fraction(game.stream)
    index = host.oldest_process
    while index != NOTHING:
        if fraction(game.stream) > _DECOY_FOUND_RATE or game.processes[index].kind == SHELL:
            fraction(game.stream)
        index = game.processes[index].newer


@rule
def _exploit(game: Record, red: int, session: Record, at: int) -> None:
    attacker, ports = game.attackers[red], game.scans[session.scans, at]
    if ports and exploit(game, red, session.host, at, ports):
        if OWNERS[zone_of(at)] == red:
            attacker.stages[at] = USER
        else:
            finish_with(attacker, at)


@subroutine
def _escalate(game: Record, red: int, at: int, acting: int) -> None:
    attacker, host = game.attackers[red], game.hosts[at]
    if not host.red_sessions[red]:
        return
    index = find_root_session(game, attacker, at)
    if index == NOTHING:
        index = _draw_session_on(game, red, at)
        if acting == NOTHING or not attacker.sessions[acting].abstract:
            return
        game.processes[attacker.sessions[index].process].privileged = host.escalation_file = True
    learn_session(attacker, attacker.sessions[index])
    if attacker.stages[at] == USER:
        attacker.stages[at] = ROOT
    if acting != NOTHING and at % SLOTS == 0:
        for zone in GENERATION_ORDER:
            if _LINKED[zone_of(at), zone]:
                learn_host(attacker, zone * SLOTS, True)


@subroutine
def _draw_session_on(game: Record, red: int, at: int) -> int:
    attacker = game.attackers[red]
    chosen = below(game.stream, game.hosts[at].red_sessions[red])
    for index in range(attacker.session_count):
        chosen -= attacker.sessions[index].host == at
        if chosen < 0:
            return index
    return NOTHING


@subroutine
def _degrade(host: Record) -> None:
    for index in range(host.service_count):
        host.reliability[index] = max(0, host.reliability[index] - _DEGRADATION)


@subroutine
def _stop_service(host: Record) -> None:
    stopped = find_service(host, OT_SERVICE)
    if stopped != NOTHING:
        host.service_stopped = True
        host.service_count -= 1
        for index in range(stopped, host.service_count):
            host.services[index], host.reliability[index] = host.services[index + 1], host.reliability[index + 1]
