"""Blue's actions."""

from aces_gym.engines.fast.records import (
    ADMINISTRATOR,
    ANALYSE,
    CLEAN,
    DECOY,
    DECOY_EXPLOITS,
    DECOY_NEEDS,
    FEMITTER,
    HARAKA,
    INVALID,
    LEADERBOARD,
    NO_ACCESS,
    NOTHING,
    REMOVE,
    REPAIRED,
    RESTORE,
    SHELL,
    UNKNOWN,
    VSFTPD,
    WAIT,
    GameRecords,
    Record,
    Records,
)
from aces_gym.engines.fast.rules.hosts import (
    count_red_sessions,
    draw_pid,
    find_process,
    forget_ephemeral_ports,
    has_bit,
    start_process,
)
from aces_gym.engines.fast.rules.stream import below
from aces_gym.engines.jit import rule
from aces_gym.engines.protocol import Crash
from aces_gym.scenario.actions import INVALID_COST


@rule
def take_turn(game: GameRecords, action: Record) -> tuple[int, int, int]:
    """Give the verb and the host of what blue does in this step, and its cost. A slow restore is paid at its start."""
    state, cost = game.state, 0
    if 0 < state.restore_step < state.settings.restore_steps:
        state.restore_step += 1
    elif action.verb == RESTORE:
        state.restore_step, state.restoring, cost = 1, action.host, state.settings.restore_cost
    else:
        state.restore_step = 0
        cost = state.settings.decoy_cost * (action.verb == DECOY) + INVALID_COST * (action.verb == INVALID)
        return action.verb, action.host, cost
    return RESTORE if state.restore_step == state.settings.restore_steps else WAIT, state.restoring, cost


@rule
def act(game: GameRecords, verb: int, at: int, decoy: int) -> bool:
    """Gives whether an analysis found malware. Any shell's file counts, even after the shell is removed."""
    if verb in (WAIT, INVALID):
        return False
    facts = game.facts[at]
    row = game.table[facts.row]
    # The table takes both actions on trust, whatever they achieve.
    if verb == RESTORE:
        row.compromise = CLEAN
    elif verb == REMOVE and row.compromise != CLEAN:
        row.compromise = UNKNOWN
    if facts.blue_sessions.count == 0:
        return False
    session = facts.blue_sessions.first + below(game.state.stream, facts.blue_sessions.count)
    if verb == DECOY:
        place_decoy(game, at, decoy, game.lists[session] != 0)
    elif verb == REMOVE:
        remove(game, at)
    elif verb == RESTORE:
        restore(game, at)
    return verb == ANALYSE and game.hosts[at].has_malware


@rule
def place_decoy(game: GameRecords, at: int, decoy: int, privileged: bool) -> None:
    image, host = game.images[game.facts[at].image], game.hosts[at]
    # Vsftpd looks whether port 21 is free and then takes port 80, so it can be stacked without end.
    needed_port = DECOY_NEEDS[decoy]
    if not has_bit(image.possible_decoys, decoy) or has_bit(host.decoy_ports, needed_port):
        return
    below(game.state.stream, 1)  # CybORG chooses among one decoy
    is_repaired = game.state.settings.rules == REPAIRED
    if is_repaired and decoy == VSFTPD:  # an FTP server on port 21, which is what Femitter is on Windows
        decoy = FEMITTER
    pid = start_process(game, at, decoy, privileged or decoy == FEMITTER)
    if host.decoy_service_pids[decoy] == 0:
        host.decoy_service_pids[decoy] = pid
    if decoy == HARAKA:
        host.haraka_decoy_outdated = True
    host.decoys[decoy] += 1
    host.decoy_count += 1
    host.decoy_ports |= 1 << DECOY_EXPLOITS[decoy]
    host.decoy_placed = not is_repaired


@rule
def remove(game: GameRecords, at: int) -> None:
    """Kill every unprivileged process whose pid was ever suspect here. A decoy may have come by such a pid."""
    host = game.hosts[at]
    suspect = host.first_suspect
    while suspect != NOTHING and game.state.crash == Crash.NONE:
        slot = find_process(host, game.processes, game.suspects[suspect].pid)
        if slot != NOTHING and not game.processes[slot].privileged:
            kill(game, at, slot)
        suspect = game.suspects[suspect].later


@rule
def kill(game: GameRecords, at: int, slot: int) -> None:
    image, host, process = game.images[game.facts[at].image], game.hosts[at], game.processes[slot]
    if game.state.settings.rules == REPAIRED:  # a pid that comes again harms nothing but a shell
        if process.kind == SHELL:
            unlink(host, game.processes, slot)
            count_red_sessions(game, at, -1)
        return
    unlink(host, game.processes, slot)
    is_service = process.pid == image.service_pid and not host.restored
    for pid in host.decoy_service_pids:
        is_service |= pid == process.pid
    if process.kind == SHELL and is_service:
        game.state.crash = Crash.BLUE_ACTING
    elif process.kind == SHELL:
        count_red_sessions(game, at, -1)
    elif is_service:  # it comes back under a new pid
        process.pid = draw_pid(game.state.stream, image, host, game.processes)
        process.older, host.newest_process = host.newest_process, slot
        if process.kind == HARAKA and game.state.settings.rules == LEADERBOARD:
            host.haraka_decoy_outdated = False
    else:
        host.decoys[process.kind] -= 1
        host.decoy_count -= 1
        host.decoy_ports = 0
        for decoy in range(len(DECOY_EXPLOITS)):
            if host.decoys[decoy]:
                host.decoy_ports |= 1 << DECOY_EXPLOITS[decoy]


@rule
def unlink(host: Record, processes: Records, slot: int) -> None:
    if host.newest_process == slot:
        host.newest_process = processes[slot].older
        return
    newer = host.newest_process
    while processes[newer].older != slot:
        newer = processes[newer].older
    processes[newer].older = processes[slot].older


@rule
def restore(game: GameRecords, at: int) -> None:
    """Back to the image, without decoys. Red keeps its foothold, and blue its list of suspects."""
    facts, host, state = game.facts[at], game.hosts[at], game.state
    is_foothold = at == game.network.foothold
    count_red_sessions(game, at, is_foothold - host.red_sessions)
    kept_access = game.network.foothold_access if is_foothold else NO_ACCESS
    if host.access == ADMINISTRATOR and kept_access != ADMINISTRATOR:
        state.confidentiality_rate -= facts.confidentiality
    if host.service_stopped:
        state.availability_rate -= facts.availability
    host.access, host.restored = kept_access, True
    wipe(host, game.ephemeral_ports[at])


@rule
def wipe(host: Record, ephemeral_ports: Record) -> None:
    host.newest_process = host.starting_process
    host.has_malware = host.service_stopped = False
    host.decoy_ports = host.decoy_count = 0
    for decoy in range(len(DECOY_EXPLOITS)):
        host.decoys[decoy] = host.decoy_service_pids[decoy] = 0
    forget_ephemeral_ports(host, ephemeral_ports)


@rule
def suspect_pid(game: GameRecords, at: int, pid: int) -> None:
    host, slot = game.hosts[at], game.state.suspect_count
    game.state.suspect_count += 1
    game.suspects[slot].pid, game.suspects[slot].later = pid, NOTHING
    if host.first_suspect == NOTHING:
        host.first_suspect = slot
    else:
        game.suspects[host.last_suspect].later = slot
    host.last_suspect = slot
