"""A user's agent, seen from outside the fresh process in which it plays one trial."""

import mmap
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from tempfile import TemporaryFile
from typing import Any

import numpy as np

from aces_gym.agents.policy import AgentError
from aces_gym.agents.process.server import ProcessEnded, Server
from aces_gym.study.run.agent_host import ProcessHost, Shadowed, StartOver, preload
from aces_gym.study.run.hosted_agent import LOADING_SECONDS, MOST_NUMBERS, HostedAgent, ShowTraceback
from aces_gym.study.run.playing import AgentLost


class AgentProcess(HostedAgent):
    def __init__(self, engine: str, time_limit: float, show_traceback: ShowTraceback) -> None:
        self._file = TemporaryFile(buffering=0)  # noqa: SIM115
        self._file.truncate(2 * MOST_NUMBERS)
        super().__init__(engine, show_traceback, np.frombuffer(mmap.mmap(self._file.fileno(), 0), np.int16))
        self._server, self._time_limit = Server([self._file.fileno()]), time_limit

    def finish(self) -> None:
        """End the trial's process, and have the server load what the next is likely to need."""
        with suppress(AgentError, StartOver):
            if self._server.is_idle:
                sources, libraries = self._call("imports")
                self.sources |= sources
                engine_of = self._challenge if self.plays_by_itself(self._engine) else None
                return self._server.renew(partial(preload, libraries, engine_of))
        self._server.close()

    def close(self) -> None:
        self._server.close()
        self._file.close()

    @property
    def _is_lost(self) -> bool:
        return not self._server.is_idle

    def _load(self, seed: int) -> None:
        try:
            build = partial(ProcessHost, self._challenge, self._bundle, seed, self._file.fileno())
            self._call("build", build, extra=LOADING_SECONDS)
        except Shadowed:
            self._server.close()
            return self._load(seed)
        except AgentError as error:
            self._server.close()
            raise AgentLost(str(error)) from None

    def _ask(self, method: str, args: tuple[Any, ...], extra: float, progress: Callable[[], int]) -> Any:
        try:
            return self._server.call(method, *args, seconds=self._time_limit + extra, progress=progress)
        except TimeoutError:
            raise AgentLost(f"the agent exceeded the time limit of {self._time_limit:g} s; see --time-limit") from None
        except ProcessEnded as how:
            raise StartOver if self._starts_over else AgentLost(f"the agent's process {how}") from None
