"""Each agent's observation, from its own sightings, blocks and action, the phase, and the others' messages."""

import numpy as np

from aces_gym.cage4.actions import SLEEP
from aces_gym.cage4.columns import AGES, HOST_COLUMNS, LONG_AGO, SUBNET_BITS, ZONE_BITS
from aces_gym.cage4.engine.records import AGENT_COUNT, ZONE_COUNT
from aces_gym.cage4.scenario import (
    DEFENDED,
    MESSAGE_BITS,
    PHASES,
    SLOTS,
    SUBNET_POSITIONS,
    SUBNETS,
    policy_forbids,
)
from aces_gym.engines.arrays import Record, Records
from aces_gym.engines.jit import rule, span
from aces_gym.engines.machine import copy_bytes

_FIRST_ZONES = np.array([zones[0] for zones in DEFENDED])
_ZONE_COUNTS = np.array([len(zones) for zones in DEFENDED])
_SUBNET_COUNT, _COLUMNS = len(SUBNETS), len(HOST_COLUMNS)
_IS_AGE = np.array([name in AGES for name in HOST_COLUMNS] * SLOTS * _ZONE_COUNTS.max(), np.int16)
_SOURCES = np.argsort(SUBNET_POSITIONS)
# By phase and zone, a subnet's row without any block.
_SUBNET_ROWS = np.zeros((len(PHASES), ZONE_COUNT, 3, _SUBNET_COUNT), np.int8)
for _phase, _zone in np.ndindex(len(PHASES), ZONE_COUNT):
    _SUBNET_ROWS[_phase, _zone, 0, SUBNET_POSITIONS[_zone]] = 1
    _SUBNET_ROWS[_phase, _zone, 2] = [policy_forbids(_phase, _zone, other) for other in _SOURCES]


@rule
def write_vector(game: Record, agent: int, out: Records) -> None:
    """The challenge's vector."""
    out[0] = game.phase
    for index in range(_ZONE_COUNTS[agent]):
        zone, part = _FIRST_ZONES[agent] + index, out[1 + index * ZONE_BITS :]
        _write_subnet(game, zone, part)
        copy_bytes(game.alerts[zone], part[SUBNET_BITS:], 2 * SLOTS)
    write_messages(game, agent, out[1 + _ZONE_COUNTS[agent] * ZONE_BITS :])


@rule
def write_messages(game: Record, agent: int, out: Records) -> None:
    for sender in range(AGENT_COUNT - 1):
        copy_bytes(game.messages[sender + (sender >= agent)], out[sender * MESSAGE_BITS :], MESSAGE_BITS)


@rule
def write_subnets(game: Record, agent: int, out: Records) -> None:
    for index in range(_ZONE_COUNTS[agent]):
        _write_subnet(game, _FIRST_ZONES[agent] + index, out[index])


@rule
def _write_subnet(game: Record, zone: int, out: Records) -> None:
    copy_bytes(_SUBNET_ROWS[game.phase, zone], out, SUBNET_BITS)
    for position in range(_SUBNET_COUNT):
        out[_SUBNET_COUNT + position] = game.blocked[zone, _SOURCES[position]]


@rule
def write_hosts(game: Record, agent: int, out: Records) -> None:
    """One flat loop over small numbers, so that the processor can take many cells at once."""
    first, now = _FIRST_ZONES[agent] * SLOTS * _COLUMNS, game.steps_taken
    sightings = game.sightings[first:]
    for cell in span(0, _ZONE_COUNTS[agent] * SLOTS * _COLUMNS):
        value = np.int16(now - sightings[cell] if _IS_AGE[cell] else sightings[cell])
        out[cell] = min(value, np.int16(LONG_AGO))


@rule
def write_status(game: Record, agent: int, out: Records) -> None:
    defender = game.defenders[agent]
    out[0] = game.phase
    out[1] = min(min(game.phase_end, game.steps - 1) - game.steps_taken, LONG_AGO)
    out[2] = defender.verb if defender.steps_left else SLEEP
    out[3] = defender.steps_left
