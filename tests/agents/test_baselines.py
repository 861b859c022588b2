from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import aces_gym
from aces_gym.agents import Policy, built_in, load_agent
from aces_gym.envs import Game

GAME = Game(aces_gym.load_scenario())
HEURISTIC = f"{Path(__file__).parents[2] / 'examples/agents/heuristic.py'}:Heuristic"


def play(agent, seeds, steps=150):
    env = gym.make_vec("aces_gym/Cage2-v0", len(seeds), red="meander", steps=steps)
    policy = Policy(load_agent(agent), GAME)
    policy.begin(seeds)
    observations, actions = env.reset(seed=seeds)[0], []
    for _ in range(steps):
        actions.append(policy.act(observations))
        observations = env.step(actions[-1])[0]
    return np.transpose(actions), env.scores[:, 0]


def seeing(**activity):
    bits = np.zeros((1, len(GAME.hosts), 4), np.int8)
    for host, seen in activity.items():
        bits[0, GAME.hosts.index(host), :2] = (1, seen == "exploit")
    return bits.reshape(1, -1)


@pytest.mark.parametrize("agent", built_in("blue"))
def test_an_episode_does_not_depend_on_its_batch(agent):
    together, _ = play(agent, [1, 2, 3, 4])
    assert np.array_equal(together[2], play(agent, [3])[0][0])


@pytest.mark.parametrize("verb", ["remove", "restore"])
def test_react_agents_answer_exploits_in_turn(verb):
    policy = Policy(load_agent(f"react-{verb}"), GAME)
    policy.begin([0])
    seen = [
        seeing(user1="scan", user0="exploit"),
        seeing(user2="exploit", user3="exploit"),
        seeing(defender="exploit"),
        seeing(),
        seeing(),
    ]
    played = [GAME.actions[policy.act(observation)[0]] for observation in seen]
    assert played == ["monitor", f"{verb} user2", f"{verb} user3", f"{verb} defender", "monitor"]


def test_random_uses_every_action_and_never_repeats_its_draws():
    actions, _ = play("random", list(range(10)), steps=256)
    assert set(actions.flat) == set(range(145))
    assert not np.array_equal(actions[:, :128], actions[:, 128:])


def test_the_example_agent_beats_sleep():
    assert play(HEURISTIC, [1])[1] > play("sleep", [1])[1] / 5
