"""The two finite-state attackers. Each draws a host that it knows, a verb for that host's state, and a session."""

import numpy as np

from aces_gym.cage4.actions import (
    DEGRADE,
    ESCALATE,
    EXPLOIT,
    RED_DURATIONS,
    RED_IMPACT,
    RED_SLEEP,
    SCAN,
    SEEK_DECOYS,
    STEALTH_SCAN,
    SWEEP,
)
from aces_gym.cage4.engine.records import FOUND
from aces_gym.cage4.engine.rules.stream import below, fraction
from aces_gym.cage4.scenario import GENERATION_ORDER, MAX_SERVERS, RED_POLICIES, SLOTS
from aces_gym.engines.arrays import Record
from aces_gym.engines.jit import rule, subroutine

_DISCOVERY, _SLEEP = RED_POLICIES.index("discovery"), RED_POLICIES.index("sleep")
_DURATIONS = np.array(RED_DURATIONS, np.int8)
# By policy and state, four equally likely verbs. The states are the stages from FOUND to ROOT, each unswept and swept.
_VERBS = np.array(
    [
        [
            (SWEEP, SWEEP, SCAN, STEALTH_SCAN),
            (SCAN, SCAN, STEALTH_SCAN, STEALTH_SCAN),
            (SWEEP, EXPLOIT, EXPLOIT, SEEK_DECOYS),
            (EXPLOIT, EXPLOIT, EXPLOIT, SEEK_DECOYS),
            (SWEEP, SWEEP, ESCALATE, ESCALATE),
            (ESCALATE,) * 4,
            (SWEEP, SWEEP, DEGRADE, RED_IMPACT),
            (DEGRADE, DEGRADE, RED_IMPACT, RED_IMPACT),
        ],
        [
            (SWEEP, SCAN, SCAN, SCAN),
            (SCAN,) * 4,
            (SWEEP, EXPLOIT, EXPLOIT, EXPLOIT),
            (EXPLOIT,) * 4,
            (ESCALATE,) * 4,
            (ESCALATE,) * 4,
            (SWEEP,) * 4,
            (DEGRADE, DEGRADE, RED_IMPACT, RED_IMPACT),
        ],
    ],
    np.int8,
)
_PRIORITIES = np.array([20, 20, 20, 20, 10, 10, 0, 0])  # by state, for `discovery`
_SERVER_RATE = 0.75
_ANY, _SERVERS, _OTHERS = range(3)


@subroutine
def choose(game: Record, attacker: Record) -> None:
    """Begin an idle attacker's next action."""
    if attacker.session_count == 0 or game.red == _SLEEP:
        attacker.verb, attacker.steps_left = RED_SLEEP, 1
        return
    if game.red == _DISCOVERY:
        at = _prefer_host(game, attacker, _draw_state(game, attacker))
    else:
        at = attacker.targets[below(game.stream, attacker.target_count)]
    verb = _VERBS[game.red, _state(attacker, at), int(4 * fraction(game.stream))]
    attacker.verb, attacker.steps_left = verb, _DURATIONS[verb]
    attacker.target = _draw_zone(game, attacker) if verb == SWEEP else at
    attacker.session_id = attacker.session_ids[below(game.stream, attacker.session_id_count)]


@rule
def _state(attacker: Record, at: int) -> int:
    return 2 * (attacker.stages[at] - FOUND) + attacker.swept[at]


@subroutine
def _draw_zone(game: Record, attacker: Record) -> int:
    """A sweep takes any zone that the attacker knows, whichever host it has drawn."""
    known = 0
    for zone in GENERATION_ORDER:
        known += attacker.known_zones >> zone & 1
    chosen = below(game.stream, known)
    for zone in GENERATION_ORDER:
        chosen -= attacker.known_zones >> zone & 1
        if chosen < 0:
            break
    return zone


@subroutine
def _draw_state(game: Record, attacker: Record) -> int:
    """One of the states that its hosts are in, by their priorities. The sums are rounded as NumPy's are."""
    states, present, count, priority = attacker.states, 0, 0, 0
    for index in range(attacker.target_count):
        state = _state(attacker, attacker.targets[index])
        if not present >> state & 1:
            present |= 1 << state
            states[count] = state
            count, priority = count + 1, priority + _PRIORITIES[state]
    if priority == 0:
        return states[below(game.stream, count)]
    scale, total = 1 / (priority / 100), 0.0
    for index in range(count):
        total += _PRIORITIES[states[index]] / 100 * scale
    drawn, reached = fraction(game.stream), 0.0
    for index in range(count - 1):
        reached += _PRIORITIES[states[index]] / 100 * scale
        if drawn < reached / total:
            return states[index]
    return states[count - 1]


@subroutine
def _prefer_host(game: Record, attacker: Record, state: int) -> int:
    """A host in this state, and more likely one that it knows to be a server."""
    hosts = servers = 0
    for index in range(attacker.target_count):
        hosts += _matches(attacker, attacker.targets[index], state, _ANY)
        servers += _matches(attacker, attacker.targets[index], state, _SERVERS)
    kind, options = _ANY, hosts
    if hosts > 1 and servers:
        takes_server = fraction(game.stream) <= _SERVER_RATE or servers == hosts
        kind, options = (_SERVERS, servers) if takes_server else (_OTHERS, hosts - servers)
    chosen = below(game.stream, options)
    for index in range(attacker.target_count):
        chosen -= _matches(attacker, attacker.targets[index], state, kind)
        if chosen < 0:
            break
    return attacker.targets[index]


@rule
def _matches(attacker: Record, at: int, state: int, kind: int) -> bool:
    is_server = attacker.named[at] & (at % SLOTS < MAX_SERVERS)
    return (_state(attacker, at) == state) & ((kind == _ANY) | (is_server == (kind == _SERVERS)))
