import subprocess
import sys

import numpy as np
import pytest

from aces_gym import InputError
from aces_gym.agents.builtin.guardian import Guardian
from aces_gym.agents.builtin.guardian.agent import shipped_weights
from testkit.guardian_space import SPACE
from tests.support import SMALL_SCENARIO, make, make_vec


def play(seeds, **keywords):
    """The actions, and the scores after 30, 50 and 100 steps."""
    envs = make_vec(len(seeds), **keywords)
    observations, _ = envs.reset(seed=seeds)
    agent, actions, scores = Guardian(envs.game, [np.random.default_rng(0)] * len(seeds)), [], []
    for step in range(1, 101):
        actions.append(agent.act_batch(observations))
        observations, *_ = envs.step(actions[-1])
        if step in (30, 50, 100):
            scores.append(envs.scores[:, 0])
    return np.transpose(actions), np.array(scores)


def lower_bound(scores):
    return scores.mean() - 1.96 * scores.std(ddof=1) / np.sqrt(len(scores))


@pytest.mark.parametrize(("rules", "record"), [("leaderboard", -51.64), ("release", -56.26)])
def test_it_beats_the_best_known_total(rules, record):
    reds = ("b_line", "meander", "sleep")
    assert lower_bound(sum(play(range(400), red=red, rules=rules)[1].sum(axis=0) for red in reds)) > record


@pytest.mark.parametrize("change", [{"red_delay": 3}, {"green": True}])
def test_it_holds_when_red_is_late_or_green_is_on(change):
    assert lower_bound(play(range(400), rules="leaderboard", **change)[1][-1]) > -25


@pytest.mark.parametrize("green", [False, True])
def test_it_spends_nothing_on_a_sleeping_red(green):
    assert not play(range(200), red="sleep", green=green)[1].any()


def test_an_episode_is_the_same_alone_and_on_cyborg():
    mixture = {"red": ["b_line", "meander"], "green": [False, True]}
    actions, scores = play(range(50), mixture=mixture)
    alone, alone_scores = play([31, 7], mixture=mixture, engine="cyborg")
    np.testing.assert_array_equal(alone, actions[[31, 7]])
    np.testing.assert_array_equal(alone_scores, scores[:, [31, 7]])


def test_its_weights_are_ones_that_the_search_can_give():
    weights = shipped_weights()
    assert weights.keys() == SPACE.keys()
    assert all(value in SPACE[name] for name, value in weights.items())


def test_it_needs_no_torch():
    code = "import sys, aces_gym.agents as a; a.load_agent('guardian'); sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_it_refuses_another_network():
    with pytest.raises(InputError, match="CAGE-2 network only"):
        Guardian(make(scenario=SMALL_SCENARIO).game, [])
