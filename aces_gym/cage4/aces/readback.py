"""The same facts about the network from two sources: a plan's payloads, and the state of a game in the engine."""

from copy import deepcopy

import numpy as np
import yaml

from aces_gym.backend.base.resources import NODE_ADDRESS, Resources
from aces_gym.backend.game import Facts
from aces_gym.cage4.parallel import Cage4ParallelEnv
from aces_gym.cage4.scenario import HOSTS, RED_POLICIES, ZONES

_SETTINGS = "provision.content.settings"
_EPISODES = 100  # enough that each zone has had all its hosts


def planned_facts(resources: Resources) -> Facts:
    settings = yaml.safe_load(resources[_SETTINGS].payload["spec"]["text"])
    facts: Facts = {(_SETTINGS, name, "content-placement"): value for name, value in settings.items()}
    for address, (kind, payload) in resources.items():
        if kind == "node":
            facts[address, "count", "topology"] = payload["spec"]["infrastructure"]["count"]
            facts[address, "links", "network"] = list(payload["spec"]["infrastructure"]["links"])
    return facts


def simulated_facts(env: Cage4ParallelEnv) -> Facts:
    """Have a copy of the env draw some networks, and see which hosts they have in each zone."""
    env, drawn = deepcopy(env), np.zeros((len(ZONES), len(HOSTS)), bool)
    for seed in range(_EPISODES):
        env.reset(seed=seed)
        game = env.engine.games[0]
        for zone, count in enumerate(game["member_counts"][: len(ZONES)]):
            drawn[zone, game["members"][zone, :count]] = True
    facts: Facts = {
        (_SETTINGS, "red", "content-placement"): RED_POLICIES[game["red"]],
        (_SETTINGS, "steps", "content-placement"): int(game["steps"]),
    }
    members: dict[str, list[str]] = {}  # the zone of each of a node's hosts
    for zone, host in np.argwhere(drawn):
        node = HOSTS[host].rpartition("_host_")[0].replace("_subnet", "")
        members.setdefault(NODE_ADDRESS + node, []).append(ZONES[zone])
    for address, zones in members.items():
        facts[address, "count", "topology"] = len(zones)
        facts[address, "links", "network"] = sorted(set(zones))
    return facts
