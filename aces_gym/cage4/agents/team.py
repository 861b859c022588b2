"""Drives five agents of one class as one player."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.choosing import each
from aces_gym.agents.loading import AgentFactory
from aces_gym.agents.policy import AgentError, Counters, Notes, Policy
from aces_gym.cage4.actions import ACTIONS
from aces_gym.cage4.game import AgentGame, Game
from aces_gym.cage4.moves import ACTION, MESSAGE, MOVE_SHAPE, message_numbers
from aces_gym.cage4.scenario import AGENTS
from aces_gym.errors import InputError

_COUNTS = np.array(list(map(len, ACTIONS)))  # without padding


class Team:
    """Has the methods of ``Policy``, and gives moves. Each agent gets a copy of its own observation, and no more."""

    sees_cyborg = False

    def __init__(self, factory: AgentFactory) -> None:
        game = Game(factory.shown.get("pad", False))
        self.batched, self.shown = factory.batched, factory.shown
        self._policies = {agent: Policy(factory, AgentGame(game, agent)) for agent in AGENTS}
        self._sleeps = [game.action_index(agent, "sleep") for agent in AGENTS]

    def begin(self, seeds: Sequence[int]) -> None:
        self._episodes = len(seeds)
        for index, (agent, policy) in enumerate(self._policies.items()):
            try:
                policy.begin([np.random.default_rng([seed, index]) for seed in seeds])
            except AgentError as error:
                raise _named(agent, error) from error.__cause__

    def act(self, observations: dict[str, Any]) -> NDArray[np.int64]:
        """Give a move for each episode."""
        if not self.batched:
            return self.choose({agent: each(lambda part: part[0], own) for agent, own in observations.items()})[None]
        return self._moves(Policy.act, observations, (self._episodes,))

    def choose(self, observations: dict[str, Any]) -> NDArray[np.int64]:
        """Give the move of one episode."""
        if self.batched:
            return self.act({agent: each(lambda part: part[None], own) for agent, own in observations.items()})[0]
        return self._moves(Policy.choose, observations, ())

    def end(self) -> list[Counters]:
        """Each episode's counters, summed over the five."""
        sums = [Counter[str]() for _ in range(self._episodes)]
        for agent, policy in self._policies.items():
            try:
                for total, counters in zip(sums, policy.end(), strict=True):
                    total.update(counters)
            except AgentError as error:
                raise _named(agent, error) from error.__cause__
        return [dict(sorted(total.items())) for total in sums]

    def take_notes(self) -> dict[int, Notes]:
        """A step's note has a line for each agent that made one."""
        joined: dict[int, Notes] = {}
        for agent, policy in self._policies.items():
            for episode, own in policy.take_notes().items():
                notes = joined.setdefault(episode, [])
                notes += [None] * (len(own) - len(notes))
                for step, text in enumerate(own):
                    if text is not None:
                        notes[step] = "\n".join(filter(None, [notes[step], f"{agent}: {text}"]))
        return joined

    def _moves(self, ask: Any, observations: dict[str, Any], games: tuple[int, ...]) -> NDArray[np.int64]:
        moves = np.zeros((*games, *MOVE_SHAPE), np.int64)
        for index, (agent, policy) in enumerate(self._policies.items()):
            try:
                moves[..., ACTION, index] = ask(policy, each(np.ndarray.copy, observations[agent]))
                if (message := policy.attribute("message")) is not None:
                    moves[..., MESSAGE, index] = message_numbers(message, games)
            except (AgentError, InputError) as error:
                raise _named(agent, error) from error.__cause__
        if self.shown.get("pad"):  # so that a stored move is the same in any env
            actions = moves[..., ACTION, :]
            moves[..., ACTION, :] = np.where(actions < _COUNTS, actions, self._sleeps)
        return moves


def _named(agent: str, error: Exception) -> AgentError:
    return AgentError(f"{agent}: {error}")
