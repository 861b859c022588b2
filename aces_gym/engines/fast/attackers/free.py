"""A red that the caller plays: which of its actions CybORG accepts, and what it makes of the answers."""

import numpy as np

from aces_gym.engines.fast.records import EXPLOIT_PORTS, REPAIRED, GameRecords, Records
from aces_gym.engines.fast.rules.hosts import has_bit
from aces_gym.engines.jit import rule
from aces_gym.engines.protocol import RedVerb
from aces_gym.scenario.observation import PORTS, RED_HOST, RED_SUBNET, RED_TURN

SLEEP, SWEEP, SCAN, EXPLOIT, ESCALATE, IMPACT = (int(verb) for verb in RedVerb)
TURN_BITS, HOST_BITS, SUBNET_BITS = len(RED_TURN), len(RED_HOST), len(RED_SUBNET)
SUCCEEDED, INVALID, WAITING = map(RED_TURN.index, ("succeeded", "invalid", "waiting"))
ADDRESS, NAME, SCANNED, ANSWERED, FIRST_PORT, *_, SHELL, PRIVILEGED, SERVICE, IMPACTED, LAST_HOST = range(HOST_BITS)
KNOWN, SWEPT, LAST_SUBNET = range(SUBNET_BITS)
PORT_EXPLOITS = np.array([EXPLOIT_PORTS.tolist().index(port) for port in PORTS])


@rule
def choose(game: GameRecords) -> tuple[int, int]:
    """The verb of the action that it was given, and its subnet or host."""
    choice, subnets, hosts = game.state.red_choice, game.network.subnets.count, game.network.hosts.count
    if choice == 0:
        return SLEEP, 0
    if choice <= subnets:
        return SWEEP, choice - 1
    return SCAN + (choice - 1 - subnets) // hosts, (choice - 1 - subnets) % hosts


@rule
def is_valid(game: GameRecords, verb: int, at: int) -> bool:
    if verb <= SWEEP:
        return verb == SLEEP or has_bit(game.state.known_subnets, at)
    return game.notes[at].address_known if verb <= EXPLOIT else game.notes[at].name_known


@rule
def note_outcome(game: GameRecords, verb: int, at: int) -> None:
    """Of a valid action. It reads nothing of the hosts' true state."""
    succeeded = game.state.red_succeeded
    if verb == SWEEP:
        if succeeded:
            game.state.swept_subnets |= 1 << at
        return
    host = game.notes[at]
    if verb == SCAN:
        host.scanned, host.answered = True, game.state.scan_found_ports
    elif not succeeded:
        should_work = host.service_seen and (host.escalated or game.state.settings.rules != REPAIRED)
        if verb == ESCALATE or (verb == IMPACT and should_work):  # these fail only for lack of a shell
            host.exploited = host.escalated = host.impacted = False
    elif verb == IMPACT:
        host.impacted = True
    elif verb == ESCALATE:
        host.escalated = True
        reveals = game.facts[at].reveals
        for index in range(reveals.count):
            reveal = game.reveals[reveals.first + index]
            game.notes[reveal.host].service_seen |= reveal.service
    elif at != game.network.foothold:  # red can't tell whether its older shells are still there
        host.exploited, host.escalated, host.impacted = True, False, False


@rule
def observe(game: GameRecords, bits: Records) -> None:
    """Write red's observation into ``bits``, which must be zeros."""
    state, hosts = game.state, game.network.hosts.count
    bits[SUCCEEDED], bits[INVALID] = state.red_succeeded, state.red_invalid
    bits[WAITING] = state.steps_taken < state.settings.red_delay
    for at in range(hosts):
        host, row = game.notes[at], bits[TURN_BITS + HOST_BITS * at :]
        if host.address_known:  # whatever else red learns of a host, it learns this with it
            row[ADDRESS], row[NAME], row[SCANNED], row[ANSWERED] = 1, host.name_known, host.scanned, host.answered
            row[SHELL], row[PRIVILEGED] = host.exploited, host.escalated
            row[SERVICE], row[IMPACTED] = host.service_seen, host.impacted
            for port in range(len(PORT_EXPLOITS)):
                row[FIRST_PORT + port] = has_bit(host.open_ports, PORT_EXPLOITS[port])
    subnets = bits[TURN_BITS + HOST_BITS * hosts :]
    for at in range(game.network.subnets.count):
        subnets[SUBNET_BITS * at + KNOWN] = has_bit(state.known_subnets, at)
        subnets[SUBNET_BITS * at + SWEPT] = has_bit(state.swept_subnets, at)
    if state.red_verb == SWEEP:
        subnets[SUBNET_BITS * state.red_object + LAST_SUBNET] = 1
    elif state.red_verb != SLEEP:
        bits[TURN_BITS + HOST_BITS * state.red_object + LAST_HOST] = 1
    if state.red_verb != SLEEP:
        bits[state.red_verb - SWEEP] = 1
