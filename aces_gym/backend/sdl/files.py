"""SDL files. One is read through raes's parser and planner, so it gives the game that the provisioner would build."""

import os
from pathlib import Path

import raes
from raes.scenario import InstantiatedScenario
from raes_processor.reference import run_reference_processor

from aces_gym.backend.base.resources import planned_resources
from aces_gym.backend.manifest import backend_manifest
from aces_gym.backend.sdl.layout import dump_yaml
from aces_gym.backend.sdl.reader import World, read_world
from aces_gym.backend.sdl.writer import sdl_document
from aces_gym.errors import InputError
from aces_gym.scenario import Scenario

_HEADER = "# A network for CAGE Challenge 2, in ACES SDL. What each part means: docs/sdl.md in aces-gym.\n"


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
        scenario = planned_world(document).scenario
        _check_actions(document, scenario)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (raes.SDLError, InputError) as error:
        raise InputError(f"{path}: {str(error).removeprefix(f'{path}: ')}") from None
    return scenario


def planned_world(document: InstantiatedScenario) -> World:
    plan = run_reference_processor(document, backend_manifest(document.name)).execution_plan
    for diagnostic in plan.diagnostics:
        if diagnostic.is_error:
            raise InputError(f"{diagnostic.address}: {diagnostic.message}")
    return read_world(planned_resources(plan.provisioning))


def _check_actions(document: InstantiatedScenario, scenario: Scenario) -> None:
    """No plan carries the agents, so the game lists blue's actions too. An edit to one list alone is a mistake."""
    declared = {action.rpartition(".")[2] for agent in document.agents.values() for action in agent.actions}
    if declared and (differing := sorted(declared.symmetric_difference(scenario.blue.verbs))):
        raise InputError(f"the action {differing[0]} must be in both blue's actions and the game's, or in neither")
