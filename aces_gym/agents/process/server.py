"""Fresh processes, one after the other, each forked from a server that has imported only libraries.

The fork server of ``multiprocessing`` would run the caller's script again, and can't start in a Dask worker. Loky has
none, so each of its processes would import the libraries anew.
"""

import gc
import os
import pickle
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from typing import Any

from aces_gym.errors import AcesGymError

_EXIT_SECONDS = 5
_USERS_PATH = "ACES_GYM_PYTHONPATH"
_DEFAULTS = {"OMP_NUM_THREADS": "1"}  # processes share the cores, and a sum over threads differs between machines
# The order of a set must not differ between machines, and a fork would lack pyarrow's thread.
_FIXED = {"PYTHONHASHSEED": "0", "JE_ARROW_MALLOC_CONF": "background_thread:false"}


class ProcessEnded(Exception):
    """The process ended without a reply. The argument is its exit status."""

    def __str__(self) -> str:
        (code,) = self.args
        return f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"


class Server:
    """The parent's handle on a server. That starts with the first call, and anew after a process is lost."""

    def __init__(self, shared_files: Sequence[int] = ()) -> None:
        self._shared_files, self.is_idle = shared_files, False
        self._server: subprocess.Popen[bytes] | None = None

    def call(self, method: str, *args: Any, seconds: float = 1e9, progress: Callable[[], int] = lambda: 0) -> Any:
        """Call a method of the object in the current process. The first call is ``build``, with what makes that.

        Raises ProcessEnded, or TimeoutError after ``seconds`` in which ``progress()`` has not changed.
        """
        self._server, self.is_idle = self._server or self._start(), False
        try:
            self._line.send((method, args))
            reply = self._line.recv() if self._has_replied(seconds, progress) else TimeoutError()
        except (EOFError, OSError, pickle.UnpicklingError):
            reply = ProcessEnded(-signal.SIGKILL)
        has_exited = method == "exit" and getattr(reply, "args", None) == (0,)
        if isinstance(reply, TimeoutError | ProcessEnded) and not has_exited:
            self.close()
            raise reply
        self.is_idle = True
        if isinstance(reply, AcesGymError):
            raise reply
        return reply

    def renew(self, preload: Callable[[], Any]) -> None:
        """Let the idle process exit as a script does. The server then runs ``preload``, and forks the next."""
        with suppress(TimeoutError, ProcessEnded, OSError):
            self.call("exit", seconds=_EXIT_SECONDS)
            self._line.send(preload)

    def kill(self) -> None:
        """End the server and all that it has started. Another thread may be waiting in ``call``."""
        if (server := self._server) and server.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(server.pid, signal.SIGKILL)

    def close(self) -> None:
        if self._server:
            self.kill()
            self._line.close()
            self._server.wait()
        self._server, self.is_idle = None, False

    def _start(self) -> subprocess.Popen[bytes]:
        self._line, theirs = Pipe()
        path = os.pathsep.join(map(os.path.abspath, sys.path))
        with theirs:
            return subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", f"{__package__}.start", str(theirs.fileno())],
                env=_DEFAULTS | os.environ | _FIXED | {"PYTHONPATH": path, _USERS_PATH: os.getenv("PYTHONPATH", "")},
                stdin=subprocess.DEVNULL,
                stdout=2,  # what an agent prints must not mix with the results
                pass_fds=[theirs.fileno(), *self._shared_files],
                start_new_session=True,  # Ctrl-C is for the parent; in an agent it would look like a failure
            )

    def _has_replied(self, seconds: float, progress: Callable[[], int]) -> bool:
        reached, deadline = 0, time.monotonic() + seconds
        while not self._line.poll(min(seconds / 20, 1)):
            if progress() != reached:
                reached, deadline = progress(), time.monotonic() + seconds
            elif time.monotonic() > deadline:
                return False
        return True


def serve(line: Connection) -> None:
    os.set_inheritable(line.fileno(), False)
    os.environ["PYTHONPATH"] = os.environ.pop(_USERS_PATH)  # ours would break another Python that an agent starts
    parent = os.getppid()
    signal.signal(signal.SIGALRM, lambda *_: None if os.getppid() == parent else os.killpg(0, signal.SIGKILL))
    signal.setitimer(signal.ITIMER_REAL, 0.5, 0.5)  # a fork inherits no timer, so only the server watches
    with suppress(EOFError, ConnectionError):  # the parent is gone
        while True:
            if (child := os.fork()) == 0:
                return _answer(line)
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            line.send(ProcessEnded(code))
            if code:
                break
            preload = line.recv()
            preload()
            gc.freeze()  # or each fork would copy the libraries' memory as it collects and exits
    os.killpg(0, signal.SIGKILL)  # the server leads a group of its own


def _answer(line: Connection) -> None:
    served = None
    for method, args in iter(line.recv, ("exit", ())):
        try:
            if method == "build":
                served, reply = args[0](), None
            else:
                reply = getattr(served, method)(*args)
        except AcesGymError as error:
            reply = error
        line.send(reply)
