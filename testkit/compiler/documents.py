"""The documents that every request in the compiler's tests and benchmarks shares."""

import copy
import hashlib
import json
from functools import cache
from pathlib import Path

import raes_contracts
from raes_contracts import contracts as c
from raes_contracts.realization_envelope import BackendRealizationEnvelopeModel
from raes_contracts.realization_envelope_carrier import realization_envelope_digest

FIXTURES = Path(raes_contracts.__file__).parent / "_corpus" / "fixtures"
EVIDENCE_CONTRACT = "participant-behavior-history-event-stream-v1"


def fixture(relative):
    return json.loads((FIXTURES / relative).read_text(encoding="utf-8"))


def task_document(family_name):
    evidence = [{"ref_kind": "evidence", "ref_id": "history"}]
    return {
        "schema_version": "experiment-task/v1",
        "task_id": "defend",
        "task_version": "1",
        "title": "Defend",
        "description": "Defend the network.",
        "scenario_ref": {"ref_kind": "scenario", "ref_id": family_name},
        "evaluation_protocol": {
            "protocol_id": "reward",
            "protocol_version": "1",
            "intent": "Score episodes.",
            "unit_of_analysis": "run",
            "metric_definitions": {
                "reward": {
                    "metric_id": "reward",
                    "metric_version": "1",
                    "name": "Reward",
                    "measured_construct": "Defence",
                    "unit_of_analysis": "run",
                    "value_kind": "number",
                    "direction": "higher-is-better",
                    "evidence_requirements": evidence,
                }
            },
            "observation_requirements": evidence,
        },
        "intended_use": "Compiler tests.",
        "population_or_construct": "Scripted agents.",
        "split_and_leakage_controls": {"partitioning_strategy": "None."},
        "apparatus_constraints": {"notes": ["Any backend."]},
        "validity_notes": [{"category": "external", "note": "Synthetic."}],
        "artifact_refs": [
            {
                "artifact_id": "protocol",
                "role": "protocol",
                "media_type": "text/plain",
                "uri": "protocol.txt",
                "size_bytes": 0,
                "created_at": "2026-01-01T00:00:00Z",
                "checksum": {"algorithm": "sha256", "value": hashlib.sha256(b"").hexdigest()},
                "source": "generated",
                "sensitivity": "public",
            }
        ],
    }


def capture_document():
    return {
        "schema_version": "experiment-capture-spec/v1",
        "capture_spec_id": "capture",
        "spec_version": "1",
        "title": "Capture",
        "description": "Action history.",
        "scope_refs": [{"ref_kind": "task", "ref_id": "defend", "ref_version": "1"}],
        "capture_windows": [{"window_id": "run", "window_kind": "run", "starts_at": "2026-01-01T00:00:00Z"}],
        "capture_requirements": {
            "history": {
                "requirement_id": "history",
                "title": "History",
                "capture_kind": "trace",
                "capture_scope": "run",
                "channel_ref": {"ref_kind": "measurement-channel", "ref_id": "actions"},
                "window_refs": ["run"],
                "expected_media_types": ["application/json"],
                "required_artifact_roles": ["observation"],
                "output_contract": EVIDENCE_CONTRACT,
                "field_selectors": ["/0/action_contract_address"],
                "sensitivity": "public",
                "integrity_requirements": ["sha256-digest"],
            }
        },
    }


def authority_document():
    return {
        "attempt_timeout_seconds": 300,
        "on_timeout": "cleanup-and-fail",
        "on_cancellation": "cleanup-and-fail",
        "cleanup": {
            "clean_state": {"mode": "fresh", "boundary_refs": ["sim"], "verification_probe_refs": ["probe:new"]},
            "resource_boundaries": {
                "sim": {
                    "boundary_id": "sim",
                    "resource_kind": "simulator",
                    "owner_ref": "backend:sim",
                    "resource_refs": ["sim:state"],
                }
            },
            "cleanup_obligations": {
                "drop": {
                    "obligation_id": "drop",
                    "boundary_refs": ["sim"],
                    "action_kind": "destroy",
                    "triggers": ["success", "failure", "cancellation", "timeout", "abort"],
                    "requirement": "required",
                    "idempotency": "idempotent",
                    "verification_probe_refs": ["probe:gone"],
                    "timeout_seconds": 30,
                }
            },
            "retry_policy": {"max_attempts": 1, "after_effect_policy": "disallow"},
        },
    }


@cache
def envelope_model(linux_only_host=None):
    document = fixture("realization-envelope/realization-envelope-v1/valid/generic.json")
    if linux_only_host:
        document["expression"]["domains"] = {"os": {"kind": "enum", "values": ["linux"]}}
        document["expression"]["bindings"] = [
            {"path": f"nodes.{linux_only_host}.os", "scope": "field", "posture": "constrained", "domain": "os"}
        ]
        document["digest"] = realization_envelope_digest(document)
    return BackendRealizationEnvelopeModel.model_validate(document)


@cache
def backend_manifest(linux_only_host=None, offers=True):
    envelope = envelope_model(linux_only_host)
    document = fixture("backend-manifest/backend-manifest-v2/valid/stub.json")
    contracts = document["supported_contract_versions"]
    contracts += [name for name in ("realization-envelope-v1", EVIDENCE_CONTRACT) if name not in contracts]
    document["realization_envelope"] = envelope.identity.model_dump(mode="json")
    if offers:
        observation = document["capabilities"]["observation"]
        observation["capture_offers"] = [
            {
                "offer_id": "history",
                "offer_version": "1",
                "output_contract": EVIDENCE_CONTRACT,
                "field_selectors": ["/0/action_contract_address"],
                "artifact_roles": ["observation"],
                "media_types": ["application/json"],
                "capture_kind": "trace",
                "source_classes": ["*"],
                "scopes": ["run"],
                "channel_refs": ["actions"],
                "window_kinds": ["run"],
                "integrity_modes": ["sha256-digest"],
                "sensitivity": "public",
                "availability": "available",
                "fidelity": "complete",
                "disclosure": "full",
                "export_policy": "not-required",
            }
        ]
    return c.BackendManifestV2Model.model_validate(document)


def experiment_document(family_name, design):
    design = copy.deepcopy(design)
    design["run_plan"]["episode_control"] = {"turn_order": "sequential", "termination_rule": "Fixed horizon."}
    return {
        "schema_version": "experiment-authoring-input/v1",
        "spec_id": "study",
        "spec_version": "1",
        "title": "Study",
        "description": "Reference case.",
        "task_ref": {"ref_kind": "task", "ref_id": "defend", "ref_version": "1"},
        "intended_scenario_ref": {"ref_kind": "scenario", "ref_id": family_name},
        "capture_spec_refs": [{"ref_kind": "capture-spec", "ref_id": "capture", "ref_version": "1"}],
        **design,
    }
