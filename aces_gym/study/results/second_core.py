"""Work that need not wait for the rest is given to a helper process. The results are the same without one."""

import gc
import pickle
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any, Generic, Self, TypeVar

from aces_gym.agents.process.server import ProcessEnded, Server
from aces_gym.engines.threads import cores

T = TypeVar("T")
_QUEUED = 2  # so that the helper has a call while this process makes one
_held: list[Any] = []  # in the helper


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
        return Later(call, self._submit(call) if self.is_used else None)

    def preload(self, module: str) -> None:
        self.begin(_import, module)

    def share(
        self, own: Any, build: Callable[[], Any], method: str, calls: Iterable[tuple[Any, ...]]
    ) -> Iterator[tuple[tuple[Any, ...], Any]]:
        """Give each call with its result: from this process's ``own`` object, or from the helper's, if that is free."""
        self.begin(_hold, build)
        given = deque[tuple[tuple[Any, ...], Later[Any]]]()
        for args in calls:
            call = partial(getattr(own, method), *args)
            if self.is_used and len(given) < _QUEUED:
                given.append((args, Later(call, self._submit(partial(_call_held, method, *args)))))
            else:
                yield args, call()
            while given and not given[0][1].is_under_way:
                yield given[0][0], given.popleft()[1].result()
        yield from ((args, later.result()) for args, later in given)

    def close(self) -> None:
        self.is_used = False
        self._server.kill()
        self._thread.shutdown(cancel_futures=True)
        self._server.close()

    def _submit(self, call: Callable[[], T]) -> Future[T]:
        return self._thread.submit(self._send, pickle.dumps(call))  # now, before the caller changes its arguments

    def _send(self, call: bytes) -> Any:
        try:
            if self.is_used and not self._server.is_idle:
                self._server.call("build", _Helper)
            if self.is_used:
                return self._server.call("run", call)
        except ProcessEnded:
            self.is_used = False
        raise ProcessEnded(0)


class _Helper:
    def __init__(self) -> None:
        gc.set_threshold(50_000)  # as the command does

    def run(self, call: bytes) -> Any:
        return pickle.loads(call)()


def _import(module: str) -> None:
    import_module(module)


def _hold(build: Callable[[], Any]) -> None:
    _held[:] = [build()]


def _call_held(method: str, *args: Any) -> Any:
    return getattr(_held[0], method)(*args)
