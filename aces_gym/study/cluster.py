"""Playing trials on a Dask cluster. Its workers need aces-gym, but none of the study's files and no shared disk."""

import threading
import uuid
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError
from contextlib import suppress
from importlib.metadata import version
from typing import Any

from aces_gym.errors import AcesGymError, InputError
from aces_gym.study.playing import Job, Player, TrialResult
from aces_gym.study.trials import Trial
from aces_gym.study.workers import Lost, Results

CONNECT_SECONDS = 20

# On a worker: the players that no thread is using, with the run that each belongs to.
_idle: list[tuple[str, Player]] = []
_idle_lock = threading.Lock()


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs Dask: pip install 'aces-gym[cluster]'") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def play_on_cluster(job: Job, trials: Iterable[Trial], client: Any, say: Callable[[str], None]) -> Results:
    from distributed import KilledWorker, as_completed

    if not client.nthreads():
        say("The cluster has no workers yet; waiting for one.")
    run = uuid.uuid4().hex
    # A task, and not scattered data, so that the scheduler can make it again when the worker that held it dies.
    shared = client.submit(_received, job, key=f"aces-gym-job-{run}")
    waiting = {
        client.submit(_play, run, shared, trial, key=f"aces-gym-trial-{run}-{place}", priority=-place): trial
        for place, trial in enumerate(trials)
    }
    try:
        for future in as_completed(list(waiting), loop=client.loop):
            trial = waiting.pop(future)
            try:
                result = future.result()
            except KilledWorker as error:
                result = Lost(f"its worker died {error.allowed_failures + 1} times")
            except (CancelledError, OSError) as error:
                advice = "finished trials are kept, and the same command goes on from there"
                raise AcesGymError(f"lost the cluster ({error!r:.200}); {advice}") from None
            future.release()
            yield trial, result
    finally:
        with suppress(Exception):  # the scheduler may be gone
            if client.status == "running":
                client.cancel(list(waiting))
                client.run(_close_idle, run, on_error="ignore")


def _received(job: Job) -> Job:
    return job


def _play(run: str, job: Job, trial: Trial) -> TrialResult:
    with _idle_lock:
        owner, player = _idle.pop() if _idle else (None, None)
    if player and owner != run:  # left by a run that was killed, or that shares the cluster
        player.close()
    if player is None or owner != run:
        if job.release != version("aces-gym"):
            raise InputError(f"a worker has aces-gym {version('aces-gym')}, and the study has {job.release}")
        player = Player(job)
    try:
        result = player.play(trial)
    except BaseException:
        player.close()
        raise
    with _idle_lock:
        _idle.append((run, player))
    return result


def _close_idle(run: str) -> None:
    with _idle_lock:
        for owner, player in list(_idle):
            if owner == run:
                _idle.remove((owner, player))
                player.close()
