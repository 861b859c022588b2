"""Plays a ``Submission`` with the calls of the challenge's evaluation script."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.loading import AgentFactory
from aces_gym.agents.policy import Counters, Notes, guarded
from aces_gym.agents.protocol import Unplayable
from aces_gym.cage4.agents.refusal import refused
from aces_gym.cage4.agents.wrappers import Simulation
from aces_gym.envs.events import Begun, Event


class SubmissionLoop:
    """As in that script, CybORG is wrapped once, the same agents play every episode, and none is told of an end."""

    def __init__(self, submission: Any) -> None:
        self._simulation = Simulation()
        self._agents, self._wrapped = submission.AGENTS, submission.wrap(self._simulation)

    def begin(self, settings: Any, seed: int) -> None:
        self._simulation.begin(settings, seed)
        self._observations, _ = self._wrapped.reset()
        if not self._simulation.is_reset:
            raise Unplayable("its wrapper's reset does not reset CybORG, so it would not see the study's episode")
        self._is_done = False

    def next_move(self) -> NDArray[np.int64]:
        """A wrapper may play several steps for one of its own, or none."""
        wrapped, moves = self._wrapped, self._simulation.moves
        while not moves:
            if self._is_done:
                raise Unplayable("its wrapper ends the episode early")
            actions = {
                name: agent.get_action(self._observations[name], wrapped.action_space(name))
                for name, agent in self._agents.items()
                if name in wrapped.agents
            }
            self._observations, _, terminated, truncated, _ = wrapped.step(actions)
            self._is_done = all(terminated.get(name, False) or truncated.get(name, False) for name in wrapped.agents)
        return moves.popleft()


class SubmissionTeam:
    """Has the methods of ``Policy``. It is told each episode's seed, and ignores the study's observations."""

    batched, sees_cyborg = False, True

    def __init__(self, factory: AgentFactory) -> None:
        self.shown, self._loop = factory.shown, _checked(factory.build)

    def begin(self, seeds: Sequence[int]) -> None:
        """The episode begins when it is told."""

    def tell(self, event: Event) -> None:
        if isinstance(event, Begun):
            _checked(self._loop.begin, *event)

    def act(self, observations: Any) -> NDArray[np.int64]:
        return self.choose(observations)[None]

    def choose(self, observations: Any) -> NDArray[np.int64]:
        return _checked(self._loop.next_move)

    def end(self) -> list[Counters]:
        return [{}]

    def take_notes(self) -> dict[int, Notes]:
        return {}


def _checked(call: Callable[..., Any], *args: Any) -> Any:
    """Raises AgentError, also for a refusal that the submission has caught."""

    def run() -> Any:
        try:
            return call(*args)
        finally:
            if refused:
                first = refused[0]
                refused.clear()
                raise first

    return guarded(run)
