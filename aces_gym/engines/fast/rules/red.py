"""Red's actions. Each gives whether it succeeded."""

import numpy as np

from aces_gym.engines.fast.records import (
    ADMINISTRATOR,
    EXPLOIT_PORTS,
    EXPLOITS,
    FTP,
    HTTP,
    HTTPS,
    LEADERBOARD,
    NO_ACCESS,
    NOTHING,
    PRIVILEGED,
    RDP,
    REPAIRED,
    SHELL,
    SMB,
    SMTP,
    SQL,
    SSH,
    GameRecords,
    Record,
)
from aces_gym.engines.fast.rules.blue import suspect_pid
from aces_gym.engines.fast.rules.firewall import admits_sweep, filter_admits, is_open
from aces_gym.engines.fast.rules.hosts import (
    ALL,
    count_red_sessions,
    ephemeral_port,
    has_bit,
    log_connection,
    probe_ports,
    raise_access,
    start_process,
)
from aces_gym.engines.fast.rules.prefetch import prefetch_ports
from aces_gym.engines.fast.rules.stream import below, fraction
from aces_gym.engines.jit import rule
from aces_gym.engines.protocol import RedVerb

FAVOURITE_PROBABILITY = 0.75
DETECTION_PROBABILITY = 0.95
PASSWORD_GUESSES = 10
PREFERENCE = (FTP, SMTP, SQL, HTTPS, HTTP, SMB, RDP, SSH)


def _options(ports: int) -> list[int]:
    """The exploits that red considers for a set of open ports: its favourite, then the others in table order."""
    web = ports & (1 << HTTP | 1 << HTTPS)
    options = [exploit for exploit in EXPLOITS if ports >> exploit & 1 and (exploit != SQL or web)]
    favourite = min(options, key=PREFERENCE.index, default=None)
    return sorted(options, key=lambda exploit: exploit != favourite)


_PORT_SETS = [_options(ports) for ports in range(1 << len(EXPLOITS))]
_OPTION_COUNTS = np.array([len(options) for options in _PORT_SETS], np.int8)
_OPTIONS = np.array([options + [0] * (len(EXPLOITS) - len(options)) for options in _PORT_SETS], np.int8)


@rule
def act(game: GameRecords, verb: int, at: int) -> bool:
    if verb == RedVerb.EXPLOIT:
        return exploit(game, at)
    if verb == RedVerb.IMPACT:
        return impact(game, at)
    if verb == RedVerb.ESCALATE:
        return escalate(game, at)
    if verb == RedVerb.SCAN:
        return scan(game, at)
    return sweep(game, at)


@rule
def sweep(game: GameRecords, subnet: int) -> bool:
    if not admits_sweep(game, subnet):
        return False
    hosts = game.subnets[subnet].hosts
    for index in range(hosts.count):
        game.notes[game.lists[hosts.first + index]].address_known = True
    return True


@rule
def scan(game: GameRecords, at: int) -> bool:
    """Succeeds even if the firewall drops it."""
    facts, host, notes = game.facts[at], game.hosts[at], game.notes[at]
    image, ports, exploits = game.images[facts.image], ALL, ALL
    if not is_open(game, facts.subnet):
        ports = exploits = 0
        for index in range(image.port_count):
            ports |= filter_admits(game, facts.subnet, image.ports[index]) << index
        for method in range(len(EXPLOIT_PORTS)):
            exploits |= filter_admits(game, facts.subnet, EXPLOIT_PORTS[method]) << method
    game.state.scan_found_ports = probe_ports(game.state.stream, image, host, game.ephemeral_ports[at], ports, exploits)
    if game.state.scan_found_ports:
        remembered = notes.open_ports if game.state.settings.rules == LEADERBOARD else 0
        notes.open_ports = remembered | ((image.open_ports | host.decoy_ports) & exploits)
    return True


@rule
def exploit(game: GameRecords, at: int) -> bool:
    """Red chooses by the ports of its last scan, which may be gone by now."""
    facts, ports = game.facts[at], game.notes[at].open_ports
    count = _OPTION_COUNTS[ports]
    if count == 0:
        return False
    choice = 0
    if count > 1:
        other = 1 + int(fraction(game.state.stream) * (count - 1))
        choice = 0 if fraction(game.state.stream) < FAVOURITE_PROBABILITY else other
    method = _OPTIONS[ports, choice]
    if not is_open(game, facts.subnet) and not filter_admits(game, facts.subnet, EXPLOIT_PORTS[method]):
        return False
    if not game.images[facts.image].exposed[method] and not has_bit(game.hosts[at].decoy_ports, method):
        return False
    return guess_password(game, at) if method == SSH else attack_service(game, at, method)


@rule
def guess_password(game: GameRecords, at: int) -> bool:
    """Leaves no file and no suspect pid, so neither analyse nor remove finds the session."""
    host, access = game.hosts[at], game.images[game.facts[at].image].yields[SSH]
    prefetch_ports(game.state.stream, game.ephemeral_ports[game.network.foothold], 2 * PASSWORD_GUESSES)
    for _ in range(PASSWORD_GUESSES):
        ephemeral_port(game, game.network.foothold)
        log_connection(host, EXPLOIT_PORTS[SSH])
    if access == NO_ACCESS:
        return False
    open_shell(game, at, access)
    ephemeral_port(game, at)
    log_connection(host, EXPLOIT_PORTS[SSH])
    return True


@rule
def attack_service(game: GameRecords, at: int, method: int) -> bool:
    facts, host = game.facts[at], game.hosts[at]
    image = game.images[facts.image]
    prefetch_ports(game.state.stream, game.ephemeral_ports[at], 4)
    ephemeral_port(game, at)
    log_connection(host, EXPLOIT_PORTS[method])
    if not image.exposed[method]:
        resists = (method == SMB and image.smb_patched) or (method == SMTP and not host.haraka_decoy_outdated)
        if not resists:  # a decoy that seems to give way logs the attack
            log_connection(host, EXPLOIT_PORTS[method])
        return False
    version_lost = method == SMTP and host.restored and game.state.settings.rules == LEADERBOARD
    if image.yields[method] == NO_ACCESS or version_lost:
        return False
    port = ephemeral_port(game, at)
    host.has_malware = True
    pid = open_shell(game, at, image.yields[method])
    if fraction(game.state.stream) < DETECTION_PROBABILITY and facts.monitored:
        log_connection(host, port)
        host.reverse_shell_seen = True
        suspect_pid(game, at, pid)
    return True


@rule
def open_shell(game: GameRecords, at: int, access: int) -> int:
    count_red_sessions(game, at, 1)
    raise_access(game, at, access)
    game.notes[at].name_known = True
    return start_process(game, at, SHELL, access >= PRIVILEGED)


@rule
def escalate(game: GameRecords, at: int) -> bool:
    host = game.hosts[at]
    if host.red_sessions == 0:
        return False
    if host.access == NO_ACCESS:
        newer_shells = host.red_sessions - 1 - below(game.state.stream, host.red_sessions)
        slot = host.newest_process
        while game.processes[slot].kind != SHELL or newer_shells > 0:
            newer_shells -= game.processes[slot].kind == SHELL
            slot = game.processes[slot].older
        game.processes[slot].privileged = True
        host.has_malware = True
        raise_access(game, at, ADMINISTRATOR)
    learn(game, game.facts[at].reveals)
    return True


@rule
def learn(game: GameRecords, reveals: Record) -> None:
    for index in range(reveals.count):
        reveal = game.reveals[reveals.first + index]
        game.state.knows_service |= reveal.service
        game.notes[reveal.host].address_known = True
        game.notes[reveal.host].name_known |= reveal.name
        if reveal.subnet:
            game.state.known_subnets |= 1 << game.facts[reveal.host].subnet


@rule
def impact(game: GameRecords, at: int) -> bool:
    """Unless the rules are repaired, any session will do. Without a privileged one, CybORG first draws which."""
    facts, host, is_repaired = game.facts[at], game.hosts[at], game.state.settings.rules == REPAIRED
    if host.red_sessions == 0 or (is_repaired and host.access == NO_ACCESS):
        return False
    if host.access == NO_ACCESS:
        below(game.state.stream, host.red_sessions)
    if not game.state.knows_service or game.images[facts.image].service_pid == NOTHING:
        return False
    # CybORG's restore loses the service's pid: impact still reports success, but stops nothing ever again.
    if (is_repaired or not host.restored) and not host.service_stopped:
        host.service_stopped = True
        game.state.availability_rate += facts.availability
    return True
