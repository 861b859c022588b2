"""SDL files. raes parses them, and the provisioner's own reader makes the game."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import raes
from pydantic import BaseModel
from raes.participant_behavior import ParticipantActionContract
from raes.scenario import InstantiatedScenario, ScenarioContent

from aces_gym.backend.base.declarations import check_declarations, check_fields, check_single
from aces_gym.backend.base.objectives import check_decidable
from aces_gym.backend.base.resources import Payload, Resource, Resources, short_name
from aces_gym.backend.base.simulator import allowed_nodes
from aces_gym.backend.base.workflow import check_playable
from aces_gym.backend.sdl.goals import read_goals
from aces_gym.backend.sdl.reader import World, check_game, read_world
from aces_gym.backend.sdl.source import Source
from aces_gym.backend.sdl.terms import ROLES, Cage2Terms
from aces_gym.backend.sdl.writer import sdl_document
from aces_gym.backend.sdl.yaml_style import dump_yaml
from aces_gym.errors import InputError
from aces_gym.scenario import Scenario

_LONGEST_CAUSE = 1500  # raes has a line for each key of a file that is not SDL
_HEADER = "# A network for CAGE Challenge 2, in ACES SDL. What each part means: docs/sdl.md in aces-gym.\n"
REFERENCE = Path(__file__).with_name("cage2.sdl.yaml")


def write_sdl(scenario: Scenario | Source) -> str:
    """Return the text of an SDL file that ``load_sdl`` turns back into the same scenario.

    Args:
        scenario: A network, or what ``load_sdl`` returns, to keep its settings and goals too.
    """
    source = scenario if isinstance(scenario, Source) else Source(scenario, scenario.default_settings)
    text = _HEADER + dump_yaml(sdl_document(source), spaced=True)
    if "objectives" in source.goals:
        try:
            raes.parse_sdl(text)
        except raes.SDLError as error:
            cause = "they use names that only an import gives; go on using the original files"
            raise InputError(f"one file can't hold these objectives: {cause}") from error
    return text


def read_sdl(path: str | os.PathLike[str]) -> Scenario:
    """Read only the network in an SDL file.

    Args:
        path: The file.
    """
    return load_sdl(path).scenario


def load_sdl(path: str | os.PathLike[str]) -> Source:
    """Read an SDL file's ``scenario``, ``settings`` and ``goals``.

    Args:
        path: The file. Anything in it that the env or a study would not honour raises InputError.
    """
    with naming(path):
        authored = parse_file(path)
        check_single(authored)
        return document_source(path, authored, raes.instantiate_scenario(authored))


def parse_file(path: str | os.PathLike[str]) -> Any:
    authored = raes.parse_sdl_file(Path(path))
    check_game([item.path for item in authored.content.values()])
    check_fields("", {name: getattr(authored, name, None) for name in ("features", "realization")}, ())
    return authored


def document_source(path: str | os.PathLike[str], authored: ScenarioContent, document: InstantiatedScenario) -> Source:
    """Read the game and its goals from ``document``, which is ``authored`` with all its choices made."""
    world = document_world(document)
    _check_playable(path, document, world)
    return Source(world.scenario, world.settings, read_goals(authored, document, world))


@contextmanager
def naming(path: str | os.PathLike[str]) -> Iterator[None]:
    """Turn whatever is wrong with a file into an InputError that starts with its path."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror or 'No such file or directory'}") from None
    except (raes.SDLError, InputError) as error:
        cause = str(error).removeprefix(f"{path}: ")
        rest = " ..." if len(cause) > _LONGEST_CAUSE else ""
        raise InputError(f"{path}: {cause:.{_LONGEST_CAUSE}}{rest}") from None


def document_world(document: InstantiatedScenario) -> World:
    return read_world(network_resources(document))


def network_resources(document: InstantiatedScenario) -> Resources:
    """What the provisioner would get. raes's planner is left out, as its time grows with the square of the hosts."""
    infrastructure, resources = _specs(document.infrastructure), {}
    for name, node in _specs(document.nodes).items():
        spec = {"node": node, "infrastructure": infrastructure.get(name, {})}
        kind = "node" if node["type"] == "compute" else "network"
        resources[f"nodes.{name}"] = Resource(kind, {"name": name, "spec": spec})
    return resources | _resources(document, accounts="account-placement", content="content-placement")


def _resources(document: InstantiatedScenario, **kinds: str) -> Resources:
    """The items of some sections as a plan would have them. ``kinds`` has each section's kind of resource."""
    return {
        f"{section}.{name}": Resource(kind, {"name": name, "spec": spec})
        for section, kind in kinds.items()
        for name, spec in _specs(getattr(document, section)).items()
    }


def _specs(section: Mapping[str, BaseModel]) -> dict[str, Payload]:
    return {name: spec.model_dump(mode="json", by_alias=True) for name, spec in section.items()}


def _check_playable(path: str | os.PathLike[str], document: InstantiatedScenario, world: World) -> None:
    terms = Cage2Terms(world)
    added = _added_nodes(document, world)
    terms.seats = {
        name: seat._replace(shown=[node for node in seat.shown if node not in added])
        for name, seat in terms.seats.items()
    }
    check_declarations(document, terms, ROLES)
    _check_actions(document, terms, added)
    check_decidable(_resources(document, propositions="proposition", objectives="objective"), terms)
    check_playable(_resources(document, workflows="workflow"))
    if added:
        cause = f"{added[0]} is in no action's allowed_values. Blue sees it and may act on it here, but not in ACES"
        warnings.warn(f"{path}: {cause}; add it to the list marked &hosts", stacklevel=2)


def _added_nodes(document: InstantiatedScenario, world: World) -> list[str]:
    """List the nodes that were added to the network alone. That other lists lack them is no decision about blue."""
    lists = [_allowed(contract, world.copies) for contract in document.action_contracts.values()]
    if not (world.listed and any(lists)):
        return []
    named = set().union(*lists)
    return [node for node, host in world.hosts.items() if host not in world.listed and node not in named]


def _check_actions(document: InstantiatedScenario, terms: Cage2Terms, added: list[str]) -> None:
    """Check that the agents' contracts allow just the game's actions, since a control plane holds them to those."""
    for name, agent in document.agents.items():
        if not (contracts := {short_name(action): document.action_contracts[action] for action in agent.actions}):
            continue
        side = terms.seat_of(name)
        moves = terms.seats[side].moves
        if differing := sorted(contracts.keys() ^ {move.name for move in moves}):
            raise InputError(
                f"the action {differing[0]} must be in both {side}'s actions and the game's, or in neither"
            )
        allowed = {verb: _allowed(contract, terms.copies) for verb, contract in contracts.items()}
        for verb, node, *_ in moves:
            if node and node not in added and node not in allowed[verb]:
                where = f"action_contracts.{verb}.arguments.{terms.argument(verb)}.allowed_values"
                raise InputError(f"{where} leaves out nodes.{node}, on which the env lets {side} act")


def _allowed(contract: ParticipantActionContract, copies: Mapping[str, Sequence[str]]) -> set[str]:
    values = (value for argument in contract.arguments.values() for value in argument.allowed_values)
    return allowed_nodes(values, copies)
