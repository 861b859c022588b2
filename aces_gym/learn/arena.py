"""The batch that a policy trains on, as that policy and its critic see it."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.choosing import Spaces

NO_ADVICE = -1
Seen = tuple[Any, NDArray[np.bool_]]  # observations and masks


class Arena(ABC):
    """Its ``count`` episodes begin together, and last ``length`` steps.

    Its arrays have a row for each of the policy's players in each episode.
    """

    count: int
    length: int
    spaces: Spaces
    teacher: Any  # as the course has loaded it, or None
    opponents: NDArray[np.int64]  # the index of the one that each row meets, since the last reset

    @abstractmethod
    def reset(self, seed: int, taught: bool = False) -> Seen:
        """Begin new episodes. If they are ``taught``, call ``advice`` before each step."""

    @abstractmethod
    def step(self, actions: NDArray[np.int64]) -> tuple[Seen, NDArray[np.float32]]:
        """Play each row's choice. Give what follows, and each row's reward."""

    @abstractmethod
    def advice(self, masks: NDArray[np.bool_]) -> NDArray[np.int64]:
        """Give the teacher's choice in each row, or NO_ADVICE where the ``masks`` don't allow it."""

    @abstractmethod
    def critic_inputs(self, out: NDArray[np.float32] | None = None) -> NDArray[np.float32]:
        """Give what only the critic is told, such as the time and the hidden state."""

    @abstractmethod
    def mean_score(self) -> float:
        """Give the mean of the episodes' scores, by the challenge's own sum."""

    def deciding(self, masks: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Give the rows that have a decision to make. The others take the first choice, and teach nothing."""
        return np.ones(len(masks), bool)

    def bytes_per_step(self) -> int:
        """Of one episode. Two rounds are in memory at once."""
        observations, masks = self.reset(0)
        parts = observations.values() if isinstance(observations, dict) else [observations]
        seen = sum(part.nbytes for part in (*parts, masks, self.critic_inputs()))
        return 2 * ((seen + 50 * len(masks)) // self.count)


def choices_for(wanted: NDArray[np.int64], actions: NDArray[np.int64], masks: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Find each row's allowed choice that plays the ``wanted`` action, given the ``actions`` of all its choices."""
    fits = masks & (actions == wanted[:, None])
    return np.where(fits.any(axis=1), fits.argmax(axis=1), NO_ADVICE)
