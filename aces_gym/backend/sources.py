"""From a name or a path to a scenario, whichever format its file has."""

import os
from typing import Any, NamedTuple

from aces_gym.errors import InputError
from aces_gym.scenario import CAGE2, Scenario, Settings

ScenarioSource = str | os.PathLike[str] | Scenario


class Source(NamedTuple):
    """Only an SDL file states more than its scenario: default settings, and its name and objectives."""

    scenario: Scenario
    settings: Settings = Settings()
    goals: dict[str, Any] = {}  # noqa: RUF012


def read_source(source: ScenarioSource) -> Source:
    if isinstance(source, Scenario):
        return Source(source.validated())
    if source == "cage2":
        return Source(CAGE2)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a scenario is 'cage2', a path or a Scenario, not {source!r:.60}")
    from aces_gym.files.yaml_file import YamlFile
    from aces_gym.scenario.cyborg import read_cyborg

    file = YamlFile(os.fspath(source))
    if isinstance(file.data, dict) and file.data.keys() & {"nodes", "imports"}:
        from aces_gym.backend.sdl.files import load_sdl  # raes takes seconds to import

        return Source(*load_sdl(file.path))
    return Source(read_cyborg(file))
