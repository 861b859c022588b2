"""The parts of an SDL file that no plan carries to a facade. What a simulator would ignore is refused by name."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from raes.entities import flatten_entities
from raes.scenario import ExpandedScenario, InstantiatedScenario, Scenario

from aces_gym.backend.base.resources import Payload, short_name
from aces_gym.backend.base.simulator import MESSAGE, Terms
from aces_gym.errors import InputError

# What every action's result reports.
PRECONDITION = {"precondition_id": "running", "precondition_class": "resource"}
NOT_RUNNING = "precondition_unsatisfied"  # the failure of an action that waited for a step in vain
_EFFECT_ID = "step"

_SECTIONS = {
    *("name", "version", "semantic_revision", "instantiation_provenance"),
    *("nodes", "infrastructure", "accounts", "content", "features"),  # the provisioner judges these
    *("evidence_requirements", "propositions", "assertions", "objectives", "workflows"),
    *("entities", "agents", "action_contracts", "observation_boundaries"),
}
_CONTRACT = {
    *("semantic_version", "procedure_basis", "realization_profile", "fidelity_claim"),  # free text
    *("behavioral_granularity", "arguments", "preconditions", "effects", "failure_classes"),
}
_ARGUMENT = {
    *("value_type", "allowed_values", "default", "normalization", "omission"),  # raes applies these to a request
    *(f"{what}_disclosure_ref" for what in ("normalization", "omission", "default", "loss")),
}
_BOUNDARY = {"observable_refs", "projection_basis", "redaction_policy", "latency_profile", "realized_view_disclosure"}


def step_effect(targets: list[str]) -> Payload:
    """An action's one effect, in its contract and in its result. ``targets`` refer to the nodes that it is aimed at."""
    kind = "intended_effect" if targets else "no_effect"
    effect = {"effect_id": _EFFECT_ID, "effect_class": kind, "description": "One step passes."}
    return {**effect, "target_refs": targets} if targets else effect


def check_single(scenario: Scenario | ExpandedScenario, where: str = "") -> None:
    if points := list(scenario.variation_points):
        raise InputError(
            f"{where}this is a family of networks, which varies in {', '.join(points[:5])}, and one network is needed "
            "here. List it in an experiment as {family: FILE}, or choose a member with aces_gym.backend.load_family"
        )


def check_declarations(document: InstantiatedScenario, terms: Terms, roles: Collection[str]) -> None:
    """Refuse whatever a document declares and the game would ignore. ``roles`` are those that the manifest offers."""
    sections = document.model_dump(mode="json", by_alias=True, exclude_defaults=True)
    check_fields("", sections, _SECTIONS)
    _check_variables(document, terms)
    for name, agent in sections.get("agents", {}).items():
        where, role = f"agents.{name}", agent_role(document, name, terms)
        if role in terms.scripted:
            check_fields(where, agent, {"affiliations", "role"})
            continue
        if role not in (None, *roles):
            raise InputError(f"{where}: the game has no agent with the role {role}")
        if terms.teammates and short_name(name) not in terms.team:
            raise InputError(f"{where}: the game has no such agent; its participants are {', '.join(terms.team)}")
        if role in terms.others and terms.seat_of(name) != role:
            raise InputError(f"{where}: the participant that plays {role} must be named {role}")
        check_fields(where, agent, {"affiliations", "role", "actions", "observation_boundaries"})
        for boundary in agent.get("observation_boundaries", ()):
            spec = sections["observation_boundaries"][boundary]
            check_fields(f"observation_boundaries.{boundary}", spec, _BOUNDARY)
            where = f"observation_boundaries.{boundary}.observable_refs"
            terms.check_disclosed(terms.seat_of(name), where, spec.get("observable_refs", ()))
    _check_seated(document, terms)
    for name, contract in sections.get("action_contracts", {}).items():
        _check_contract(f"action_contracts.{name}", contract, terms.arguments(short_name(name)))


def agent_role(document: InstantiatedScenario, name: str, terms: Terms) -> str | None:
    """Return an agent's role. The game's agents are known by name, so a role must not say otherwise."""
    role, short = document.agents[name].effective_role(flatten_entities(document.entities)), short_name(name)
    other = short in terms.others
    if (other and role not in (None, short)) or (short in terms.team and role in terms.others):
        raise InputError(f"agents.{name}: it can't have the role {role}")
    return short if other else role


def check_fields(where: str, spec: Mapping[str, Any], played: Collection[str]) -> None:
    """Refuse any field of ``spec`` that is set and is not among those ``played``."""
    for field, value in spec.items():
        if value and field not in played and field != "description":
            raise InputError(f"{where + '.' if where else ''}{field}: the game can't play this; leave it out")


def _check_seated(document: InstantiatedScenario, terms: Terms) -> None:
    """A seat that no agent can take would keep the participant waiting for ever."""
    able = {terms.seat_of(name) for name, one in document.agents.items() if one.actions and one.observation_boundaries}
    needed = terms.seats.keys() if terms.teammates else terms.seats.keys() - {terms.participant}
    if empty := needed - able:
        seat = min(empty)
        raise InputError(f"agents.{seat}: it needs actions and observation_boundaries, since {terms.why_seated(seat)}")


def _check_variables(document: InstantiatedScenario, terms: Terms) -> None:
    """A variable that is named as a setting, and that someone has set, must be what is played."""
    for binding in document.instantiation_provenance.bindings:
        if (name := ".".join(binding.parameter)) in terms.settings:
            played, usual = terms.settings[name]
            value = terms.setting(binding.value)
            if value != played and (value != usual or binding.origin == "provided"):
                cause = f"it is {value!r}, but the game would get {played!r}"
                raise InputError(f"variables.{name}: {cause}; put '{name}: ${{{name}}}' in the file's settings")


def _check_contract(where: str, contract: Payload, arguments: Sequence[str]) -> None:
    check_fields(where, contract, _CONTRACT)
    if contract["behavioral_granularity"] != "atomic":
        raise InputError(f"{where}.behavioral_granularity: an action is one step, and so atomic")
    for name, argument in contract.get("arguments", {}).items():
        if name not in arguments:
            which = "argument is" if len(arguments) == 1 else "arguments are"
            raise InputError(f"{where}.arguments.{name}: the only {which} {', '.join(arguments)}")
        bounds = ("minimum", "maximum") if name == MESSAGE else ()
        check_fields(f"{where}.arguments.{name}", argument, {*_ARGUMENT, *bounds})
    for precondition in contract.get("preconditions", ()):
        if not PRECONDITION.items() <= precondition.items():
            raise InputError(f"{where}.preconditions: the only one that is checked is running, of the class resource")
        check_fields(f"{where}.preconditions", precondition, PRECONDITION)
    for effect in contract.get("effects", ()):
        if effect["effect_id"] != _EFFECT_ID or effect["effect_class"] not in ("intended_effect", "no_effect"):
            raise InputError(f"{where}.effects: the only one is {_EFFECT_ID}, an intended_effect or a no_effect")
        check_fields(f"{where}.effects", effect, {"effect_id", "effect_class", "target_refs"})
