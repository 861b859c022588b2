"""The parts of a compile request that say what is measured, kept and cleaned up."""

import hashlib
from collections.abc import Iterable, Mapping
from typing import Any

from raes_contracts import contracts

from aces_gym.backend.base.manifest import RECORD_CONTRACT
from aces_gym.backend.game import TaskWording
from aces_gym.backend.manifest import NAME, SCORE_FIELDS, SCORES

OBJECTIVE = "objective."  # with its name, the metric of an SDL objective
INPUTS = "inputs"  # the folder of a stored request, and of the files that it cites
PROTOCOL_FILE = f"{INPUTS}/protocol.txt"
_REPORTING = (
    b"A trial reports the mean of each metric over its episodes. If one of them fails, the trial reports no value.\n"
)
PROTOCOL = b"Each episode starts from its own seed, with a new agent, and lasts a fixed number of steps. " + _REPORTING
LOOP_PROTOCOL = (  # of a study with a user's code
    b"Each episode starts from its own seed and lasts a fixed number of steps. A trial's episodes are played in order, "
    b"and an agent may remember the earlier ones. " + _REPORTING
)
TASK_REF = {"ref_kind": "task", "ref_id": "defend", "ref_version": "2"}
CAPTURE_REF = {"ref_kind": "capture-spec", "ref_id": SCORES, "ref_version": "1"}
CHANNEL_REF = {"ref_kind": "measurement-channel", "ref_id": SCORES}
CLEANUP = "destroy"
CLEANUP_PROBE = "probe:nothing-provisioned"
_ANY_TIME = "1970-01-01T00:00:00Z"  # the contracts want a time, and a request must not depend on the clock


def artifact(uri: str, role: str, media_type: str, content: bytes, created_at: str) -> dict[str, Any]:
    return {
        "artifact_id": uri.rpartition("/")[2],
        "role": role,
        "media_type": media_type,
        "uri": uri,
        "checksum": {"algorithm": "sha256", "value": hashlib.sha256(content).hexdigest()},
        "size_bytes": len(content),
        "created_at": created_at,
        "source": NAME,
        "sensitivity": "public",
    }


def task(
    wording: TaskWording, scenario_name: str, objectives: Iterable[str], inputs: Mapping[str, bytes], protocol: bytes
) -> contracts.ExperimentTaskModel:
    """Build the task. ``inputs`` are JSON files that it cites, by their path in a result folder."""
    evidence = [{"ref_kind": "evidence", "ref_id": SCORES}]
    shares = {OBJECTIVE + name: f"1 for an episode that meets the objective {name}, else 0." for name in objectives}
    metrics = {
        name: {
            "metric_id": name,
            "metric_version": "1",
            "name": name,
            "measured_construct": meaning,
            "unit_of_analysis": "episode",
            "value_kind": "number",
            "direction": "higher-is-better",
            "evidence_requirements": evidence,
        }
        for name, meaning in {**wording.metrics, **shares}.items()
    }
    return contracts.ExperimentTaskModel.model_validate(
        {
            "schema_version": "experiment-task/v1",
            "task_id": TASK_REF["ref_id"],
            "task_version": TASK_REF["ref_version"],
            "title": "Defend the network",
            "description": wording.description,
            "scenario_ref": {"ref_kind": "scenario", "ref_id": scenario_name},
            "evaluation_protocol": {
                "protocol_id": "mean-score",
                "protocol_version": "1",
                "intent": protocol.decode().strip(),
                "unit_of_analysis": "episode",
                "metric_definitions": metrics,
                "observation_requirements": evidence,
            },
            "intended_use": "Comparing defending agents on the same episodes.",
            "population_or_construct": wording.population,
            "split_and_leakage_controls": {"hidden_material_policy": wording.hidden},
            "apparatus_constraints": {"notes": [wording.apparatus]},
            "validity_notes": [
                {"category": "external", "note": "A score in this simulation says little about a real network."}
            ],
            "artifact_refs": [
                artifact(PROTOCOL_FILE, "protocol", "text/plain", protocol, _ANY_TIME),
                *(artifact(name, "dataset", "application/json", inputs[name], _ANY_TIME) for name in sorted(inputs)),
            ],
        }
    )


def capture_spec() -> contracts.ExperimentCaptureSpecModel:
    """Ask each trial for a record with its means and its table's checksum, since raes takes no Parquet as evidence."""
    requirement = {
        "requirement_id": SCORES,
        "title": "The trial's scores",
        "capture_kind": "artifact",
        "capture_scope": "run",
        "channel_ref": CHANNEL_REF,
        "window_refs": ["run"],
        "expected_media_types": ["application/json"],
        "required_artifact_roles": ["observation"],
        "output_contract": RECORD_CONTRACT,
        "field_selectors": list(SCORE_FIELDS),
        "sensitivity": "public",
        "integrity_requirements": ["sha256-digest"],
    }
    return contracts.ExperimentCaptureSpecModel.model_validate(
        {
            "schema_version": "experiment-capture-spec/v1",
            "capture_spec_id": CAPTURE_REF["ref_id"],
            "spec_version": CAPTURE_REF["ref_version"],
            "title": "Scores",
            "description": "Each trial's mean scores, with the checksum of its table of episodes.",
            "scope_refs": [TASK_REF],
            "capture_windows": [{"window_id": "run", "window_kind": "run", "starts_at": _ANY_TIME}],
            "capture_requirements": {SCORES: requirement},
        }
    )


def execution_authority() -> contracts.TrialExecutionAuthorityModel:
    """Say how a trial times out and is cleaned up. Each of a plan's entries repeats this, so its names are short."""
    boundary = {"boundary_id": "sim", "resource_kind": "simulator", "owner_ref": NAME, "resource_refs": ["sim"]}
    obligation = {
        "obligation_id": CLEANUP,
        "boundary_refs": ["sim"],
        "action_kind": "destroy",
        "triggers": ["success", "failure", "cancellation", "timeout", "abort"],
        "requirement": "required",
        "idempotency": "idempotent",
        "verification_probe_refs": [CLEANUP_PROBE],
        "timeout_seconds": 600,
    }
    return contracts.TrialExecutionAuthorityModel.model_validate(
        {
            # A ceiling only. The limit on an agent's time is the runner's, so that it can't change a plan.
            "attempt_timeout_seconds": 30 * 24 * 3600,
            "on_timeout": "cleanup-and-fail",
            "on_cancellation": "cleanup-and-fail",
            "cleanup": {
                "clean_state": {"mode": "fresh", "boundary_refs": ["sim"], "verification_probe_refs": [CLEANUP_PROBE]},
                "resource_boundaries": {"sim": boundary},
                "cleanup_obligations": {CLEANUP: obligation},
                "retry_policy": {"max_attempts": 1, "after_effect_policy": "disallow"},
            },
        }
    )
