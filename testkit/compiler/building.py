"""Assembles whole compile requests, and compiles them with our compiler and with the reference."""

import json

from raes import canonical_sdl_digest, parse_sdl
from raes_contracts import contracts as c
from raes_contracts.canonical import canonical_json_bytes, canonical_json_digest
from raes_processor.trial_compiler import TrialCompilationRequest, compile_admitted_trial_plan

from aces_compiler import compile_plan
from aces_gym.study.planning import validated_family
from testkit.compiler.designs import BLUE, factorial, fixed, levels_of, literal, participant_manifest, runs, sample
from testkit.compiler.documents import (
    authority_document,
    backend_manifest,
    capture_document,
    envelope_model,
    experiment_document,
    fixture,
    task_document,
)
from testkit.compiler.families import RED, STEPS, thirteen_hosts


def digest(model):
    return canonical_json_digest(model.model_dump(mode="json"))


def _manifest_key(manifest):
    kind = "backend" if isinstance(manifest, c.BackendManifestV2Model) else "processor"
    return kind, manifest.identity.name, manifest.identity.version, manifest.schema_version


def build(document, design, *, limits=None, linux_only_host=None, offers=True, participant=False, processor=False):
    """Assemble a request from an SDL mapping and a design, deriving every reference and digest."""
    parsed = parse_sdl(json.dumps(document, ensure_ascii=False))
    family = validated_family(parsed.model_dump(mode="json", by_alias=True, exclude_unset=True))
    experiment = c.ExperimentSpecModel.model_validate(experiment_document(family.name, design))
    task = c.ExperimentTaskModel.model_validate(task_document(family.name))
    capture = c.ExperimentCaptureSpecModel.model_validate(capture_document())
    envelope = envelope_model(linux_only_host)
    manifests = [backend_manifest(linux_only_host, offers)]
    if processor:
        manifests.append(
            c.ProcessorManifestV2Model.model_validate(
                fixture("processor-manifest/processor-manifest-v2/valid/reference.json")
            )
        )
    by_key = {_manifest_key(manifest): manifest for manifest in manifests}
    participants = {}
    if participant:
        agent = participant_manifest()
        participants[BLUE, agent.identity.name, agent.identity.version, agent.schema_version] = agent
    refs = {
        "authoring_input_ref": {
            "ref_kind": "authoring-input",
            "ref_id": experiment.spec_id,
            "ref_version": experiment.spec_version,
            "ref_digest": digest(experiment),
        },
        "task_ref": experiment.task_ref,
        "task_digest": digest(task),
        "scenario_family_ref": {
            "ref_kind": "scenario-family",
            "ref_id": family.name,
            "ref_version": "expanded-scenario-family/v1",
            "ref_digest": canonical_sdl_digest(family).value,
        },
        "capture_spec_refs": [
            {
                "ref_kind": "capture-spec",
                "ref_id": capture.capture_spec_id,
                "ref_version": capture.spec_version,
                "ref_digest": digest(capture),
            }
        ],
    }
    if experiment.binding_descriptors is not None:
        refs["binding_descriptor_set_ref"] = {
            "ref_kind": "other",
            "ref_id": "bindings",
            "ref_digest": digest(experiment.binding_descriptors),
        }
    apparatus = {
        "manifest_refs": [
            {
                "ref_kind": "manifest",
                "ref_id": name,
                "ref_version": schema,
                "ref_digest": digest(m),
                "subject_ref": {"ref_kind": kind, "ref_id": name, "ref_version": version},
            }
            for (kind, name, version, schema), m in by_key.items()
        ],
        "participant_manifest_refs": [
            {
                "participant_address": address,
                "implementation_name": name,
                "implementation_version": version,
                "manifest_version": schema,
                "manifest_digest": digest(m),
            }
            for (address, name, version, schema), m in participants.items()
        ],
        "realization_envelope": envelope.identity,
    }
    return TrialCompilationRequest(
        family=family,
        experiment=experiment,
        task=task,
        input_refs=c.AdmittedTrialPlanInputRefsModel.model_validate(refs),
        apparatus=c.AdmittedApparatusBindingModel.model_validate(apparatus),
        realization_envelope=envelope,
        execution_authority=c.TrialExecutionAuthorityModel.model_validate(authority_document()),
        apparatus_manifests=by_key,
        capture_specs={capture.capture_spec_id: capture},
        participant_manifests=participants,
        limits=c.TrialCompilationLimitsModel(**(limits or {})),
    )


ROOMY = {"max_coordinates": 1_000_000, "max_plan_bytes": 2**40}
# What the reference compiler gives for `scaled(9000)`.
SCALED_9000_SHA256 = "c5bfa9f46d6fa4527df74982a4e903ea165b32a5fad5ab92b6b14c8138c195d3"


def scaled(n_trials, *, family=thirteen_hosts, limits=ROOMY, **run_plan):
    """3x3 factorial (red x steps). The contract itself refuses more than 10,000 factorial trials."""
    if n_trials < 9 or n_trials % 9:
        raise ValueError("n_trials must be a positive multiple of 9")
    document = family(red=RED, steps=STEPS)
    return build(document, factorial(levels_of(document, "red", "steps"), n_trials // 9, **run_plan), limits=limits)


def scaled_sampled(n_trials, *, family=thirteen_hosts, limits=ROOMY):
    """Sampled red policy, fixed episode length: a shape that is legal beyond 10,000 trials."""
    return build(
        family(red=RED, steps=STEPS),
        runs(n_trials, sample("red", n_trials), fixed("steps", literal(100))),
        limits=limits,
    )


def outcome_of(result):
    """A result of ours as the plan's bytes, or as the code and address of each diagnostic."""
    if result.plan is None:
        return [(found.code, found.address) for found in result.diagnostics]
    assert not result.diagnostics
    data = b"".join(result.plan.chunks())
    assert result.plan.size == len(data)
    return data


def ours(request):
    return outcome_of(compile_plan(request))


def reference(request):
    result = compile_admitted_trial_plan(request)
    if result.plan is None:
        return [(found.code, found.address) for found in result.diagnostics]
    return canonical_json_bytes(result.plan.model_dump(mode="json"))
