"""An opponent's import path and modules, which stay apart from the user's and from another opponent's."""

import inspect
import os
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any

from aces_gym.agents.libraries import is_library
from aces_gym.agents.loading import FILE_PACKAGE
from aces_gym.errors import InputError


class OwnModules:
    """An agent's modules in ``folders``, or in one that it adds to the path. Any that the user has is shared."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._path, self._modules = list(map(str, folders)), dict[str, ModuleType]()
        self._names = {FILE_PACKAGE, *self._taken_names(self._path)}

    @contextmanager
    def active(self) -> Iterator[None]:
        outer_path, hidden = sys.path[:], _take(self._names)
        sys.path[:0] = self._path
        sys.modules.update(self._modules)
        count = len(sys.modules)
        try:
            yield
        finally:
            added = [entry for entry in sys.path if entry not in outer_path and not is_library(f"{entry}/")]
            self._path, sys.path[:] = list(dict.fromkeys([*map(os.path.realpath, added), *self._path])), outer_path
            if len(sys.modules) == count:
                self._modules = {name: sys.modules.pop(name) for name in self._modules}
            else:
                self._names.update(filter(self._is_own, list(sys.modules)[count:]))
                self._modules = _take(self._names)
            sys.modules.update(hidden)
        if added and (taken := self._taken_names(added) - self._names):
            cause = f"it adds a folder with a module {min(taken)} to the import path, and you have imported another"
            raise InputError(f"{cause}; rename one of them, or put the agent's beside its file")

    @property
    def files(self) -> list[str]:
        """The files of the modules that it has imported so far, and of those beside them that the user has too."""
        values = [value for module in self._modules.values() for value in vars(module).values()]
        shared = (inspect.getmodule(one) for one in values if inspect.ismodule(one) or callable(one))
        own = {getattr(module, "__file__", None) for module in self._modules.values()}
        beside = {file for module in shared if (file := getattr(module, "__file__", None)) and not is_library(file)}
        return sorted(filter(None, own | {file for file in beside if str(Path(file).resolve().parent) in self._path}))

    @staticmethod
    def _taken_names(folders: list[str]) -> set[str]:
        """The modules in ``folders`` whose names this process has given to others: to a user's, or to a CybORG."""
        loaded = {path.stem for folder in folders for path in Path(folder).glob("*")} & sys.modules.keys()
        locations = {
            name: (_location(PathFinder.find_spec(name, folders)), _location(sys.modules[name].__spec__))
            for name in loaded
        }
        return {
            name
            for name, (ours, theirs) in locations.items()
            if ours and ours != theirs and (name == "CybORG" or not is_library(theirs or "<built-in>"))
        }

    def _is_own(self, name: str) -> bool:
        location = _location(getattr(sys.modules[name], "__spec__", None))
        return "." not in name and str(Path(location).parent) in self._path and not is_library(location)


def _location(spec: ModuleSpec | None) -> str:
    """A package's folder, or a module's file. Empty if it has neither."""
    locations: Any = spec and (spec.submodule_search_locations or [spec.origin if spec.has_location else None])
    return next((os.path.realpath(location) for location in locations or () if location), "")


def _take(packages: Collection[str]) -> dict[str, ModuleType]:
    """Remove these modules, with their submodules, from ``sys.modules``."""
    if not any(name in sys.modules for name in packages):
        return {}
    return {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] in packages}
