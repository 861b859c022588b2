"""Lets ``from CybORG.Any.Module import Class`` work."""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from aces_gym.errors import InputError

_SIMULATOR = ("CybORG", "Shared", "Simulator")  # the parts of the package whose objects a game makes and takes


def offer_cyborg_names() -> None:
    """A CybORG that is installed, or that lies beside the agent, comes first."""
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


def provide_cyborg() -> None:
    """Make ``import CybORG`` give the simulator that aces-gym plays, as an agent with ``sees: cyborg`` needs.

    Agents and wrappers still come from a copy of CybORG, if there is one. Without ``gym``, Gymnasium stands in for it.
    """
    if not isinstance(sys.modules.get("CybORG"), _CyborgModule | None):
        raise InputError(
            "this process has imported another CybORG, whose actions and constants are not those of our games; "
            "call aces_gym.agents.provide_cyborg() before that import"
        )
    offer_cyborg_names()
    _FINDER.keeps_the_simulator = True
    if _GYM_FINDER not in sys.meta_path:
        sys.meta_path.append(_GYM_FINDER)


def _official() -> ModuleType:
    return importlib.import_module("aces_gym.engines.cyborg.official")  # CybORG is slow to import


class _CyborgModule(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # CybORG names a module after its class, and its packages offer the class under that name.
        if not (isinstance(value, _CyborgModule) and isinstance(vars(self).get(name), type)):
            super().__setattr__(name, value)


class _CyborgFinder:
    keeps_the_simulator = False

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        package, *inner = name.split(".")
        if package != "CybORG":
            return None
        ours = ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        if inner:
            top = sys.modules.get(package)
            return ours if isinstance(top, _CyborgModule) and (inner[0] in _SIMULATOR or not top.__path__) else None
        # A checkout's outer folder has this name too, and Python would take it for a package with nothing in it.
        specs = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
        if copy := next((spec for spec in specs if spec and spec.origin), None):
            if not self.keeps_the_simulator:
                return copy
            ours.submodule_search_locations = copy.submodule_search_locations
        return ours

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _CyborgModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_official().contents(module.__name__))


class _GymFinder:
    """CybORG brought ``gym`` along, so wrappers for it import that. This finder comes last."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        return ModuleSpec(name, self, is_package=True) if name in ("gym", "gym.spaces", "gym.utils") else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        found = vars(importlib.import_module(module.__name__.replace("gym", "gymnasium", 1)))
        vars(module).update({name: value for name, value in found.items() if name not in vars(module)})


_FINDER, _GYM_FINDER = _CyborgFinder(), _GymFinder()
