"""From the text that names an agent to its class."""

import copy
import functools
import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Literal, NamedTuple

from aces_gym.agents.challenge import ChallengeAdapter, offer_cyborg_names
from aces_gym.errors import InputError, suggestion

BUILT_IN = {
    "sleep": "aces_gym.agents.baselines:Sleep",
    "random": "aces_gym.agents.baselines:Random",
    "react-remove": "aces_gym.agents.baselines:ReactRemove",
    "react-restore": "aces_gym.agents.baselines:ReactRestore",
    "guardian": "aces_gym.agents.guardian:Guardian",
}

_FILE_PACKAGE = "_aces_gym_agent"


class Reference(NamedTuple):
    """The parts of an agent's name. ``place`` is a built-in name, a path or a module."""

    kind: Literal["built-in", "model", "file", "module"]
    place: str
    class_name: str = ""

    def __str__(self) -> str:
        return f"{self.place}:{self.class_name}" if self.class_name else self.place


@dataclass(frozen=True)
class AgentFactory:
    """``build(game, rngs)`` gives a batch agent if ``batched``; otherwise ``build(game, rng)`` gives an agent."""

    build: Callable[..., Any]
    batched: bool


def parse_reference(text: str) -> Reference:
    if text in BUILT_IN:
        return Reference("built-in", text)
    if text.lower().endswith(".zip"):
        return Reference("model", text)
    place, _, class_name = (part.strip() for part in text.rpartition(":"))
    if class_name.isidentifier() and place.endswith(".py"):
        return Reference("file", place, class_name)
    if class_name.isidentifier() and all(part.isidentifier() for part in place.split(".")):
        return Reference("module", place, class_name)
    if text.endswith(".py"):
        raise InputError(f"{text!r} names no class; write it as '{text}:MyAgent'")
    forms = "'file.py:Class', 'module:Class', 'model.zip' or a built-in agent"
    raise InputError(f"{text!r} is not {forms}; {suggestion(text, BUILT_IN)}")


def load_agent(text: str, args: Mapping[str, Any] | None = None) -> AgentFactory:
    """Load a built-in agent, ``file.py:Class``, ``module:Class`` or an SB3 zip. This runs the agent's code.

    ``args`` are keywords for the class, or for ``load_model_agent``.
    """
    reference, args = parse_reference(BUILT_IN.get(text, text)), args or {}
    if reference.kind == "model":
        from aces_gym.agents.model import load_model_agent

        return AgentFactory(_bound(load_model_agent, ["path"], args)(Path(reference.place)), batched=True)

    offer_cyborg_names()
    module = (
        _import_file(Path(reference.place)) if reference.kind == "file" else importlib.import_module(reference.place)
    )
    agent_class = getattr(module, reference.class_name, None)
    if not inspect.isclass(agent_class):
        classes = [name for name, value in vars(module).items() if inspect.isclass(value)]
        hint = suggestion(reference.class_name, classes) if classes else "it has no classes"
        raise InputError(f"{reference.place} has no class {reference.class_name}; {hint}")
    if hasattr(agent_class, "act_batch"):
        return AgentFactory(_bound(agent_class, ["game", "rngs"], args), batched=True)
    if hasattr(agent_class, "act") and not _is_for_the_challenge(agent_class):
        return AgentFactory(_bound(agent_class, ["game", "rng"], args), batched=False)
    if hasattr(agent_class, "get_action"):
        return AgentFactory(functools.partial(ChallengeAdapter, _bound(agent_class, [], args)), batched=False)
    raise InputError(f"the class {reference.class_name} has no method act, act_batch or get_action")


def _is_for_the_challenge(agent_class: type) -> bool:
    """Many of the challenge's agents have an ``act`` of their own, beside ``get_action``."""
    return hasattr(agent_class, "get_action") and "game" not in inspect.signature(agent_class).parameters


def _bound(function: Callable[..., Any], positional: list[str], args: Mapping[str, Any]) -> Callable[..., Any]:
    try:
        inspect.signature(function).bind(*positional, **args)
    except TypeError as error:
        call = ", ".join([*positional, *(f"{name}=..." for name in args)])
        raise InputError(f"{function.__name__}({call}) does not fit its signature: {error}") from None
    # Each call gets its own copy, so that a list among the arguments carries nothing to the next episode.
    return lambda *given: function(*given, **copy.deepcopy(args))


def _import_file(path: Path) -> ModuleType:
    """Import a file as a member of a package, so that its relative imports work."""
    path = path.resolve()
    if not path.is_file():
        raise InputError(f"there is no file {path}")
    root = Path.cwd() if path.is_relative_to(Path.cwd()) else path.parent
    package = sys.modules[_FILE_PACKAGE] = ModuleType(_FILE_PACKAGE)
    package.__path__ = [str(root)]
    name = ".".join([_FILE_PACKAGE, *path.parent.relative_to(root).parts, path.stem.replace(".", "_")])
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
