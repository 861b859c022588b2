"""The game on real CybORG, through the challenge's own wrapper."""

from aces_gym.engines.cyborg.engine import CyborgEngine

__all__ = ["CyborgEngine"]
