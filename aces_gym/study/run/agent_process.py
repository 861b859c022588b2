"""A user's agent, seen from outside the fresh process in which it plays one trial."""

import mmap
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from aces_gym.agents.policy import AgentError
from aces_gym.agents.process.files import Bundle
from aces_gym.agents.process.server import ProcessEnded, Server
from aces_gym.envs import Game
from aces_gym.errors import SimulationError
from aces_gym.files.redaction import public_reason
from aces_gym.scenario import Settings
from aces_gym.scenario.settings import MAX_STEPS
from aces_gym.study.results.rows import Outcome
from aces_gym.study.run.agent_host import AgentHost, Shadowed, StartOver, preload
from aces_gym.study.run.playing import AgentLost

LOADING_SECONDS = 60  # on top of the time limit, for starting Python and importing


class AgentProcess:
    """Has the methods of ``Policy``, for one side's agents in turn. Each trial lies between ``open`` and ``finish``."""

    def __init__(self, engine: str, time_limit: float, show_traceback: Callable[[str, str], None]) -> None:
        self._engine, self._time_limit, self._show_traceback = engine, time_limit, show_traceback
        self._file = TemporaryFile(buffering=0)  # noqa: SIM115
        self._file.truncate(2 * MAX_STEPS)
        self._actions = np.frombuffer(mmap.mmap(self._file.fileno(), 0), np.int16)  # those of ``play``, and then -1
        self._server, self._has_env = Server([self._file.fileno()]), False
        self.tell, self.act, self.end = (partial(self._call, "call", method) for method in ("tell", "act", "end"))

    def open(self, bundle: Bundle, seed: int, starts_over: bool) -> None:
        """Load the agent. If its process ends, a trial that ``starts_over`` gets StartOver, and any other AgentLost."""
        self._bundle, self._starts_over, self.sources = bundle, starts_over, dict[str, str]()
        self.batched, self.sees_cyborg = False, bundle.spec.sees == "cyborg"
        self._load(seed)

    def move_to(self, game: Game) -> None:
        self._game = game
        self.batched, self.played_as = self._call("move_to", game, extra=LOADING_SECONDS)

    def begin(self, seeds: Sequence[int]) -> None:
        self._revive(seeds[0])
        self._call("call", "begin", list(seeds))

    def play(self, settings: Settings, seed: int, agent_seed: int) -> tuple[Outcome, Exception | None]:
        """Play a whole episode against a script, with no message for each step. The outcome has no score yet."""
        actions = self._actions[: settings.steps]
        actions[:] = -1
        try:
            self._revive(agent_seed)
            if not self._has_env:
                self._call("make_env", settings, extra=LOADING_SECONDS)
                self._has_env = True
            counters = self._call("play", settings.steps, seed, agent_seed, progress=lambda: int((actions >= 0).sum()))
        except (AgentError, SimulationError) as error:
            return Outcome({"blue": actions[actions >= 0]}, error=public_reason(str(error))), error
        return Outcome({"blue": actions.copy()}, counters=counters), None

    def finish(self) -> None:
        """End the trial's process, and have the server load what the next is likely to need."""
        with suppress(AgentError, StartOver):
            if self._server.is_idle:
                sources, libraries = self._call("imports")
                self.sources |= sources
                return self._server.renew(partial(preload, libraries, self.plays_by_itself(self._engine)))
        self._server.close()

    def plays_by_itself(self, engine: str, alone: bool = False) -> bool:
        """Whether a message for each step would cost more than playing each episode twice."""
        return engine == "fast" and (alone or not self.batched) and not self.sees_cyborg

    def close(self) -> None:
        self._server.close()
        self._file.close()

    def _load(self, seed: int) -> None:
        try:
            self._call("build", partial(AgentHost, self._bundle, seed, self._file.fileno()), extra=LOADING_SECONDS)
        except Shadowed:
            self._server.close()
            return self._load(seed)
        except AgentError as error:
            self._server.close()
            raise AgentLost(str(error)) from None
        self._has_env = False

    def _revive(self, seed: int) -> None:
        if not self._server.is_idle:
            self._load(seed)
            self.move_to(self._game)

    def _call(self, method: str, *args: Any, extra: float = 0, progress: Callable[[], int] = lambda: 0) -> Any:
        try:
            return self._server.call(method, *args, seconds=self._time_limit + extra, progress=progress)
        except AgentError as error:
            for traceback in getattr(error, "__notes__", ()):
                self._show_traceback(self._bundle.spec.key, traceback)
            raise
        except TimeoutError:
            raise AgentLost(f"the agent exceeded the time limit of {self._time_limit:g} s; see --time-limit") from None
        except ProcessEnded as how:
            raise StartOver if self._starts_over else AgentLost(f"the agent's process {how}") from None
