"""Both challenges as an ACES backend. Its names load on first use, since raes takes seconds to import."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aces_gym.backend.base.client import OperationError, Player, check_plan, deploy, make_plan, succeed
    from aces_gym.backend.conformance import conformance_harness, run_conformance
    from aces_gym.backend.sdl.families import Family, load_family
    from aces_gym.backend.sdl.files import load_sdl, read_sdl, write_sdl
    from aces_gym.backend.target import create_target, reference_scenario, register

__all__ = [
    "Family",
    "OperationError",
    "Player",
    "check_plan",
    "conformance_harness",
    "create_target",
    "deploy",
    "load_family",
    "load_sdl",
    "make_plan",
    "read_sdl",
    "reference_scenario",
    "register",
    "run_conformance",
    "succeed",
    "write_sdl",
]

_MODULES = ("sdl.files", "sdl.families", "base.client", "target", "conformance")  # searched in this order


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    modules = (import_module(f"{__name__}.{module}") for module in _MODULES)
    return next(getattr(module, name) for module in modules if hasattr(module, name))
