"""Calls shared out among child processes. Unlike in a process pool, a worker that dies costs only its own call."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from aces_gym.agents.process.server import ProcessEnded, Server

ATTEMPTS = 3
T = TypeVar("T")


class Lost(NamedTuple):
    """Stands for the result of a call whose workers kept dying."""

    reason: str


class Workers:
    """A pool of processes that each hold what ``build()`` gives. One is started when a call finds none idle."""

    def __init__(self, build: Callable[[], Any], count: int = 1) -> None:
        self._build, self._count, self._threads = build, count, ThreadPoolExecutor(count)
        self._all, self._idle, self._closed = list[Server](), list[Server](), False

    def call(self, method: str, *args: Any) -> Any:
        how = ""
        for _ in range(ATTEMPTS):
            try:
                server = self._idle.pop()
            except IndexError:
                self._all.append(server := Server())
            try:
                if not server.is_idle:
                    server.call("build", self._build)
                if self._closed:
                    break
                result = server.call(method, *args)
            except ProcessEnded as death:
                how = str(death)
            else:
                self._idle.append(server)
                return result
        return Lost(f"its worker died {ATTEMPTS} times; the last one {how}")

    def map(self, method: str, calls: Iterable[tuple[Any, ...]]) -> Iterator[tuple[tuple[Any, ...], Any]]:
        ended = as_they_end(lambda args: self._threads.submit(self.call, method, *args), calls, lambda: self._count)
        return ((args, future.result()) for args, future in ended)

    def retire_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def close(self) -> None:
        self._closed = True
        for server in self._all:
            server.kill()
        self._threads.shutdown()
        for server in self._all:
            server.close()


def as_they_end(
    submit: Callable[[T], Future[Any]], items: Iterable[T], width: Callable[[], int]
) -> Iterator[tuple[T, Future[Any]]]:
    """Keeps ``width()`` items under way, and takes the next one only when there is room for it."""
    waiting, running = iter(items), dict[Future[Any], T]()
    while True:
        running |= {submit(item): item for item in islice(waiting, max(width() - len(running), 0))}
        if not running:
            return
        for future in wait(running, timeout=5, return_when=FIRST_COMPLETED).done:
            yield running.pop(future), future
