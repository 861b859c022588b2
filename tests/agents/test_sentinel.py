"""The defenders for any network: `sentinel` and `triage`. The networks are in no suite."""

import random
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from aces_gym import SimulationError, agents, generate_scenario
from aces_gym.agents import load_agent
from testkit.topologies import random_scenario
from tests.support import RED_ENV, make_vec

NETWORKS = [generate_scenario(900 + hosts, hosts) for hosts in (8, 13, 19, 26, 34, 70)]


def play(agent, count, **keywords):
    """The names of the actions by step and episode, and the scores."""
    envs = make_vec(count, **keywords)
    observations, _ = envs.reset(seed=0)
    player, actions = load_agent(agent).build(envs.game, [None] * count), []
    for _ in range(envs.episode(0).settings.steps):
        actions.append(player.act_batch(observations))
        observations, *_ = envs.step(actions[-1])
    return np.take(envs.game.actions, actions).tolist(), envs.scores[:, 0]


@pytest.mark.parametrize("red", ["b_line", "meander"])
def test_sentinel_beats_triage_which_beats_react_restore(red):
    sentinel, triage, react = (
        sum(play(agent, 16, scenario=network, red=red)[1].mean() for network in NETWORKS)
        for agent in ("sentinel", "triage", "react-restore")
    )
    assert sentinel > 0.9 * triage > 0.8 * react


@pytest.mark.parametrize("agent", ["sentinel", "triage"])
def test_it_plays_the_same_on_cyborg_and_with_more_slots(agent):
    game = {"scenario": NETWORKS[0], "red": "meander", "green": True, "steps": 25}
    actions, scores = play(agent, 1, **game)
    assert scores < 0
    assert play(agent, 1, **game, engine="cyborg") == play(agent, 1, **game, slots=20) == (actions, scores)


def test_sentinel_chooses_only_actions_that_the_game_has_on_odd_networks():
    played = 0
    for seed in range(12):
        try:
            played += len(play("sentinel", 4, scenario=random_scenario(random.Random(seed)), red="random", steps=30)[0])
        except SimulationError:  # CybORG's own
            continue
    assert played > 200


@pytest.mark.parametrize("blue", ["sentinel", {"agent": "sentinel", "args": {"deterministic": False}}])
def test_one_sentinel_for_a_batch_of_networks_plays_as_one_for_each_episode(blue):
    keywords = {"blue": blue, "scenario": NETWORKS[:3], "steps": 20}
    envs, singles = (gym.make_vec(RED_ENV, 5, vectorization_mode=mode, **keywords) for mode in (None, "sync"))
    envs.reset(seed=0), singles.reset(seed=0)
    rng = np.random.default_rng(0)
    assert len({envs.episode(index).scenario for index in range(5)}) == 3
    for _ in range(45):
        actions = (rng.random(envs.action_masks().shape) * envs.action_masks()).argmax(axis=1)
        assert np.array_equal(envs.step(actions)[1], singles.step(actions)[1])
        assert tuple(map(envs.truth, range(5))) == singles.call("truth")


def test_sentinel_is_small():
    assert Path(agents.__file__).with_name("builtin").joinpath("sentinel.safetensors").stat().st_size < 2e6
