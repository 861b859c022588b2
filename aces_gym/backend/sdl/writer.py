"""From a ``Scenario`` to an SDL document."""

import re
from collections.abc import Collection, Iterator
from itertools import count
from typing import Any

from raes.nodes import MAX_NODE_NAME_LENGTH

from aces_gym.backend.base.declarations import step_effect
from aces_gym.backend.sdl import content, images
from aces_gym.backend.sdl.goals import usual_sections, with_subjects
from aces_gym.backend.sdl.parts import contract_terms, node_argument, variable
from aces_gym.backend.sdl.source import SCENARIO_NAME, Source, sdl_name
from aces_gym.backend.sdl.yaml_style import dump_yaml
from aces_gym.files.yaml_file import Model
from aces_gym.scenario import CATALOGUE, Host, Subnet
from aces_gym.scenario.actions import HOSTLESS_VERBS, RED_HOST_VERBS
from aces_gym.scenario.model import Frozen
from aces_gym.scenario.settings import SCRIPTED, SETTINGS

Document = dict[str, Any]

_EFFECTS = {
    "sleep": "Do nothing.",
    "monitor": "Collect the sensors' reports, as happens after every step anyway.",
    "analyse": "Look for red's files on a host.",
    "remove": "Kill the suspicious processes on a host, unless they are privileged.",
    "restore": "Put a host back to its image, at a cost of 1.",
    "misinform": "Start a decoy of a random kind that suits the host.",
    "sweep": "Find the addresses in a subnet.",
    "scan": "Find a host's open ports.",
    "exploit": "Attack one of the ports that were found on a host, to get a shell.",
    "escalate": "Make a shell on a host privileged, and learn what the host reveals.",
    "impact": "Stop the operational service on a host.",
}
_RED_VERBS = ("sleep", "sweep", *RED_HOST_VERBS)


def sdl_document(source: Source, namespace: str | None = None, variables: Collection[str] = SETTINGS) -> Document:
    """The document as plain data. Only the settings among ``variables`` are in it.

    With ``namespace``, it refers to its network as to a module imported there.
    """
    return _Writer(source, f"{namespace}." if namespace else "", variables).document()


class _Writer:
    def __init__(self, source: Source, prefix: str, variables: Collection[str]) -> None:
        scenario, self.settings, self.goals = source
        self.scenario = scenario
        self.prefix = prefix
        self.variables = [name for name in SETTINGS if name in variables]
        self.red_verbs = () if self.settings.red in SCRIPTED else _RED_VERBS  # as a participant
        taken = {*scenario.host_names, *(subnet.name for subnet in scenario.subnets)}
        spare = (name for number in count(1) if (name := f"node-{number}") not in taken)
        self.hosts = {name: name if len(name) <= MAX_NODE_NAME_LENGTH else next(spare) for name in scenario.host_names}
        self.subnets = {
            name: name if len(name) <= MAX_NODE_NAME_LENGTH and name not in self.hosts else next(spare)
            for name in (subnet.name for subnet in scenario.subnets)
        }

    def document(self) -> Document:
        scenario = self.scenario
        references = {host: f"nodes.{self.prefix}{node}" for host, node in self.hosts.items()}
        every_host = list(references.values())
        watched = [references[host.name] for host in scenario.hosts if host.watched]
        subnets = [f"nodes.{self.prefix}{node}" for node in self.subnets.values()]
        boundaries = {"blue-view": _blue_boundary(every_host if watched == every_host else watched)}
        if self.red_verbs:
            boundaries["red-view"] = _red_boundary(every_host + subnets)
        sections = with_subjects(self.goals if "objectives" in self.goals else usual_sections(scenario), references)
        return {
            "name": sdl_name(self.goals.get("name", SCENARIO_NAME)),
            "variables": {
                name: variable(name, SETTINGS[name], getattr(self.settings, name)) for name in self.variables
            },
            "nodes": {
                **{node: {"type": "switch"} for node in self.subnets.values()},
                **{self.hosts[host.name]: self.node(host) for host in scenario.hosts},
            },
            "infrastructure": {
                **{self.subnets[subnet.name]: self.rules(subnet) for subnet in scenario.subnets},
                **{node: {"links": self.links(host)} for host, node in self.hosts.items()},
            },
            "accounts": dict(self.accounts()),
            "content": {
                "settings": self.file(content.SETTINGS_PATH, self.settings_text()),
                "game": self.file(content.GAME_PATH, content.escape(dump_yaml(self.facts()))),
            },
            "entities": sections.pop("entities"),
            "agents": self.agents(),
            "action_contracts": self.contracts(every_host, subnets),
            "observation_boundaries": boundaries,
            **sections,
        }

    def node(self, host: Host) -> Document:
        node = {
            "type": "compute",
            "source": host.image.name,
            "asset_value": {part: value for part, value in _values(host).items() if isinstance(value, str)},
            "services": [
                {"name": f"{kind}-{port}", "port": port} for port, kind in images.services(host.image).items()
            ],
            "roles": self.logins(host.name),
        }
        return {key: value for key, value in node.items() if value}

    def logins(self, host: str) -> dict[str, str]:
        blue = self.scenario.blue
        sensors = [sensor for sensor in blue.sensors if sensor.host == host]
        sessions = {
            content.SERVER: blue.server,
            **{f"{content.SENSOR}-{number}".removesuffix("-1"): sensor for number, sensor in enumerate(sensors, 1)},
            content.FOOTHOLD: self.scenario.red.foothold,
        }
        return {
            role: content.write_username(session.user) for role, session in sessions.items() if session.host == host
        }

    def links(self, host: str) -> list[str]:
        return [self.subnets[subnet.name] for subnet in self.scenario.subnets if host in subnet.hosts]

    def rules(self, subnet: Subnet) -> Document:
        acls = [
            {"name": f"{kind}-{source}", "direction": "in", "from_net": source, "action": "deny"}
            for kind, sources in ((content.GUARD, subnet.guarded_from), ("close", subnet.closed_to))
            for source in map(self.subnets.get, sources)
        ]
        return {"acls": acls} if acls else {"count": 1}

    def accounts(self) -> Iterator[tuple[str, Document]]:
        """The accounts that red can break into. The others are part of the image."""
        taken = set()
        for host in self.scenario.hosts:
            node = self.hosts[host.name]
            for user in dict.fromkeys(account.name for account in host.image.accounts if account.weak_password):
                key = stem = f"{node}-{re.sub('[^a-z0-9_-]', '', user.lower())[:20]}"
                numbers = count(2)
                while key in taken:
                    key = f"{stem}-{next(numbers)}"
                taken.add(key)
                yield key, {"node": node, "username": content.write_username(user), "password_strength": "weak"}

    def file(self, path: str, text: str) -> Document:
        target = self.prefix + self.hosts[self.scenario.blue.server.host]
        return {"type": "file", "target": target, "path": path, "text": text}

    def settings_text(self) -> str:
        """Write each setting as its variable. A label goes into a literal block, where YAML reads nothing into it."""
        starts = {"red": "|2-\n  "} if self.red_verbs else {}
        return "".join(f"{name}: {starts.get(name, '')}${{{name}}}\n" for name in self.variables)

    def facts(self) -> Document:
        scenario = self.scenario
        images = (host.image for host in scenario.hosts if host.image != CATALOGUE.get(host.image.name))
        sensor_order = tuple(sensor.host for sensor in scenario.blue.sensors)
        facts = content.GameFacts(
            hosts=tuple(map(self.host_facts, scenario.hosts)),
            subnets=tuple(
                _facts(content.SubnetFacts, subnet, node=_renamed(subnet.name, self.subnets), order=subnet.hosts)
                for subnet in scenario.subnets
            ),
            blue=content.BlueFacts(actions=scenario.blue.verbs, sensor_order=sensor_order),
            green=scenario.green,
            red=_facts(content.RedFacts, scenario.red),
            images=tuple(dict.fromkeys(images)),
        )
        return facts.model_dump(mode="json", exclude_defaults=True)

    def host_facts(self, host: Host) -> content.HostFacts:
        numbers = {part: None if isinstance(value, str) else value for part, value in _values(host).items()}
        return _facts(content.HostFacts, host, node=_renamed(host.name, self.hosts), **numbers)

    def agents(self) -> Document:
        # Our entity goes with our objective, so beside a user's own objectives blue states its role itself.
        side = {"role": "blue", "affiliations": []} if "objectives" in self.goals else {"affiliations": ["defenders"]}
        agents: Document = {
            "blue": {**side, "actions": list(self.scenario.blue.verbs), "observation_boundaries": ["blue-view"]},
            "red": {"role": "red", "description": "The attacker that the variable red names. The backend plays it."},
        }
        if self.red_verbs:
            agents["red"] = {"role": "red", "actions": list(self.red_verbs), "observation_boundaries": ["red-view"]}
        if self.scenario.green:
            agents["green"] = {"role": "green", "description": "Ordinary users. The backend plays them."}
        return agents

    def contracts(self, hosts: list[str], subnets: list[str]) -> Document:
        on_host = {"arguments": {"host": node_argument(hosts)}, "effects": [step_effect(hosts)]}
        hostless: Document = {"effects": [step_effect([])]}
        aims = dict.fromkeys(HOSTLESS_VERBS, hostless)
        aims["sweep"] = {"arguments": {"subnet": node_argument(subnets)}, "effects": [step_effect(list(subnets))]}
        shared = contract_terms("CAGE Challenge 2", waits=bool(self.red_verbs))
        effects = dict(_EFFECTS)
        if {"restore_steps", "restore_cost"} & {*self.variables}:
            effects["restore"] = "Put a host back to its image. The settings give its cost and its steps."
        return {
            verb: {
                "procedure_basis": effects.get(verb) or f"Start a fake {verb.removeprefix('decoy_')} service.",
                **aims.get(verb, on_host),
                **shared,
            }
            for verb in (*self.scenario.blue.verbs, *self.red_verbs)
        }


def _facts(kind: type[Model], part: Frozen, **others: Any) -> Model:
    """The fields of a scenario's ``part`` that ``kind`` has too, and ``others``."""
    return kind(**{name: value for name, value in part if name in kind.model_fields} | others)


def _values(host: Host) -> dict[str, str | float]:
    return {part: getattr(host, part) for part in content.VALUE_PARTS}


def _blue_boundary(hosts: list[str]) -> Document:
    return {
        "projection_basis": "For each host, the last step's activity and the compromise that blue knows of.",
        "observable_refs": hosts,
        "redaction_policy": "Nothing else: no true state, no move of red's, no score.",
        "latency_profile": "same step",
    }


def _red_boundary(nodes: list[str]) -> Document:
    return {
        "projection_basis": "For each host and subnet, what red's own actions have shown, and how the last one went.",
        "observable_refs": nodes,
        "redaction_policy": "Nothing else: no true state, no move of blue's, no sign of a decoy, no score.",
        "latency_profile": "same step",
    }


def _renamed(name: str, nodes: dict[str, str]) -> str | None:
    return None if nodes[name] == name else nodes[name]
