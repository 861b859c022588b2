"""The registered entry points. Only here does a name or a path become a ``Scenario``."""

import os
from typing import Any

from aces_gym.envs import Cage2Env, Cage2VectorEnv
from aces_gym.errors import InputError
from aces_gym.scenario import CAGE2, Scenario

ScenarioSource = str | os.PathLike[str] | Scenario


def load_scenario(source: ScenarioSource = "cage2") -> Scenario:
    """The scenario named by ``"cage2"``, or by the path of a CybORG scenario file or an ACES SDL file."""
    if isinstance(source, Scenario):
        return source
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
