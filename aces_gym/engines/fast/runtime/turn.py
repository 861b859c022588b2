"""The course of an episode: how it begins, and the order of one step."""

from aces_gym.engines.fast.attackers import b_line, free, meander
from aces_gym.engines.fast.records import (
    CLEAN,
    NO_ACCESS,
    NOTHING,
    PRIVILEGED_LEVEL,
    QUIET,
    REMOVE,
    REPAIRED,
    RESTORE,
    STARTING_SESSION,
    GameRecords,
    Record,
    Records,
)
from aces_gym.engines.fast.rules import blue, red, sensors
from aces_gym.engines.fast.rules.hosts import ALL, count_red_sessions, probe_ports, raise_access, start_process
from aces_gym.engines.fast.rules.stream import below, sample
from aces_gym.engines.jit import routine, rule
from aces_gym.engines.protocol import FREE, Crash, RedVerb
from aces_gym.scenario.actions import INVALID_COST
from aces_gym.scenario.model import POOL_BITS
from aces_gym.scenario.settings import SETTINGS

B_LINE, MEANDER, SLEEPING = map(SETTINGS["red"].code, ("b_line", "meander", "sleep"))


@rule
def has_rules_for(attacker: int) -> bool:
    return attacker <= FREE or attacker in (B_LINE, MEANDER, SLEEPING)


@routine
def begin(game: GameRecords) -> None:
    network, settings = game.network, game.state.settings
    clear_state(game.state)
    for at in range(game.network.hosts.count):
        clear_host(game, at)
    clear_table(game)
    draw_addresses(game)
    list_addresses(game)
    for index in range(network.session_hosts.count):
        at = game.lists[network.session_hosts.first + index]
        start_process(game, at, STARTING_SESSION, True)
        game.hosts[at].starting_process = game.hosts[at].newest_process
    game.state.sources = 1 << game.facts[network.foothold].subnet
    count_red_sessions(game, network.foothold, 1)
    raise_access(game, network.foothold, network.foothold_access)
    red.learn(game, network.red_knows)
    game.state.knows_service = False  # only an escalation tells red which service to stop
    if settings.red <= FREE:
        game.notes[network.foothold].exploited = game.notes[network.foothold].escalated = True


@rule
def step(game: GameRecords, action: Record) -> int:
    """Blue, green, red, and then blue's monitor. Gives the step's loss in tenths of a point."""
    state = game.state
    state.steps_taken += 1
    sensors.prepare_noise(state)
    verb, at, cost = blue.take_turn(game, action)
    found_malware = blue.act(game, verb, at, action.decoy)
    state.red_stayed = verb in (REMOVE, RESTORE) and game.hosts[at].red_sessions != 0
    scanned_by_green = play_green(game) if state.settings.green and state.crash == Crash.NONE else NOTHING
    if state.settings.red != SLEEPING and state.steps_taken > state.settings.red_delay and state.crash == Crash.NONE:
        play_red(game)
    if state.crash != Crash.NONE:
        state.over, state.red_succeeded, state.red_reward = True, False, 0
        clear_table(game)
        return 0

    for row in game.table:
        row.activity = QUIET
    if state.settings.false_alarm_rate:
        sensors.raise_false_alarms(game)
    if scanned_by_green != NOTHING:
        sensors.monitor(game, scanned_by_green)
    if state.red_verb == RedVerb.SCAN or state.red_verb == RedVerb.EXPLOIT:
        sensors.monitor(game, state.red_object)
    game.hosts[at].decoy_placed = False
    if found_malware:
        game.table[game.facts[at].row].compromise = PRIVILEGED_LEVEL

    state.confidentiality += state.confidentiality_rate
    state.availability += state.availability_rate
    state.action_cost += cost
    state.red_action_cost += INVALID_COST * state.red_invalid
    state.red_reward = state.confidentiality_rate + state.availability_rate - INVALID_COST * state.red_invalid
    state.over = state.steps_taken == state.settings.steps
    return state.confidentiality_rate + state.availability_rate + cost


@rule
def play_green(game: GameRecords) -> int:
    """Green sleeps or scans, with even odds. Gives the host that it scanned."""
    stream, targets = game.state.stream, game.network.green_targets
    at = targets[below(stream, len(targets))] if below(stream, 2) else NOTHING
    if at != NOTHING:
        image, decoys = game.images[game.facts[at].image], 0 if game.state.settings.rules == REPAIRED else ALL
        probe_ports(stream, image, game.hosts[at], game.ephemeral_ports[at], ALL, decoys)
    return at


@rule
def play_red(game: GameRecords) -> None:
    state, is_free = game.state, game.state.settings.red <= FREE
    if is_free:
        verb, at = free.choose(game)
        state.red_invalid = not free.is_valid(game, verb, at)
    else:
        verb, at = b_line.choose(game) if state.settings.red == B_LINE else meander.choose(game)
    if at == NOTHING:
        state.crash = Crash.RED_CHOOSING
        return
    state.red_verb, state.red_object, state.red_succeeded = verb, at, False
    if verb != RedVerb.SLEEP and not state.red_invalid:
        state.red_succeeded = red.act(game, verb, at)
        if is_free:
            free.note_outcome(game, verb, at)


@rule
def draw_addresses(game: GameRecords) -> None:
    """Each subnet gets a block as large as the largest needs, a part of that block, and an address for each host."""
    network, stream, scratch = game.network, game.state.stream, game.scratch
    sample(stream, 1 << (POOL_BITS - network.block_bits), network.subnets.count, scratch.blocks, scratch.pool)
    for index in range(network.subnets.count):
        subnet = game.subnets[index]
        part = below(stream, 1 << (network.block_bits - subnet.address_bits))
        first = (scratch.blocks[index] << network.block_bits) + (part << subnet.address_bits) + 1
        sample(stream, (1 << subnet.address_bits) - 2, subnet.hosts.count, scratch.offsets, scratch.pool)
        for member in range(subnet.hosts.count):
            game.hosts[game.lists[subnet.hosts.first + member]].address = first + scratch.offsets[member]


@rule
def list_addresses(game: GameRecords) -> None:
    """Red's addresses are in host order, but one to which an earlier host's process is bound comes before that host."""
    listed = 0
    for at in range(game.network.hosts.count):
        fixed_address = game.images[game.facts[at].image].fixed_address
        if fixed_address != NOTHING:
            for owner in range(at + 1, game.network.hosts.count):
                if game.hosts[owner].address == fixed_address:
                    listed = list_once(game.notes, listed, owner)
        listed = list_once(game.notes, listed, at)


@rule
def list_once(notes: Records, listed: int, at: int) -> int:
    if notes[at].listed:
        return listed
    notes[at].listed, notes[listed].listed_here = True, at
    return listed + 1


@rule
def clear_state(state: Record) -> None:
    state.steps_taken = state.confidentiality = state.availability = state.action_cost = 0
    state.confidentiality_rate = state.availability_rate = state.red_reward = state.red_action_cost = 0
    state.process_count = state.suspect_count = state.enterprise_sessions = state.restore_step = state.noise_key = 0
    state.known_subnets = state.swept_subnets = state.stage = state.planned_stages = 0
    state.over = state.red_succeeded = state.red_stayed = state.red_invalid = False
    state.crash, state.red_verb, state.red_object = Crash.NONE, RedVerb.SLEEP, 0


@rule
def clear_host(game: GameRecords, at: int) -> None:
    host, notes = game.hosts[at], game.notes[at]
    host.starting_process = host.first_suspect = NOTHING
    host.red_sessions, host.access, host.restored = 0, NO_ACCESS, False
    blue.wipe(host, game.ephemeral_ports[at])
    sensors.forget_traffic(host)
    notes.address_known = notes.name_known = notes.scanned = notes.listed = False
    notes.exploited = notes.escalated = notes.ever_exploited = False
    notes.answered = notes.service_seen = notes.impacted = False
    notes.open_ports = 0


@rule
def clear_table(game: GameRecords) -> None:
    for row in game.table:
        row.activity, row.compromise = QUIET, CLEAN
