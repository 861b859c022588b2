import re

import numpy as np
import pytest

import aces_gym
from aces_gym.agents import AgentError, Policy, load_agent
from aces_gym.envs import Game

GAME = Game(aces_gym.load_scenario())


@pytest.fixture
def play(tmp_path):
    def play(source, episodes=1, **args):
        (tmp_path / "my agent.v2.py").write_text("import numpy as np\n" + source)
        policy = Policy(load_agent(f"{tmp_path}/my agent.v2.py:Agent", args), GAME)
        for _ in range(2):
            policy.begin(range(episodes))
            result = policy.act(np.zeros((episodes, 52), np.int8)).tolist(), policy.end()
        return result

    return play


def agent(method, body, constructor="game, rng"):
    return f"class Agent:\n def __init__(self, {constructor}): ...\n def {method}(self, observation): {body}"


@pytest.mark.parametrize("action", ["7", "np.int8(7)", "np.array(7)"])
def test_any_whole_number_is_an_action(play, action):
    assert play(agent("act", f"return {action}"))[0] == [7]


@pytest.mark.parametrize("action", ["-1", "145", "7.0", "True", "None", "'sleep'", "2**70", "[1, 2]"])
@pytest.mark.parametrize(("method", "form"), [("act", "{}"), ("act_batch", "[{}]")])
def test_anything_else_is_invalid(play, action, method, form):
    with pytest.raises(AgentError, match="invalid action"):
        play(agent(method, "return " + form.format(action)))


def test_an_exit_is_a_failure_with_its_place(play):
    with pytest.raises(AgentError, match=re.escape("SystemExit: 0 (my agent.v2.py, line 4)")):
        play(agent("act", "raise SystemExit(0)"))


def test_a_batch_agent_has_counters_for_each_episode(play):
    source = agent("act_batch", "self.counters = {'hits': np.array([4, 5])}; return [0, 1]")
    assert play(source, episodes=2) == ([0, 1], [{"hits": 4}, {"hits": 5}])
    with pytest.raises(AgentError, match="'hits' must be a whole number for each episode"):
        play(source.replace("[4, 5]", "[4]"), episodes=2)


def test_arguments_carry_nothing_into_the_next_episode(play):
    source = agent("act", "return self.plan.pop()", "game, rng, plan").replace("...", "self.plan = plan")
    assert play(source, plan=[1, 2])[0] == [2]


def test_a_challenge_agent_is_called_as_the_challenge_calls_it(play, tmp_path):
    source = f"""
from CybORG import CybORG
from CybORG.Agents.SimpleAgents.BaseAgent import BaseAgent
from CybORG.Agents.SimpleAgents import BaseAgent as Same
from CybORG.Agents.Wrappers import ChallengeWrapper
from CybORG.Shared.Results import Results
from CybORG.Shared.Actions import Restore
assert Same is BaseAgent

class Agent(BaseAgent):
    counters = "its own business"
    def act(self, state, memory): ...
    def get_action(self, observation, action_space):
        assert (observation.dtype, observation.shape) == (np.int64, (52,))
        return action_space - 1
    def end_episode(self):
        with open({str(tmp_path / "ends")!r}, "a") as file:
            file.write("end ")
"""
    assert play(source) == ([144], [{}])
    assert (tmp_path / "ends").read_text() == "end end "
    assert play(source.replace('"its own business"', "{'scans': 2}")) == ([144], [{"scans": 2}])


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("class Agent: ...", "has no method act, act_batch or get_action"),
        (agent("act", "return 0", "game"), "Agent(game, rng) does not fit its signature"),
    ],
)
def test_a_class_that_is_no_agent_is_refused(play, source, message):
    with pytest.raises(aces_gym.InputError, match=re.escape(message)):
        play(source)
