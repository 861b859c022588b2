"""From a name or a path to a scenario, whichever format its file has."""

import os

from aces_gym.backend.sdl.source import Source
from aces_gym.errors import InputError
from aces_gym.scenario import CAGE2, Scenario
from aces_gym.scenario.generate import is_suite, load_suite

ScenarioSource = str | os.PathLike[str] | Scenario


def read_source(source: ScenarioSource) -> Source:
    if isinstance(source, Scenario):
        return Source(source.validated())
    if source == "cage2":
        return Source(CAGE2)
    if is_suite(source):
        return _suite_network(str(source))
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"a scenario is 'cage2', a suite's network, a path or a Scenario, not {source!r:.60}")
    from aces_gym.files.yaml_file import YamlFile
    from aces_gym.scenario.cyborg import read_cyborg

    file = YamlFile(os.fspath(source))
    if _is_sdl(file.data):
        from aces_gym.backend.sdl.files import load_sdl  # raes takes seconds to import

        return load_sdl(file.path)
    return Source(*read_cyborg(file))


def named_attacker(source: ScenarioSource) -> str | None:
    """The attacker that a file states, even if that is the default. None for a network that is no file."""
    if isinstance(source, Scenario) or source == "cage2" or is_suite(source):
        return None
    from aces_gym.files.yaml_file import YamlFile
    from aces_gym.scenario.cyborg.names import PLACEHOLDER

    red, data = read_source(source).settings.red, YamlFile(os.fspath(source)).data
    return red if _is_sdl(data) or data["Agents"]["Red"].get("agent_type") not in (None, PLACEHOLDER) else None


def _is_sdl(data: object) -> bool:
    return isinstance(data, dict) and bool(data.keys() & {"nodes", "imports"})


def _suite_network(name: str) -> Source:
    network, *more = load_suite(name)
    if more:
        raise InputError(f"{name} has {len(more) + 1:,} networks, and one is needed here, such as {name}/0")
    return Source(network, goals={"name": name.replace(":", "-").replace("/", "-")})
