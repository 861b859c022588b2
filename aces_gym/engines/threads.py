"""How many threads share a batch's work, and the threads that help the caller's.

Helpers start when they are first needed. They end when they have been idle for a while, and before a fork.
"""

import atexit
import os
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue

PART = 128  # a thread's games begin at a multiple of this
LEAST_EACH = 512  # games for each thread; with fewer, waking it costs more than it gives
_LEAST_EACH_UNASKED = 1024  # so a study's batches, whose workers have the cores already, never start one
_IDLE_SECONDS = 1.0

Job = Callable[[], object]


def thread_count(threads: int | None, games: int) -> int:
    """Asked at each call, since a batch can move to another process."""
    if threads is not None:
        return max(1, min(threads, games // LEAST_EACH))
    return min(games // _LEAST_EACH_UNASKED, cores()) if games >= 2 * _LEAST_EACH_UNASKED else 1


def cores() -> int:
    """Count those that this process may use."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")  # how launchers tell a process its share
    return min(count, int(limit) or count) if limit.isdecimal() else count


class _Helpers:
    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        self._jobs, self._threads, self._lock = SimpleQueue[Job | None](), list[threading.Thread](), threading.Lock()

    def offer(self, jobs: Sequence[Job]) -> None:
        """A job may run late or never, so the caller must be able to do without it."""
        with self._lock:
            self._threads = [thread for thread in self._threads if thread.is_alive()]
            with suppress(RuntimeError):  # the system allows no more threads
                while len(self._threads) < len(jobs):
                    thread = threading.Thread(target=_serve, args=[self._jobs], name="aces-gym", daemon=True)
                    thread.start()
                    self._threads.append(thread)
            # Jobs hold their arrays, so they must not pile up while the helpers get no core.
            for job in jobs[: max(0, 2 * len(self._threads) - self._jobs.qsize())]:
                self._jobs.put(job)

    def stop(self) -> None:
        with self._lock:
            jobs, threads = self._jobs, self._threads
            self._jobs, self._threads = SimpleQueue(), []
        jobs.put(None)
        for thread in threads:
            thread.join()


def _serve(jobs: "SimpleQueue[Job | None]") -> None:
    with suppress(Empty):
        while job := jobs.get(timeout=_IDLE_SECONDS):
            job()
            del job
        jobs.put(None)  # for the next helper


HELPERS = _Helpers()
atexit.register(HELPERS.stop)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=HELPERS.stop, after_in_child=HELPERS.forget)
