"""How a training's folder knows an opponent or a model again, beyond its name and its own file."""

import hashlib
import inspect
import sys
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType
from typing import Any

import numpy as np

from aces_gym.agents.libraries import is_library
from aces_gym.agents.modules import OwnModules
from aces_gym.agents.process.files import checksum
from aces_gym.agents.spec import json_digest


def code_digests(*roots: Any) -> dict[str, str]:
    """Of classes or functions that need have no file, as in a notebook: of their "code", and of each value it names."""
    parts = defaultdict(list)
    for name, text in _parts(roots, "code", {}):
        parts[name].append(text)
    return {name: json_digest(texts) for name, texts in parts.items()}


def files_digest(modules: OwnModules) -> str:
    """Of the files that have been imported so far, wherever they lie."""
    return json_digest(sorted(checksum(Path(file)) for file in modules.files))


def _parts(value: Any, name: str, seen: dict[int, Any]) -> Iterator[tuple[str, str]]:
    """Texts that differ if the value does, each with the name that it counts towards."""
    value = value.fget if isinstance(value, property) else getattr(value, "__func__", value)
    if isinstance(value, bool | int | float | str | bytes | np.generic | None):
        yield name, repr(value)
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield name, hashlib.sha256(value.tobytes()).hexdigest()
    elif isinstance(value, set | frozenset):
        yield from sorted(part for item in value for part in _parts(item, name, seen))
    elif isinstance(value, tuple):
        for item in value:
            yield from _parts(item, name, seen)
    elif isinstance(value, CodeType):
        yield from _parts((value.co_code, value.co_names, value.co_consts), "code", seen)
    elif id(value) not in seen:
        seen[id(value)] = value
        if isinstance(value, list | dict):
            yield from _parts((len(value), *(value.items() if isinstance(value, dict) else value)), name, seen)
        elif isinstance(value, partial):
            yield from _parts((value.func, value.args, value.keywords), "arguments", seen)
        elif inspect.isclass(value) and not _is_a_librarys(value):
            yield from _parts(value.__bases__, "code", seen)
            for key, member in vars(value).items():
                if inspect.isfunction(member) or not key.startswith("__"):
                    yield from _parts(member, f"value of {value.__name__}.{key}", seen)
        elif callable(value) and inspect.isfunction(inner := inspect.unwrap(value)):  # as behind `torch.no_grad`
            yield from _function_parts(inner, seen)


def _function_parts(function: FunctionType, seen: dict[int, Any]) -> Iterator[tuple[str, str]]:
    if (file := function.__code__.co_filename).startswith("<") or not is_library(file):
        yield from _parts(function.__code__, "code", seen)
        yield from _parts((function.__defaults__, function.__kwdefaults__), f"defaults of {function.__name__}", seen)
        named = inspect.getclosurevars(function)
        for key, value in sorted({**named.globals, **named.nonlocals}.items()):
            yield from _parts(value, f"value of {key}", seen)


def _is_a_librarys(kind: type) -> bool:
    file = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return kind.__module__ != "__main__" and file is not None and is_library(file)
