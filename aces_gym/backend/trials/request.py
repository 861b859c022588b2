"""Builds compile requests for our backend: a study's, and one from a user's family and run plan."""

import hashlib
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pydantic
import raes
from raes.scenario import ExpandedScenario
from raes_backend_protocols.manifest import backend_manifest_v2_model
from raes_contracts import contracts
from raes_contracts.canonical import canonical_json_digest
from raes_processor.manifest import reference_processor_manifest_v2_model
from raes_processor.trial_compiler import TrialCompilationRequest

from aces_gym.backend.base.manifest import agent_manifest
from aces_gym.backend.game import GameBackend, game_named, game_of, game_on
from aces_gym.backend.manifest import NAME
from aces_gym.backend.sdl.content import escape
from aces_gym.backend.sdl.parts import USUAL_OBJECTIVE
from aces_gym.backend.sdl.source import SCENARIO_NAME, Goals
from aces_gym.backend.sdl.variables import canonical_value, recorded, type_of
from aces_gym.backend.trials import task
from aces_gym.backend.trials.factors import COUNTS, NETWORK, Crossing, Variant
from aces_gym.backend.trials.family import NETWORK_FILE, build_family, named_family, network_module
from aces_gym.challenge import DEFAULT
from aces_gym.errors import InputError
from aces_gym.files.validation import described, first_fault
from aces_gym.scenario.settings import check_count

_PARTICIPANT = "participant.behavior."
# What raes allows a factorial design.
_MOST_LEVELS, _MOST_BINDINGS_IN_A_LEVEL, _MOST_BINDINGS = 64, 16, 10_000
_MOST_TRIAL_BINDINGS = 27_000  # in all entries, which keeps a plan under 32 MiB
_SCENARIO_OWNER = {
    "contract_id": "sdl-authoring-input-v1",
    "contract_version": "1",
    "validator_id": "raes-selected-scenario",
    "validator_version": "1",
}

Factors = dict[str, list[Variant]]  # each one's levels, and what these bind


def build_request(scenario: Any, crossing: Crossing, goals: Goals) -> TrialCompilationRequest:
    """The request of a study on one network, which its family holds."""
    game = game_on(scenario)
    factors = _factors(game, crossing)
    family = build_family(scenario, goals, _domains(factors))
    experiment = _factorial(game, crossing, factors, family.name)
    return _request(family, experiment, list(family.objectives), {}, crossing.has_code)


def build_digest_request(
    variants: Sequence[Variant], crossing: Crossing, goals: Goals, files: Mapping[str, bytes]
) -> TrialCompilationRequest:
    """The request for one of ``batches``. Its task cites the ``files`` of the networks and their family."""
    game = game_named(DEFAULT)
    factors = {name: levels for name, levels in _factors(game, crossing).items() if name not in variants[0]}
    varying = _varying(variants)
    factors[NETWORK] = [{point: variant[point] for point in varying} for variant in variants]
    steady = [(point, value) for point, value in variants[0].items() if point not in varying]
    for start in range(0, len(steady), _MOST_BINDINGS_IN_A_LEVEL):
        factors[f"steady-{start}"] = [dict(steady[start : start + _MOST_BINDINGS_IN_A_LEVEL])]
    family = named_family(goals.get("name", SCENARIO_NAME), _domains(factors))
    return _request(
        family, _factorial(game, crossing, factors, family.name), objective_names(goals), files, crossing.has_code
    )


def batches(variants: Sequence[Variant], crossing: Crossing) -> Iterator[Sequence[Variant]]:
    """Split the networks into groups that one plan can hold. All must bind the same points."""
    factors = _factors(game_named(DEFAULT), crossing)
    others = [levels for name, levels in factors.items() if name not in variants[0]]
    bindings = math.prod(map(len, others)) * (len(others) + len(variants[0]))
    fitting = min(_MOST_BINDINGS, _MOST_TRIAL_BINDINGS // _replicates(crossing)) // bindings
    while variants:
        size, most = 1, min(fitting, _MOST_LEVELS, len(variants))
        while size < most and len(_varying(variants[: size + 1])) <= _MOST_BINDINGS_IN_A_LEVEL:
            size += 1
        yield variants[:size]
        variants = variants[size:]


def build_family_request(family: ExpandedScenario, run_plan: Mapping[str, Any]) -> TrialCompilationRequest:
    """Build the request for a user's family. ``run_plan`` is an ACES experiment's, and needs no ``episode_control``."""
    document = _experiment("family", family.name, "Each trial plays the network that its selections give.", family.name)
    try:
        experiment = contracts.ExperimentSpecModel.model_validate(
            document | {"run_plan": _episode_control(game_of(family)) | dict(run_plan)}
        )
    except pydantic.ValidationError as error:
        raise InputError(described(error)) from None
    return _request(family, experiment, list(family.objectives) or [USUAL_OBJECTIVE], {}, False)


def objective_names(goals: Goals) -> list[str]:
    return sorted(goals.get("objectives", [USUAL_OBJECTIVE]))


def cited_files(scenario: Any, has_code: bool = False) -> dict[str, bytes]:
    """The files of ours that a request cites, by their path in a result folder. ``scenario`` is the one it holds."""
    network = {f"{task.INPUTS}/{NETWORK_FILE}": network_module(scenario)} if scenario else {}
    return {task.PROTOCOL_FILE: _protocol(has_code), **network}


def _protocol(has_code: bool) -> bytes:
    return task.LOOP_PROTOCOL if has_code else task.PROTOCOL


def _request(
    family: ExpandedScenario,
    experiment: contracts.ExperimentSpecModel,
    objectives: list[str],
    files: Mapping[str, bytes],
    has_code: bool,
) -> TrialCompilationRequest:
    game, agent = game_of(family), agent_manifest(NAME)
    backend = game.manifest(family.name)
    manifests = {
        "backend": backend_manifest_v2_model(backend),
        "processor": reference_processor_manifest_v2_model(compatible_backends=[NAME]),
    }
    defend, capture = task.task(game.wording, family.name, objectives, files, _protocol(has_code)), task.capture_spec()
    references: dict[str, Any] = {
        "authoring_input_ref": _pinned("authoring-input", experiment.spec_id, experiment.spec_version, experiment),
        "task_ref": task.TASK_REF,
        "task_digest": _digest(defend),
        "scenario_family_ref": {
            "ref_kind": "scenario-family",
            "ref_id": family.name,
            "ref_version": "expanded-scenario-family/v1",
            "ref_digest": raes.canonical_sdl_digest(family).value,
        },
        "capture_spec_refs": [task.CAPTURE_REF | {"ref_digest": _digest(capture)}],
    }
    if experiment.binding_descriptors:
        references["binding_descriptor_set_ref"] = _pinned("other", "bindings", None, experiment.binding_descriptors)
    apparatus = {
        "manifest_refs": [
            _pinned("manifest", manifest.identity.name, manifest.schema_version, manifest)
            | {"subject_ref": _subject(kind, manifest)}
            for kind, manifest in manifests.items()
        ],
        "participant_manifest_refs": [
            _agent_identity(defender, agent) | {"manifest_digest": _digest(agent)} for defender in game.defenders
        ],
        "realization_envelope": backend.realization_envelope.identity,
    }
    return TrialCompilationRequest(
        family=family,
        experiment=experiment,
        task=defend,
        input_refs=contracts.AdmittedTrialPlanInputRefsModel.model_validate(references),
        apparatus=contracts.AdmittedApparatusBindingModel.model_validate(apparatus),
        realization_envelope=backend.realization_envelope,
        execution_authority=task.execution_authority(),
        apparatus_manifests={_key(kind, manifest): manifest for kind, manifest in manifests.items()},
        capture_specs={capture.capture_spec_id: capture},
        participant_manifests={_key(_PARTICIPANT + defender, agent): agent for defender in game.defenders},
    )


def _factors(game: GameBackend, crossing: Crossing) -> Factors:
    """List each factor's levels, checked and sorted."""
    levels: dict[str, list[Any]] = {"agent": sorted({escape(agent) for agent in crossing.agent})}
    settings = game.settings
    for name, setting in settings.declared().items():
        values = {getattr(settings(**{name: value}), name) for value in crossing.settings.get(name, [setting.default])}
        levels[name] = sorted(escape(value) if setting.labels else canonical_value(value) for value in values)
    for name, given in levels.items():
        if not given:
            raise InputError(f"{name} needs at least one value")
    for name in COUNTS:
        levels[name] = [check_count(name, getattr(crossing, name), 0 if name == "seed" else 1, 2**53 - 1)]
    return {name: [{name: value} for value in values] for name, values in recorded(levels).items()}


def _domains(factors: Factors) -> dict[str, list[Any]]:
    """List each variation point's values. The agent is no point, so the compiler admits a game once for all agents."""
    return {
        point: sorted({level[point] for level in levels})
        for name, levels in factors.items()
        for point in levels[0]
        if name != "agent"
    }


def _varying(variants: Sequence[Variant]) -> list[str]:
    return [point for point in variants[0] if point == NETWORK or len({one[point] for one in variants}) > 1]


def _replicates(crossing: Crossing) -> int:
    return (crossing.episodes + crossing.block - 1) // crossing.block


def _experiment(spec_id: str, title: str, description: str, family: str) -> dict[str, Any]:
    return {
        "schema_version": "experiment-authoring-input/v1",
        "spec_id": spec_id,
        "spec_version": "1",
        "title": title,
        "description": description,
        "task_ref": task.TASK_REF,
        "intended_scenario_ref": {"ref_kind": "scenario", "ref_id": family},
        "capture_spec_refs": [task.CAPTURE_REF],
    }


def _factorial(game: GameBackend, crossing: Crossing, factors: Factors, family: str) -> contracts.ExperimentSpecModel:
    agent = agent_manifest(NAME)
    bindings = {
        factor: {
            _level_id(game, factor, level): [
                binding for point, value in level.items() for binding in _bindings(game, point, value, agent, family)
            ]
            for level in levels
        }
        for factor, levels in factors.items()
    }
    document = _experiment(
        "study", crossing.name, "Each replicate of a condition is one block of its episodes.", family
    )
    document |= {
        "factors": {
            factor: {"name": factor, "factor_kind": "treatment", "levels": list(ids)}
            for factor, ids in bindings.items()
        },
        "factorial_design": {
            "profile": "factorial-bindings-v1",
            "factor_ids": list(bindings),
            "level_bindings": bindings,
            "target_runs_per_condition": _replicates(crossing),
            "condition_bound": math.prod(map(len, factors.values())),
        },
        "run_plan": _episode_control(game),
    }
    try:
        return contracts.ExperimentSpecModel.model_validate(document)
    except pydantic.ValidationError as error:
        raise InputError(f"this study doesn't fit an ACES plan: {first_fault(error)[1]}") from None


def _episode_control(game: GameBackend) -> dict[str, Any]:
    return {"episode_control": {"turn_order": game.wording.turn_order, "termination_rule": game.wording.termination}}


def _level_id(game: GameBackend, factor: str, level: Variant) -> str:
    declared = game.settings.declared()
    if factor in (*declared, *COUNTS) and (factor != "red" or level[factor] in declared["red"].choices):
        return str(level[factor]).lower().replace(".", "_")  # an id has no dots
    return hashlib.sha256(" ".join(map(str, level.values())).encode()).hexdigest()[:16]


def _bindings(game: GameBackend, point: str, value: Any, agent: Any, family: str) -> list[dict[str, Any]]:
    """Bind a variation point, or the agent to each of the defenders."""
    literal = {"value_type": type_of(point, value), "value": {"kind": "literal", "value": value}}
    if point == "agent":
        plane, owner = {"plane": "participant-implementation"}, agent.configuration_registry.owner
        targets = (plane | _agent_identity(defender, agent) | {"target_id": "agent"} for defender in game.defenders)
        return [{"target": target, **literal, "owner": owner} for target in targets]
    target = {
        "plane": "scenario",
        "scenario_family_id": family,
        "variation_point_id": point,
        "target_id": f"variables.{point}",
    }
    return [{"target": target, **literal, "owner": _SCENARIO_OWNER}]


def _agent_identity(defender: str, agent: Any) -> dict[str, str]:
    names = ("participant_address", "implementation_name", "implementation_version", "manifest_version")
    return dict(zip(names, _key(_PARTICIPANT + defender, agent), strict=True))


def _key(subject: str, manifest: Any) -> tuple[str, str, str, str]:
    return subject, manifest.identity.name, manifest.identity.version, manifest.schema_version


def _subject(kind: str, manifest: Any) -> dict[str, str]:
    return {"ref_kind": kind, "ref_id": manifest.identity.name, "ref_version": manifest.identity.version}


def _pinned(kind: str, name: str, version: str | None, model: Any) -> dict[str, Any]:
    return {"ref_kind": kind, "ref_id": name, "ref_version": version, "ref_digest": _digest(model)}


def _digest(model: Any) -> str:
    return canonical_json_digest(model.model_dump(mode="json"))
