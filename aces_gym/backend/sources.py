"""From a name or a path to a scenario, whichever format its file has."""

import os

from aces_gym.agents.loading import built_in
from aces_gym.backend.sdl.source import Source
from aces_gym.challenge import CHALLENGES, DEFAULT
from aces_gym.errors import InputError
from aces_gym.scenario import CAGE2, Scenario
from aces_gym.scenario.generate import is_suite, load_suite

ScenarioSource = str | os.PathLike[str] | Scenario


def read_source(source: ScenarioSource) -> Source:
    """Load a network, with the settings and goals that its file states."""
    if isinstance(source, Scenario):
        return Source(source.validated(), source.default_settings)
    if source == "cage2":
        return Source(CAGE2)
    if isinstance(source, str) and source in CHALLENGES:
        cause = f"{source} is a game of its own, which draws a network for each episode"
        raise InputError(f"{cause}, and a network for {DEFAULT} is needed here")
    if is_suite(source):
        return _suite_network(str(source))
    return _read_file(source)[0]


def named_attacker(source: ScenarioSource) -> str | None:
    """The attacker that a file states, even if that is the default. None for a network that is no file."""
    if isinstance(source, Scenario):
        return source.wording.settings.red if source.wording.settings else None
    if source == "cage2" or is_suite(source):
        return None
    read, names_attacker = _read_file(source)
    return read.settings.red if names_attacker else None


def _read_file(path: str | os.PathLike[str]) -> tuple[Source, bool]:
    """Read a file of any format. Also tell whether it has an attacker, which only a CybORG file may lack."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"a scenario is 'cage2', a suite's network, a path or a Scenario, not {path!r:.60}")
    from aces_gym.files.yaml_file import YamlFile
    from aces_gym.scenario import network_file
    from aces_gym.scenario.cyborg import names, read_cyborg

    file = YamlFile(os.fspath(path))
    keys = {str(key).lower() for key in file.data} if isinstance(file.data, dict) else set()
    if keys & {"nodes", "imports"}:
        from aces_gym.backend.sdl.files import load_sdl  # raes takes seconds to import

        return load_sdl(file.path), True
    if keys & {network_file.KEY, "foothold", "target"} and "agents" not in keys:
        name, scenario, settings = network_file.read_network_file(file, built_in("red"))
        return Source(scenario, settings, {"name": name}), True
    source = Source(*read_cyborg(file))
    return source, file.data["Agents"]["Red"].get("agent_type") not in (None, names.PLACEHOLDER)


def _suite_network(name: str) -> Source:
    network, *more = load_suite(name)
    if more:
        raise InputError(f"{name} has {len(more) + 1:,} networks, and one is needed here, such as {name}/0")
    return Source(network, goals={"name": name.replace(":", "-").replace("/", "-")})
