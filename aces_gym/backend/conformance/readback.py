"""The same facts about a network from two sources: a plan's payloads, and the objects inside a running CybORG.

Neither goes through the code that turns a plan into a game, so a fault there makes the two differ.
"""

from typing import Any

import yaml

from aces_gym.backend.base.resources import NODE_ADDRESS, Resources
from aces_gym.backend.sdl import content
from aces_gym.engines.cyborg import CyborgEngine
from aces_gym.engines.cyborg.readback import HostReading
from aces_gym.scenario import CATALOGUE

Facts = dict[tuple[str, str, str], Any]  # by address, field and realization concern
_NETWORK = "provision.network."
_GAME = "provision.content.game"


def planned_facts(resources: Resources) -> Facts:
    """For a plan with catalogue images, whose nodes are named as its hosts."""
    facts: Facts = {}
    for address, (kind, payload) in resources.items():
        spec = payload["spec"]
        if kind == "node":
            node = spec["node"]
            host = HostReading(
                [node["asset_value"][part] for part in ("confidentiality", "availability")],
                sorted(spec["infrastructure"]["links"]),
                CATALOGUE[node["source"]["name"]].os,
                sorted(service["port"] for service in node["services"]),
                sorted(role["username"] for role in node["roles"].values()),
                [],
            )
            facts |= _host_facts(address, host)
        elif kind == "network":
            facts[address, "denied", "acl"] = sorted(rule["from_net"] for rule in spec["infrastructure"]["acls"])
        elif kind == "account-placement" and spec["password_strength"] == "weak":
            facts[payload["target_address"], f"weak.{spec['username']}", "account-placement"] = True
        elif spec.get("path") == content.GAME_PATH:
            text = yaml.safe_load(spec["text"])
            facts[address, "hosts", "content-placement"] = [host["name"] for host in text["hosts"]]
            facts[address, "actions", "content-placement"] = text["blue"]["actions"]
    return facts


def simulated_facts(engine: CyborgEngine) -> Facts:
    network = engine.read_network(0)
    facts: Facts = {
        (_GAME, "hosts", "content-placement"): list(network.hosts),
        (_GAME, "actions", "content-placement"): network.verbs,
    }
    for name, host in network.hosts.items():
        facts |= _host_facts(NODE_ADDRESS + name, host)
    return facts | {(_NETWORK + name, "denied", "acl"): denied for name, denied in network.denied.items()}


def _host_facts(address: str, host: HostReading) -> Facts:
    return {
        (address, "asset_value", "topology"): host.values,
        (address, "links", "network"): host.subnets,
        (address, "os", "image"): host.os,
        (address, "ports", "service"): host.ports,
        (address, "logins", "topology"): host.logins,
    } | {(address, f"weak.{user}", "account-placement"): True for user in host.weak_accounts}
