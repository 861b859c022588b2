"""The loop of an agent that chooses from features."""

from collections.abc import Callable

from aces_gym.envs import Memory
from aces_gym.envs.features.protocol import Bits, Features, Indices, Masks, Observations


class FeatureAgent:
    """A batch agent. ``choose`` is given the features' observations and masks, and gives a choice for each episode."""

    def __init__(self, features: Memory | Features, choose: Callable[[Observations, Masks], Indices]) -> None:
        self._features, self._choose = features, choose
        self._played: Indices | None = None

    def act_batch(self, observations: Bits) -> Indices:
        if self._played is not None:
            self._features.record(self._played, observations)
        choices = self._choose(self._features.observe(observations), self._features.masks())
        self._played = self._features.translate(choices)
        return self._played.copy()
