"""From a ``Scenario`` to the fast engine's tables, or a refusal that names what it lacks."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.fast import records
from aces_gym.engines.fast.records import NOTHING, Record
from aces_gym.errors import UnsupportedError
from aces_gym.scenario import Host, Image, Process, Reveal, Scenario, action_table
from aces_gym.scenario.decoys import DECOYS
from aces_gym.scenario.model import LOSS_TENTHS, PRIVILEGED_USERS

_ADMINISTRATORS = {"linux": "root", "windows": "SYSTEM"}
_EXPLOIT_KINDS = ("smb", "rdp", "web", "web", "ssh", "sql", "smtp", "ftp")
_VULNERABLE_MAIL = "haraka 2.7.0"
_VERBS = {
    "sleep": records.WAIT,
    "monitor": records.WAIT,  # the automatic monitor has left it nothing to find
    "analyse": records.ANALYSE,
    "remove": records.REMOVE,
    "restore": records.RESTORE,
}
_DECOYS = dict(zip(DECOYS, records.DECOYS, strict=True))


def compile_network(scenario: Scenario) -> NDArray[np.void]:
    """An array of one NETWORK record."""
    if lacks := list(dict.fromkeys(_lacks(scenario))):
        raise UnsupportedError("the fast engine does not support " + "; ".join(lacks[:5]))
    return _Compiler(scenario).network


def _lacks(scenario: Scenario) -> Iterator[str]:
    sessions = _session_hosts(scenario)
    for count, limit, what in (
        (len(scenario.hosts), records.MAX_HOSTS, "hosts"),
        (len(scenario.subnets), records.MAX_SUBNETS, "subnets"),
        (len(sessions), records.MAX_SESSIONS, "starting sessions"),
    ):
        if count > limit:
            yield f"more than {limit} {what}"
    if "misinform" in scenario.blue.verbs:
        yield "the action misinform"
    if scenario.red.foothold.user not in PRIVILEGED_USERS:
        yield "a foothold that is neither root nor SYSTEM"
    memberships = Counter(host for subnet in scenario.subnets for host in subnet.hosts)
    for host in scenario.hosts:
        image = host.image
        if memberships[host.name] > 1:
            yield f"a host in several subnets ({host.name})"
        if len(image.processes) + len(image.idle_pids) + sessions.count(host.name) > records.MAX_STARTING_PIDS:
            yield f"more than {records.MAX_STARTING_PIDS} processes on a host ({host.name})"
        if sum(len(process.ports) for process in image.processes) > records.MAX_PORTS:
            yield f"more than {records.MAX_PORTS} open ports (image {image.name})"
        if len(_fixed_addresses(image)) > 1:
            yield f"processes bound to several fixed addresses (image {image.name})"
        if (mail := _victim(image, records.SMTP)) and mail.version != _VULNERABLE_MAIL:
            yield f"a mail server other than {_VULNERABLE_MAIL} (image {image.name})"


class _Compiler:
    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        self.hosts = {host.name: host for host in scenario.hosts}
        self.index = {None: NOTHING} | {name: index for index, name in enumerate(self.hosts)}
        self.subnet_of = {host: index for index, subnet in enumerate(scenario.subnets) for host in subnet.hosts}
        self.rows = {host.name: row for row, host in enumerate(host for host in scenario.hosts if host.watched)}
        self.network = np.zeros(1, records.NETWORK)
        record = self.network[0]
        self.write_sides(record)
        self.write_subnets(record)
        self.write_actions(record)
        for facts, host in zip(record["hosts"], scenario.hosts, strict=False):
            self.write_host(facts, host)
            _write_image(facts, host.image)

    def write_sides(self, record: Record) -> None:
        red, green = self.scenario.red, self.scenario.green
        record["foothold"] = self.index[red.foothold.host]
        record["foothold_access"] = _access(self.hosts[red.foothold.host].image, red.foothold.user)
        knows_entry = any(reveal.host == red.entry and reveal.subnet for reveal in red.knows)
        record["entry"] = self.index[red.entry] if knows_entry else NOTHING
        record["target"] = self.index[red.target]
        self.write_reveals(record["red_knows"], red.knows)
        record["green_targets"] = [self.index[host] for host in green.targets] if green else NOTHING
        record["session_count"] = _fill(record["session_hosts"], [self.index[h] for h in _session_hosts(self.scenario)])

    def write_subnets(self, record: Record) -> None:
        subnets = self.scenario.subnets
        record["subnet_count"] = len(subnets)
        record["block_bits"] = max(subnet.address_bits for subnet in subnets)
        _fill(record["meander_subnets"], list(dict.fromkeys(self.subnet_of[host] for host in self.hosts)))
        source = subnets[self.subnet_of[self.scenario.red.foothold.host]].name
        for facts, subnet in zip(record["subnets"], subnets, strict=False):
            facts["closed"], facts["guarded"] = source in subnet.closed_to, source in subnet.guarded_from
            facts["address_bits"] = subnet.address_bits
            facts["host_count"] = _fill(facts["hosts"], [self.index[host] for host in subnet.hosts])

    def write_actions(self, record: Record) -> None:
        for index, (verb, host) in enumerate(action_table(self.scenario)):
            code, decoy = (records.DECOY, _DECOYS[verb]) if verb in _DECOYS else (_VERBS[verb], 0)
            valid = host is None or host in self.rows
            record["actions"][index] = (code if valid else records.INVALID, decoy, self.index[host] if host else 0)

    def write_host(self, facts: Record, host: Host) -> None:
        blue = self.scenario.blue
        facts["row"] = self.rows.get(host.name, NOTHING)
        facts["subnet"] = self.subnet_of[host.name]
        facts["confidentiality"] = LOSS_TENTHS[host.confidentiality]
        facts["availability"] = LOSS_TENTHS[host.availability]
        facts["enterprise"], facts["operational"] = "enterprise" in host.roles, "operational" in host.roles
        facts["enterprise_like"] = "enterprise" in host.roles or "enterprise_like" in host.roles
        facts["monitored"] = any(sensor.host == host.name for sensor in blue.sensors)
        users = [session.user for session in (blue.server, *blue.sensors) if session.host == host.name]
        facts["blue_sessions"] = _fill(facts["blue_session_privileged"], [user in PRIVILEGED_USERS for user in users])

        self.write_reveals(facts["reveals"], host.reveals)
        revealed = {reveal.host: reveal for reveal in host.reveals}
        facts["reveals_own_subnet"] = host.name in revealed and revealed[host.name].subnet
        facts["reveals_target"] = self.scenario.red.target in revealed
        # An escalation reports the host itself first, with or without its address.
        reported = [host.name, *sorted(revealed, key=self.index.__getitem__)]
        pivot = next((name for name in reported if "enterprise" in self.hosts[name].roles), None)
        facts["b_line_pivot"] = self.index[pivot] if pivot in revealed else NOTHING

    def write_reveals(self, record: Record, reveals: tuple[Reveal, ...]) -> None:
        record["count"] = _fill(record["hosts"], [(self.index[r.host], r.subnet, r.name) for r in reveals])
        record["service"] = any(r.service and self.hosts[r.host].image.service_pid is not None for r in reveals)


def _write_image(facts: Record, image: Image) -> None:
    ports = [port for process in image.processes for port in process.ports]
    facts["port_count"] = _fill(facts["ports"], ports)
    facts["open_ports"] = sum(1 << exploit for exploit, port in enumerate(records.EXPLOIT_PORTS) if port in ports)
    facts["possible_decoys"] = sum(1 << _DECOYS[verb] for verb, decoy in DECOYS.items() if decoy.fits(image))
    facts["smb_patched"] = image.smb_patched
    facts["service_pid"] = NOTHING if image.service_pid is None else min(image.service_pid, records.PIDS)
    facts["fixed_address"] = next(iter(_fixed_addresses(image)), NOTHING)
    for pid in (*image.idle_pids, *(process.pid for process in image.processes)):
        if pid < records.PIDS:
            facts["image_pids"][pid >> 3] |= 1 << (pid & 7)
    for exploit in records.EXPLOITS:
        if victim := _victim(image, exploit):
            facts["exposed"][exploit] = True
            facts["yields"][exploit] = _access(image, _shell_user(image, exploit, victim))


def _victim(image: Image, exploit: int) -> Process | None:
    kind, port = _EXPLOIT_KINDS[exploit], records.EXPLOIT_PORTS[exploit]
    return next((process for process in image.processes if process.kind == kind and port in process.ports), None)


def _shell_user(image: Image, exploit: int, victim: Process) -> str | None:
    """Who red becomes through this exploit, or None if it fails."""
    if exploit == records.SSH:
        return next((account.name for account in image.accounts if account.weak_password), None)
    if exploit == records.SMB and (image.os != "windows" or image.smb_patched):
        return None
    return None if victim.kind == "web" and not victim.file_inclusion else victim.user


def _access(image: Image, user: str | None) -> int:
    if user in PRIVILEGED_USERS:
        return records.ADMINISTRATOR if user == _ADMINISTRATORS[image.os] else records.PRIVILEGED
    return records.NO_ACCESS if user is None else records.USER


def _fixed_addresses(image: Image) -> set[int]:
    return {process.fixed_address for process in image.processes if process.fixed_address is not None}


def _session_hosts(scenario: Scenario) -> list[str]:
    blue = [session.host for session in (scenario.blue.server, *scenario.blue.sensors)]
    return [*blue, *(scenario.green.sessions if scenario.green else ()), scenario.red.foothold.host]


def _fill(array: Record, values: Sequence[object]) -> int:
    """Write ``values`` at the start of ``array``, and give their number."""
    array[: len(values)] = np.array(values, array.dtype)
    return len(values)
