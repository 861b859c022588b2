"""Checks that a request's references pin the documents that came with it, and that we support what it asks for."""

import json
from functools import lru_cache

from pydantic import BaseModel
from raes import canonical_sdl_digest
from raes_processor.trial_compiler import TrialCompilationRequest

from aces_compiler.canonical import model_digest
from aces_compiler.diagnostics import refusal

_MIXED_COMPOSITION_FIELDS = (
    "realization_assignments",
    "mixed_profiles",
    "mixed_profile_contexts",
    "mixed_realization_envelopes",
    "source_plans",
)


def check_inputs(request: TrialCompilationRequest) -> None:
    _refuse_mixed_composition(request)
    _check_main_documents(request)
    _check_binding_set(request)
    _check_capture_specs(request)
    _check_envelope(request)
    for name in ("study_ref", "associated_artifact_set_ref"):
        if getattr(request.input_refs, name) is not None:
            message = f"{name} is not supported: a request has no place for the document that it pins"
            raise refusal("referenced-input-payload-required", "/input_refs", message)


def _refuse_mixed_composition(request: TrialCompilationRequest) -> None:
    used = [f"/{name}" for name in _MIXED_COMPOSITION_FIELDS if getattr(request, name)]
    if request.input_refs.mixed_composition_profile_refs:
        used.append("/input_refs/mixed_composition_profile_refs")
    if used:
        raise refusal("mixed-composition-unsupported", used[0], "this compiler does not support mixed composition")


def _check_main_documents(request: TrialCompilationRequest) -> None:
    refs, family, experiment, task = request.input_refs, request.family, request.experiment, request.task

    if not family.semantic_validated:
        raise refusal("input-invalid", "/family", "the scenario family has not passed semantic validation")
    pin = refs.scenario_family_ref
    if (pin.ref_id, pin.ref_digest) != (family.name, canonical_sdl_digest(family).value):
        message = "the reference's id or digest is not that of the supplied scenario family"
        raise refusal("scenario-family-ref-mismatch", "/input_refs/scenario_family_ref", message)

    pin = refs.authoring_input_ref
    supplied = (experiment.spec_id, experiment.spec_version, model_digest(experiment))
    if (pin.ref_id, pin.ref_version, pin.ref_digest) != supplied:
        message = "the reference's id, version or digest is not that of the supplied experiment"
        raise refusal("authoring-input-ref-mismatch", "/input_refs/authoring_input_ref", message)

    pin = refs.task_ref
    supplied = (task.task_id, task.task_version, model_digest(task))
    if pin != experiment.task_ref or (pin.ref_id, pin.ref_version, refs.task_digest) != supplied:
        message = "the reference, its digest, the experiment's task_ref and the supplied task must all agree"
        raise refusal("task-ref-mismatch", "/input_refs/task_ref", message)


def _check_binding_set(request: TrialCompilationRequest) -> None:
    address = "/input_refs/binding_descriptor_set_ref"
    pin, descriptors = request.input_refs.binding_descriptor_set_ref, request.experiment.binding_descriptors
    if descriptors is None:
        if pin is not None:
            raise refusal("binding-set-ref-unexpected", address, "the experiment has no binding descriptors to pin")
    elif pin is None or pin.ref_digest != model_digest(descriptors):
        raise refusal("binding-set-ref-mismatch", address, "the digest of the experiment's descriptors is not pinned")


def _check_capture_specs(request: TrialCompilationRequest) -> None:
    address = "/input_refs/capture_spec_refs"
    specs = request.capture_specs

    wanted = {(ref.ref_id, ref.ref_version) for ref in request.experiment.capture_spec_refs}
    supplied = {(name, spec.spec_version) for name, spec in specs.items()}
    if wanted != supplied or any(name != spec.capture_spec_id for name, spec in specs.items()):
        message = "supply exactly the capture specs that the experiment names, each under its own id"
        raise refusal("capture-spec-payload-mismatch", address, message)

    pins = {(ref.ref_id, ref.ref_version, ref.ref_digest) for ref in request.input_refs.capture_spec_refs}
    if pins != {(name, spec.spec_version, model_digest(spec)) for name, spec in specs.items()}:
        message = "the references' ids, versions or digests are not those of the supplied capture specs"
        raise refusal("capture-spec-ref-mismatch", address, message)

    captured = [need.requirement_id for spec in specs.values() for need in spec.capture_requirements.values()]
    if len(captured) != len(set(captured)):
        raise refusal("capture-requirement-ambiguous", address, "two capture requirements share an id")

    protocol = request.task.evaluation_protocol
    evidence = [ref for metric in protocol.metric_definitions.values() for ref in metric.evidence_requirements]
    if missing := {ref.ref_id for ref in (*protocol.observation_requirements, *evidence)}.difference(captured):
        message = f"no capture spec has the requirement {min(missing)!r}, which the task needs"
        raise refusal("task-capture-requirement-missing", "/task/evaluation_protocol", message)


def _check_envelope(request: TrialCompilationRequest) -> None:
    envelope = request.realization_envelope
    if request.apparatus.realization_envelope != envelope.identity or not is_valid(envelope):
        message = "the supplied realization envelope is not the one that the apparatus pins"
        raise refusal("realization-envelope-ref-mismatch", "/apparatus/realization_envelope", message)


def is_valid(model: BaseModel) -> bool:
    """Whether a model still meets its contract, digests included: `model_copy` and assignment skip validation."""
    try:
        revalidated(type(model), model.model_dump_json())
    except ValueError:
        return False
    return True


@lru_cache(maxsize=32)
def revalidated(model: type[BaseModel], text: str) -> BaseModel:
    return model.model_validate(json.loads(text))
