"""Lets code that was written for CybORG import it, and the ``gym`` of that time."""

import importlib
import sys
from collections.abc import Iterable
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from aces_gym.agents.cyborg.old_gym import WRAPPERS
from aces_gym.agents.libraries import is_library
from aces_gym.errors import InputError

_SIMULATOR = ("CybORG", "Shared", "Simulator")  # the parts of the package whose objects a game makes and takes


def cyborg_homes(folders: Iterable[Path]) -> list[Path]:
    """Find the folders that hold a copy of CybORG's package: above these ``folders``, or in a checkout at one."""
    candidates = (one for folder in folders for one in (*folder.parents, folder, folder / "CybORG/CybORG"))
    packages = (one for one in candidates if one.name == "CybORG" and (one / "__init__.py").is_file())
    return list(dict.fromkeys(package.parent for package in packages))


def offer_cyborg_names() -> None:
    """Let code import ``CybORG`` and ``gym``. A CybORG that is installed, or lies beside the agent, comes first."""
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
        sys.meta_path.append(_GYM_FINDER)


def provide_cyborg() -> None:
    """Make ``import CybORG`` give the simulator that aces-gym plays, as an agent with ``sees: cyborg`` needs.

    Agents and wrappers still come from a copy of CybORG, if there is one.
    """
    if not isinstance(sys.modules.get("CybORG"), _CyborgModule | None):
        raise InputError(
            "this process has imported another CybORG, whose actions and constants are not those of our games; "
            "call aces_gym.agents.provide_cyborg() before that import"
        )
    offer_cyborg_names()
    _FINDER.keeps_the_simulator = True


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
            is_ours = isinstance(top, _CyborgModule) and (inner[0] in _SIMULATOR or not top.__path__)
            return ours if is_ours and _official().has_module(name) else None
        # A checkout's outer folder has this name too, and so has a file in the package. Neither is the package.
        specs = [PathFinder.find_spec(name, [entry]) for entry in sys.path]
        specs += [finder.find_spec(name, path) for finder in sys.meta_path if finder not in (self, PathFinder)]
        if copy := next((spec for spec in specs if spec and spec.origin and spec.submodule_search_locations), None):
            if not self.keeps_the_simulator:
                return copy
            ours.submodule_search_locations = copy.submodule_search_locations
        return ours

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _CyborgModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_official().contents(module.__name__))


class _GymFinder:
    """CybORG brought ``gym`` along, so code for it imports that. This finder comes last."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name not in ("gym", "gym.core", "gym.spaces", "gym.utils"):
            return None
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__", "").startswith(("importlib", "_frozen_importlib")):
            frame = frame.f_back
        # Another library only asks whether there is one, and must not be misled.
        is_probe = name == "gym" and is_library(file := frame.f_code.co_filename) and "CybORG" not in Path(file).parts
        return None if is_probe else ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        found = vars(importlib.import_module(module.__name__.replace("gym", "gymnasium", 1)))
        vars(module).update({name: WRAPPERS.get(name, one) for name, one in found.items() if name not in vars(module)})


_FINDER, _GYM_FINDER = _CyborgFinder(), _GymFinder()
