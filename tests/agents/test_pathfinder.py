import random

import gymnasium as gym
import numpy as np
import pytest

import aces_gym
from aces_gym.agents import load_agent
from aces_gym.envs import ParallelBatch
from aces_gym.scenario import CAGE2
from aces_gym.scenario.reach import reach
from testkit.attacks import steps_to_impact
from testkit.topologies import layered_scenario, random_scenario
from tests.support import make_vec


def test_it_stops_the_service_on_the_test_suite_without_an_invalid_action():
    steps = np.array([steps_to_impact("pathfinder", network, 4) for network in aces_gym.load_suite("suite:test")[::4]])
    assert np.isfinite(steps).mean() >= 0.95


@pytest.mark.parametrize("seed", range(8))
def test_its_actions_are_valid_on_odd_networks_under_attack(seed):
    steps_to_impact("pathfinder", random_scenario(random.Random(seed)), 4, defender="random")


def play(restores):
    """What red does in 60 steps, in which blue restores these hosts at these steps."""
    envs = ParallelBatch(20, CAGE2)
    observations, _ = envs.reset(seed=0)
    game = envs.game
    agent = load_agent("pathfinder", side="red").build(game, [*map(np.random.default_rng, range(20))])
    played = []
    for step in range(60):
        blue = game.action_index(f"restore {restores[step]}" if step in restores else "sleep")
        played.append(agent.act_batch(observations["red"]))
        observations, *_ = envs.step({"blue": np.full(20, blue), "red": played[-1]})
    return envs, [[game.red_actions[action] for action in episode] for episode in np.transpose(played)]


def test_episodes_take_different_routes():
    assert len({episode[1] for episode in play({})[1]}) == 4


def test_it_comes_back_after_losing_the_target_and_its_way_through_the_firewall():
    hosts = ("enterprise0", "enterprise1", "enterprise2", "op_server0")
    envs, episodes = play(dict(enumerate(hosts, 30)))
    for index, episode in enumerate(episodes):
        assert any(action.startswith("exploit enterprise") for action in episode[34:])
        assert envs.truth(index).hosts["op_server0"].red_access == "privileged"


def test_under_repaired_rules_it_pivots_to_every_target_that_can_be_reached():
    layered = (layered_scenario(random.Random(seed)) for seed in range(60))
    networks = [one for one in layered if one.red.target in reach(one, pivots=True).held]
    envs = make_vec(300, scenario=networks, red="pathfinder", rules="repaired")
    envs.reset(seed=0)
    for _ in range(100):
        envs.step(np.zeros(300, int))
    targets = np.array([one.host_names.index(one.red.target) for one in networks])[envs.draws()[0]]
    assert len(networks) > 20 and envs.truths().service_stopped[np.arange(300), targets].all()


def siege_on(host, blue):
    """Red's actions in each of four episodes."""
    envs = gym.make_vec("aces_gym/Cage2Red-v0", 4, blue=blue)
    agent = load_agent("siege", {"host": host}, side="red").build(envs.game, [*map(np.random.default_rng, range(4))])
    (observations, _), played = envs.reset(seed=0), []
    for _ in range(60):
        played.append(actions := agent.act_batch(observations))
        assert envs.action_masks()[range(4), actions].all()
        observations, *_ = envs.step(actions)
    return [[envs.game.red_actions[action] for action in episode] for episode in np.transpose(played)]


@pytest.mark.parametrize(("host", "blue"), [("user2", "react-restore"), ("enterprise1", "sleep")])
def test_siege_makes_its_way_to_its_host_and_then_only_exploits_and_scans_it(host, blue):
    for episode in siege_on(host, blue):
        there = episode[episode.index(f"scan {host}") :]
        assert set(there) == {f"scan {host}", f"exploit {host}"}
        assert there.count(f"exploit {host}") > 30


def test_siege_names_a_host_that_the_network_lacks():
    with pytest.raises(aces_gym.InputError, match="no host 'enterprize1'; did you mean"):
        siege_on("enterprize1", "sleep")
