"""Runs agents that were written for CAGE Challenge 2's own evaluation script."""

import importlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.envs import Game


class ChallengeAdapter:
    """Calls ``get_action`` and ``end_episode`` as that script does: with 64-bit integers and the number of actions."""

    def __init__(self, build: Callable[[], Any], game: Game, rng: np.random.Generator | None = None) -> None:
        self._agent = build()
        self._action_count = len(game.actions)

    def on(self, game: Game) -> "ChallengeAdapter":
        """The same agent on another network."""
        return ChallengeAdapter(lambda: self._agent, game)

    def act(self, observation: NDArray[np.int8]) -> Any:
        return self._agent.get_action(observation.astype(np.int64), self._action_count)

    @property
    def counters(self) -> Any:
        return getattr(self._agent, "counters", {})

    def end(self) -> None:
        if hasattr(self._agent, "end_episode"):
            self._agent.end_episode()


def offer_cyborg_names() -> None:
    """Let ``from CybORG.Any.Module import Class`` work. An installed CybORG comes first."""
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)


@cache
def _cyborg_classes() -> dict[str, type]:
    """The CybORG that pip installs has other module names than the challenge's, and the same class names."""
    binding = importlib.import_module("aces_gym.engines.cyborg.binding")
    for wrapper in ("fixed_flat_wrapper", "reduce_action_space_wrapper", "true_table_wrapper"):
        importlib.import_module(f"csle_cyborg.agents.wrappers.{wrapper}")
    classes = {
        name: value
        for module_name, module in sorted(sys.modules.items())
        if module_name.startswith("csle_cyborg.")
        for name, value in vars(module).items()
        if inspect.isclass(value) and value.__module__ == module_name
    }
    return classes | {"CybORG": binding.Main}


class _CyborgModule(ModuleType):
    def __setattr__(self, name: str, value: Any) -> None:
        # CybORG names a module after its class, and its packages offer the class under that name.
        if not (isinstance(value, _CyborgModule) and name in _cyborg_classes()):
            super().__setattr__(name, value)


class _CyborgFinder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name == "CybORG":
            # A checkout's outer folder has this name too, and Python would take it for a package with nothing in it.
            specs = (finder.find_spec(name, path) for finder in sys.meta_path if finder is not self)
            if installed := next((spec for spec in specs if spec and spec.origin), None):
                return installed
        package = name.partition(".")[0]
        ours = name == "CybORG" or (package == "CybORG" and isinstance(sys.modules.get(package), _CyborgModule))
        return ModuleSpec(name, self, is_package=True) if ours else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _CyborgModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(_cyborg_classes())


_FINDER = _CyborgFinder()
