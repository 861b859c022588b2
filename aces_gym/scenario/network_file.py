"""Reads the short network file: subnets, hosts and firewalls, under the user's own names."""

import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import yaml
from pydantic import ValidationError

from aces_gym.errors import suggestion
from aces_gym.files.nodes import NodeReader
from aces_gym.files.validation import Place, described
from aces_gym.files.yaml_file import YamlFile
from aces_gym.scenario.builtin import CAGE2
from aces_gym.scenario.images import CATALOGUE
from aces_gym.scenario.model import (
    MAX_HOSTS,
    MAX_PORT,
    Blue,
    Green,
    Host,
    Image,
    PortFilter,
    Red,
    Reveal,
    Role,
    Scenario,
    Session,
    Subnet,
    Wording,
    checked_value,
)
from aces_gym.scenario.settings import SETTINGS, Settings, check_label
from aces_gym.scenario.typed import parse_count, parse_number, parse_setting

KEY = "network"  # by which such a file is known
_KEYS = (KEY, "foothold", "target", "subnets", *SETTINGS)
_HOST_KEYS = ("image", "confidentiality", "availability", "count", "reveals")
_DEFAULTS: dict[str, Any] = {"rules": "repaired", "red": "pathfinder"}
_NAME = re.compile(r"[a-z0-9][a-z0-9_-]{0,59}")  # with room for a number
_SERVICE_PID = 2043  # which no image of the catalogue uses
_ALL = "all"
_NULL = "tag:yaml.org,2002:null"
_Ranges = tuple[tuple[int, int], ...] | None  # of ports; None for all


class _Entry(NamedTuple):
    """One item under ``hosts``, which stands for ``count`` hosts."""

    place: Place
    nodes: dict[str, yaml.Node]
    subnet: str
    hosts: list[str]


def read_network_file(file: YamlFile, attackers: Sequence[str]) -> tuple[str, Scenario, Settings]:
    """Give the network's name, the network and its settings. ``attackers`` are the agents that ``red`` may name."""
    reader = _Reader(file)
    name = reader.parsed([KEY], reader.nodes[KEY], check_label)
    given = {
        key: reader.parsed([key], node, partial(parse_setting, key, agents=attackers))
        for key, node in reader.nodes.items()
        if key in SETTINGS
    }
    settings, scenario = Settings(**_DEFAULTS | given), reader.scenario()
    return name, scenario.worded(Wording(settings=settings)), settings


class _Reader(NodeReader):
    def __init__(self, file: YamlFile) -> None:
        super().__init__(file)
        self.nodes = self.mapping([], file.root, _KEYS, needed=KEY)
        for key in ("subnets", "foothold", "target"):
            if key not in self.nodes:
                raise file.error([], f"the key {key!r} is missing")
        self.subnets: dict[str, tuple[Place, dict[str, yaml.Node]]] = {}
        self.entries: dict[str, _Entry] = {}
        self.home: dict[str, str] = {}  # each host's subnet
        for name, place, node in self._named(["subnets"], self.nodes["subnets"], "subnet"):
            if name == _ALL:
                raise file.error(place, "under from, all means every subnet, so give this one another name")
            self.subnets[name] = place, self.mapping(place, node, ("from", "hosts"), needed="hosts")
            for host, at, facts in self._named([*place, "hosts"], self.subnets[name][1]["hosts"], "host"):
                self._add_entry(host, at, facts, name)
        self.foothold, self.target = (self.parsed([key], self.nodes[key], self._host) for key in ("foothold", "target"))
        if self.target == self.foothold:
            raise file.error(["target"], "the target must be another host than the foothold")

    def scenario(self) -> Scenario:
        hosts = {host.name: host for entry in self.entries.values() for host in self._hosts(entry)}
        foothold, office = hosts[self.foothold], self._members(self.home[self.foothold])
        desks = [name for name in office if name not in (self.foothold, self.target)]
        servers = [host.name for host in hosts.values() if host.roles == ("enterprise",)]
        own = Reveal(host=self.foothold, subnet=True, name=True)
        try:
            return Scenario(
                hosts=tuple(hosts.values()),
                subnets=tuple(map(self._subnet, self.subnets)),
                blue=Blue(
                    verbs=CAGE2.blue.verbs,
                    server=_login(foothold, "ubuntu"),
                    sensors=tuple(_login(host, "ubuntu") for host in hosts.values()),
                ),
                green=Green(sessions=tuple(office), targets=(self.foothold, *_slots(desks, 4), *_slots(servers, 3))),
                red=Red(
                    foothold=_login(foothold, "root"),
                    knows=(own, *(reveal for reveal in foothold.reveals if reveal.host != self.foothold)),
                    entry=self.foothold,
                    target=self.target,
                ),
            )
        except ValidationError as error:
            raise self.file.error(["subnets"], described(error)) from None

    def _named(self, place: Place, node: yaml.Node, noun: str) -> Iterator[tuple[str, Place, yaml.Node]]:
        """Yield each key of a mapping as a name, with its place and its value."""
        if not isinstance(node, yaml.MappingNode) or not node.value:
            raise self.file.error(place, f"expected a line of the form 'name: ...' for each {noun}")
        seen = set[str]()
        for key, value in self.pairs(node):
            name = self.parsed([*place, key.value], key, _name)
            if name in seen:
                raise self.file.error([*place, key.value], f"the {noun} {name} is given twice; capitals don't count")
            seen.add(name)
            yield name, [*place, key.value], value

    def _add_entry(self, name: str, place: Place, node: yaml.Node, subnet: str) -> None:
        if not isinstance(node, yaml.MappingNode):
            raise self.file.error(place, "expected the host's keys, such as {image: gateway}")
        nodes, hosts = self.mapping(place, node, _HOST_KEYS, needed="image"), [name]
        if "count" in nodes:
            count = self.parsed([*place, "count"], nodes["count"], partial(parse_count, least=1, most=MAX_HOSTS))
            hosts = [f"{name}{number}" for number in range(count)]
        if taken := [one for one in dict.fromkeys([name, *hosts]) if one in self.home or one in self.entries]:
            raise self.file.error(place, f"there is a host named {taken[0]} already; each needs a name of its own")
        self.entries[name] = _Entry(place, nodes, subnet, hosts)
        self.home |= dict.fromkeys(hosts, subnet)
        if len(self.home) > MAX_HOSTS:
            raise self.file.error(place, f"with this, the network has more than the limit of {MAX_HOSTS} hosts")

    def _hosts(self, entry: _Entry) -> Iterator[Host]:
        place, nodes = entry.place, entry.nodes
        image = self.parsed([*place, "image"], nodes["image"], _image)
        values = {key: self.parsed([*place, key], nodes[key], _value) for key in _HOST_KEYS[1:3] if key in nodes}
        leads: dict[str, bool] = {}  # for each host whose address red finds here, whether it learns its subnet too
        for at, node in self._listed([*place, "reveals"], nodes["reveals"]) if "reveals" in nodes else ():
            for host, with_subnet in self.parsed(at, node, self._revealed):
                leads[host] = leads.get(host, False) or with_subnet
        for name in entry.hosts:
            own = _with_service(image) if name == self.target else image
            reveals = [Reveal(host=host, subnet=leads[host]) for host in self.home if host in leads and host != name]
            reveals.append(Reveal(host=name, subnet=True, service=own.service_pid is not None))
            yield Host(name=name, image=own, roles=self._roles(name), reveals=tuple(reveals), **values)

    def _roles(self, host: str) -> tuple[Role, ...]:
        """As in the challenge: users around the foothold, operations around the target, and servers in between."""
        if host != self.target and self.home[host] == self.home[self.foothold]:
            return ()
        return ("operational",) if self.home[host] == self.home[self.target] else ("enterprise",)

    def _subnet(self, name: str) -> Subnet:
        (place, nodes), members = self.subnets[name], self._members(name)
        admitted = self._sources([*place, "from"], nodes["from"]) if "from" in nodes else {_ALL: None}
        admitted.setdefault(name, None)
        if _ALL in admitted:
            admitted = dict.fromkeys(self.subnets, admitted[_ALL]) | admitted
        return Subnet(
            name=name,
            hosts=tuple(members),
            address_bits=max(4, (len(members) + 1).bit_length()),
            closed_to=tuple(source for source in self.subnets if source not in admitted),
            filters=tuple(
                PortFilter(source=source, ranges=ranges)
                for source in self.subnets
                if (ranges := admitted.get(source)) is not None
            ),
        )

    def _sources(self, place: Place, node: yaml.Node) -> dict[str, _Ranges]:
        """Give the subnets that may send, each with its ports. ``all`` stands for every other one that is not named."""
        if isinstance(node, yaml.ScalarNode) and node.tag == _NULL:  # which could mean nobody or everybody
            raise self.file.error(place, "the value is missing; list the subnets that may send, or write [] or all")
        sources: dict[str, _Ranges] = {}
        for at, item in self._listed(place, node):
            for name, where, ranges in self._rules(at, item):
                if sources.setdefault(name, ranges) != ranges:
                    raise self.file.error(where, f"{name} is given twice, with different ports")
        return sources

    def _rules(self, place: Place, node: yaml.Node) -> Iterator[tuple[str, Place, _Ranges]]:
        """Read a subnet's name, or names with their ports."""
        if not isinstance(node, yaml.MappingNode):
            yield self.parsed(place, node, self._source), place, None
        elif node.value:
            for name, at, ports in self._named(place, node, "subnet"):
                with self.at(at):
                    self._source(name)
                if isinstance(ports, yaml.ScalarNode) and ports.tag == _NULL:
                    raise self.file.error(at, "the ports are missing; write a list such as [22, 80-443], or all")
                ranges = _merged([self.parsed(where, item, _ports) for where, item in self._listed(at, ports)])
                yield name, at, None if ranges == ((0, MAX_PORT),) else ranges

    def _listed(self, place: Place, node: yaml.Node) -> list[tuple[Place, yaml.Node]]:
        """Give one value, or the items of a list that may be empty."""
        return [] if isinstance(node, yaml.SequenceNode) and not node.value else self.items(place, node, MAX_HOSTS)

    def _members(self, subnet: str) -> list[str]:
        return [host for host, home in self.home.items() if home == subnet]

    def _host(self, text: str) -> str:
        if (name := text.lower()) in self.home:
            return name
        if name in self.entries:
            raise ValueError(f"{name} has a count, so name one of its hosts, such as {self.entries[name].hosts[0]}")
        if name in self.subnets:
            raise ValueError(f"{name} is a subnet, so name one of its hosts, such as {self._members(name)[0]}")
        raise ValueError(f"there is no host {text!r:.60}; {suggestion(name, self.home)}")

    def _source(self, text: str) -> str:
        if (name := text.lower()) not in self.subnets and name != _ALL:
            if name in self.home or name in self.entries:
                raise ValueError(f"{name} is a host, and a firewall admits whole subnets")
            if name == "none":
                raise ValueError("there is no subnet 'none'; to admit no other subnet, write []")
            raise ValueError(f"there is no subnet {text!r:.60}; {suggestion(name, self.subnets)}")
        return name

    def _revealed(self, text: str) -> list[tuple[str, bool]]:
        """CybORG tells of a subnet only with one of its hosts, so that is its first."""
        name = text.lower()
        hosts = self.entries[name].hosts if name in self.entries else [name] if name in self.home else []
        if name not in self.subnets:
            if not hosts:
                known = [*self.subnets, *self.entries, *self.home]
                raise ValueError(f"there is no host or subnet {text!r:.60}; {suggestion(name, known)}")
            return [(host, False) for host in hosts]
        if hosts:
            raise ValueError(f"{name} is both a host and a subnet; rename one of them")
        return [(self._members(name)[0], True)]


def _name(text: str) -> str:
    if not (text.isascii() and _NAME.fullmatch(text.lower())):
        raise ValueError("a name is up to 60 of a to z, digits, - and _, and begins with a letter or a digit")
    return text.lower()


def _image(text: str) -> Image:
    if text.lower() not in CATALOGUE:
        raise ValueError(f"there is no image {text!r:.60}; {suggestion(text, CATALOGUE)}")
    return CATALOGUE[text.lower()]


def _with_service(image: Image) -> Image:
    """The target is the host whose operational service red wants to stop, so it runs one whatever its image."""
    if image.service_pid is not None:
        return image
    return image.model_copy(update={"name": f"{image.name}_with_service", "service_pid": _SERVICE_PID})


def _value(text: str) -> Any:
    return checked_value(text.lower() if text[0].isalpha() else parse_number(text))


def _ports(text: str) -> tuple[int, int]:
    if text.lower() == _ALL:
        return 0, MAX_PORT
    match = re.fullmatch(r"([0-9]{1,5})(?:\s*[-\u2013]\s*([0-9]{1,5}))?", text)
    if not match or not int(match[1]) <= int(match[2] or match[1]) <= MAX_PORT:
        raise ValueError(f"expected a port up to {MAX_PORT}, a rising range such as 80-443, or all, not {text!r:.60}")
    return int(match[1]), int(match[2] or match[1])


def _merged(ranges: list[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    """The same ports give the same network, however they are listed."""
    merged: list[tuple[int, int]] = []
    for first, last in sorted(ranges):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = merged[-1][0], max(last, merged[-1][1])
        else:
            merged.append((first, last))
    return tuple(merged)


def _slots(hosts: list[str], count: int) -> list[str | None]:
    return [*hosts, *[None] * count][:count]


def _login(host: Host, on_linux: str) -> Session:
    return Session(host=host.name, user=on_linux if host.image.os == "linux" else "SYSTEM")
