"""SDL files. raes parses them, and the provisioner's own reader makes the game."""

import os
from pathlib import Path

import raes
from raes.scenario import InstantiatedScenario

from aces_gym.backend.base.resources import Resource
from aces_gym.backend.sdl.layout import dump_yaml
from aces_gym.backend.sdl.reader import World, read_world
from aces_gym.backend.sdl.writer import sdl_document
from aces_gym.errors import InputError
from aces_gym.scenario import Scenario

_HEADER = "# A network for CAGE Challenge 2, in ACES SDL. What each part means: docs/sdl.md in aces-gym.\n"
_SECTIONS = {
    *("name", "version", "description", "semantic_revision", "nodes", "infrastructure", "accounts", "content"),
    # These say nothing about the network.
    *("entities", "relationships", "agents", "action_contracts", "observation_boundaries", "evidence_requirements"),
    *("propositions", "assertions", "objectives", "workflows"),
}


def reference_scenario() -> Path:
    """The path of CAGE-2 in SDL."""
    return Path(__file__).with_name("cage2.sdl.yaml")


def write_sdl(scenario: Scenario) -> str:
    """The text of an SDL file that ``read_sdl`` turns back into this very scenario."""
    return _HEADER + dump_yaml(sdl_document(scenario), spaced=True)


def save_sdl(scenario: Scenario, path: Path) -> None:
    """Write a new file. One that exists may hold someone's edits, so it stays."""
    content = write_sdl(scenario).encode()
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(f"{path} exists; remove it or choose another name") from None
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_sdl(path: str | os.PathLike[str]) -> Scenario:
    """The scenario in an SDL file, with its variables at their defaults."""
    try:
        document = raes.instantiate_scenario(raes.parse_sdl_file(Path(path)))
        scenario = document_world(document).scenario
        _check_actions(document, scenario)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (raes.SDLError, InputError) as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    return scenario


def document_world(document: InstantiatedScenario) -> World:
    """What the provisioner would build. raes's planner is left out, as its time grows with the square of the hosts."""
    sections = document.model_dump(mode="json", by_alias=True, exclude={"instantiation_provenance"})
    for name, content in sections.items():
        if content and name not in _SECTIONS:
            raise InputError(f"{name}: the game can't play this; leave it out")
    resources = {}
    for name, node in sections["nodes"].items():
        spec = {"node": node, "infrastructure": sections["infrastructure"].get(name, {})}
        kind = "node" if node["type"] == "compute" else "network"
        resources[f"nodes.{name}"] = Resource(kind, {"name": name, "spec": spec})
    for section, kind in (("accounts", "account-placement"), ("content", "content-placement")):
        for name, spec in sections[section].items():
            resources[f"{section}.{name}"] = Resource(kind, {"name": name, "spec": spec})
    return read_world(resources)


def _check_actions(document: InstantiatedScenario, scenario: Scenario) -> None:
    """No plan carries the agents, so the game lists blue's actions too. An edit to one list alone is a mistake."""
    declared = {action.rpartition(".")[2] for agent in document.agents.values() for action in agent.actions}
    if declared and (differing := sorted(declared.symmetric_difference(scenario.blue.verbs))):
        raise InputError(f"the action {differing[0]} must be in both blue's actions and the game's, or in neither")
