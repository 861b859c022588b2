"""The same facts about a network from two sources: a plan's payloads, and the objects inside a running CybORG.

Neither goes through the code that turns a plan into a game, so a fault there makes the two differ.
"""

from typing import Any

import yaml

from aces_gym.backend.base.resources import NODE_ADDRESS, Resources
from aces_gym.backend.sdl import game
from aces_gym.engines.cyborg.native import native_host_names
from aces_gym.envs import Cage2Env
from aces_gym.scenario import CATALOGUE
from aces_gym.scenario.cyborg import names

Facts = dict[tuple[str, str, str], Any]  # by address, field and realization concern
_NETWORK = "provision.network."
_GAME = "provision.content.game"
_VALUES = ("confidentiality", "availability")


def planned_facts(resources: Resources) -> Facts:
    """For a plan with catalogue images, whose nodes are named as its hosts."""
    facts: Facts = {}
    for address, (kind, payload) in resources.items():
        spec = payload["spec"]
        if kind == "node":
            node = spec["node"]
            facts[address, "asset_value", "topology"] = [node["asset_value"][part] for part in _VALUES]
            facts[address, "links", "network"] = sorted(spec["infrastructure"]["links"])
            facts[address, "os", "image"] = CATALOGUE[node["source"]["name"]].os
            facts[address, "ports", "service"] = sorted(service["port"] for service in node["services"])
            facts[address, "logins", "topology"] = sorted(role["username"] for role in node["roles"].values())
        elif kind == "network":
            facts[address, "denied", "acl"] = sorted(rule["from_net"] for rule in spec["infrastructure"]["acls"])
        elif kind == "account-placement" and spec["password_strength"] == "weak":
            facts[payload["target_address"], f"weak.{spec['username']}", "account-placement"] = True
        elif spec.get("path") == game.GAME_PATH:
            text = yaml.safe_load(spec["text"])
            facts[address, "hosts", "content-placement"] = [host["name"] for host in text["hosts"]]
            facts[address, "actions", "content-placement"] = text["blue"]["actions"]
    return facts


def simulated_facts(env: Cage2Env) -> Facts:
    """Only the names come from the scenario, since CybORG has other ones."""
    scenario, engine = env.game.scenario, env._arena.engine
    controller = engine._games[0].controller  # type: ignore[attr-defined]
    state = controller.state
    hosts = {native: name for name, native in native_host_names(scenario).items()}
    subnets = {native.name: ours.name for native, ours in zip(state.subnets.values(), scenario.subnets, strict=True)}
    sessions = [session for side in ("Blue", "Red") for session in state.sessions[side].values()]
    facts: Facts = {
        (_GAME, "hosts", "content-placement"): [hosts[native] for native in state.hosts],
        (_GAME, "actions", "content-placement"): [
            names.VERBS[action.__name__] for action in controller.get_action_space("Blue")["action"]
        ],
    }
    for native, host in state.hosts.items():
        address, values = NODE_ADDRESS + hosts[native], controller.scenario.get_host(native)
        links = [state.subnets[interface.subnet].name for interface in host.interfaces if interface.name != "lo"]
        ports = {connection["local_port"] for process in host.processes for connection in process.connections}
        facts[address, "asset_value", "topology"] = [values[f"{part.title()}Value"].lower() for part in _VALUES]
        facts[address, "links", "network"] = sorted(subnets[link] for link in links)
        facts[address, "os", "image"] = host.os_type.name.lower()
        facts[address, "ports", "service"] = sorted(ports)
        facts[address, "logins", "topology"] = sorted(one.username for one in sessions if one.host == native)
        for user in host.users:
            if user.bruteforceable:
                facts[address, f"weak.{user.username}", "account-placement"] = True
    for subnet in state.subnets.values():
        denied = [name for native, name in subnets.items() if subnet.nacls.get(native, {}).get("in") != "all"]
        facts[_NETWORK + subnets[subnet.name], "denied", "acl"] = sorted(denied)
    return facts
