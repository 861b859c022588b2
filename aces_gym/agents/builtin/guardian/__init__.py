"""The built-in defender ``guardian``: rules over what can be inferred about red, with searched priorities."""

from aces_gym.agents.builtin.guardian.agent import Guardian

__all__ = ["Guardian"]
