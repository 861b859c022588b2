"""A host's services, processes and ports."""

from aces_gym.cage4.engine.records import APACHE_DECOY, EPHEMERAL_PORTS, NOTHING, SERVICE_PORTS
from aces_gym.cage4.engine.rules.stream import below
from aces_gym.cage4.scenario import SLOTS
from aces_gym.engines.arrays import Record, Records
from aces_gym.engines.jit import rule, subroutine


@rule
def zone_of(at: int) -> int:
    return at // SLOTS


@rule
def take_bit(bits: Records, index: int) -> bool:
    """Set a bit, and give whether it was clear."""
    was_clear = not bits[index >> 3] >> (index & 7) & 1
    bits[index >> 3] |= 1 << (index & 7)
    return was_clear


@subroutine
def start_afresh(game: Record, at: int) -> None:
    """Make a host as it was generated. Blue's suspects stay."""
    host = game.hosts[at]
    host.service_count = host.starting_service_count
    for index in range(host.service_count):
        host.services[index], host.reliability[index] = host.starting_services[index], 100
    host.service_stopped = host.exploit_file = host.escalation_file = False
    host.oldest_process = host.newest_process = host.newest_vsftpd = NOTHING
    host.decoys = 0
    for index in range(EPHEMERAL_PORTS // 8):
        game.used_ports[at, index] = 0


@subroutine
def find_service(host: Record, kind: int) -> int:
    """Its index among the running services, or NOTHING."""
    for index in range(host.service_count):
        if host.services[index] == kind:
            return index
    return NOTHING


@subroutine
def real_service_count(host: Record) -> int:
    count = 0
    for index in range(host.service_count):
        count += host.services[index] < APACHE_DECOY
    return count


@subroutine
def open_ports(host: Record) -> int:
    ports = 0
    for index in range(host.service_count):
        ports |= SERVICE_PORTS[host.services[index]]
    return ports


@rule
def draw_port(game: Record, at: int) -> None:
    """Take an ephemeral port. Its number decides nothing, but CybORG draws once more if it was used before."""
    if not take_bit(game.used_ports[at], below(game.stream, EPHEMERAL_PORTS)):
        take_bit(game.used_ports[at], below(game.stream, EPHEMERAL_PORTS))


@rule
def draw_pid_gap(game: Record) -> int:
    """How far a new pid lies above its host's highest."""
    return 1 + below(game.stream, 9)


@subroutine
def start_process(game: Record, at: int, kind: int) -> int:
    """Gives its index among the game's processes."""
    index = game.process_count
    game.process_count += 1
    game.processes[index].kind, game.processes[index].privileged = kind, False
    run_process(game, at, index)
    return index


@subroutine
def run_process(game: Record, at: int, index: int) -> None:
    """Give a process a new pid, and put it last on its host."""
    host, process = game.hosts[at], game.processes[index]
    if host.newest_process == NOTHING:
        highest, host.oldest_process = host.starting_pid, index
    else:
        highest = game.processes[host.newest_process].pid
        game.processes[host.newest_process].newer = index
    process.pid, process.newer, host.newest_process = highest + draw_pid_gap(game), NOTHING, index


@subroutine
def stop_process(game: Record, at: int, pid: int) -> int:
    """Stop the process with this pid, unless it is root's. Gives its index, or NOTHING."""
    host = game.hosts[at]
    older, index = NOTHING, host.oldest_process
    while index != NOTHING and game.processes[index].pid < pid:
        older, index = index, game.processes[index].newer
    if index == NOTHING or game.processes[index].pid != pid or game.processes[index].privileged:
        return NOTHING
    if older == NOTHING:
        host.oldest_process = game.processes[index].newer
    else:
        game.processes[older].newer = game.processes[index].newer
    if host.newest_process == index:
        host.newest_process = older
    return index
