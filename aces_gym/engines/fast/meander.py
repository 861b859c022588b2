"""Meander: sweeps, scans, escalates and exploits whatever it can, in that order of preference, until it has the target."""

from aces_gym.engines.fast.hosts import has_bit
from aces_gym.engines.fast.jit import rule
from aces_gym.engines.fast.layout import NOTHING, Game
from aces_gym.engines.fast.stream import shuffle
from aces_gym.engines.protocol import RedVerb

SLEEP, SWEEP, SCAN, EXPLOIT, ESCALATE, IMPACT = (int(verb) for verb in RedVerb)


@rule
def choose(game: Game) -> tuple[int, int]:
    """The verb and its subnet or host, which is NOTHING where CybORG's agent crashes."""
    network, state, notes = game.network, game.state, game.notes
    if not note_outcome(game):
        return SLEEP, NOTHING
    if network.target != NOTHING and notes[network.target].escalated:
        return IMPACT, network.target

    unswept = state.known_subnets & ~state.swept_subnets
    if unswept:
        for subnet in network.meander_subnets:
            if has_bit(unswept, subnet):
                state.swept_subnets |= 1 << subnet
                return SWEEP, subnet

    count, addresses, names = len(notes), game.scratch.addresses, game.scratch.names
    for index in range(count):
        addresses[index], names[index] = notes[index].listed_here, index
    shuffle(state.stream, addresses, count)
    for index in range(count):
        host = notes[addresses[index]]
        if host.address_known and not host.scanned:
            host.scanned = True
            return SCAN, addresses[index]

    shuffle(state.stream, names, count)
    for index in range(count):
        host = notes[names[index]]
        if host.name_known and not host.escalated and (host.exploited or not host.ever_exploited):
            host.escalated = True
            return ESCALATE, names[index]

    for index in range(count):
        host = notes[addresses[index]]
        if host.address_known and not host.exploited:
            host.exploited = True
            return EXPLOIT, addresses[index]
    return SLEEP, NOTHING


@rule
def note_outcome(game: Game) -> bool:
    """Meander notes a host as taken when it tries, and corrects that now. Gives False where it crashes doing so."""
    verb, succeeded = game.state.red_verb, game.state.red_succeeded
    if verb == EXPLOIT:
        host = game.notes[game.state.red_object]
        host.exploited = succeeded
        host.ever_exploited |= succeeded
        return succeeded or give_up_deepest_hosts(game)
    if (verb == ESCALATE or verb == IMPACT) and not succeeded:
        host = game.notes[game.state.red_object]
        host.escalated = False
        host.exploited &= not host.ever_exploited
    return True


@rule
def give_up_deepest_hosts(game: Game) -> bool:
    """After a failed exploit, Meander suspects that it has lost its way in."""
    holds_operational = False
    for at in range(len(game.notes)):
        holds_operational |= game.notes[at].escalated & game.network.hosts[at].operational
    for at in range(len(game.notes)):
        facts, host = game.network.hosts[at], game.notes[at]
        if host.escalated and (facts.operational if holds_operational else facts.enterprise_like):
            if not (host.ever_exploited and host.exploited):
                return False
            host.escalated = host.exploited = False
    return True
