"""The registered entry points. Only here does a name or a path become a ``Scenario``."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import gymnasium

from aces_gym.envs import Cage2Env, Cage2VectorEnv
from aces_gym.errors import InputError
from aces_gym.scenario import CAGE2, Scenario

if TYPE_CHECKING:
    from aces_gym.envs.sb3 import Cage2SB3Env

ScenarioSource = str | os.PathLike[str] | Scenario


def load_scenario(source: ScenarioSource = "cage2") -> Scenario:
    """The scenario named by ``"cage2"``, or by the path of a CybORG scenario file or an ACES SDL file."""
    if isinstance(source, Scenario):
        return source.validated()
    if source == "cage2":
        return CAGE2
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a scenario is 'cage2', a path or a Scenario, not {source!r:.60}")
    from aces_gym.scenario.cyborg import read_cyborg
    from aces_gym.yaml_file import YamlFile

    file = YamlFile(os.fspath(source))
    if isinstance(file.data, dict) and file.data.keys() & {"nodes", "imports"}:
        from aces_gym.backend import read_sdl

        return read_sdl(file.path)
    return read_cyborg(file)


def make_env(scenario: ScenarioSource = "cage2", **keywords: Any) -> Cage2Env:
    return Cage2Env(load_scenario(scenario), **keywords)


def make_batch(num_envs: int = 1, scenario: ScenarioSource = "cage2", **keywords: Any) -> Cage2VectorEnv:
    return Cage2VectorEnv(num_envs, load_scenario(scenario), **keywords)


# Gymnasium reads the render modes from the entry point, to offer "human" and the "_list" modes on top of them.
vars(make_env)["metadata"] = Cage2Env.metadata


def make_sb3_env(n: int = 1, seed: int | None = None, **keywords: Any) -> "Cage2SB3Env":
    """The native batch as a Stable-Baselines3 ``VecEnv``. It takes the keywords of ``gym.make``."""
    from aces_gym.envs.sb3 import Cage2SB3Env

    return Cage2SB3Env(make_batch(n, **keywords), seed)


def from_plan(folder: str | os.PathLike[str], **keywords: Any) -> gymnasium.Env[Any, Any]:
    """An env whose resets walk through the episodes of a result folder's plan, each once."""
    from aces_gym.study import from_plan

    return from_plan(Path(folder), **keywords)
