"""Red's sessions. Each belongs to one attacker, and has a shell among its host's processes."""

from aces_gym.cage4.engine.records import ATTACKER_COUNT, HOST_COUNT, NOTHING, SHELL
from aces_gym.cage4.engine.rules.hosts import start_process
from aces_gym.engines.arrays import Record
from aces_gym.engines.jit import subroutine


@subroutine
def first_attacker_on(host: Record) -> int:
    """The first attacker that has a session on the host, or NOTHING."""
    for red in range(ATTACKER_COUNT):
        if host.red_sessions[red]:
            return red
    return NOTHING


@subroutine
def find_session(attacker: Record, session_id: int) -> int:
    """Its index among the attacker's sessions, or NOTHING."""
    for index in range(attacker.session_count):
        if attacker.sessions[index].id == session_id:
            return index
    return NOTHING


@subroutine
def find_root_session(game: Record, attacker: Record, at: int) -> int:
    for index in range(attacker.session_count):
        session = attacker.sessions[index]
        if session.host == at and game.processes[session.process].privileged:
            return index
    return NOTHING


@subroutine
def add_session(game: Record, red: int, at: int, process: int) -> int:
    """Give an attacker a session that is not abstract, and give its index. An id is free again once none is higher."""
    attacker, highest = game.attackers[red], -1
    for index in range(attacker.session_count):
        highest = max(highest, attacker.sessions[index].id)
    session = attacker.sessions[attacker.session_count]
    session.id, session.host, session.process = highest + 1, at, process
    session.abstract = session.listed = False
    attacker.session_count += 1
    attacker.sessions_changed = True
    game.hosts[at].red_sessions[red] += 1
    return attacker.session_count - 1


@subroutine
def make_abstract(game: Record, session: Record, scans: int) -> None:
    """Let a session act, with a row for its scans that no other has."""
    session.abstract, session.scans = True, scans
    for at in range(HOST_COUNT):
        game.scans[scans, at] = 0


@subroutine
def open_abstract_session(game: Record, red: int, at: int) -> None:
    """Let red in without an exploit. That takes a host without red, so the session can have the host's row of scans."""
    index = add_session(game, red, at, start_process(game, at, SHELL))
    make_abstract(game, game.attackers[red].sessions[index], at)


@subroutine
def drop_session(game: Record, red: int, index: int) -> None:
    attacker = game.attackers[red]
    game.hosts[attacker.sessions[index].host].red_sessions[red] -= 1
    attacker.session_count -= 1
    attacker.sessions_changed = True
    for later in range(index, attacker.session_count):
        attacker.sessions[later] = attacker.sessions[later + 1]


@subroutine
def end_shell(game: Record, process: int) -> None:
    """Drop the session of a shell that has been stopped."""
    for red in range(ATTACKER_COUNT):
        for index in range(game.attackers[red].session_count):
            if game.attackers[red].sessions[index].process == process:
                drop_session(game, red, index)
                return
