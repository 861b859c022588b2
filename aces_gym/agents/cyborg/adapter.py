"""An agent that sees CybORG, in the form of any other: it is shown bits, and gives indices."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.protocol import Unplayable
from aces_gym.envs import Game
from aces_gym.envs.events import Begun, Event, Played, Reseeded, Scored
from aces_gym.envs.generators import seeded_generators
from aces_gym.scenario.actions import Side

_ANOTHER_GAME = "the CybORG that it saw is not the scored game: {}. Does it change the simulator's state?"


class CyborgAdapter:
    """In each episode the agent looks at a new twin of the scored game, which ``tell`` keeps in step.

    A twin can't be copied. So a copy of this has only the agent, and brings a new twin to the same point.
    """

    def __init__(self, build: Callable[[], Any], wrap: Callable[[Any], Any] | None, side: Side) -> None:
        self._agent, self._wrap, self._side = build(), wrap, side
        self._twin: Any = None
        self._indices: Any = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | dict.fromkeys(("_twin", "_loop", "_indices"))

    def begin(self, game: Game) -> None:
        self._scenario = game.scenario
        self._told: list[Event] = []
        self._answers: list[Any] = []
        self._open()

    def tell(self, event: Event) -> None:
        self._catch_up()
        try:
            self._follow(event)
        except BaseException:
            self._close()  # its loop has ended with the error
            raise
        self._told.append(event)

    def act(self, observation: NDArray[np.int8]) -> int:
        self._catch_up()
        if self._index is None or not np.array_equal(observation, self._twin.bits()):
            raise Unplayable(_ANOTHER_GAME.format(f"they differ after step {self._twin.steps_taken}"))
        return self._index

    @property
    def counters(self) -> Any:
        return getattr(self._agent, "counters", {})

    @property
    def step_note(self) -> Any:
        return getattr(self._agent, "step_note", None)

    def end(self) -> None:
        self.true_state_reads = self._twin.true_state_reads if self._twin else 0
        self._close()
        if hasattr(self._agent, "end_episode") and not self._is_ended_at_reset:
            with suppress(NotImplementedError):  # BaseAgent's own
                self._agent.end_episode()

    def _open(self) -> None:
        from aces_gym.agents.cyborg.loop import Calls, PlainLoop, Twin, WrappedLoop  # CybORG is slow to import

        twin, calls = Twin(self._scenario, self._side), Calls(self._answers)
        loop = WrappedLoop(self._agent, twin, calls, self._wrap) if self._wrap else PlainLoop(self._agent, twin, calls)
        self._twin, self._loop, self._is_ended_at_reset = twin, loop, loop.ends_at_reset

    def _catch_up(self) -> None:
        if self._twin is None:
            with seeded_generators(0):  # what a wrapper draws here, it has drawn before
                self._open()
                for event in self._told:
                    self._follow(event)

    def _follow(self, event: Event) -> None:
        match event:
            case Begun(settings, stream):
                self._twin.begin(settings, stream)
                self._indices = self._loop.play()
                self._index = next(self._indices)
            case Played(other) if not self._twin.is_over:
                self._twin.step(self._index, other)
                self._index = next(self._indices, None)
            case Reseeded(seed):
                self._twin.seed(seed)
            case Scored(score) if score != self._twin.score():
                raise Unplayable(_ANOTHER_GAME.format(f"its score is {self._twin.score()[0]}, and not {score[0]}"))

    def _close(self) -> None:
        """Drop the twin, and unwind any wrapper that is waiting in the middle of a step."""
        if self._indices:
            self._indices.close()
        self._twin = self._indices = None
