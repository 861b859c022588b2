"""From a CybORG scenario file to a ``Scenario``."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pydantic

from aces_gym.errors import InputError, suggestion
from aces_gym.files.validation import first_fault
from aces_gym.files.yaml_file import Place, YamlFile
from aces_gym.scenario.cyborg import names, schema
from aces_gym.scenario.cyborg.images import ImageSource
from aces_gym.scenario.cyborg.names import portable
from aces_gym.scenario.model import (
    MAX_HOSTS,
    Blue,
    Green,
    Host,
    PortFilter,
    Red,
    Reveal,
    Scenario,
    Session,
    Subnet,
    Wording,
)
from aces_gym.scenario.settings import Settings

Ranges = tuple[tuple[int, int], ...]


def read_cyborg(source: str | Path | YamlFile) -> tuple[Scenario, Settings]:
    """Read a CybORG scenario file, with the ``images/`` folder beside it or else the built-in catalogue."""
    reader = _Reader(source if isinstance(source, YamlFile) else YamlFile(source))
    return reader.scenario().worded(reader.wording()), reader.settings()


class _Reader:
    def __init__(self, file: YamlFile) -> None:
        self.file = file
        self.native = schema.read(file, schema.ScenarioFile)
        self.agents = self.native.agents
        self.images = ImageSource(file)
        self.portable_names = set(map(portable, self.native.hosts))

    def scenario(self) -> Scenario:
        self.check_names("Hosts", self.native.hosts)
        self.check_names("Subnets", self.native.subnets)
        self.check_agents()
        for name, host in self.native.hosts.items():
            self.check_spelling(("Hosts", name, "info"), host.info or {})
        try:
            return Scenario(
                subnets=tuple(self.subnet(name, subnet) for name, subnet in self.native.subnets.items()),
                hosts=tuple(self.host(name, host) for name, host in self.native.hosts.items()),
                blue=self.blue(),
                green=self.green(),
                red=self.red(),
            )
        except pydantic.ValidationError as error:
            raise self.file.error(*first_fault(error)) from None

    def wording(self) -> Wording:
        hosts = {portable(name): name for name in self.native.hosts}
        subnets = {portable(name): name for name in self.native.subnets}
        known = [action for action in self.agents.red.actions if action in (*names.RED_VERBS, *names.EXPLOITS)]
        red_actions = tuple(dict.fromkeys([*known, "Sleep"]))  # in an env and a study, red can always sleep
        return Wording(hosts, subnets, self.images.contents, red_actions)

    def settings(self) -> Settings:
        """Read the agents' types. An attacker that is no script of ours becomes a label, so the user must give one."""
        red, green = self.agents.red.agent_type, self.agents.green
        try:
            return Settings(
                red=Settings.red if red is None or red == names.PLACEHOLDER else names.ATTACKERS.get(red, red),
                green=green is not None and green.agent_type == names.GREEN_AGENT,
            )
        except InputError as error:
            raise self.file.error(("Agents", "Red", "agent_type"), str(error)) from None

    def check_names(self, section: str, natives: Mapping[str, object]) -> None:
        if len(natives) > MAX_HOSTS:
            raise self.file.error((section,), f"{len(natives)} are more than the limit of {MAX_HOSTS}")
        seen: dict[str, str] = {}
        for native in natives:
            if not 1 <= len(portable(native)) <= 64:
                raise self.file.error((section, native), "a name needs 1 to 64 Latin letters or digits")
            if (other := seen.setdefault(portable(native), native)) != native:
                raise self.file.error((section, native), f"differs from {other} only in case or punctuation")

    def check_agents(self) -> None:
        order = list(self.file.data["Agents"])
        if order != sorted(order):
            raise self.file.error(("Agents",), "agents take turns in this order, which must be Blue, Green, Red")
        for side, agent in (("Blue", self.agents.blue), ("Green", self.agents.green), ("Red", self.agents.red)):
            if agent is None:
                continue
            self.check_spelling(("Agents", side, "INT", "Hosts"), agent.knowledge.hosts)
            for index, session in enumerate(agent.starting_sessions):
                place = ("Agents", side, "starting_sessions", index)
                self.check_host((*place, "hostname"), session.hostname)
                if side != "Blue" and session.parent is not None:
                    raise self.file.error((*place, "parent"), "only Blue's sessions can have a parent")

    def check_alias(self, side: str, host: str) -> None:
        """CybORG writes each agent's name into its INT entries, in turn, to say whose sessions they show.

        So if a later agent shares the entry for the ``host`` from which ``side`` acts, ``side`` can't act.
        """
        entries = {
            name: agent.get("INT", {}).get("Hosts", {}) for name, agent in self.file.data["Agents"].items() if agent
        }
        mine = next(entry for name, entry in entries[side].items() if str(name) == host)
        for later in entries:
            if later > side and any(entry is mine for entry in entries[later].values()):
                cause = (
                    f"{later}'s INT has a YAML alias of this entry, on which CybORG plays another game: "
                    f"{side} loses its session and can only sleep. It is read as a copy here; write it out for CybORG"
                )
                self.file.warn(("Agents", side, "INT", "Hosts", host), cause)

    def check_spelling(self, place: Place, known: Iterable[str]) -> None:
        """Refuse a name that is a host's but for its case. Facts about a dropped host are harmless."""
        for name in known:
            if name not in self.native.hosts and portable(name) in self.portable_names:
                self.check_host((*place, name), name)

    def check_host(self, place: Place, name: str) -> None:
        if name not in self.native.hosts:
            raise self.file.error(
                place, f"there is no host {name!r} under Hosts; {suggestion(name, self.native.hosts)}"
            )

    def check_allowed(self, side: str, agent: schema.Agent, needed: Iterable[str]) -> None:
        for subnet in needed:
            if subnet not in agent.allowed_subnets:
                raise self.file.error(("Agents", side, "AllowedSubnets"), f"the subnet {subnet} must be listed too")

    def subnets_of(self, host: str) -> list[str]:
        return [name for name, subnet in self.native.subnets.items() if host in subnet.hosts]

    def subnet(self, name: str, subnet: schema.Subnet) -> Subnet:
        for index, host in enumerate(subnet.hosts):
            self.check_host(("Subnets", name, "Hosts", index), host)
            if host in subnet.hosts[:index]:
                raise self.file.error(("Subnets", name, "Hosts", index), f"{host} is listed twice")
        bits = max((subnet.size + 5).bit_length() - 1, 4)
        if len(subnet.hosts) > (1 << bits) - 2:
            needed = (1 << (len(subnet.hosts) + 1).bit_length()) - 5
            cause = f"CybORG gives this size {(1 << bits) - 2} addresses; {len(subnet.hosts)} hosts need Size: {needed}"
            raise self.file.error(("Subnets", name, "Size"), cause)
        for source in subnet.rules:
            if source != "all" and source not in self.native.subnets:
                hint = suggestion(source, [*self.native.subnets, "all"])
                raise self.file.error(("Subnets", name, "NACLs", source), f"there is no such subnet; {hint}")
        keys = {source: source if source in subnet.rules else "all" for source in self.native.subnets}
        met = {
            keys[home] for session in self.agents.red.starting_sessions for home in self.subnets_of(session.hostname)
        }
        rules = {key: self.rule(name, key, rule.inbound, key in met) for key, rule in subnet.rules.items()}
        admitted = {portable(source): rules.get(key) for source, key in keys.items()}
        return Subnet(
            name=portable(name),
            hosts=tuple(map(portable, subnet.hosts)),
            address_bits=bits,
            guarded_from=tuple(source for source, rule in admitted.items() if rule == "None"),
            closed_to=tuple(source for source, rule in admitted.items() if rule is None),
            filters=tuple(
                PortFilter(source=source, ranges=rule) for source, rule in admitted.items() if isinstance(rule, tuple)
            ),
        )

    def rule(self, subnet: str, key: str, inbound: schema.Inbound, red_meets: bool) -> str | Ranges | None:
        """Read what a rule lets in, or None for nothing. Only red's traffic ever meets a rule."""
        place = ("Subnets", subnet, "NACLs", key)
        if (key, inbound) == ("all", "None"):
            if red_meets:
                cause = "CybORG crashes when red meets 'in: None' here; leave the rule out to close the subnet"
                raise self.file.error(place, cause)
            return None
        if isinstance(inbound, str):
            return inbound
        for index, ports in enumerate(inbound):
            if isinstance(ports, int) and red_meets:
                cause = f"CybORG crashes when red meets a single port; write [{ports}, {ports + 1}]"
                raise self.file.error((*place, "in", index, "PortRange"), cause)
            if isinstance(ports, range) and not ports:
                cause = "this opens no port, since CybORG's ranges end before their second number"
                self.file.warn((*place, "in", index, "PortRange"), cause)
        return _merged(range(ports, ports + 1) if isinstance(ports, int) else ports for ports in inbound)

    def host(self, name: str, host: schema.Host) -> Host:
        if not self.subnets_of(name):
            raise self.file.error(("Hosts", name), "this host is in no subnet; add it to one under Subnets")
        facts = self.agents.blue.knowledge.hosts.get(name)
        if facts is not None:
            if facts.interfaces != "All" or not facts.has_name:
                place = ("Agents", "Blue", "INT", "Hosts", name)
                raise self.file.error(place, "blue's table needs 'Interfaces: All' and 'System info: All'")
            self.check_allowed("Blue", self.agents.blue, self.subnets_of(name))
        return Host(
            name=portable(name),
            image=self.images.find(host.image, ("Hosts", name, "image")),
            confidentiality=host.confidentiality,
            availability=host.availability,
            roles=names.roles(name),
            reveals=self.reveals(host.info or {}),
            watched=facts is not None,
        )

    def reveals(self, known: Mapping[str, schema.Facts]) -> tuple[Reveal, ...]:
        """Read facts in the order of the hosts. As in CybORG, those about a dropped host count for nothing."""
        return tuple(
            Reveal(
                host=portable(name),
                subnet=known[name].interfaces == "All",
                name=known[name].has_name,
                service="All" in known[name].services or names.SERVICE in known[name].services,
            )
            for name in self.native.hosts
            if name in known
        )

    def blue(self) -> Blue:
        sessions = self.agents.blue.starting_sessions
        place = ("Agents", "Blue", "starting_sessions")
        servers = [session for session in sessions if session.parent is None]
        if [(s.type, "NetworkConnections" in s.artifacts) for s in servers] != [("VelociraptorServer", True)]:
            needed = "a VelociraptorServer that collects NetworkConnections, under artifacts"
            raise self.file.error(place, f"exactly one session must have no parent: {needed}")
        (server,) = servers
        for index, session in enumerate(sessions):
            if session is not server and (session.type, session.parent) != ("VelociraptorClient", server.name):
                raise self.file.error((*place, index), f"must be a VelociraptorClient with the parent {server.name}")
            if session.hostname not in self.agents.blue.knowledge.hosts:
                cause = f"add {session.hostname} to Blue's INT too: CybORG crashes on activity at a host that it lacks"
                raise self.file.error((*place, index), cause)
        self.check_alias("Blue", server.hostname)
        return Blue(
            verbs=tuple(names.VERBS[action] for action in dict.fromkeys(self.agents.blue.actions)),
            server=_session(server),
            sensors=tuple(_session(session) for session in sessions if session is not server),
        )

    def green(self) -> Green | None:
        agent = self.agents.green
        if agent is None:
            return None
        known, sessions = agent.knowledge.hosts, agent.starting_sessions
        # CybORG drops a scan unless green knows its own first session and the name of the host.
        can_scan = "GreenPortScan" in agent.actions and any(
            session.type == "green_session" and session.hostname in known for session in sessions[:1]
        )
        if can_scan:
            self.check_alias("Green", sessions[0].hostname)
        return Green(
            sessions=tuple(portable(session.hostname) for session in sessions),
            targets=tuple(
                portable(name)
                if can_scan and name in self.native.hosts and name in known and known[name].has_name
                else None
                for name in names.GREEN_TARGETS
            ),
        )

    def red(self) -> Red:
        agent = self.agents.red
        self.check_allowed("Red", agent, self.native.subnets)
        if [session.type for session in agent.starting_sessions] != ["RedAbstractSession"]:
            raise self.file.error(("Agents", "Red", "starting_sessions"), "red needs exactly one RedAbstractSession")
        foothold = agent.starting_sessions[0]
        if foothold.hostname not in agent.knowledge.hosts:
            raise self.file.error(("Agents", "Red", "INT"), f"red must know {foothold.hostname}, where it starts")
        for action in names.RED_VERBS:
            if action not in agent.actions and action != "Sleep":
                raise self.file.error(("Agents", "Red", "actions"), f"the attackers need {action}")
        for index, action in enumerate(agent.actions):
            if action not in names.RED_VERBS and action not in names.EXPLOITS:
                cause = (
                    f"no attacker plays {action!r:.60}, so it is ignored; CybORG won't start on an action that it lacks"
                )
                self.file.warn(("Agents", "Red", "actions", index), cause)
        return Red(
            foothold=_session(foothold),
            knows=self.reveals(agent.knowledge.hosts),
            entry=portable(names.ENTRY) if names.ENTRY in self.native.hosts else None,
            target=portable(names.TARGET) if names.TARGET in self.native.hosts else None,
        )


def _merged(ranges: Iterable[range]) -> Ranges:
    merged: list[tuple[int, int]] = []
    for first, last in sorted((ports[0], ports[-1]) for ports in ranges if ports):
        if merged and first <= merged[-1][1] + 1:
            first, earlier = merged.pop()
            last = max(last, earlier)
        merged.append((first, last))
    return tuple(merged)


def _session(session: schema.SessionEntry) -> Session:
    return Session(host=portable(session.hostname), user=session.username)
