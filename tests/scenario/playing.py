"""Real play against a sleeping blue, on many networks at once, to hold the diagnosis to."""

import random
from dataclasses import dataclass

import numpy as np

from aces_gym import generate_scenario
from aces_gym.engines import create_engine
from aces_gym.engines.protocol import FREE
from aces_gym.scenario import Settings, action_table
from aces_gym.scenario.settings import SETTINGS
from testkit.topologies import layered_scenario, random_scenario, with_port_rules


@dataclass
class Outcome:
    held: set[str]
    known: set[str]
    crashed: bool
    stopped_the_target: bool


def random_networks(seed, count):
    rng = random.Random(seed)
    makers = [
        lambda: random_scenario(rng),
        lambda: layered_scenario(rng),
        lambda: with_port_rules(random_scenario(rng), rng),
        lambda: with_port_rules(generate_scenario(rng.randrange(10**6), rng.randint(8, 20)), rng),
    ]
    networks = (makers[number % len(makers)]() for number in range(count))
    return [network for network in networks if "sleep" in network.blue.verbs]


def play(networks, rules, red, steps, episodes=1):
    """Give each network's outcomes. With no ``red``, red sweeps, scans, exploits and escalates everything in turn."""
    played = np.repeat(np.arange(len(networks)), episodes)
    engine, games = create_engine("fast", networks, len(played)), range(len(played))
    for name, value in vars(Settings(red=red or "sleep", steps=steps + 1, rules=rules)).items():
        engine.settings[name] = SETTINGS[name].code(value)
    if red is None:
        engine.settings["red"] = FREE
    engine.settings["network"] = played
    engine.reserve(steps + 1)
    engine.seed(games, games)
    engine.start(games)
    sleep = np.array([action_table(network).index(("sleep", None)) for network in networks])[played]
    moves = np.array([len(network.subnets) + 3 * len(network.hosts) for network in networks])[played]
    crashed = np.zeros(len(played), bool)
    for step in range(steps):
        engine.step(sleep, 1 + step % moves if red is None else None)
        crashed |= engine.status["crash"] != 0
    outcomes = [[] for _ in networks]
    for game, number in enumerate(played):
        hosts, target = (
            dict(zip(networks[number].host_names, engine.truth(game), strict=True)),
            networks[number].red.target,
        )
        held = {name for name, host in hosts.items() if host.red_access != "none"}
        known = {name for name, host in hosts.items() if host.red_knows}
        outcomes[number].append(Outcome(held, known, crashed[game], bool(target) and hosts[target].service_stopped))
    return outcomes
