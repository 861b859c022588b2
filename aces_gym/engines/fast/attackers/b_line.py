"""B_line: fifteen stages straight to the target, falling back a few stages on each failure."""

import numpy as np

from aces_gym.engines.fast.records import B_LINE_STAGES, NOTHING, GameRecords
from aces_gym.engines.fast.rules.stream import below
from aces_gym.engines.jit import rule
from aces_gym.engines.protocol import RedVerb

SWEEP, SCAN, EXPLOIT, ESCALATE, IMPACT = (int(verb) for verb in RedVerb if verb != RedVerb.SLEEP)

# fmt: off
VERBS = np.array([
    SWEEP, SCAN, EXPLOIT, ESCALATE,  # a neighbour of the entry host
    SCAN, EXPLOIT, ESCALATE,  # the enterprise host that it reveals
    SWEEP, SCAN, EXPLOIT, ESCALATE,  # the third host of that one's subnet
    SCAN, EXPLOIT, ESCALATE, IMPACT,  # the target
])
# fmt: on
FALLBACKS = np.array([0, 1, 2, 2, 2, 2, 5, 5, 5, 5, 9, 9, 9, 12, 13])
SWEEP_ENTRY, SCAN_NEIGHBOUR, SCAN_PIVOT, EXPLOIT_PIVOT = 0, 1, 4, 5
SWEEP_PIVOT, SCAN_THIRD, EXPLOIT_THIRD, SCAN_TARGET, EXPLOIT_TARGET = 7, 8, 9, 11, 12


@rule
def choose(game: GameRecords) -> tuple[int, int]:
    """The verb and its subnet or host, which is NOTHING where CybORG's agent crashes."""
    state = game.state
    stage = min(state.stage + 1, B_LINE_STAGES - 1) if state.red_succeeded else FALLBACKS[state.stage]
    if stage == state.planned_stages:  # each stage is planned once, and then repeated as it was
        if stage == EXPLOIT_TARGET and not state.scan_found_ports:
            stage = SCAN_NEIGHBOUR
        else:
            state.plan[stage] = plan(game, stage)
            state.planned_stages += 1
    state.stage = stage
    return VERBS[stage], state.plan[stage]


@rule
def plan(game: GameRecords, stage: int) -> int:
    network = game.network
    if stage == SWEEP_ENTRY:
        return NOTHING if network.entry == NOTHING else game.facts[network.entry].subnet
    last = game.state.plan[stage - 1]
    if stage == SCAN_NEIGHBOUR:
        return draw_neighbour(game, last)
    if stage == SCAN_PIVOT:
        return game.facts[last].b_line_pivot
    if stage == SWEEP_PIVOT:
        return game.facts[last].subnet if game.facts[last].reveals_own_subnet else NOTHING
    if stage == SCAN_THIRD:
        hosts = game.subnets[last].hosts
        return game.lists[hosts.first + 2] if hosts.count > 2 else NOTHING
    if stage == SCAN_TARGET:
        return network.target if game.facts[last].reveals_target else NOTHING
    if stage in (EXPLOIT_PIVOT, EXPLOIT_THIRD) and not game.state.scan_found_ports:
        return NOTHING
    return last


@rule
def draw_neighbour(game: GameRecords, subnet: int) -> int:
    hosts = game.subnets[subnet].hosts
    if hosts.count == 1:
        return NOTHING
    drawn = hosts.first + below(game.state.stream, hosts.count - 1)
    for index in range(hosts.first, drawn + 1):
        if game.lists[index] == game.network.entry:
            return game.lists[drawn + 1]
    return game.lists[drawn]
