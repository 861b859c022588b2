"""What happens on a host, whichever side causes it: processes, ports and traffic."""

from aces_gym.engines.fast.records import (
    ADMINISTRATOR,
    DECOY_EXPLOITS,
    EPHEMERAL_PORTS,
    EXPLOIT_PORTS,
    FIRST_EPHEMERAL_PORT,
    NOTHING,
    PIDS,
    PRIVILEGED,
    REPAIRED,
    GameRecords,
    Record,
    Records,
)
from aces_gym.engines.fast.rules.firewall import update_source
from aces_gym.engines.fast.rules.prefetch import prefetch_ports
from aces_gym.engines.fast.rules.stream import below
from aces_gym.engines.jit import routine, rule

ALL = -1  # as a set of bits


@rule
def has_bit(bits: int, index: int) -> bool:
    return (bits >> index) & 1 == 1


@rule
def find_process(host: Record, processes: Records, pid: int) -> int:
    slot = host.newest_process
    while slot != NOTHING and processes[slot].pid != pid:
        slot = processes[slot].older
    return slot


@routine
def draw_pid(stream: Record, image: Record, host: Record, processes: Records) -> int:
    while True:
        pid = below(stream, PIDS)
        in_image = has_bit(image.pids[pid >> 3], pid & 7) or (pid == image.service_pid and not host.service_stopped)
        if pid != 0 and not in_image and find_process(host, processes, pid) == NOTHING:
            return pid


@rule
def start_process(game: GameRecords, at: int, kind: int, privileged: bool) -> int:
    """Gives the new process's pid."""
    host, state = game.hosts[at], game.state
    process = game.processes[state.process_count]
    process.pid = draw_pid(state.stream, game.images[game.facts[at].image], host, game.processes)
    process.kind, process.privileged, process.older = kind, privileged, host.newest_process
    host.newest_process = state.process_count
    state.process_count += 1
    return process.pid


@rule
def count_red_sessions(game: GameRecords, at: int, change: int) -> None:
    game.hosts[at].red_sessions += change
    if game.facts[at].enterprise:
        game.state.enterprise_sessions += change
    if game.state.settings.rules == REPAIRED and change:
        update_source(game, game.facts[at].subnet)


@rule
def raise_access(game: GameRecords, at: int, access: int) -> None:
    host = game.hosts[at]
    if access >= PRIVILEGED and access > host.access:
        host.access = access
        if access == ADMINISTRATOR:
            game.state.confidentiality_rate += game.facts[at].confidentiality


@routine
def draw_ephemeral_port(stream: Record, host: Record, used: Record) -> int:
    """CybORG draws again if the host has used the port, but only once."""
    port = below(stream, EPHEMERAL_PORTS)
    if has_bit(used.words[port >> 6], port & 63):
        port = below(stream, EPHEMERAL_PORTS)
    used.words[port >> 6] |= 1 << (port & 63)
    host.used_ephemeral_ports = True
    return FIRST_EPHEMERAL_PORT + port


@rule
def ephemeral_port(game: GameRecords, at: int) -> int:
    return draw_ephemeral_port(game.state.stream, game.hosts[at], game.ephemeral_ports[at])


@rule
def forget_ephemeral_ports(host: Record, used: Record) -> None:
    if host.used_ephemeral_ports:
        host.used_ephemeral_ports = False
        for index in range(len(used.words)):
            used.words[index] = 0


@rule
def log_connection(host: Record, port: int) -> None:
    host.connections += 1
    seen = host.distinct_ports
    if seen == 0 or (seen == 1 and port != host.first_ports[0]):
        host.first_ports[seen] = port
        host.distinct_ports += 1
    elif seen == 2 and port != host.first_ports[0] and port != host.first_ports[1]:
        host.distinct_ports = 3


@routine
def probe_ports(stream: Record, image: Record, host: Record, used: Record, ports: int, decoy_ports: int) -> bool:
    """Scan a host, for green or red: one connection to each port of each process. Gives whether there was any.

    Only those get through that have a bit in ``ports``, by the image's list, or in ``decoy_ports``, by exploit.
    """
    prefetch_ports(stream, used, 12)
    before = host.connections
    for index in range(image.port_count):
        if has_bit(ports, index):
            log_connection(host, image.ports[index])
    decoy, remaining = 0, host.decoy_count
    while remaining:
        if host.decoys[decoy] and has_bit(decoy_ports, DECOY_EXPLOITS[decoy]):
            log_connection(host, EXPLOIT_PORTS[DECOY_EXPLOITS[decoy]])
            host.connections += host.decoys[decoy] - 1
        remaining -= host.decoys[decoy]
        decoy += 1
    for _ in range(host.connections - before):
        draw_ephemeral_port(stream, host, used)
    return host.connections > before
