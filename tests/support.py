"""Helpers for the tests of scenarios, engines and envs."""

import json
import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import yaml

import aces_gym  # noqa: F401
from aces_gym.scenario import CAGE2, Scenario

ROOT = Path(__file__).parents[1]
ENV, RED_ENV = "aces_gym/Cage2-v0", "aces_gym/Cage2Red-v0"
ENGINES = ["fast", "cyborg"]
SMALL_SCENARIO = ROOT / "examples/scenario.yaml"


def make(**keywords):
    return gym.make(ENV, **keywords).unwrapped


def make_vec(num_envs, **keywords):
    return gym.make_vec(ENV, num_envs=num_envs, **keywords)


def random_actions(count, seed=0, choices=145):
    return np.random.default_rng(seed).integers(choices, size=count).tolist()


def play(env, actions):
    return [(observation.tolist(), reward) for observation, reward, *_ in map(env.step, actions)]


def edited(edit):
    """CAGE-2 after ``edit`` has changed its plain data, with hosts given by name."""
    draft = CAGE2.model_dump(mode="json")
    edit(draft, {host["name"]: host for host in draft["hosts"]})
    return Scenario.model_validate(draft)


# B_line takes enterprise2 and then does not know where to go.
DEAD_END = edited(lambda _, hosts: hosts["enterprise2"]["reveals"].pop())


def _hide_a_host(draft, hosts):
    draft["hosts"].insert(0, hosts["op_host0"] | {"name": "hidden", "watched": False})
    draft["subnets"][1]["hosts"].append("hidden")


HIDING = edited(_hide_a_host)  # so a host's place in the observation is not its place among the actions


def small_document():
    return json.loads(json.dumps(yaml.safe_load(SMALL_SCENARIO.read_bytes())))  # without shared objects


def plain_cyborg_episode(native, red, seed, actions, green=False):
    """What CybORG plays by itself, on the global random stream. Without ``red``, the file's agents play."""
    from aces_gym.engines.cyborg.binding import ChallengeWrapper, Main, agents

    players = {"Red": {"b_line": agents.B_lineAgent, "meander": agents.RedMeanderAgent}[red]} if red else {}
    wrapper = ChallengeWrapper(
        "Blue", Main(native, "sim", agents=players | ({"Green": agents.GreenAgent} if green else {}))
    )
    random.seed(seed)
    wrapper.reset()
    return play(wrapper, actions)
