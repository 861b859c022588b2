"""A file's name and objectives, apart from its network.

Goals are plain JSON: SDL's ``name`` and its ``SECTIONS``, each only where it differs from what we would write. They
name a host as ``nodes.<host>`` and an agent by its role, however the file did, and hold no variable but the settings.
"""

import re
from collections.abc import Mapping
from typing import Any

from raes.scenario import InstantiatedScenario, ScenarioContent

from aces_gym.backend.base.declarations import agent_role
from aces_gym.backend.base.simulator import NODE_REFERENCE
from aces_gym.backend.sdl.parts import USUAL_OBJECTIVE, service_objective
from aces_gym.backend.sdl.reader import World
from aces_gym.backend.sdl.source import SCENARIO_NAME, Goals
from aces_gym.backend.sdl.terms import Cage2Terms
from aces_gym.scenario import Scenario

SECTIONS = ("entities", "evidence_requirements", "propositions", "assertions", "objectives", "workflows")
_VARIABLE = re.compile(r"\$\{([^}]*)\}")
_WORKFLOW = {
    "description": "Each of blue's actions is one attempt. The objective is decided after the last.",
    "start": "play",
    "steps": {
        "play": {
            "type": "retry",
            "objective": USUAL_OBJECTIVE,
            "max_attempts": "${steps}",
            "on_success": "done",
            "on_exhausted": "done",
        },
        "done": {"type": "end"},
    },
}


def usual_sections(scenario: Scenario) -> Goals:
    servers = [host.name for host in scenario.hosts if host.image.service_pid is not None]
    subjects = [NODE_REFERENCE + host for host in servers or scenario.host_names]
    return service_objective(subjects, "blue") | {"workflows": {"episode": _WORKFLOW}}


def read_goals(authored: ScenarioContent, document: InstantiatedScenario, world: World) -> Goals:
    """Read a file's goals. ``document`` is ``authored`` with its variables filled in, and ``world`` is its game."""
    goals: Goals = {} if authored.name == SCENARIO_NAME else {"name": authored.name}
    if not authored.objectives:
        return goals
    terms = Cage2Terms(world)
    values = {".".join(one.parameter): one.value for one in document.instantiation_provenance.bindings}
    written = authored.model_dump(mode="json", by_alias=True, exclude_unset=True, include=set(SECTIONS))
    fixed = {name: value for name, value in values.items() if name not in terms.settings}
    sections = {name: _filled(written.get(name, {}), fixed) for name in SECTIONS}
    for name, proposition in sections["propositions"].items():
        nodes = terms.with_copies(filter(None, map(terms.node, document.propositions[name].subjects)))
        hosts = [NODE_REFERENCE + world.hosts[node] for node in nodes]
        proposition["subjects"] = hosts or [f"agents.{terms.participant}"]
    for name, objective in sections["objectives"].items():
        if owner := document.objectives[name].owner:  # a variation point may have chosen it
            objective["owner"] = owner
        if agent := document.objectives[name].assigned_participant:
            objective["assigned_participant"] = agent_role(document, agent, terms) or terms.participant
    return goals if sections == usual_sections(world.scenario) else goals | sections


def with_subjects(sections: Goals, references: Mapping[str, str]) -> Goals:
    """The sections with each host called as in ``references``."""
    renamed = {NODE_REFERENCE + host: reference for host, reference in references.items()}
    propositions = {
        name: proposition | {"subjects": [renamed.get(subject, subject) for subject in proposition["subjects"]]}
        for name, proposition in sections["propositions"].items()
    }
    return {name: sections[name] for name in SECTIONS} | {"propositions": propositions}


def _filled(data: Any, values: Mapping[str, Any]) -> Any:
    if isinstance(data, dict):
        return {key: _filled(value, values) for key, value in data.items()}
    if isinstance(data, list):
        return [_filled(item, values) for item in data]
    if not isinstance(data, str):
        return data
    if whole := _VARIABLE.fullmatch(data):
        return values.get(whole[1], data)
    return _VARIABLE.sub(lambda found: str(values.get(found[1], found[0])), data)
