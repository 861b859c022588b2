"""Kernels that several threads can share.

A batch is cut into parts, and each thread takes the next that is free. The caller's thread begins at once, and takes
all that no helper has come for, so a helper without a core costs little.
"""

import time
from collections.abc import Callable
from functools import partial
from types import FunctionType
from typing import Any

import numba
import numpy as np
from numba.core import cgutils
from numba.extending import intrinsic

from aces_gym.engines.arrays import Records
from aces_gym.engines.jit import ENGINE, Unit, compile_kernel, is_enabled, routine
from aces_gym.engines.threads import HELPERS, LEAST_EACH, PART, thread_count

SplitKernel = Callable[..., None]  # takes the number of games, the `threads` keyword, and its function's arguments

_CLOSED, _FREE, _TAKEN, _DONE = range(4)  # a part's mark
_UNSHARED = np.zeros(1, np.int64)
_SPINS = 10_000  # about as long as a part takes
_LEAST_WITHOUT_GIL = 256  # games; taking the GIL back from a busy thread can cost far more than a small batch's step


def split_kernel(function: Callable[..., None], *examples: Any, unit: Unit = ENGINE) -> SplitKernel:
    """For a ``function(first, last, *arguments)`` that never raises, and writes only to the games of that range.

    As with ``compile_kernel``, the arguments must have exactly the examples' types. Without the JIT, it runs as it is.
    """
    if not is_enabled():
        return lambda count, _, *arguments: function(0, count, *arguments)
    own = FunctionType(_take_parts.__code__, globals() | {"_work": routine(function)}, function.__name__)
    kernel = compile_kernel(own, _UNSHARED, 0, 1, 1, examples, unit=unit)

    def run(count: int, asked: int | None, *arguments: Any) -> None:
        if count < 2 * LEAST_EACH or (threads := thread_count(asked, count)) == 1:
            kernel(_UNSHARED, 0, 1, count, arguments)
            return
        marks = np.zeros(-(-count // PART), np.int64)
        HELPERS.offer([partial(kernel, marks, thread, threads, count, arguments) for thread in range(1, threads)])
        try:
            if not kernel(marks, 0, threads, count, arguments):
                _wait(marks)
        except BaseException:  # such as Ctrl-C, after which no helper may still be writing
            _wait(marks)
            raise

    return run


def _wait(marks: Records) -> None:
    """Sleeping leaves this core to a helper that has lost its own."""
    while _TAKEN in marks:
        time.sleep(1e-5)


_work: Any = None  # each kernel has a copy of `_take_parts`, with its own function here


def _take_parts(marks: Records, thread: int, threads: int, count: int, arguments: tuple[Any, ...]) -> bool:
    """Tells thread 0, the caller's, whether all parts are done."""
    parts, size, is_alone = len(marks), count if threads == 1 else PART, threads == 1
    leads = thread == 0 and not is_alone
    if leads:  # only here, where nothing interrupts it, so that the work is done either whole or not at all
        for part in range(parts):
            _swap(marks, part, _CLOSED, _FREE)
    python_state = _release_gil() if count >= _LEAST_WITHOUT_GIL else 0
    for turn in range(parts):
        part = (thread * parts // threads + turn) % parts  # the same games at each step, which its core has cached
        if is_alone or _swap(marks, part, _FREE, _TAKEN):
            _work(part * size, min(part * size + size, count), *arguments)
            if not is_alone:
                _swap(marks, part, _TAKEN, _DONE)
    done = 0
    for _ in range(parts + _SPINS if leads else 0):
        done += _swap(marks, done, _DONE, _DONE)
        if done == parts:
            break
    if python_state:
        _take_gil(python_state)
    return done == parts


def _define_swap(_: Any, marks: Any, part: Any, old: Any, new: Any) -> tuple[Any, Any]:
    """If the part has the old mark, give it the new one, atomically. Tells whether it had."""

    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        address = builder.gep(context.make_array(marks)(context, builder, arguments[0]).data, [arguments[1]])
        return builder.extract_value(builder.cmpxchg(address, *arguments[2:], "seq_cst", "seq_cst"), 1)

    return numba.boolean(marks, numba.intp, numba.int64, numba.int64), generate


def _define_release_gil(_: Any) -> tuple[Any, Any]:
    """Numba's own ``nogil`` can't depend on an argument."""

    def generate(context: Any, builder: Any, _signature: Any, _arguments: Any) -> Any:
        return builder.ptrtoint(context.get_python_api(builder).save_thread(), cgutils.intp_t)

    return numba.intp(), generate


def _define_take_gil(_: Any, python_state: Any) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        context.get_python_api(builder).restore_thread(builder.inttoptr(arguments[0], cgutils.voidptr_t))

    return numba.void(numba.intp), generate


_swap: Any = intrinsic(_define_swap)
_release_gil: Any = intrinsic(_define_release_gil)
_take_gil: Any = intrinsic(_define_take_gil)
