"""A user's agent, seen from outside its process."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.policy import AgentError, Counters
from aces_gym.scenario import Scenario
from aces_gym.study.agent_files import Bundle
from aces_gym.study.process import Child, ChildDied

LOADING_SECONDS = 60  # on top of the time limit, for starting Python and importing


class AgentLost(AgentError):
    """The agent's process is gone. The next episode starts a new one."""


class AgentDied(AgentLost):
    """It ended by itself, or something else ended it."""


class AgentProcess:
    """Has the methods of ``Policy``. ``batched`` is known after ``load``."""

    def __init__(self, bundle: Bundle, scenario: Scenario, time_limit: float) -> None:
        self._bundle, self._scenario, self._time_limit = bundle, scenario, time_limit
        self._child: Child | None = None
        self.batched = False

    def load(self) -> None:
        try:
            if self._child is None:
                self._child = Child("aces_gym.study.agent_host:AgentHost", _environment())
                self._call("install", self._bundle, self._scenario, extra_seconds=LOADING_SECONDS)
            self.batched = self._call("load", extra_seconds=LOADING_SECONDS)
        except AgentLost:
            raise
        except AgentError as error:
            self.close()
            raise AgentLost(str(error)) from None

    def begin(self, seeds: Sequence[int]) -> None:
        if self._child is None:
            self.load()  # no episode plays on the first import, which runs the libraries' code as well
        self.load()
        self._call("begin", list(seeds))

    def act(self, observations: NDArray[np.int8]) -> NDArray[np.int64]:
        return np.frombuffer(self._call("act", observations.astype(np.int8, copy=False).tobytes()), np.int64)

    def end(self) -> list[Counters]:
        return self._call("end")

    def close(self) -> None:
        if self._child:
            self._child.close()
        self._child = None

    def _call(self, method: str, *args: Any, extra_seconds: float = 0) -> Any:
        assert self._child
        try:
            return self._child.call(method, *args, seconds=self._time_limit + extra_seconds)
        except TimeoutError:
            self._child = None
            raise AgentLost(f"the agent exceeded the time limit of {self._time_limit:g} s; see --time-limit") from None
        except ChildDied as how:
            self._child = None
            raise AgentDied(f"the agent's process {how}") from None


def _environment() -> dict[str, str]:
    """The order of a set, and of a sum over threads, must not differ between machines."""
    return {"PYTHONHASHSEED": "0", "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", "1")}
