"""How the engine is compiled, and cached on disk."""

import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])

# The rules never allocate, so they can do without reference counts, which would cost more than the rules themselves.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_njit: Any = numba.njit  # its type hints lack some of the options
_PACKAGE = Path(__file__).parents[2]


def rule(function: Function) -> Function:
    """Compile a function that only compiled code calls, and merge it into its callers."""
    return cast(Function, _njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


def routine(function: Function) -> Function:
    """Like ``rule``, for a function that is too long or too rare to copy into each caller."""
    return cast(Function, _njit(function, no_cpython_wrapper=True, **_OPTIONS))


def source_digest() -> str:
    """Covers every file whose code or constants can end up in the compiled engine."""
    digest = hashlib.sha256()
    shared = ["engines/protocol.py", "engines/seeds.py", "scenario/model.py", "scenario/settings.py"]
    for path in [*sorted(_PACKAGE.glob("engines/fast/*.py")), *(_PACKAGE / name for name in shared)]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


class _Announcement(event.Listener):
    """Numba sends this event only when it finds nothing in the cache."""

    made = False

    def on_start(self, _: event.Event) -> None:
        if not _Announcement.made:
            _Announcement.made = True
            print("aces-gym: compiling the fast engine, which takes a while; the result is cached", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


def compile_kernel(function: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
    """Machine code for ``function``, for arguments of exactly the examples' types. It does not check them."""
    # Numba names the cache file after the function, and by itself notices an edit only in the function's own file.
    function.__qualname__ = f"{function.__name__}_{source_digest()}"
    try:
        dispatcher = _njit(function, cache=True, **_OPTIONS)
    except RuntimeError:  # no folder is writable
        dispatcher = _njit(function, **_OPTIONS)
    signature = tuple(map(numba.typeof, examples))
    try:
        with event.install_listener("numba:compile", _Announcement()):
            dispatcher.compile(signature)
    except OSError:  # such as a full disk: the code works although it could not be saved
        if signature not in dispatcher.overloads:
            raise
    _loaded.append(dispatcher)
    return cast(Callable[..., Any], dispatcher.overloads[signature].entry_point)


_loaded: list[Any] = []  # numba unloads the code of a dispatcher that is collected
