"""How kernels are compiled, and cached on disk."""

import hashlib
import sys
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar, cast

import numba
import numpy as np
from numba.core import config, event

Function = TypeVar("Function", bound=Callable[..., Any])

# The rules never allocate, so they can do without reference counts, which would cost more than the rules themselves.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_njit: Any = numba.njit  # its type hints lack some of the options
_PACKAGE = Path(__file__).parents[1]


class Unit(NamedTuple):
    """Kernels that are compiled anew together, and every file whose code or constants can end up in them."""

    name: str
    sources: tuple[str, ...]


ENGINE = Unit("the fast engine", ("engines/*.py", "engines/fast/**/*.py", "scenario/*.py"))


def is_enabled() -> bool:
    return not config.DISABLE_JIT  # type: ignore[attr-defined]


def rule(function: Function) -> Function:
    """Compile a function that only compiled code calls, and merge it into its callers."""
    return cast(Function, _njit(function, no_cpython_wrapper=True, forceinline=True, **_OPTIONS))


def routine(function: Function) -> Function:
    """Like ``rule``, for a function that is too long or too rare to copy into each caller."""
    return cast(Function, _njit(function, no_cpython_wrapper=True, **_OPTIONS))


def subroutine(function: Function) -> Function:
    """A function that stays a call, which compiles faster. Numba merges a ``routine`` if a rule calls it first."""
    return cast(Function, _njit(function, no_cpython_wrapper=True, forceinline=False, **_OPTIONS))


@rule
def span(first: int, last: int) -> range:
    """A range that numba needn't test for negative indices. They are unsigned, so a sum with others is a float."""
    return range(np.uint64(first), np.uint64(last))


def source_digest(sources: Sequence[str]) -> str:
    digest = hashlib.sha256()
    for path in sorted(path for pattern in sources for path in _PACKAGE.glob(pattern)):
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()[:16]


class _Announcement(event.Listener):
    """Numba sends this event only when it finds nothing in the cache."""

    made: ClassVar[set[str]] = set()

    def __init__(self, name: str) -> None:
        self.name = name

    def on_start(self, _: event.Event) -> None:
        if self.name not in self.made:
            self.made.add(self.name)
            print(f"aces-gym: compiling {self.name}, which takes a while; the result is cached", file=sys.stderr)

    def on_end(self, _: event.Event) -> None:
        pass


def compile_kernel(function: Callable[..., Any], *examples: Any, unit: Unit = ENGINE) -> Callable[..., Any]:
    """Machine code for ``function``, for arguments of exactly the examples' types. It does not check them."""
    # Numba names the cache file after the function, and by itself notices an edit only in the function's own file.
    function.__qualname__ = f"{function.__name__}_{source_digest(unit.sources)}"
    signature = tuple(map(numba.typeof, examples))
    with event.install_listener("numba:compile", _Announcement(unit.name)):
        dispatcher = _cached(function, signature) or _njit([signature], nogil=True, **_OPTIONS)(function)
    _loaded.append(dispatcher)
    return cast(Callable[..., Any], dispatcher.overloads[signature].entry_point)


def _cached(function: Callable[..., Any], signature: tuple[Any, ...]) -> Any:
    """A dispatcher that has loaded the code, or else has compiled and saved it. None if the cache can't be used."""
    try:
        dispatcher = _njit(function, cache=True, nogil=True, **_OPTIONS)
    except RuntimeError:  # no folder is writable
        return None
    with suppress(OSError):  # such as a full disk: the code may work although it could not be saved
        try:
            dispatcher.compile(signature)
        except Exception:  # a damaged file can make pickle raise anything
            if dispatcher.stats.cache_misses:  # the cache was read, so it is not at fault
                raise
            dispatcher.recompile()  # empties this function's cache
            dispatcher.compile(signature)
    return dispatcher if signature in dispatcher.overloads else None


_loaded: list[Any] = []  # numba unloads the code of a dispatcher that is collected
