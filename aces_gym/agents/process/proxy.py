"""A user's agent, seen from outside its process.

The process imports the agent once and keeps that state. An episode that leaves a trace is followed by a new fork.
"""

import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.policy import AgentError, Counters
from aces_gym.agents.process.child import Child, ChildDied
from aces_gym.agents.process.files import Bundle
from aces_gym.agents.process.host import AgentHost, SharedLuck
from aces_gym.agents.spec import title
from aces_gym.envs.news import News
from aces_gym.scenario import Scenario

LOADING_SECONDS = 60  # on top of the time limit, for starting Python and importing
_ENVIRONMENT = {
    "PYTHONHASHSEED": "0",  # the order of a set must not differ between machines
    "JE_ARROW_MALLOC_CONF": "background_thread:false",  # or importing pandas would rule out forks
}
UNUSED_SEED = 1 << 60  # this and those after it are no episode's, and none that an agent would choose
Episode = Sequence[NDArray[np.int8] | News]  # what the agent is shown and told
_ONE_AT_A_TIME = (
    "draws from a generator that its episodes share, so it plays one at a time, which is slow. "
    "To play in batches, draw from each episode's own generator, and build networks on import."
)
_IMPORTED_AGAIN = (
    "leaves a thread, a connection, a GPU or a compressed file in use on import, so it is imported for each episode, "
    "which is slow. To import it once, start those in its constructor."
)


class AgentLost(AgentError):
    """The agent's process is gone. The next episode starts a new one."""


class AgentDied(AgentLost):
    """It ended by itself, or something else ended it."""


class AgentProcess:
    """Has the methods of ``Policy``. Call ``load`` and ``rehearse`` first.

    It plays on the ``network`` that has this place among its scenarios, and rehearses on the first.
    """

    def __init__(self, bundle: Bundle, scenarios: Sequence[Scenario], time_limit: float) -> None:
        self._host, self._time_limit = partial(AgentHost, bundle, scenarios), time_limit
        self._title, self.network = title(bundle.spec.key, capital=True), 0
        self.sees_cyborg = bundle.spec.sees == "cyborg"
        self._child: Any = None
        self.sources: dict[str, str] = {}
        self._imported: dict[str, None] = {}  # the libraries that episodes have imported, in order
        self._preloaded: list[str] = []
        self._earlier: Sequence[Episode] = ()  # what every episode follows, if anything
        self._playing = self._shares_luck = self._has_failed = False

    @property
    def batched(self) -> bool:
        return self.loaded.batched and not self._shares_luck

    def load(self) -> None:
        self._child, self._playing = Child(self._host, _ENVIRONMENT), False
        try:
            self._guarded(self._child.keep, LOADING_SECONDS)
            self._is_imported, self.loaded = self._call("load", extra=LOADING_SECONDS)
        except AgentError as error:
            self.close()
            raise (error if isinstance(error, AgentLost) else AgentLost(str(error))) from None
        self.sources |= self._call("sources")
        self.misfit: tuple[int, str] | None = self._call("misfit", extra=LOADING_SECONDS)
        if not self._keep_if(self._is_imported):
            print(f"{self._title} {_IMPORTED_AGAIN}", file=sys.stderr)
        elif not self.loaded.takes_rng:
            self._keep_if(self._call("build"))
        self._prepare()

    def rehearse(self, episodes: Sequence[Episode]) -> None:
        """Find out what it puts off until it plays.

        Libraries are then imported once. And if it has luck that no seed changes, or draws some as an episode ends,
        every episode follows these, as it would in the agent's own loop.
        """
        with suppress(AgentError):  # its episodes will tell
            first = self._lasting_luck(episodes, 1)
            if self._imported:
                self._preloaded = list(self._imported)
                self._restart()
                first = self._lasting_luck(episodes, 1)
            pairs = zip(first, self._lasting_luck(episodes, 2), strict=True)
            if any(has_drawn or set(states).intersection(others) for (has_drawn, states), (_, others) in pairs):
                self._earlier = episodes
                self._restart()

    def begin(self, seeds: Sequence[int]) -> None:
        self._tidy()
        if self._child is None:
            self.load()
        self._playing = True
        if not self._is_warm:
            self._warm()
        self._call("begin", self.network, list(seeds), not self._has_failed, bool(self._earlier))

    def tell(self, news: News) -> None:
        self._call("tell", news)

    def act(self, observations: NDArray[np.int8]) -> NDArray[np.int64]:
        return np.frombuffer(self._call("act", observations.tobytes()), np.int64)

    def end(self) -> list[Counters]:
        counters = self._call("end")
        self._tidy()
        return counters

    def close(self) -> None:
        if self._child:
            self._child.finish()
        self._child = None

    def _lasting_luck(self, episodes: Sequence[Episode], seed: int) -> list[tuple[bool, list[bytes]]]:
        found = []
        for episode in episodes:
            self.begin([UNUSED_SEED + seed])
            self._show(episode)
            found.append(self._call("end_rehearsal"))
            self._tidy()
        return found

    def _restart(self) -> None:
        if self._child:
            self._rewind()
            self._prepare()

    def _prepare(self) -> None:
        self._is_warm = not self._earlier
        if self._preloaded:
            self._keep_if(self._call("preload", self._preloaded, extra=LOADING_SECONDS))
        if self._earlier:
            self._playing = True  # so that a failure leaves nothing behind
            self._is_warm, self._playing = self._keep_if(self._warm()), False

    def _warm(self) -> bool:
        for number, episode in enumerate(self._earlier):
            self._call("begin", 0, [UNUSED_SEED], not self._has_failed, number > 0)
            self._show(episode)
        return self._call("settle")

    def _show(self, episode: Episode) -> None:
        for item in episode:
            self.act(item) if isinstance(item, np.ndarray) else self.tell(item)

    def _keep_if(self, forkable: bool) -> bool:
        self._guarded(self._child.keep, LOADING_SECONDS) if forkable else self._rewind()
        return forkable

    def _rewind(self) -> None:
        """A copy that has imported the agent itself runs its exit handlers too."""
        self._guarded(partial(self._child.rewind, properly=not self._is_imported), LOADING_SECONDS)

    def _tidy(self) -> None:
        playing, self._playing = self._playing, False
        with suppress(AgentLost):  # its episode is over
            if playing and self._child and (left := self._call("tidy")):
                self._imported |= dict.fromkeys(left[0])
                self.sources |= left[1]
                self._rewind()

    def _call(self, method: str, *args: Any, extra: float = 0) -> Any:
        try:
            return self._guarded(self._child.call, self._time_limit + extra, method, *args)
        except SharedLuck:
            self._shares_luck = True  # a batch that fails is played again, one episode at a time
            print(f"{self._title} {_ONE_AT_A_TIME}", file=sys.stderr)
            raise
        except AgentError:
            self._has_failed = True
            self._tidy()
            raise

    def _guarded(self, call: Callable[..., Any], seconds: float, *args: Any) -> Any:
        try:
            return call(*args, seconds=seconds)
        except TimeoutError:
            self._child = None
            raise AgentLost(f"the agent exceeded the time limit of {self._time_limit:g} s; see --time-limit") from None
        except ChildDied as how:
            self._child = None
            raise AgentDied(f"the agent's process {how}") from None
