"""Builds the compile request of a study."""

import hashlib
import math
from typing import Any

import pydantic
import raes
from raes_backend_protocols.manifest import backend_manifest_v2_model
from raes_contracts import contracts
from raes_contracts.canonical import canonical_json_digest
from raes_processor.manifest import reference_processor_manifest_v2_model
from raes_processor.trial_compiler import TrialCompilationRequest

from aces_gym.backend.base.manifest import agent_manifest
from aces_gym.backend.manifest import NAME, backend_manifest
from aces_gym.backend.sdl.content import escape
from aces_gym.backend.sdl.source import Goals
from aces_gym.backend.sdl.writer import TYPES
from aces_gym.backend.trials import task
from aces_gym.backend.trials.factors import Crossing
from aces_gym.backend.trials.family import NETWORK_FILE, build_family, network_module
from aces_gym.errors import InputError
from aces_gym.files.validation import first_fault
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.settings import SETTINGS, check_count

BLUE = "participant.behavior.blue"
_COUNTS = ("seed", "episodes", "block")
_SCENARIO_OWNER = {
    "contract_id": "sdl-authoring-input-v1",
    "contract_version": "1",
    "validator_id": "raes-selected-scenario",
    "validator_version": "1",
}

Levels = dict[str, list[Any]]


def build_request(scenario: Scenario, crossing: Crossing, goals: Goals) -> TrialCompilationRequest:
    levels = _levels(scenario, crossing)
    # The agent configures a participant, not the scenario, so the compiler admits each game once for all agents.
    family = build_family(scenario, goals, {name: values for name, values in levels.items() if name != "agent"})
    agent = agent_manifest(NAME)
    experiment = _experiment(crossing, levels, agent, family.name)
    backend = backend_manifest(family.name)
    manifests = {
        "backend": backend_manifest_v2_model(backend),
        "processor": reference_processor_manifest_v2_model(compatible_backends=[NAME]),
    }
    defend, capture = task.task(family.name, family.objectives), task.capture_spec()
    references = {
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
        "binding_descriptor_set_ref": _pinned("other", "bindings", None, experiment.binding_descriptors),
    }
    apparatus = {
        "manifest_refs": [
            _pinned("manifest", manifest.identity.name, manifest.schema_version, manifest)
            | {"subject_ref": _subject(kind, manifest)}
            for kind, manifest in manifests.items()
        ],
        "participant_manifest_refs": [_agent_identity(agent) | {"manifest_digest": _digest(agent)}],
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
        participant_manifests={_key(BLUE, agent): agent},
    )


def cited_files(scenario: Scenario) -> dict[str, bytes]:
    """The files whose digests a request for this scenario holds, by their path in a result folder."""
    return {task.PROTOCOL_FILE: task.PROTOCOL, f"{task.INPUTS}/{NETWORK_FILE}": network_module(scenario)}


def _levels(scenario: Scenario, crossing: Crossing) -> Levels:
    """Each factor's values, checked and sorted."""
    levels: Levels = {"agent": sorted({escape(agent) for agent in crossing.agent})}
    for name, setting in SETTINGS.items():
        levels[name] = sorted(
            {setting.checked(name, value) for value in crossing.settings.get(name, [setting.default])}
        )
        for value in levels[name]:
            scenario.check_settings(Settings(**{name: value}))
    for name, values in levels.items():
        if not values:
            raise InputError(f"{name} needs at least one value")
    return levels | {
        name: [check_count(name, getattr(crossing, name), int(name != "seed"), 2**53 - 1)] for name in _COUNTS
    }


def _experiment(crossing: Crossing, levels: Levels, agent: Any, family: str) -> contracts.ExperimentSpecModel:
    bindings = {
        factor: {_level_id(factor, value): [_binding(factor, value, agent, family)] for value in values}
        for factor, values in levels.items()
    }
    document = {
        "schema_version": "experiment-authoring-input/v1",
        "spec_id": "study",
        "spec_version": "1",
        "title": crossing.name,
        "description": "Each replicate of a condition is one block of its episodes.",
        "task_ref": task.TASK_REF,
        "intended_scenario_ref": {"ref_kind": "scenario", "ref_id": family},
        "capture_spec_refs": [task.CAPTURE_REF],
        "factors": {
            factor: {"name": factor, "factor_kind": "treatment", "levels": list(ids)}
            for factor, ids in bindings.items()
        },
        "factorial_design": {
            "profile": "factorial-bindings-v1",
            "factor_ids": list(bindings),
            "level_bindings": bindings,
            "target_runs_per_condition": -(-crossing.episodes // crossing.block),
            "condition_bound": math.prod(map(len, levels.values())),
        },
        "run_plan": {"episode_control": {"turn_order": "sequential", "termination_rule": "After `steps` steps."}},
    }
    try:
        return contracts.ExperimentSpecModel.model_validate(document)
    except pydantic.ValidationError as error:
        raise InputError(f"this study doesn't fit an ACES plan: {first_fault(error)[1]}") from None


def _level_id(factor: str, value: Any) -> str:
    return hashlib.sha256(value.encode()).hexdigest()[:16] if factor == "agent" else str(value).lower()


def _binding(factor: str, value: Any, agent: Any, family: str) -> dict[str, Any]:
    target = {
        "plane": "scenario",
        "scenario_family_id": family,
        "variation_point_id": factor,
        "target_id": f"variables.{factor}",
    }
    if factor == "agent":
        target = {"plane": "participant-implementation", **_agent_identity(agent), "target_id": "agent"}
    return {
        "target": target,
        "value_type": TYPES[type(value)],
        "value": {"kind": "literal", "value": value},
        "owner": agent.configuration_registry.owner if factor == "agent" else _SCENARIO_OWNER,
    }


def _agent_identity(agent: Any) -> dict[str, str]:
    names = ("participant_address", "implementation_name", "implementation_version", "manifest_version")
    return dict(zip(names, _key(BLUE, agent), strict=True))


def _key(subject: str, manifest: Any) -> tuple[str, str, str, str]:
    return subject, manifest.identity.name, manifest.identity.version, manifest.schema_version


def _subject(kind: str, manifest: Any) -> dict[str, str]:
    return {"ref_kind": kind, "ref_id": manifest.identity.name, "ref_version": manifest.identity.version}


def _pinned(kind: str, name: str, version: str | None, model: Any) -> dict[str, Any]:
    return {"ref_kind": kind, "ref_id": name, "ref_version": version, "ref_digest": _digest(model)}


def _digest(model: Any) -> str:
    return canonical_json_digest(model.model_dump(mode="json"))
