"""Meander: until it holds the target, it sweeps, scans, escalates or exploits, in that order of preference."""

from aces_gym.engines.fast.records import NOTHING, GameRecords
from aces_gym.engines.fast.rules.hosts import has_bit
from aces_gym.engines.fast.rules.stream import shuffle
from aces_gym.engines.jit import rule
from aces_gym.engines.protocol import RedVerb

SLEEP, SWEEP, SCAN, EXPLOIT, ESCALATE, IMPACT = (int(verb) for verb in RedVerb)


@rule
def choose(game: GameRecords) -> tuple[int, int]:
    """The verb and its subnet or host, which is NOTHING where CybORG's agent crashes."""
    network, state, notes = game.network, game.state, game.notes
    if not note_outcome(game):
        return SLEEP, NOTHING
    if network.target != NOTHING and notes[network.target].escalated:
        return IMPACT, network.target

    unswept = state.known_subnets & ~state.swept_subnets
    if unswept:
        for index in range(network.meander_subnets.count):
            subnet = game.lists[network.meander_subnets.first + index]
            if has_bit(unswept, subnet):
                state.swept_subnets |= 1 << subnet
                return SWEEP, subnet

    # The first fit in a shuffled list is found from the back, without a branch that the processor would misjudge.
    count, addresses, names = network.hosts.count, game.scratch.addresses, game.scratch.names
    for index in range(count):
        addresses[index], names[index] = notes[index].listed_here, index
    shuffle(state.stream, addresses, count)
    to_scan = to_exploit = to_escalate = NOTHING
    for index in range(count - 1, -1, -1):
        at = addresses[index]
        to_scan = pick(notes[at].address_known > notes[at].scanned, at, to_scan)
        to_exploit = pick(notes[at].address_known > notes[at].exploited, at, to_exploit)
    if to_scan != NOTHING:
        notes[to_scan].scanned = True
        return SCAN, to_scan

    shuffle(state.stream, names, count)
    for index in range(count - 1, -1, -1):
        host = notes[names[index]]
        lost = host.ever_exploited > host.exploited
        to_escalate = pick(host.name_known > (host.escalated | lost), names[index], to_escalate)
    if to_escalate != NOTHING:
        notes[to_escalate].escalated = True
        return ESCALATE, to_escalate
    return EXPLOIT, to_exploit


@rule
def pick(condition: bool, new: int, old: int) -> int:
    return old + (new - old) * condition


@rule
def note_outcome(game: GameRecords) -> bool:
    """Note how the last action went. Gives False where Meander crashes doing so."""
    verb, succeeded = game.state.red_verb, game.state.red_succeeded
    if verb == EXPLOIT:
        host = game.notes[game.state.red_object]
        host.exploited = succeeded
        host.ever_exploited |= succeeded
        return succeeded or give_up_deepest_hosts(game)
    if verb in (ESCALATE, IMPACT) and not succeeded:
        host = game.notes[game.state.red_object]
        host.escalated = False
        host.exploited &= not host.ever_exploited
    return True


@rule
def give_up_deepest_hosts(game: GameRecords) -> bool:
    """After a failed exploit, Meander suspects that it has lost its way in."""
    holds_operational = False
    for at in range(game.network.hosts.count):
        holds_operational |= game.notes[at].escalated & game.facts[at].operational
    for at in range(game.network.hosts.count):
        facts, host = game.facts[at], game.notes[at]
        if host.escalated and (facts.operational if holds_operational else facts.enterprise_like):
            if not (host.ever_exploited and host.exploited):
                return False
            host.escalated = host.exploited = False
    return True
