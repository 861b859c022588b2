"""Runs agents that were written for CAGE Challenge 2's own evaluation script."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.envs import Game


class ChallengeAdapter:
    """Calls ``get_action`` and ``end_episode`` as that script does: with 64-bit integers and the number of actions."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._agent = build()

    def begin(self, game: Game) -> None:
        self._action_count = len(game.actions)

    def act(self, observation: NDArray[np.int8]) -> Any:
        return self._agent.get_action(observation.astype(np.int64), self._action_count)

    @property
    def counters(self) -> Any:
        return getattr(self._agent, "counters", {})

    def end(self) -> None:
        if hasattr(self._agent, "end_episode"):
            self._agent.end_episode()
