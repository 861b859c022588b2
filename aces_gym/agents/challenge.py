"""Runs agents that were written for CAGE Challenge 2's own evaluation script."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.protocol import Unplayable
from aces_gym.envs import Game


def takes_action_space(agent: Any) -> bool:
    """Whether ``get_action`` takes the action space too. That of CybORG's HeuristicRed, for one, doesn't."""
    if not hasattr(agent, "get_action"):
        raise Unplayable(f"an agent that a function builds needs get_action, which {type(agent).__name__} lacks")
    return takes(agent.get_action, "observation", "action_space")


def takes(method: Callable[..., Any], *arguments: str) -> bool:
    with suppress(TypeError):
        return bool(inspect.signature(method).bind(*arguments))
    return False


class ChallengeAdapter:
    """Calls ``get_action`` and ``end_episode`` as that script does: with 64-bit integers and the number of actions."""

    def __init__(self, build: Callable[[], Any]) -> None:
        self._agent = build()
        self._takes_space = takes_action_space(self._agent)

    def begin(self, game: Game) -> None:
        self._action_count = len(game.actions)

    def act(self, observation: NDArray[np.int8]) -> Any:
        bits = observation.astype(np.int64)
        return self._agent.get_action(bits, self._action_count) if self._takes_space else self._agent.get_action(bits)

    @property
    def counters(self) -> Any:
        return getattr(self._agent, "counters", {})

    @property
    def step_note(self) -> Any:
        return getattr(self._agent, "step_note", None)

    def end(self) -> None:
        if hasattr(self._agent, "end_episode"):
            self._agent.end_episode()
