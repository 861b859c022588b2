"""Playing trials on a Dask cluster. Its workers need aces-gym, but none of the study's files and no shared disk."""

import threading
import uuid
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from aces_gym.agents.process.files import Bundle
from aces_gym.agents.process.workers import Lost, Workers, as_they_end
from aces_gym.errors import AcesGymError, InputError
from aces_gym.study.run.worker import Job, Worker

CONNECT_SECONDS = 20

# On a Dask worker: each run's processes, and what ends them.
_runs: dict[str, tuple[Workers, ExitStack]] = {}
_lock = threading.Lock()


def connect(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--cluster needs Dask: install aces-gym with the extra 'cluster'") from None
    try:
        return Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from None


def play_on_cluster(
    job: Job, calls: Iterable[Any], client: Any, say: Callable[[str], None]
) -> Generator[Any, None, None]:
    """Dask blames a death on every trial that was at that worker, so those get their tries again, one at a time."""
    from distributed import KilledWorker

    if not client.nthreads():
        say("The cluster has no workers yet; waiting for one.")
    run, executor = uuid.uuid4().hex, client.get_executor(pure=False)
    job = replace(job, experiment=job.experiment.with_bundles(Bundle.packed))
    # A task, and not scattered data, so that the scheduler can make it again when the worker that held it dies.
    submit = partial(
        executor.submit, _play, run, version("aces-gym"), client.submit(_received, job, key=f"aces-gym-job-{run}")
    )
    suspects = []
    try:
        for call, future in as_they_end(submit, calls, lambda: 2 * sum(client.nthreads().values()) or 1):
            if isinstance(future.exception(), KilledWorker):
                suspects.append(call)
            else:
                yield call, future.result()
        for call in suspects:
            try:
                yield call, submit(call).result()
            except KilledWorker as error:
                yield call, Lost(f"its worker died {error.allowed_failures + 1} times")
    except (CancelledError, OSError) as error:
        advice = "finished trials are kept, and the same command goes on from there"
        raise AcesGymError(f"lost the cluster ({error!r:.200}); {advice}") from None
    finally:
        with suppress(Exception):  # the scheduler may be gone
            if client.status == "running":
                executor.shutdown(wait=False)
                client.run(_close, run, on_error="ignore")


def _received(job: Job) -> Job:
    return job


def _play(run: str, release: str, job: Job, call: tuple[Any, ...]) -> Any:
    from distributed import get_worker

    if release != version("aces-gym"):
        raise InputError(f"a worker has aces-gym {version('aces-gym')}, and the study has {release}")
    with _lock:
        if run not in _runs:
            for workers, _ in _runs.values():  # of a run that was killed, or that shares the cluster
                workers.retire_idle()
            stack = ExitStack()
            scratch = Path(stack.enter_context(TemporaryDirectory(dir=get_worker().local_directory))).resolve()
            job = replace(job, experiment=job.experiment.with_bundles(lambda bundle: bundle.unpacked(scratch)))
            _runs[run] = stack.enter_context(closing(Workers(partial(Worker, job)))), stack
    return _runs[run][0].call("play", *call)


def _close(run: str) -> None:
    with _lock:
        if run in _runs:
            _runs.pop(run)[1].close()
