"""From the resources of a provisioning plan to a ``Scenario``. Whatever the game can't play is refused by name."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple, get_args
from urllib.parse import unquote

import pydantic
from raes.accounts import Account as SdlAccount

from aces_gym.backend.base.declarations import check_fields
from aces_gym.backend.base.resources import Payload, Resources
from aces_gym.backend.game import game_in
from aces_gym.backend.sdl import content, images
from aces_gym.backend.sdl.node_map import NodeMap
from aces_gym.backend.sdl.variables import FLOAT_SETTINGS
from aces_gym.challenge import DEFAULT
from aces_gym.errors import InputError, suggestion
from aces_gym.files.validation import described
from aces_gym.files.yaml_file import YamlFile
from aces_gym.scenario import CATALOGUE, Account, Blue, Host, Image, Red, Scenario, Session, Settings, Subnet
from aces_gym.scenario.model import ProcessKind, Value
from aces_gym.scenario.settings import SETTINGS, check_choice
from aces_gym.scenario.typed import parse_number

_KINDS = ("network", "node", "account-placement", "content-placement")


class World(NamedTuple):
    scenario: Scenario
    settings: Settings
    hosts: dict[str, str]  # each compute node's host, by the node's name in the plan, or its copy's
    subnets: dict[str, str]  # each switch's subnet
    copies: dict[str, tuple[str, ...]]  # what each compute node of the plan stands for: itself, and more by its count
    listed: frozenset[str]  # the hosts that the game's own text lists


def read_world(resources: Resources) -> World:
    for address, resource in resources.items():
        if resource.kind not in _KINDS:
            raise InputError(f"{address}: the game has no {resource.kind}")
    try:
        return _Reader(resources).world()
    except pydantic.ValidationError as error:
        raise InputError(described(error)) from None


def check_game(paths: Collection[str]) -> None:
    """Refuse another game's file, by the ``paths`` of its content."""
    if (name := game_in(paths)) != DEFAULT:
        raise InputError(
            f"this describes the game {name}, and a network for {DEFAULT} is needed here. Only the target of "
            f"create_target(scenario={name!r}) plays such a file; elsewhere, give {name} itself as the scenario"
        )


class _Reader:
    def __init__(self, resources: Resources) -> None:
        self.specs: dict[str, dict[str, Payload]] = {kind: {} for kind in _KINDS}
        for _, (kind, payload) in sorted(resources.items()):
            self.specs[kind][payload["name"]] = payload["spec"]
        self.files = self._files()
        file = self.files.get(content.OPTIONAL_PATH)
        self.optional = file.validate(content.OptionalFacts) if file else content.OptionalFacts()
        counts = {node: spec["infrastructure"].get("count", 1) for node, spec in self.specs["node"].items()}
        self.nodes = NodeMap(self.files[content.GAME_PATH], counts, self.specs["network"], self.optional)
        self.origin = {copy: node for node, copies in self.nodes.copies.items() for copy in copies}
        self.images = CATALOGUE | {image.name: image for image in self.nodes.game.images}

    def world(self) -> World:
        facts, accounts = self.nodes.game, self._accounts()
        logins = list(self._logins())
        sensors = [(session.host, session) for role, session in logins if role == content.SENSOR]
        scenario = Scenario(
            hosts=tuple(
                self._host(node, self.nodes.hosts[copy], accounts.get(node, ())) for copy, node in self.origin.items()
            ),
            subnets=tuple(self._subnet(node) for node in self.nodes.subnets),
            blue=Blue(
                verbs=facts.blue.actions,
                server=_only(logins, content.SERVER),
                sensors=tuple(content.in_order(sensors, facts.blue.sensor_order, "host with a sensor")),
            ),
            green=facts.green,
            red=Red(foothold=_only(logins, content.FOOTHOLD), **dict(facts.red)),
        )
        hosts = {node: host.name for node, host in self.nodes.hosts.items()}
        subnets = {node: subnet.name for node, subnet in self.nodes.subnets.items()}
        return World(scenario, self._settings(), hosts, subnets, self.nodes.copies, self.nodes.listed)

    def _files(self) -> dict[str, YamlFile]:
        check_game([spec["path"] for spec in self.specs["content-placement"].values()])
        files: dict[str, YamlFile] = {}
        for name, spec in self.specs["content-placement"].items():
            check_fields(f"content.{name}", spec, {"type", "target", "path", "text"})
            if spec["path"] not in content.PATHS or spec["path"] in files:
                raise InputError(
                    f"content.{name}: the game reads one {content.GAME_PATH} and one {content.SETTINGS_PATH} only"
                )
            text = spec["text"] or ""
            # The settings are unescaped value by value, so that no label can become YAML.
            text = text if spec["path"] == content.SETTINGS_PATH else unquote(text)
            files[spec["path"]] = YamlFile(spec["path"], text.encode())
        if content.GAME_PATH not in files:
            raise InputError(
                f"content: no file has the path {content.GAME_PATH}, which says how the game is played; "
                "start from the output of `aces-gym convert cage2`"
            )
        return files

    def _settings(self) -> Settings:
        file = self.files.get(content.SETTINGS_PATH)
        if file is None:
            return Settings()
        return Settings(**{key: _setting(key, value) for key, value in content.settings_in(file, SETTINGS).items()})

    def _accounts(self) -> dict[str, list[Account]]:
        accounts: dict[str, list[Account]] = {}
        moved = self.optional.accounts.items()
        optional = {name: SdlAccount.model_validate(spec).model_dump(mode="json") for name, spec in moved}
        for name, spec in (self.specs["account-placement"] | optional).items():
            where = f"accounts.{name}"
            check_fields(where, spec, {"username", "node", "password_strength", "auth_method"})
            check_choice(f"{where}.auth_method", spec["auth_method"], ("password",))
            weak = spec["password_strength"] in ("weak", "none")
            account = Account(name=content.read_username(spec["username"]), weak_password=weak)
            accounts.setdefault(spec["node"], []).append(account)
        return accounts

    def _host(self, node: str, facts: content.HostFacts, accounts: Sequence[Account]) -> Host:
        spec = self.specs["node"][node]
        check_fields(f"nodes.{node}", spec["node"], {"type", "source", "services", "roles", "asset_value"})
        _check_infrastructure(node, spec, "links")
        levels = spec["node"]["asset_value"] or {}
        values = {part: _value(node, part, levels.get(part), getattr(facts, part)) for part in content.VALUE_PARTS}
        image, services = self._image(node), dict(_services(node, spec["node"]["services"]))
        if facts.services == "image":
            services = images.services(image) | services
        if facts.accounts == "image":
            listed = {account.name for account in accounts}
            accounts = [*accounts, *(account for account in image.accounts if account.name not in listed)]
        others = {key: value for key, value in facts if key in Host.model_fields}
        return Host(image=images.adapted(image, services, accounts), **others | values)

    def _image(self, node: str) -> Image:
        source = self.specs["node"][node]["node"]["source"] or {}
        check_fields(f"nodes.{node}.source", source, {"name", "version"})
        if source.get("version", "*") != "*":
            raise InputError(f"nodes.{node}.source.version: an image has no versions; leave it out")
        if (name := source.get("name")) not in self.images:
            raise InputError(f"nodes.{node}.source: {name!r} is no image; {suggestion(name, self.images)}")
        return self.images[name]

    def _logins(self) -> Iterator[tuple[str, Session]]:
        for copy, node in self.origin.items():
            roles = self.specs["node"][node]["node"]["roles"]
            for name in sorted(roles, key=lambda name: (len(name), name)):
                role = name.partition("-")[0]
                check_choice(f"a role of nodes.{node}", role, (content.SERVER, content.SENSOR, content.FOOTHOLD))
                check_fields(f"nodes.{node}.roles.{name}", roles[name], {"username"})
                if role == content.SENSOR or copy == node:
                    user = content.read_username(roles[name]["username"])
                    yield role, Session(host=self.nodes.hosts[copy].name, user=user)

    def _subnet(self, node: str) -> Subnet:
        spec, facts = self.specs["network"][node], self.nodes.subnets[node]
        check_fields(f"nodes.{node}", spec["node"], {"type"})
        _check_infrastructure(node, spec, "acls")
        linked = [
            (host.name, host.name)
            for name, host in self.nodes.hosts.items()
            if node in self.specs["node"][self.origin[name]]["infrastructure"].get("links", ())
        ]
        guarded: list[str] = []
        closed: list[str] = []
        for rule in spec["infrastructure"].get("acls", ()):
            sources = guarded if rule["name"].startswith(content.GUARD) else closed
            sources.append(self._denied(node, rule))
        return Subnet(
            name=facts.name,
            hosts=tuple(content.in_order(linked, facts.order, f"host linked to {facts.name}")),
            address_bits=facts.address_bits,
            guarded_from=tuple(guarded),
            closed_to=tuple(closed),
            filters=facts.filters,
        )

    def _denied(self, node: str, rule: Payload) -> str:
        whole = rule["protocol"] == "any" and not rule["ports"] and rule["from_net"] in self.nodes.subnets
        inward = rule["direction"] in ("", "in") and rule["to_net"] in ("", node)
        if not (rule["action"] == "deny" and whole and inward):
            raise InputError(f"infrastructure.{node}.acls: a rule can only deny all that comes in from one subnet")
        return self.nodes.subnets[rule["from_net"]].name


def _setting(name: str, value: Any) -> Any:
    """raes fills in a small number as 1e-05, which YAML 1.1 takes for text."""
    if isinstance(value, str) and name in FLOAT_SETTINGS:
        with suppress(ValueError):  # `Settings` then says what is wrong
            return parse_number(value)
    return content.read_setting(value)


def _value(node: str, part: str, level: str | None, own: Value | float | None) -> Any:
    """Give a part of a host's value: the one in the game's text, or else the ``level`` of its ``asset_value``."""
    where = f"nodes.{node}.asset_value.{part}"
    if own is None:
        check_choice(where, level or "low", get_args(Value))
        return level or "low"
    if level not in (None, "medium"):  # a plan has medium for a part that the file leaves out
        raise InputError(f"{where}: it is {level}, and {content.GAME_PATH} gives {own}; leave out one of them")
    return own


def _services(node: str, services: Sequence[Payload]) -> Iterator[tuple[int, ProcessKind]]:
    for service in services:
        where = f"nodes.{node}.services, port {service['port']}:"
        kind = service["name"].partition("-")[0]
        check_choice(f"{where} a name starts with the kind of service, which", kind, get_args(ProcessKind))
        check_choice(f"{where} the protocol", service["protocol"], ("tcp",))
        yield service["port"], kind


def _only(logins: Sequence[tuple[str, Session]], role: str) -> Session:
    sessions = [session for held, session in logins if held == role]
    if len(sessions) != 1:
        raise InputError(f"nodes: exactly one must have the role {role}, not {len(sessions)}")
    return sessions[0]


def _check_infrastructure(node: str, spec: Payload, field: str) -> None:
    infrastructure = spec["infrastructure"]
    if infrastructure.get("properties"):
        raise InputError(f"infrastructure.{node}.properties: leave it out, since each episode draws its own addresses")
    check_fields(f"infrastructure.{node}", infrastructure, {"count", field})
