"""What an attacker learns: hosts, how far it has come on each, and the ids of its sessions."""

import numpy as np

from aces_gym.cage4.engine.records import (
    ATTACKER_COUNT,
    FINISHED,
    FOUND,
    HOST_COUNT,
    NOTHING,
    UNKNOWN,
    USER,
    ZONE_COUNT,
)
from aces_gym.cage4.engine.rules.hosts import zone_of
from aces_gym.cage4.engine.rules.sessions import add_session, drop_session, find_session, make_abstract
from aces_gym.cage4.engine.rules.stream import below
from aces_gym.cage4.scenario import ATTACKED
from aces_gym.engines.arrays import Record
from aces_gym.engines.jit import subroutine

OWNERS = np.array([next(red for red, zones in enumerate(ATTACKED) if zone in zones) for zone in range(ZONE_COUNT)])


@subroutine
def learn_host(attacker: Record, at: int, with_name: bool) -> None:
    """It takes the hosts that it wakes on for its own. One that phishing gives it later, it must exploit as well."""
    if attacker.stages[at] == UNKNOWN:
        attacker.stages[at] = FOUND if attacker.has_woken else USER
        attacker.targets[attacker.target_count] = at
        attacker.target_count += 1
    attacker.named[at] |= with_name


@subroutine
def finish_with(attacker: Record, at: int) -> None:
    attacker.stages[at] = FINISHED
    kept = 0
    for index in range(attacker.target_count):
        attacker.targets[kept] = attacker.targets[index]
        kept += attacker.targets[index] != at
    attacker.target_count = kept


@subroutine
def learn_session(attacker: Record, session: Record) -> None:
    """The attacker never strikes an id out, so it goes on choosing sessions that it has lost."""
    if session.listed or not session.abstract:
        return
    session.listed = True
    for index in range(attacker.session_id_count):
        if attacker.session_ids[index] == session.id:
            return
    attacker.session_ids[attacker.session_id_count] = session.id
    attacker.session_id_count += 1


@subroutine
def hand_over_sessions(game: Record, red: int) -> None:
    """A session in another attacker's zone goes to that one, as an abstract session."""
    attacker, index = game.attackers[red], 0
    while index < attacker.session_count:
        session = attacker.sessions[index]
        at, process, was_phished = session.host, session.process, session.abstract
        owner = OWNERS[zone_of(at)]
        if owner == red:
            index += 1
            continue
        drop_session(game, red, index)
        heir = game.attackers[owner]
        inherited = heir.sessions[add_session(game, owner, at, process)]
        if was_phished:
            make_abstract(game, inherited, at)
        else:
            # An attacker knows only the first server of another's zone, and exploits it only once.
            make_abstract(game, inherited, HOST_COUNT + zone_of(at) * ATTACKER_COUNT + red)
            learn_host(heir, at, True)
            learn_session(heir, inherited)


@subroutine
def check_sessions(game: Record, red: int) -> None:
    """An attacker that has any sessions looks at them. So one that loses its last never notices."""
    attacker = game.attackers[red]
    if attacker.session_count == 0:
        return
    if find_session(attacker, 0) == NOTHING:
        _make_first(attacker, below(game.stream, attacker.session_count))
    has_unlisted = False
    for index in range(attacker.session_count):
        session = attacker.sessions[index]
        learn_host(attacker, session.host, True)
        attacker.known_zones |= 1 << zone_of(session.host)
        has_unlisted |= session.abstract and not session.listed
    if has_unlisted:
        _learn_sessions_by_host(attacker)
    attacker.has_woken = True
    for index in range(attacker.target_count):
        at = attacker.targets[index]
        if attacker.stages[at] >= USER and not game.hosts[at].red_sessions[red]:
            attacker.stages[at], attacker.swept[at] = FOUND, True


@subroutine
def _make_first(attacker: Record, index: int) -> None:
    """Give this session the id 0, which the attacker's very first one had too, and move it to the end."""
    count = attacker.session_count
    attacker.sessions[count] = attacker.sessions[index]
    attacker.sessions[count].id = 0
    for later in range(index, count):
        attacker.sessions[later] = attacker.sessions[later + 1]


@subroutine
def _learn_sessions_by_host(attacker: Record) -> None:
    for first in range(attacker.session_count):
        for index in range(first, attacker.session_count):
            if attacker.sessions[index].host == attacker.sessions[first].host:
                learn_session(attacker, attacker.sessions[index])
