"""Runs a user's wrapper as a coroutine.

A wrapper calls its env's ``step``, but here the game calls the agent. So the wrapper runs on a thread, and pauses
inside that ``step`` until the game has played it.
"""

import sys
import threading
from collections.abc import Callable, Generator
from queue import SimpleQueue
from typing import Any, NamedTuple

from aces_gym.errors import InputError


class _Abandoned(BaseException):
    """Unwinds a call that won't go on."""


class _Ended(NamedTuple):
    result: Any = None
    error: BaseException | None = None


class Pauses:
    """A call runs on a thread of its own, but only while its caller waits, so the two never run at once."""

    def __init__(self, env_name: str) -> None:
        self._env_name = env_name  # for errors
        self._thread: threading.Thread | None = None
        self._is_abandoned = False
        self.result: Any = None

    def run(self, call: Callable[[], Any]) -> Generator[Any, Any, None]:
        """Run ``call``, and yield each message that it gives to ``pause``. Keep its ``result``, or raise its error."""
        self._out, self._in = SimpleQueue[Any](), SimpleQueue[Any]()
        thread = self._thread = threading.Thread(target=self._call, args=[call], daemon=True)
        thread.start()
        try:
            while not isinstance(message := self._out.get(), _Ended):
                reply = yield message
                if not thread.is_alive():
                    raise InputError("a wrapper can't go on with its episode in a forked process")
                self._in.put(reply)
        except BaseException:  # above all, the closing of this generator
            self._is_abandoned = True
            self._in.put(None)
            if not sys.is_finalizing():
                thread.join(5)
            raise
        thread.join()
        if message.error:
            raise message.error
        self.result = message.result

    def pause(self, message: Any) -> Any:
        """Hand ``message`` to the caller of ``run``, and wait. Return what the caller sends back."""
        if threading.current_thread() is not self._thread:
            raise InputError(f"only the wrapper's own step and reset may step or reset {self._env_name}")
        if self._is_abandoned:
            raise _Abandoned
        self._out.put(message)
        reply = self._in.get()
        if self._is_abandoned:
            raise _Abandoned
        return reply

    def _call(self, call: Callable[[], Any]) -> None:
        try:
            self._out.put(_Ended(call()))
        except BaseException as error:
            self._out.put(_Ended(error=error))
