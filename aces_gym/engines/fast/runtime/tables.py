"""From scenarios to the fast engine's tables, or a refusal that names what it lacks."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from aces_gym.engines.fast import records
from aces_gym.engines.fast.records import NOTHING, Record, Tables
from aces_gym.errors import UnsupportedError
from aces_gym.scenario import Host, Image, Reveal, Scenario, Subnet, action_table
from aces_gym.scenario.decoys import DECOYS
from aces_gym.scenario.exploits import EXPLOITS, VULNERABLE_MAIL, shell_user, victim
from aces_gym.scenario.model import PRIVILEGED_USERS, Verb, loss_tenths

_ADMINISTRATORS = {"linux": "root", "windows": "SYSTEM"}
_VERBS = {
    "sleep": records.WAIT,
    "monitor": records.WAIT,  # the automatic monitor has left it nothing to find
    "analyse": records.ANALYSE,
    "remove": records.REMOVE,
    "restore": records.RESTORE,
}
_DECOYS = dict(zip(DECOYS, records.DECOYS, strict=True))

Span = tuple[int, int]


def compile_networks(scenarios: Sequence[Scenario]) -> Tables:
    rows = _Rows()
    for number, scenario in enumerate(scenarios):
        if lacks := list(dict.fromkeys(_lacks(scenario))):
            where = f", in network {number} of the list" if len(scenarios) > 1 else ""
            raise UnsupportedError("the fast engine does not support " + "; ".join(lacks[:5]) + where)
        rows.networks.append(_Compiler(scenario, rows).network())
    return Tables(
        networks=np.array(rows.networks, records.NETWORK),
        facts=np.array(rows.facts, records.HOST_FACTS),
        subnets=np.array(rows.subnets, records.SUBNET_FACTS),
        images=np.frombuffer(bytearray().join(map(_image_record, rows.images)), records.IMAGE),
        reveals=np.array(rows.reveals, records.REVEAL),
        port_ranges=np.array(rows.port_ranges, records.PORT_RANGE),
        actions=np.array(rows.actions, records.ACTION),
        lists=np.array(rows.lists, np.int16),
    )


def _lacks(scenario: Scenario) -> Iterator[str]:
    sessions = Counter(_session_hosts(scenario))
    for count, limit, what in (
        (len(scenario.hosts), records.MAX_HOSTS, "hosts"),
        (len(scenario.subnets), records.MAX_SUBNETS, "subnets"),
        (sessions.total(), records.MAX_SESSIONS, "starting sessions"),
    ):
        if count > limit:
            yield f"more than {limit} {what}"
    if "misinform" in scenario.blue.verbs:
        yield "the action misinform"
    if scenario.red.foothold.user not in PRIVILEGED_USERS:
        yield "a foothold that is neither root nor SYSTEM"
    memberships = Counter(host for subnet in scenario.subnets for host in subnet.hosts)
    for host in scenario.hosts:
        if memberships[host.name] > 1:
            yield f"a host in several subnets ({host.name})"
        if len(host.image.processes) + len(host.image.idle_pids) + sessions[host.name] > records.MAX_STARTING_PIDS:
            yield f"more than {records.MAX_STARTING_PIDS} processes on a host ({host.name})"
    for image in _images(scenario).values():
        if sum(len(process.ports) for process in image.processes) > records.MAX_PORTS:
            yield f"more than {records.MAX_PORTS} open ports (image {image.name})"
        if len(_fixed_addresses(image)) > 1:
            yield f"processes bound to several fixed addresses (image {image.name})"
        if (mail := victim(image, records.EXPLOIT_PORTS[records.SMTP])) and mail.version != VULNERABLE_MAIL:
            yield f"a mail server other than {VULNERABLE_MAIL} (image {image.name})"


class _Rows:
    """The tables, while they grow. Networks share equal images and equal tables of actions."""

    def __init__(self) -> None:
        self.networks: list[Record] = []
        self.facts: list[Record] = []
        self.subnets: list[Record] = []
        self.reveals: list[Record] = []
        self.port_ranges: list[Record] = []
        self.actions: list[Record] = []
        self.lists: list[int] = []
        self.images: dict[Image, int] = {}
        self.action_spans: dict[object, Span] = {}


class _Compiler:
    """Adds one network to the tables."""

    def __init__(self, scenario: Scenario, rows: _Rows) -> None:
        self.scenario, self.rows = scenario, rows
        self.hosts = {host.name: host for host in scenario.hosts}
        self.index = {None: NOTHING} | {name: index for index, name in enumerate(self.hosts)}
        self.subnet_of = {host: index for index, subnet in enumerate(scenario.subnets) for host in subnet.hosts}
        self.subnet_index = {subnet.name: index for index, subnet in enumerate(scenario.subnets)}
        self.row_of = {host.name: row for row, host in enumerate(host for host in scenario.hosts if host.watched)}
        self.image_of = {name: rows.images.setdefault(one, len(rows.images)) for name, one in _images(scenario).items()}
        self.monitored = {sensor.host for sensor in scenario.blue.sensors}
        self.blue_sessions: dict[str, list[bool]] = {name: [] for name in self.hosts}
        for session in (scenario.blue.server, *scenario.blue.sensors):
            self.blue_sessions[session.host].append(session.user in PRIVILEGED_USERS)

    def network(self) -> Record:
        scenario, red, rows = self.scenario, self.scenario.red, self.rows
        knows_entry = any(reveal.host == red.entry and reveal.subnet for reveal in red.knows)
        return _row(
            records.NETWORK,
            hosts=_added(rows.facts, map(self.host, scenario.hosts)),
            subnets=_added(rows.subnets, map(self.subnet, scenario.subnets)),
            actions=self.actions(),
            foothold=self.index[red.foothold.host],
            foothold_access=_access(self.hosts[red.foothold.host].image, red.foothold.user),
            entry=self.index[red.entry] if knows_entry else NOTHING,
            target=self.index[red.target],
            green_targets=[self.index[host] for host in scenario.green.targets] if scenario.green else NOTHING,
            block_bits=max(subnet.address_bits for subnet in scenario.subnets),
            meander_subnets=_added(rows.lists, dict.fromkeys(self.subnet_of[host] for host in self.hosts)),
            session_hosts=_added(rows.lists, [self.index[host] for host in _session_hosts(scenario)]),
            red_knows=self.reveals(red.knows),
        )

    def subnet(self, subnet: Subnet) -> Record:
        filtered = [one.source for one in subnet.filters]
        ranges = [(self.subnet_index[one.source], *ports) for one in subnet.filters for ports in one.ranges]
        return _row(
            records.SUBNET_FACTS,
            open_to=~self.subnet_bits([*subnet.closed_to, *subnet.guarded_from, *filtered]),
            guarded_from=self.subnet_bits(subnet.guarded_from),
            filtered_from=self.subnet_bits(filtered),
            port_ranges=_added(self.rows.port_ranges, ranges),
            address_bits=subnet.address_bits,
            hosts=_added(self.rows.lists, [self.index[host] for host in subnet.hosts]),
        )

    def subnet_bits(self, names: Iterable[str]) -> int:
        bits = sum(1 << self.subnet_index[name] for name in names)
        return bits - (bits >> 63 << 64)  # as a signed word

    def actions(self) -> Span:
        spans, key = self.rows.action_spans, (self.scenario.blue.verbs, *(name in self.row_of for name in self.hosts))
        if key not in spans:
            spans[key] = _added(self.rows.actions, [self.action(*action) for action in action_table(self.scenario)])
        return spans[key]

    def action(self, verb: Verb, host: str | None) -> Record:
        code, decoy = (records.DECOY, _DECOYS[verb]) if verb in _DECOYS else (_VERBS[verb], 0)
        valid = host is None or host in self.row_of
        return code if valid else records.INVALID, decoy, self.index[host] if host else 0

    def host(self, host: Host) -> Record:
        revealed = {reveal.host: reveal for reveal in host.reveals}
        # An escalation reports the host itself first, with or without its address.
        reported = [host.name, *sorted(revealed, key=self.index.__getitem__)]
        pivot = next((name for name in reported if "enterprise" in self.hosts[name].roles), None)
        return _row(
            records.HOST_FACTS,
            image=self.image_of[host.image.name],
            row=self.row_of.get(host.name, NOTHING),
            subnet=self.subnet_of[host.name],
            confidentiality=loss_tenths(host.confidentiality),
            availability=loss_tenths(host.availability),
            monitored=host.name in self.monitored,
            enterprise="enterprise" in host.roles,
            enterprise_like="enterprise" in host.roles or "enterprise_like" in host.roles,
            operational="operational" in host.roles,
            reveals_own_subnet=host.name in revealed and revealed[host.name].subnet,
            reveals_target=self.scenario.red.target in revealed,
            b_line_pivot=self.index[pivot] if pivot in revealed else NOTHING,
            blue_sessions=_added(self.rows.lists, self.blue_sessions[host.name]),
            reveals=self.reveals(host.reveals),
        )

    def reveals(self, reveals: tuple[Reveal, ...]) -> Span:
        return _added(self.rows.reveals, map(self.reveal, reveals))

    def reveal(self, reveal: Reveal) -> Record:
        service = reveal.service and self.hosts[reveal.host].image.service_pid is not None
        return self.index[reveal.host], reveal.subnet, reveal.name, service


@lru_cache(maxsize=256)
def _image_record(image: Image) -> bytes:
    facts: Record = np.zeros(1, records.IMAGE)[0]
    ports = [port for process in image.processes for port in process.ports]
    facts["port_count"], facts["ports"][: len(ports)] = len(ports), ports
    facts["open_ports"] = sum(1 << exploit for exploit, port in enumerate(records.EXPLOIT_PORTS) if port in ports)
    facts["possible_decoys"] = sum(1 << _DECOYS[verb] for verb, decoy in DECOYS.items() if decoy.fits(image))
    facts["smb_patched"] = image.smb_patched
    facts["service_pid"] = NOTHING if image.service_pid is None else min(image.service_pid, records.PIDS)
    facts["fixed_address"] = next(iter(_fixed_addresses(image)), NOTHING)
    for pid in (*image.idle_pids, *(process.pid for process in image.processes)):
        if pid < records.PIDS:
            facts["pids"][pid >> 3] |= 1 << (pid & 7)
    for exploit, port in enumerate(EXPLOITS):
        facts["exposed"][exploit] = victim(image, port) is not None
        facts["yields"][exploit] = _access(image, shell_user(image, port))
    return bytes(facts.tobytes())


def _access(image: Image, user: str | None) -> int:
    if user in PRIVILEGED_USERS:
        return records.ADMINISTRATOR if user == _ADMINISTRATORS[image.os] else records.PRIVILEGED
    return records.NO_ACCESS if user is None else records.USER


def _fixed_addresses(image: Image) -> set[int]:
    return {process.fixed_address for process in image.processes if process.fixed_address is not None}


def _session_hosts(scenario: Scenario) -> list[str]:
    blue = [session.host for session in (scenario.blue.server, *scenario.blue.sensors)]
    return [*blue, *(scenario.green.sessions if scenario.green else ()), scenario.red.foothold.host]


def _images(scenario: Scenario) -> dict[str, Image]:
    return {host.image.name: host.image for host in scenario.hosts}


def _row(record: np.dtype[np.void], **fields: object) -> Record:
    return tuple(map(fields.__getitem__, record.names or ()))


def _added(table: list[Any], rows: Iterable[Any]) -> Span:
    first = len(table)
    table.extend(rows)
    return first, len(table) - first
