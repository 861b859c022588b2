"""The same facts about a network from two sources: a plan's payloads, and the objects inside a running CybORG.

Neither goes through the code that turns a plan into a game, so a fault there makes the two differ.
"""

from typing import Any

import yaml

from aces_gym.backend.base.resources import NODE_ADDRESS, Resources
from aces_gym.backend.game import Facts
from aces_gym.engines.cyborg.readback import HostReading, NetworkReading
from aces_gym.scenario import CATALOGUE

_NETWORK = "provision.network."
_GAME = "provision.content.game"


def planned_network(resources: Resources) -> NetworkReading:
    """Read a plan whose nodes are named as its hosts and listed in its game's text."""
    game = yaml.safe_load(resources[_GAME].payload["spec"]["text"])
    systems: dict[str, str] = {name: image.os for name, image in CATALOGUE.items()}
    systems |= {image["name"]: image["os"] for image in game.get("images", ())}
    hosts = {host["name"]: _planned_host(resources, host, systems) for host in game["hosts"]}
    denied = {
        payload["name"]: sorted(rule["from_net"] for rule in payload["spec"]["infrastructure"]["acls"])
        for kind, payload in resources.values()
        if kind == "network"
    }
    return NetworkReading(hosts, denied, game["blue"]["actions"])


def _planned_host(resources: Resources, facts: dict[str, Any], systems: dict[str, str]) -> HostReading:
    address = NODE_ADDRESS + facts["name"]
    spec = resources[address].payload["spec"]
    placed = (payload for kind, payload in resources.values() if kind == "account-placement")
    accounts = (payload["spec"] for payload in placed if payload["target_address"] == address)
    return HostReading(
        values=[
            str(facts.get(part) or spec["node"]["asset_value"][part]) for part in ("confidentiality", "availability")
        ],
        subnets=sorted(spec["infrastructure"]["links"]),
        os=systems[spec["node"]["source"]["name"]],
        ports=sorted(service["port"] for service in spec["node"]["services"]),
        logins=sorted(role["username"] for role in spec["node"]["roles"].values()),
        weak_accounts=[account["username"] for account in accounts if account["password_strength"] == "weak"],
    )


def observed(network: NetworkReading) -> Facts:
    values: Facts = {
        (_GAME, "hosts", "content-placement"): list(network.hosts),
        (_GAME, "actions", "content-placement"): network.verbs,
    }
    for name, host in network.hosts.items():
        address = NODE_ADDRESS + name
        values[address, "asset_value", "topology"] = host.values
        values[address, "links", "network"] = host.subnets
        values[address, "os", "image"] = host.os
        values[address, "ports", "service"] = host.ports
        values[address, "logins", "topology"] = host.logins
        values |= {(address, f"weak.{user}", "account-placement"): True for user in host.weak_accounts}
    return values | {(_NETWORK + name, "denied", "acl"): denied for name, denied in network.denied.items()}
