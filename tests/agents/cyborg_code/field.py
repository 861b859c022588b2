"""Small agents and wrappers of the kinds that are written for CybORG."""

import itertools
import random

import numpy as np
from CybORG import CybORG
from CybORG.Agents import BaseAgent, RedMeanderAgent
from CybORG.Agents.Wrappers import BaseWrapper, BlueTableWrapper, ChallengeWrapper, EnumActionWrapper, OpenAIGymWrapper
from CybORG.Shared.Actions import Restore, Sleep
from CybORG.Shared.Enums import TrinaryEnum
from gym import Env


class OwnTable(Env, BaseWrapper):
    """The stock wrappers, stacked by hand as the winner does."""

    def __init__(self, env):
        super().__init__(env)
        self.env = OpenAIGymWrapper("Blue", EnumActionWrapper(BlueTableWrapper(env, output_mode="vector")))

    def reset(self):
        return self.env.reset()

    def step(self, action):
        observation, reward, done, info = self.env.step(action)
        return observation, 100 * reward, done, info


class NewerTable(OwnTable):
    """The same, after a move to Gymnasium."""

    def reset(self):
        return self.env.reset(), {}

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        return observation, reward, terminated, truncated, info


class Restorer(BaseAgent):
    """Reads the 52 bits, and draws from the global generator in each step."""

    def get_action(self, observation, action_space):
        assert action_space == 145
        alerts = np.flatnonzero(observation[3::4])
        return 132 + int(alerts[0]) if len(alerts) else random.randrange(132)


class Graph(ChallengeWrapper):
    """Gives a pair: the bits, and the links that CybORG's own observation shows."""

    def __init__(self, env):
        super().__init__("Blue", env)
        self.raw = env

    def reset(self):
        bits, self.links = super().reset(), set()
        self.names = {address: name for name, address in self.get_ip_map().items()}
        return bits, self.links

    def step(self, action):
        bits, reward, done, info = super().step(action)
        seen = self.raw.get_observation("Blue")
        assert isinstance(seen.pop("success"), TrinaryEnum)
        for name, host in seen.items():
            for link in (link for process in host.get("Processes", ()) for link in process.get("Connections", ())):
                self.links.add((self.names[link["remote_address"]], name))
        return (bits, self.links), reward, done, info


class Linker:
    def get_action(self, graph):
        return 132 + len(graph[1]) if len(graph[1]) % 2 else 1


def linker():
    return Linker()


class Wanderer(RedMeanderAgent):
    """It needs each call that CybORG makes."""

    def set_initial_values(self, action_space, observation):
        self.counters = {"trained": 0}

    def end_episode(self):
        super().end_episode()
        self.is_ready = True

    def train(self, results):
        self.counters["trained"] += results.action is self.last

    def get_action(self, observation, action_space):
        assert self.is_ready
        self.last = super().get_action(observation, action_space)
        return self.last


class Dawdler(Wanderer):
    def get_action(self, observation, action_space):
        self.last = Sleep()
        return self.last if random.random() + np.random.rand() < 0.7 else super().get_action(observation, action_space)


class Sweeper:
    """An attacker for the stock wrapper: it sweeps, scans and exploits User1 by number."""

    def __init__(self):
        self.plan = itertools.cycle([3, 13, 26])

    def get_action(self, observation, action_space):
        assert (len(observation), action_space) == (40, 888)
        return next(self.plan)


def red_table(env):
    return ChallengeWrapper("Red", env)


class Planner:
    """Plays a game of its own in each step, which must leave the scored one alone."""

    def __init__(self):
        self.model = CybORG("CybORG/Shared/Scenarios/Scenario2.yaml", "sim", agents={"Red": RedMeanderAgent})

    def get_action(self, observation, action_space):
        self.model.step("Blue", Sleep())
        return Restore(session=0, agent="Blue", hostname="Op_Host1")


def peeking(env):
    wrapped = OwnTable(env)
    step = wrapped.step
    wrapped.step = lambda action: (env.get_agent_state("True"), step(action))[1]
    return wrapped
