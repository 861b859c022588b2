"""Lets a submission import ``CybORG``. It always gets our stand-ins, even beside the official source."""

import sys
from importlib.machinery import ModuleSpec
from importlib.util import find_spec
from types import ModuleType
from typing import Any

import numpy as np

from aces_gym.agents.cyborg.imports import offer_cyborg_names
from aces_gym.cage4.agents import actions, wrappers
from aces_gym.cage4.agents.refusal import absent
from aces_gym.cage4.columns import SENDERS
from aces_gym.cage4.scenario import DEFENDED, MAX_SERVERS, MAX_USERS, MESSAGE_BITS, SLOTS, SUBNETS

_CLASSES = (
    wrappers.CybORG,
    wrappers.BaseAgent,
    wrappers.ConstantAgent,
    wrappers.SleepAgent,
    wrappers.BaseWrapper,
    wrappers.BlueFlatWrapper,
    wrappers.BlueEnterpriseWrapper,
    wrappers.EnterpriseMAE,
    actions.Action,
    *actions.KINDS,
)
_SIZES = {"MAX_USER_HOSTS": MAX_USERS, "MAX_SERVER_HOSTS": MAX_SERVERS, "MESSAGE_LENGTH": MESSAGE_BITS}
_OFFERED = {
    **{kind.__name__: kind for kind in _CLASSES},
    **_SIZES,
    "EnterpriseScenarioGenerator": absent("EnterpriseScenarioGenerator", **_SIZES),
    "EMPTY_MESSAGE": np.zeros(MESSAGE_BITS, bool),
    "NUM_MESSAGES": SENDERS,
    "NUM_SUBNETS": len(SUBNETS),
    "NUM_HQ_SUBNETS": len(DEFENDED[-1]),
    "MAX_HOSTS": SLOTS,
}
_PACKAGES = ("Agents", "SimpleAgents", "Wrappers", "Simulator", "Actions")
_RAY_MODULE = "ray.rllib.env.multi_agent_env"  # which the challenge's template imports for an annotation


def offer_cyborg() -> None:
    offer_cyborg_names()  # for `gym`. Its finder for CAGE-2's CybORG must come after ours
    if not any(isinstance(finder, _Finder) for finder in sys.meta_path):
        sys.meta_path.insert(0, _Finder(has_ray=find_spec("ray") is not None))


def has_other_cyborg() -> bool:
    """Whether this process has imported a CybORG that is not our stand-in."""
    return not isinstance(sys.modules.get("CybORG"), _CyborgModule | None)


class _CyborgModule(ModuleType):
    """Each has all the names that we offer. Any other name can be imported too, and is refused when it is used."""

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name in _PACKAGES:
            raise AttributeError(name)
        return absent(name)

    def __setattr__(self, name: str, value: Any) -> None:
        # CybORG names a module after its class, and its packages offer the class under that name.
        if name in _PACKAGES or not isinstance(value, _CyborgModule):
            super().__setattr__(name, value)


class _RayModule(ModuleType):
    MultiAgentEnv = type("MultiAgentEnv", (), {})

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"ray is not installed, so there is no {self.__name__}.{name}")


class _Finder:
    def __init__(self, has_ray: bool) -> None:
        self._has_ray = has_ray

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        is_ray = not self._has_ray and f"{_RAY_MODULE}.".startswith(f"{name}.")
        if is_ray or name.partition(".")[0] == "CybORG":
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _CyborgModule(spec.name) if spec.name.startswith("CybORG") else _RayModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        if isinstance(module, _CyborgModule):
            vars(module).update(_OFFERED)
