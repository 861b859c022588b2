"""CybORG's scenario and image files, and the native names that its rules depend on."""

from aces_gym.scenario.cyborg.reader import read_cyborg

__all__ = ["read_cyborg"]
