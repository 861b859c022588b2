"""An object in a child process, whose methods can be called with a time limit.

The child can keep its present state and go back to it: it then only waits, and forked copies of it take the calls.
This uses ``subprocess``, since ``multiprocessing`` can't start from a Dask worker and would run the caller's script.
"""

import atexit
import os
import pickle
import random
import select
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from aces_gym.errors import AcesGymError

_BUILD, _KEEP, _REWIND = range(3)
_USERS_PATH = "ACES_GYM_PYTHONPATH"
_ONE_THREAD = {"OMP_NUM_THREADS": "1"}  # children share the cores, and a sum over threads differs between machines


class ChildDied(Exception):
    """Its text says how: "exited with status 3" or "was killed (Terminated)"."""


class _Ended(NamedTuple):
    code: int


class _Line:
    """Messages over a socket. Waking a process costs more than a game step, so it stays awake for a prompt reply."""

    def __init__(self, descriptor: int) -> None:
        self._in, self._out = open(descriptor, "rb"), open(descriptor, "wb", closefd=False)  # noqa: SIM115
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        self._misses = self._rest = 0

    def send(self, message: Any) -> None:
        self._out.write(pickle.dumps(message))
        self._out.flush()

    def receive(self, seconds: float | None = None) -> Any:
        ready, self._rest = None, self._rest - 1
        if self._rest < 0 and not (ready := self._poll.poll(0)):
            until = time.perf_counter() + 150e-6
            while not (ready := self._poll.poll(0)) and time.perf_counter() < until:
                pass
            self._misses = 0 if ready else min(self._misses + 1, 8)  # the other side is slow, or needs this core
            self._rest = (1 << self._misses) // 4
        if seconds and not (ready or self._poll.poll(1000 * seconds)):
            raise TimeoutError
        return pickle.load(self._in)

    def close(self) -> None:
        with suppress(OSError):
            self._out.close()
        self._in.close()


class Child:
    """Holds what ``build()`` gives. After TimeoutError or ChildDied from any method, the child is closed."""

    def __init__(self, build: Callable[[], Any], environment: Mapping[str, str] | None = None) -> None:
        ours, theirs = socket.socketpair()
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        paths = {"PYTHONPATH": search_path, _USERS_PATH: os.getenv("PYTHONPATH", "")}
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", f"{__package__}.start", str(theirs.fileno())],
                env={**_ONE_THREAD, **os.environ, **paths, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=2,  # what an agent prints must not mix with the results
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the parent; in an agent it would look like a failure
            )
        self._line, self._unbuilt, self._is_busy = _Line(ours.detach()), [build], False

    def call(self, method: str | int, *args: Any, seconds: float | None = None) -> Any:
        if self._unbuilt:
            self.call(_BUILD, self._unbuilt.pop(), seconds=seconds)
        self._is_busy = True
        try:
            self._line.send((method, args))
            reply = self._line.receive(seconds)
        except TimeoutError:
            self.close()
            raise
        except (EOFError, OSError, pickle.UnpicklingError):
            reply = _Ended(-signal.SIGKILL)
        self._is_busy = False
        if isinstance(reply, AcesGymError):
            raise reply
        if isinstance(reply, _Ended) and (reply.code or method != _REWIND):
            self.close()
            code = reply.code
            raise ChildDied(f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}")
        return reply

    def keep(self, seconds: float) -> None:
        self.call(_KEEP, seconds=seconds)

    def rewind(self, seconds: float, properly: bool = False) -> None:
        """Go back to the state that was last kept. A copy that ends ``properly`` runs its exit handlers."""
        self.call(_REWIND, properly, seconds=seconds)

    def finish(self) -> None:
        """Close the child. If it is idle, it first has a moment for its exit handlers."""
        if not self._is_busy:
            with suppress(TimeoutError, ChildDied):
                self.rewind(5, properly=True)
        self.close()

    def kill(self) -> None:
        """End the child and whatever it started. Another thread may be waiting in ``call``."""
        if self._process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._line.close()
        self._process.wait()


def serve(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    os.environ["PYTHONPATH"] = os.environ.pop(_USERS_PATH)  # ours would break another Python that an agent starts
    line, parent, served = _Line(descriptor), os.getppid(), None
    signal.signal(signal.SIGALRM, lambda *_: os.getppid() == parent or _end_all())
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)  # a fork inherits no timer, so only this first process watches
    _go_on_as_a_copy(line)
    while True:
        try:
            method, args = line.receive()
        except (EOFError, OSError):
            _end_all()
        reply = None
        try:
            if method == _BUILD:
                served = args[0]()
            elif method == _KEEP:
                line.send(None)
                _go_on_as_a_copy(line)
                continue
            elif method == _REWIND:
                getattr(served, "close", int)()
                if args[0]:
                    atexit._run_exitfuncs()  # sys.exit would wait for any thread that is left
                os._exit(0)
            else:
                reply = getattr(served, method)(*args)
        except AcesGymError as error:
            reply = error
        with suppress(OSError):  # the next read finds the parent gone
            line.send(reply)


def _go_on_as_a_copy(line: _Line) -> None:
    """Return in a fork, and again in a new one whenever that has ended well."""
    luck = random.getstate()  # which Python would reseed in a fork
    while copy := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(copy, 0)[1])
        with suppress(OSError):
            line.send(_Ended(code))
        if code:
            _end_all()
    random.setstate(luck)


def _end_all() -> NoReturn:
    os.killpg(0, signal.SIGKILL)  # the child leads a group of its own
    raise SystemExit
