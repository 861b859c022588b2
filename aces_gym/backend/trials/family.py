"""A study's scenario family: its network and goals, with a variation point for each factor."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import raes
from raes.scenario import ExpandedScenario, InstantiatedScenario
from raes_contracts import contracts

from aces_gym.backend.game import game_of, game_on
from aces_gym.backend.manifest import NAME
from aces_gym.backend.sdl.content import write_label
from aces_gym.backend.sdl.families import validated
from aces_gym.backend.sdl.goals import SECTIONS
from aces_gym.backend.sdl.source import Goals, Source
from aces_gym.backend.sdl.variables import canonical_value, recorded, type_of
from aces_gym.errors import InputError

# The network goes into an imported module: selection would give a root file's nodes an OS to realize.
NETWORK_FILE = "network.sdl.yaml"
_NAMESPACE = "net"
_NETWORK = ("nodes", "infrastructure", "accounts")


def network_module(scenario: Any) -> bytes:
    """The file that a family imports, and pins by its digest."""
    game = game_on(scenario)
    kind: Any = game.challenge.settings
    document = game.document(Source(scenario, kind()), None, ())
    network = {section: document[section] for section in _NETWORK if section in document}
    exports = {section: list(names) for section, names in network.items() if names}
    module = {"id": f"{NAME}/network", "version": "1.0.0", "exports": exports}
    return json.dumps({"name": "network", "module": module, **network}).encode()


def build_family(scenario: Any, goals: Goals, levels: Mapping[str, Sequence[Any]]) -> ExpandedScenario:
    """Build a study's family. ``levels`` has the values of each setting, and of any counts that a plan must record."""
    game = game_on(scenario)
    kind: Any = game.challenge.settings
    settings, declared = kind(), kind.declared()
    if labels := [red for red in levels["red"] if red not in declared["red"].choices]:
        if len(labels) < len(levels["red"]):
            raise InputError("one family can't have red both as a script and as a participant")
        settings, levels = kind(red=labels[0]), {**levels, "red": [write_label(label) for label in labels]}
    variables = [name for name in declared if name in levels or f"${{{name}}}" in json.dumps(goals)]
    wanted = game.document(Source(scenario, settings, goals), _NAMESPACE, variables)
    usual = game.document(Source(scenario, settings), _NAMESPACE, variables)
    for name, values in game.allowed_values(levels).items():
        usual["variables"][name]["allowed_values"] = values
    root = {name: section for name, section in usual.items() if name not in _NETWORK} | {"name": wanted["name"]}
    root["imports"] = [{"source": f"local:{NETWORK_FILE}", "namespace": _NAMESPACE}]
    root["variables"] |= {name: {"type": "integer"} for name in levels if name not in root["variables"]}
    root["variation_points"] = {name: _point(name, levels[name]) for name in root["variables"] if name in levels}
    with TemporaryDirectory() as folder:
        Path(folder, NETWORK_FILE).write_bytes(network_module(scenario))
        Path(folder, "root.sdl.yaml").write_bytes(json.dumps(root).encode())
        family = raes.parse_sdl_file(Path(folder, "root.sdl.yaml"))
    if "objectives" not in goals:
        return family
    # Objectives that a user imported have dotted names, which a family can hold but a root file can't.
    document = family.model_dump(mode="json", by_alias=True, exclude_unset=True)
    document |= {name: wanted[name] for name in (*SECTIONS, "agents")}
    return validated(ExpandedScenario.model_validate(document), "a study can't keep the scenario's objectives")


def named_family(name: str, levels: Mapping[str, Sequence[Any]]) -> ExpandedScenario:
    """A family of variation points alone, for a plan that names its networks by digest."""
    document = {
        "name": name,
        "variables": {point: {"type": type_of(point, values[0])} for point, values in levels.items()},
        "variation_points": {point: _point(point, values) for point, values in levels.items()},
    }
    return validated(ExpandedScenario.model_validate(document), "a plan can't record these networks")


def member_of(source: Source) -> InstantiatedScenario:
    """A network with its settings and goals, as the member of a study's family that has only those."""
    levels = recorded({name: [canonical_value(value)] for name, value in vars(source.settings).items()})
    return _first_member(build_family(source.scenario, source.goals, levels))


def read_family(family: ExpandedScenario) -> tuple[Any, Goals]:
    """Read the network and goals of a study's family. It varies only the settings, so any member has them."""
    return game_of(family).read_member(family, _first_member(family))


def _first_member(family: ExpandedScenario) -> InstantiatedScenario:
    first = {
        name: contracts.LiteralBindingValueModel(kind="literal", value=point.domain.values[0])
        for name, point in family.variation_points.items()
    }
    return raes.select_scenario_family(family, first)


def _point(name: str, values: Sequence[Any]) -> dict[str, Any]:
    target, domain = {"kind": "variable", "variable": name}, {"kind": "enum", "values": values}
    return {"kind": "parameter", "target": target, "domain": domain}
