"""An experiment that is given as Python's keywords. It is read as its file would be."""

import inspect
import json
import os
from collections.abc import Mapping
from typing import Any

import numpy as np

from aces_gym.agents.process.files import CODE_KEYS
from aces_gym.errors import InputError
from aces_gym.files.validation import Place, located
from aces_gym.files.yaml_file import YamlFile
from aces_gym.scenario import Scenario


class KeywordFile(YamlFile):
    """Its text has a name in the place of each class, function and ``Scenario``."""

    def __init__(self, keywords: Mapping[str, Any]) -> None:
        self.objects: dict[str, Any] = {}
        document = dict(keywords)
        for key, named in (("agent", self._agent), ("red", self._agent), ("scenario", self._network)):
            if key in document:
                given = document[key]
                document[key] = list(map(named, given)) if isinstance(given, list | tuple) else named(given)
        try:
            text = json.dumps(document, ensure_ascii=False, allow_nan=False, default=_plain)
        except InputError:
            raise
        except (TypeError, ValueError) as error:
            raise InputError(f"an experiment can't hold this: {error}") from None
        _check_keys(document)
        super().__init__("evaluate", text.encode(errors="replace"))

    def _message(self, place: Place, cause: str) -> str:
        return located(place, cause)

    def _agent(self, given: Any) -> Any:
        entry = dict(given) if isinstance(given, Mapping) else {"agent": given}
        keys = [key for key in CODE_KEYS if inspect.isclass(entry.get(key)) or inspect.isfunction(entry.get(key))]
        if not keys:
            return given
        if "root" in entry:
            raise InputError("an agent that is given with a class or a function takes no root")
        if "agent" in keys:
            if inspect.isfunction(entry["agent"]) and not entry.get("args") and _needs_arguments(entry["agent"]):
                raise InputError("an agent is a class with __init__(game, rng) and act(observation), not a function")
            entry.setdefault("label", entry["agent"].__name__)
        for key in keys:
            name = f"given{len(self.objects)}:{entry[key].__name__.strip('<>')}"
            self.objects[name], entry[key] = entry[key], name
        return entry

    def _network(self, given: Any) -> Any:
        if not isinstance(given, Scenario):
            return given
        name = f"network {sum(isinstance(one, Scenario) for one in self.objects.values())}"
        self.objects[name] = given
        return name


def _needs_arguments(function: Any) -> bool:
    """One that needs none may make an agent for the challenge."""
    return function.__code__.co_argcount > len(function.__defaults__ or ())


def _check_keys(value: Any) -> None:
    """JSON would turn a key that is a number into text."""
    if isinstance(value, Mapping):
        for key in value:
            if not isinstance(key, str):
                raise InputError(f"the keys of an experiment's dicts are text, and {key!r:.60} is not")
        value = list(value.values())
    for item in value if isinstance(value, list | tuple) else ():
        _check_keys(item)


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, np.ndarray | np.generic | range):
        return np.asarray(value).tolist()
    raise InputError(
        f"an experiment can't hold a {type(value).__name__}. Give an agent as its class or its saved file, "
        "and anything else as text, numbers, lists and dicts"
    )
