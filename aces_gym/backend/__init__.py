"""CAGE Challenge 2 as an ACES backend. Its names load on first use, since raes takes seconds to import."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aces_gym.backend.sdl.files import read_sdl, reference_scenario, write_sdl

__all__ = ["read_sdl", "reference_scenario", "write_sdl"]

_MODULES = {
    "read_sdl": "sdl.files",
    "reference_scenario": "sdl.files",
    "write_sdl": "sdl.files",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
