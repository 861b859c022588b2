"""What the challenge's own CybORG offers under each name. The one that pip installs is a fork of it.

The fork has other module names and the same class names. It reads no scenario files, and three of its wrappers act
otherwise, which the classes here undo.
"""

import copy
import importlib
import inspect
import opcode
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from aces_gym.engines.cyborg import binding
from aces_gym.files.yaml_file import YamlFile
from aces_gym.scenario import CAGE2
from aces_gym.scenario.cyborg import read_cyborg
from aces_gym.scenario.cyborg.written import as_written

_FORK = "csle_cyborg"
_UNPACK_FIVE = bytes([opcode.opmap["UNPACK_SEQUENCE"], 5])


def _wrapper(module: str, name: str) -> Any:
    return getattr(importlib.import_module(f"{_FORK}.agents.wrappers.{module}"), name)


class CybORG(binding.Main):
    """For a game of the user's own, which draws from the global ``random`` and is no part of any score."""

    def __init__(self, scenario_file: Any, environment: str = "sim", env_config: Any = None, agents: Any = None):
        if isinstance(scenario_file, str | os.PathLike):
            scenario_file = _document(Path(scenario_file))
        super().__init__(scenario_file, environment, env_config, agents)


def _document(path: Path) -> dict[str, Any]:
    """Programs look for the challenge's file beside CybORG's code, where the fork has none."""
    if path.name == "Scenario2.yaml" and not path.exists():
        return as_written(CAGE2)
    document = as_written(read_cyborg(file := YamlFile(path))[0])
    for side, agent in document["Agents"].items():
        agent["agent_type"] = file.data["Agents"][side].get("agent_type") or agent["agent_type"]
    return document


class _StepResult(tuple[Any, ...]):
    """Gym's four values. The field's wrappers that have moved to Gymnasium unpack five, and get those."""

    def __iter__(self) -> Iterator[Any]:
        caller, values = sys._getframe(1), self[:]
        wants_five = caller.f_code.co_code[caller.f_lasti : caller.f_lasti + 2] == _UNPACK_FIVE
        return iter((*values[:3], False, values[3]) if wants_five else values)


class BlueTableWrapper(_wrapper("blue_table_wrapper", "BlueTableWrapper")):  # type: ignore[misc]
    def observation_change(self, observation: Any, baseline: bool = False) -> Any:
        """It leaves CybORG's observation as it is."""
        changed = super().observation_change(copy.deepcopy(observation), baseline)
        return observation if self.output_mode == "raw" else changed


class OpenAIGymWrapper(_wrapper("open_ai_gym_wrapper", "OpenAIGymWrapper")):  # type: ignore[misc]
    def __init__(self, agent_name: str, env: Any = None, agent: Any = None) -> None:
        """It takes any wrapper, and not only one with ``possible_actions``."""
        if lacks_them := not hasattr(env, "possible_actions"):
            env.possible_actions = None
        super().__init__(agent_name, env, agent)
        if lacks_them:
            del env.possible_actions, self.possible_actions

    def step(self, action: Any = None) -> Any:
        return _StepResult(super().step(action))

    def reset(self, agent: Any = None, **keywords: Any) -> Any:
        return _for_caller(super().reset(agent), keywords)


class ChallengeWrapper(binding.ChallengeWrapper):
    def __init__(
        self, agent_name: str, env: Any, agent: Any = None, reward_threshold: Any = None, max_steps: Any = None
    ) -> None:
        super().__init__(agent_name, env, agent, reward_threshold, max_steps)
        if agent_name.lower() == "blue":
            self.env.env.env.__class__ = BlueTableWrapper

    def step(self, action: Any = None) -> Any:
        return _StepResult(super().step(action)[:4])

    def reset(self, **keywords: Any) -> Any:
        return _for_caller(super().reset()[0], keywords)


def _for_caller(observation: Any, keywords: dict[str, Any]) -> Any:
    """Gymnasium's wrappers give a reset its ``seed`` and ``options``, which don't reach the game, and want an info."""
    return (observation, {}) if keywords.keys() >= {"seed", "options"} else observation


_OURS = {one.__name__: one for one in (CybORG, BlueTableWrapper, OpenAIGymWrapper, ChallengeWrapper)}


@cache
def classes() -> dict[str, type]:
    """Those of all modules, by name."""
    for wrapper in ("fixed_flat_wrapper", "int_list_to_action", "reduce_action_space_wrapper"):
        importlib.import_module(f"{_FORK}.agents.wrappers.{wrapper}")
    found = {
        name: value
        for module_name, module in sorted(sys.modules.items())
        if module_name.startswith(f"{_FORK}.")
        for name, value in vars(module).items()
        if inspect.isclass(value) and value.__module__ == module_name
    }
    return found | _OURS


def has_module(name: str) -> bool:
    """Whether the challenge's CybORG has a module such as ``CybORG.Shared.Actions``."""
    return name == "CybORG.CybORG" or _plain(name.partition(".")[2]) in _fork_modules()


def contents(name: str) -> dict[str, Any]:
    """Of the module with this name, such as ``CybORG.Shared.Actions``. Each has every class, but exports its own."""
    own: dict[str, Any] = {}
    if (place := _fork_modules().get(_plain(name.partition(".")[2]))) is not None:
        own = {key: value for key, value in classes().items() if f"{value.__module__}.".startswith(f"{place}.")}
        for key, value in vars(importlib.import_module(place)).items():
            if key.isupper() or str(getattr(value, "__module__", "")).startswith(_FORK):
                own[key] = value
    exported = [key for key in own if not key.startswith("_")] if own else list(classes())
    if name.startswith("CybORG.Agents.Wrappers"):
        exported += _OURS
    return classes() | own | _OURS | {"CYBORG_VERSION": "2.1", "__all__": exported}


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


@cache
def _fork_modules() -> dict[str, str]:
    top = Path(inspect.getfile(binding.Main)).parent
    paths = (file.parent if file.stem == "__init__" else file.with_suffix("") for file in top.rglob("*.py"))
    names = (".".join(path.relative_to(top).parts) for path in paths if path != top)
    return {_plain(name): f"{_FORK}.{name}" for name in names}
