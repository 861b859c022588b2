"""Imports CybORG and gives each game its own random stream and rule set.

CybORG draws from the global ``random``. Its random names, and the functions that differ between the rule sets,
are bound here, once, to the game that is playing in the current context. Outside of one they act as shipped.
"""

import importlib
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from types import ModuleType
from typing import Any, cast


@dataclass
class Context:
    stream: random.Random = field(default_factory=lambda: random.Random(0))
    rules: str = "release"

    @contextmanager
    def active(self) -> Iterator[None]:
        token = _context.set(self)
        try:
            yield
        finally:
            _context.reset(token)


_AS_SHIPPED = Context(stream=cast(random.Random, random))  # the module has the methods of its one stream
_context = ContextVar("aces_gym_cyborg", default=_AS_SHIPPED)


def rules_in_force() -> str:
    return _context.get().rules


def _import_agents() -> ModuleType:
    """One of CybORG's agents, which we never use, imports Stable-Baselines3. Put that off until someone asks for it."""
    loader = "csle_cyborg.agents.simple_agents.blue_load_agent"
    if loader in sys.modules:
        return importlib.import_module("csle_cyborg.agents")
    sys.modules[loader] = ModuleType(loader)
    vars(sys.modules[loader])["BlueLoadAgent"] = None
    try:
        package = importlib.import_module("csle_cyborg.agents")
    finally:
        del sys.modules[loader]

    def load_late(name: str) -> Any:
        if name != "BlueLoadAgent":
            raise AttributeError(f"module {package.__name__!r} has no attribute {name!r}")
        return importlib.import_module(loader).BlueLoadAgent

    del vars(package)["BlueLoadAgent"]
    vars(package)["__getattr__"] = load_late
    return package


class _ContextRandom:
    """Stands in for the ``random`` module."""

    def __getattr__(self, name: str) -> Any:
        return getattr(_context.get().stream, name)


def _bind_random_names() -> None:
    source = _ContextRandom()

    def bound(name: str) -> Callable[..., Any]:
        return lambda *args, **keywords: getattr(source, name)(*args, **keywords)

    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("csle_cyborg."):
            for name in ("random", "choice", "sample", "randrange"):
                if vars(module).get(name) is random:
                    setattr(module, name, source)
                elif vars(module).get(name) is getattr(random, name):
                    setattr(module, name, bound(name))


def _bind_rule_changes() -> None:
    from csle_cyborg.shared.enums import ProcessVersion
    from csle_cyborg.simulator.session import RedAbstractSession

    forget_ports, parse_version = RedAbstractSession.clearports, ProcessVersion.parse_string

    def clearports(session: Any, ip_address: Any) -> None:
        if rules_in_force() != "leaderboard":
            forget_ports(session, ip_address)

    def parse_string(version_string: Any) -> Any:
        version = parse_version(version_string)
        recognised = isinstance(version_string, str) and isinstance(version, ProcessVersion)
        return ProcessVersion.UNKNOWN if rules_in_force() == "leaderboard" and not recognised else version

    RedAbstractSession.clearports = clearports
    ProcessVersion.parse_string = staticmethod(parse_string)


agents = _import_agents()
actions = importlib.import_module("csle_cyborg.shared.actions")
Action = importlib.import_module("csle_cyborg.shared.actions.action").Action
Observation = importlib.import_module("csle_cyborg.shared.observation").Observation
Results = importlib.import_module("csle_cyborg.shared.results").Results
Main = importlib.import_module("csle_cyborg.main").Main
ChallengeWrapper = importlib.import_module("csle_cyborg.agents.wrappers.challenge_wrapper").ChallengeWrapper
_bind_random_names()
_bind_rule_changes()
