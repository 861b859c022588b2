"""What CybORG's monitor and blue's own actions tell the agent that defends a host. Observations show only this."""

import numpy as np

from aces_gym.cage4.columns import (
    AGES,
    CONNECTION_AGE,
    EXISTS,
    HOST_COLUMNS,
    LONG_AGO,
    PROBE_AGE,
    PROCESS_AGE,
    SERVER,
    SHELL_AGE,
    SOURCE_AGE,
    VISITOR_HOST,
    VISITOR_SUBNET,
)
from aces_gym.cage4.engine.records import NOTHING
from aces_gym.cage4.engine.rules.hosts import zone_of
from aces_gym.cage4.scenario import DEFENDED, MAX_SERVERS, SLOTS, SUBNET_POSITIONS, SUBNETS
from aces_gym.engines.arrays import Record
from aces_gym.engines.jit import rule, subroutine

_BLANK_ROW = np.array([-LONG_AGO if name in AGES else 0 for name in HOST_COLUMNS])
_POSITIONS = np.array(SUBNET_POSITIONS)
# By subnet: the first host of the agent that defends it, which also tells the agents apart.
_FIRST_HOSTS = np.array(
    [next((zones[0] * SLOTS for zones in DEFENDED if subnet in zones), NOTHING) for subnet in range(len(SUBNETS))]
)


@rule
def cell(at: int, column: int) -> int:
    return at * len(_BLANK_ROW) + column


@subroutine
def begin_row(game: Record, at: int) -> None:
    for column in range(len(_BLANK_ROW)):
        game.sightings[cell(at, column)] = _BLANK_ROW[column]
    game.sightings[cell(at, EXISTS)] = game.hosts[at].exists
    game.sightings[cell(at, SERVER)] = game.hosts[at].exists and at % SLOTS < MAX_SERVERS


@rule
def note(game: Record, at: int, column: int) -> None:
    """The event whose age this column holds has just happened."""
    game.sightings[cell(at, column)] = game.steps_taken


@rule
def see_process(game: Record, at: int) -> None:
    game.alerts[zone_of(at), at % SLOTS] = 1
    note(game, at, PROCESS_AGE)


@rule
def see_connection(game: Record, at: int) -> None:
    game.alerts[zone_of(at), SLOTS + at % SLOTS] = 1
    note(game, at, CONNECTION_AGE)


@subroutine
def see_shell(game: Record, at: int, pid: int) -> None:
    """Unlike a user's false alarm, this process comes with its pid. Each later ``remove`` here stops that pid."""
    see_process(game, at)
    note(game, at, SHELL_AGE)
    host, index = game.hosts[at], game.suspect_count
    game.suspect_count += 1
    game.suspects[index].pid, game.suspects[index].later = pid, NOTHING
    if host.first_suspect == NOTHING:
        host.first_suspect = index
    else:
        game.suspects[host.last_suspect].later = index
    host.last_suspect = index


@rule
def see_source(game: Record, subnet: int, source: int) -> bool:
    """Red's traffic shows its source in this subnet. Gives whether the subnet's agent knows that address as its own."""
    is_own = _FIRST_HOSTS[subnet] == _FIRST_HOSTS[zone_of(source)]
    if is_own:
        note(game, source, SOURCE_AGE)
    return is_own


@subroutine
def see_probe(game: Record, at: int, source: int) -> None:
    """A connection to one of the host's own ports, which no user's alert names."""
    see_connection(game, at)
    note(game, at, PROBE_AGE)
    is_own = see_source(game, zone_of(at), source)
    game.sightings[cell(at, VISITOR_SUBNET)] = 1 + _POSITIONS[zone_of(source)]
    game.sightings[cell(at, VISITOR_HOST)] = 1 + source - _FIRST_HOSTS[zone_of(at)] if is_own else 0
