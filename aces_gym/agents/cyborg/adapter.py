"""An agent that sees CybORG, in the form of any other: it is shown bits, and gives indices."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.protocol import Unplayable
from aces_gym.envs import Game
from aces_gym.envs.news import Begun, News, Played, Reseeded, Scored
from aces_gym.scenario.actions import Side

_ANOTHER_GAME = "the CybORG that it saw is not the scored game: {}. Does it change the simulator's state?"


class CyborgAdapter:
    """The agent looks at a twin of the scored game, which ``tell`` keeps in step. Call ``prepare`` first."""

    def __init__(self, build: Callable[[], Any], wrap: Callable[[Any], Any] | None, side: Side, *_: Any) -> None:
        self._agent, self._wrap, self._side = build(), wrap, side
        self._indices: Any = None

    def on(self, game: Game) -> "CyborgAdapter":
        """The same agent, for another episode."""
        return CyborgAdapter(lambda: self._agent, self._wrap, self._side)

    def prepare(self, game: Game) -> None:
        from aces_gym.agents.cyborg.loop import PlainLoop, Twin, WrappedLoop  # CybORG is slow to import

        twin = self._twin = Twin(game.scenario, self._side)
        self._loop = WrappedLoop(self._agent, twin, self._wrap) if self._wrap else PlainLoop(self._agent, twin)

    def tell(self, news: News) -> None:
        match news:
            case Begun(settings, stream):
                self._twin.begin(settings, stream)
                self._indices = self._loop.play()
                self._index = next(self._indices)
            case Played(other) if not self._twin.is_over:  # CybORG may crash in a rehearsal
                self._twin.step(self._index, other)
                self._index = next(self._indices, None)
            case Reseeded(seed):
                self._twin.seed(seed)
            case Scored(score) if score != self._twin.score():
                raise Unplayable(_ANOTHER_GAME.format(f"its score is {self._twin.score()[0]}, and not {score[0]}"))

    def act(self, observation: NDArray[np.int8]) -> int:
        if self._index is None or not np.array_equal(observation, self._twin.bits()):
            raise Unplayable(_ANOTHER_GAME.format(f"they differ after step {self._twin.steps_taken}"))
        return self._index

    @property
    def counters(self) -> Any:
        return getattr(self._agent, "counters", {})

    @property
    def true_state_reads(self) -> int:
        return self._twin.true_state_reads

    def end(self) -> None:
        with suppress(NotImplementedError):  # BaseAgent's own
            getattr(self._agent, "end_episode", int)()

    def close(self) -> None:
        """A wrapper may be waiting in the middle of a step."""
        if self._indices:
            self._indices.close()
