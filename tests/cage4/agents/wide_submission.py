"""Uses much of what the official vector wrappers offer: padding, masks, labels, objects, messages and rewards."""

import random

import numpy as np
from CybORG import CybORG
from CybORG.Agents import BaseAgent, SleepAgent
from CybORG.Agents.Wrappers import BlueEnterpriseWrapper
from CybORG.Agents.Wrappers.BlueFlatWrapper import MESSAGE_LENGTH
from CybORG.Shared import Results
from CybORG.Simulator.Actions import Analyse
from CybORG.Simulator.Actions.ConcreteActions.ControlTraffic import BlockTrafficZone
from gym import Space
from ray.rllib.env.multi_agent_env import MultiAgentEnv


class Mixed(BaseAgent):
    def __init__(self, name):
        super().__init__(name)
        self.chance = random.Random(name)  # it runs on from episode to episode

    def train(self, results: Results): ...

    def get_action(self, observation, action_space: Space):
        wrapper, vector = observation["wrapper"], observation["vector"]
        assert wrapper.observation_space(self.name).contains(vector) and vector.dtype == np.int64
        labels, roll = wrapper.action_labels(self.name), self.chance.random()
        if roll < 0.1:
            hosts = [label.split()[1] for label in labels if label.startswith("Restore")]
            return Analyse(session=0, agent=self.name, hostname=self.chance.choice(hosts))
        if roll < 0.11:
            subnet = wrapper.subnets(self.name)[0]
            return BlockTrafficZone(0, self.name, from_subnet="contractor_network_subnet", to_subnet=subnet)
        if roll < 0.4:
            return self.chance.choice(wrapper.actions(self.name))
        if roll < 0.5:
            return -1 - len(wrapper.hosts(self.name)) - sum(label.startswith("[") for label in labels) % 7
        number = int(vector @ np.arange(len(vector))) + sum(wrapper.action_mask(self.name)) - wrapper.paid
        return number % action_space.n


class Wide(BlueEnterpriseWrapper):
    paid = 0

    def observation_change(self, agent_name, observation):
        return {"vector": super().observation_change(agent_name, observation), "wrapper": self}

    def step(self, actions):
        bits = np.array([self.paid >> bit & 1 for bit in range(MESSAGE_LENGTH)])
        result = super().step({"actions": actions, "messages": {"blue_agent_1": bits, "blue_agent_4": 1 - bits}})
        self.paid += result[1]["blue_agent_0"]
        return result


class Submission:
    AGENTS = {  # noqa: RUF012
        "blue_agent_0": Mixed("blue_agent_0"),
        "blue_agent_1": Mixed("blue_agent_1"),
        "blue_agent_2": SleepAgent(),
        "blue_agent_4": Mixed("blue_agent_4"),
    }

    def wrap(env: CybORG) -> MultiAgentEnv:
        return Wide(env, pad_spaces=True)
