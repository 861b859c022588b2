"""Kernels that several threads can share."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import starmap
from queue import SimpleQueue
from typing import Any

from aces_gym.engines.jit import ENGINE, Unit, compile_kernel, is_enabled
from aces_gym.engines.threads import HELPERS, LEAST_EACH, PART, thread_count

SplitKernel = Callable[..., None]  # takes the number of games, the `threads` keyword, and its function's arguments


def split_kernel(function: Callable[..., None], *examples: Any, unit: Unit = ENGINE, weight: int = 1) -> SplitKernel:
    """Compile a ``function(first, last, *arguments)`` that never raises, and writes only to the games of that range.

    As with ``compile_kernel``, the arguments must have exactly the examples' types. Without the JIT, it runs as it is.
    A game counts as ``weight`` of those for which ``threads.py`` has its numbers.
    """
    if not is_enabled():
        return lambda count, _, *arguments: function(0, count, *arguments)
    kernel, part = compile_kernel(function, 0, 1, *examples, unit=unit), PART // weight

    def run(count: int, asked: int | None, *arguments: Any) -> None:
        if count * weight < 2 * LEAST_EACH or (threads := thread_count(asked, count * weight)) == 1:
            kernel(0, count, *arguments)
        else:
            size = part * -(-count // (part * threads))
            _share(kernel, [(first, min(first + size, count), *arguments) for first in range(0, count, size)])

    vars(run)["__wrapped__"] = kernel  # for a caller that has one game, and no time to ask about threads
    return run


def _share(kernel: Callable[..., None], parts: Sequence[tuple[Any, ...]]) -> None:
    """Each thread takes the next part that is free, so a helper that gets no core costs little."""
    # Taking a part, running it and counting it all happen in C, where Ctrl-C can't come between them.
    calls, done, woken = starmap(kernel, parts), deque[None](), SimpleQueue[None]()

    def help_out() -> None:
        done.extend(calls)
        woken.put(None)

    def finish() -> None:
        done.extend(calls)
        while len(done) < len(parts):
            woken.get()

    try:
        HELPERS.offer([help_out] * (len(parts) - 1))
        finish()
    except BaseException:  # such as Ctrl-C, after which no game may lag behind and no helper may still be writing
        finish()
        raise
