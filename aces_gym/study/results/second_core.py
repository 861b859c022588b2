"""Work that need not wait for the rest is given to a helper process. The results are the same without one."""

import gc
import pickle
import sys
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, Generic, Self, TypeVar

from aces_gym.agents.process.server import ProcessEnded, Server
from aces_gym.engines.threads import cores

T = TypeVar("T")


class Later(Generic[T]):
    """A call that the helper may have begun. If there is no helper, or it is lost, ``result`` makes the call."""

    def __init__(self, call: Callable[[], T], begun: Future[T] | None = None) -> None:
        self._call, self._begun = call, begun

    @property
    def is_under_way(self) -> bool:
        return self._begun is not None and not self._begun.done()

    def result(self) -> T:
        if self._begun:
            with suppress(ProcessEnded):
                return self._begun.result()
        return self._call()


class SecondCore:
    """Makes calls in order, in a process that starts with the first. Unless ``is_used``, each waits for its caller."""

    def __init__(self, is_used: bool = False) -> None:
        self.is_used, self._server, self._thread = is_used, Server(), ThreadPoolExecutor(1)

    @classmethod
    def for_raes(cls) -> Self:
        """Use a helper if there is a core for it, and it saves this process the seconds of importing raes."""
        return cls(cores() > 1 and "raes_contracts" not in sys.modules)

    def begin(self, function: Callable[..., T], *args: Any) -> Later[T]:
        call = partial(function, *args)
        return Later(call, self._thread.submit(self._send, pickle.dumps(call)) if self.is_used else None)

    def close(self) -> None:
        self.is_used = False
        self._server.kill()
        self._thread.shutdown(cancel_futures=True)
        self._server.close()

    def _send(self, call: bytes) -> Any:
        if not self._server.is_idle:
            self._server.call("build", _Helper)
        return self._server.call("run", call) if self.is_used else None


class _Helper:
    def __init__(self) -> None:
        gc.set_threshold(50_000)  # as the command does

    def run(self, call: bytes) -> Any:
        return pickle.loads(call)()
