"""An object in a child process, whose methods can be called with a time limit.

This uses ``subprocess``, since ``multiprocessing`` can't start a child from a Dask worker.
"""

import os
import pickle
import pkgutil
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from aces_gym.errors import AcesGymError, InputError


class ChildDied(Exception):
    """Its text says how: "exited with status 3" or "was killed (Terminated)"."""


class Child:
    """Builds ``module:Class`` in a new process, from the path of a scratch folder that lasts as long as it does."""

    def __init__(self, class_name: str, environment: Mapping[str, str] | None = None) -> None:
        try:
            self._scratch = tempfile.mkdtemp(prefix="aces-gym-")
        except OSError as error:
            raise InputError(f"cannot make a temporary folder: {error.strerror}") from None
        self._socket, theirs = socket.socketpair()
        search_path = os.pathsep.join(os.path.abspath(folder) for folder in sys.path)  # noqa: PTH100
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-u", "-m", __name__, class_name, str(theirs.fileno()), self._scratch],
                env={**os.environ, "PYTHONPATH": search_path, **(environment or {})},
                stdin=subprocess.DEVNULL,
                stdout=2,  # what an agent prints must not mix with the results
                pass_fds=[theirs.fileno()],
                start_new_session=True,  # Ctrl-C is for the parent; in an agent it would look like a failure
            )
        self._replies = self._socket.makefile("rb")

    def call(self, method: str, *args: Any, seconds: float | None = None) -> Any:
        """The method's result. After TimeoutError or ChildDied the child is closed."""
        if seconds != self._socket.gettimeout():
            self._socket.settimeout(seconds)
        try:
            self._socket.sendall(pickle.dumps((method, args)))
            reply = pickle.load(self._replies)
        except TimeoutError:
            self.close()
            raise
        except (EOFError, OSError, pickle.UnpicklingError):
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(5)
            self.close()
            code = self._process.returncode
            how = f"was killed ({signal.strsignal(-code)})" if code < 0 else f"exited with status {code}"
            raise ChildDied(how) from None
        if isinstance(reply, AcesGymError):
            raise reply
        return reply

    def kill(self) -> None:
        """End the child and whatever it started. Another thread may be waiting in ``call``."""
        if not self._replies.closed:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)

    def close(self) -> None:
        self.kill()
        self._replies.close()
        self._socket.close()
        self._process.wait()
        shutil.rmtree(self._scratch, ignore_errors=True)


def _serve(class_name: str, descriptor: int, scratch: str) -> None:
    os.set_inheritable(descriptor, False)
    threading.Thread(target=_leave_with_parent, args=(os.getppid(), scratch), daemon=True).start()
    served = pkgutil.resolve_name(class_name)(scratch)
    connection = socket.socket(fileno=descriptor)
    requests = connection.makefile("rb")
    while True:
        try:
            method, args = pickle.load(requests)
        except (EOFError, OSError, pickle.UnpicklingError):
            _leave(scratch)
        try:
            reply = getattr(served, method)(*args)
        except AcesGymError as error:
            reply = error
        with suppress(OSError):  # the next read finds the parent gone
            connection.sendall(pickle.dumps(reply))


def _leave_with_parent(parent: int, scratch: str) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    _leave(scratch)


def _leave(scratch: str) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(os.getpid(), signal.SIGKILL)  # this process leads its own group


if __name__ == "__main__":
    _arguments, sys.argv[1:] = sys.argv[1:], []  # an agent's file may parse the command line
    _serve(_arguments[0], int(_arguments[1]), _arguments[2])
