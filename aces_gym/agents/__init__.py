"""Agents: the protocols, the built-in baselines, and loading and driving any of them."""

from aces_gym.agents.cyborg.imports import provide_cyborg
from aces_gym.agents.loading import BUILT_IN, built_in, load_agent
from aces_gym.agents.policy import AgentError, Policy
from aces_gym.agents.protocol import Agent, BatchAgent

__all__ = ["BUILT_IN", "Agent", "AgentError", "BatchAgent", "Policy", "built_in", "load_agent", "provide_cyborg"]
