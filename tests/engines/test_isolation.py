"""CybORG games keep to their own stream and rules, and leave everybody else's alone."""

import json
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from aces_gym.engines.cyborg.native import native_scenario
from aces_gym.scenario import CAGE2
from tests.support import make, plain_cyborg_episode, play

# With this seed B_line starts on user3, where a restore tells the two rule sets apart.
SEED = 5
ACTIONS = [make(engine="cyborg").game.action_index("restore user3"), 0, 0] * 10
RULES = ["release", "leaderboard"]

UNTOUCHED_CYBORG = """
import json, random, sys, unittest.mock
sys.modules["stable_baselines3"] = unittest.mock.Mock()
from csle_cyborg.agents import B_lineAgent
from csle_cyborg.agents.wrappers.challenge_wrapper import ChallengeWrapper
from csle_cyborg.main import Main
native, seed, actions = json.load(sys.stdin)
env = ChallengeWrapper("Blue", Main(native, "sim", agents={"Red": B_lineAgent}))
random.seed(seed)
env.reset()
print(json.dumps([[(o.tolist(), r) for o, r, *_ in map(env.step, actions)], random.random()]))
"""


def episode(rules, engine="cyborg"):
    env = make(engine=engine, rules=rules)
    env.reset(seed=SEED)
    return play(env, ACTIONS)


def test_interleaved_envs_disturb_neither_each_other_nor_the_global_stream():
    expected = [episode(rules, "fast") for rules in RULES]
    assert expected[0] != expected[1]
    before = random.getstate()
    envs = [make(engine="cyborg", rules=rules) for rules in RULES]
    for env in envs:
        env.reset(seed=SEED)
    steps = [[play(env, [action])[0] for env in envs] for action in ACTIONS]
    assert [list(column) for column in zip(*steps, strict=True)] == expected
    assert random.getstate() == before


def test_threads_do_not_disturb_each_other():
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(episode, RULES * 2)) == [episode(rules, "fast") for rules in RULES * 2]


def test_a_plain_challenge_wrapper_plays_as_it_does_without_us():
    episode("leaderboard")
    here = [plain_cyborg_episode(native_scenario(CAGE2), "b_line", SEED, ACTIONS), random.random()]
    given = json.dumps([native_scenario(CAGE2), SEED, ACTIONS])
    alone = subprocess.run(
        [sys.executable, "-c", UNTOUCHED_CYBORG], input=given, capture_output=True, text=True, check=True
    )
    assert json.loads(json.dumps(here)) == json.loads(alone.stdout)


def test_cyborgs_agent_that_needs_stable_baselines_is_still_there():
    from csle_cyborg.agents import BlueLoadAgent

    assert hasattr(BlueLoadAgent, "get_action")
