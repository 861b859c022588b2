"""Playing trials in this process, or in several on this machine. Results come in the order in which they end."""

import queue
import threading
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from typing import NamedTuple

from aces_gym.study.playing import Job, Player, TrialResult
from aces_gym.study.process import Child, ChildDied
from aces_gym.study.trials import Trial

ATTEMPTS = 3


class Lost(NamedTuple):
    """A trial whose workers kept dying. It has no rows, so the next run tries it again."""

    reason: str


Results = Generator[tuple[Trial, TrialResult | Lost], None, None]


def play_here(job: Job, trials: Iterable[Trial]) -> Results:
    with closing(Player(job)) as player:
        for trial in trials:
            yield trial, player.play(trial)


def play_on_workers(job: Job, trials: Iterator[Trial], count: int) -> Results:
    """Unlike a process pool, which fails as a whole, a worker that dies here costs only its own trial."""
    finished: queue.Queue[tuple[Trial, TrialResult | Lost] | Exception | None] = queue.Queue()
    taking = threading.Lock()
    workers = [_Worker(job) for _ in range(count)]

    def take() -> Trial | None:
        with taking:
            return next(trials, None)

    def feed(worker: _Worker) -> None:
        try:
            with closing(worker):
                while not worker.stopped and (trial := take()):
                    finished.put((trial, worker.play(trial)))
        except Exception as error:
            finished.put(error)
        finished.put(None)

    threads = [threading.Thread(target=feed, args=[worker], daemon=True) for worker in workers]
    try:
        for thread in threads:
            thread.start()
        for _ in workers:
            for item in iter(finished.get, None):
                if isinstance(item, Exception):
                    raise item
                yield item
    finally:
        for worker in workers:
            worker.stop()
        for thread in filter(threading.Thread.is_alive, threads):
            thread.join(5)


class _Worker:
    """One worker process, replaced whenever it dies."""

    def __init__(self, job: Job) -> None:
        self._job = job
        self._child: Child | None = None
        self.stopped = False

    def play(self, trial: Trial) -> TrialResult | Lost:
        for _ in range(ATTEMPTS):
            if self.stopped:
                return Lost("the run was stopped")
            try:
                if self._child is None:
                    self._child = Child(f"{__name__}:WorkerHost")
                    self._child.call("start", self._job)
                return self._child.call("play", trial)
            except ChildDied as death:
                self._child, how = None, str(death)
        return Lost(f"its worker died {ATTEMPTS} times; the last one {how}")

    def stop(self) -> None:
        self.stopped = True
        if child := self._child:
            child.kill()

    def close(self) -> None:
        if self._child:
            with suppress(ChildDied, TimeoutError):
                self._child.call("close", seconds=5)
            self._child.close()


class WorkerHost:
    """The inside of a worker process."""

    def __init__(self, scratch: str) -> None:
        pass

    def start(self, job: Job) -> None:
        player = Player(job)
        self.play, self.close = player.play, player.close
