"""The parts of an SDL document that are written alike for every game."""

from typing import Any

from aces_gym.backend.base.declarations import NOT_RUNNING, PRECONDITION
from aces_gym.backend.base.manifest import EPISODE_EVIDENCE, EPISODE_STATE
from aces_gym.backend.base.resources import Payload
from aces_gym.backend.sdl.content import write_label
from aces_gym.backend.sdl.variables import canonical_value, type_of
from aces_gym.scenario.settings import Setting

USUAL_OBJECTIVE = "defend"
DISCLOSURES = {f"{what}_disclosure_ref": "disclosure.none" for what in ("normalization", "omission", "loss")}


def variable(name: str, setting: Setting, value: Any) -> Payload:
    if setting.labels and value not in setting.choices:
        return {"type": "string", "default": write_label(value)}
    allowed = {"allowed_values": list(setting.choices)} if setting.choices else {}
    return {"type": type_of(name, value), **allowed, "default": canonical_value(value)}


def node_argument(nodes: list[str]) -> Payload:
    handling = {"normalization": "identity", "omission": "reject"}
    return {"value_type": "reference", "allowed_values": nodes, **handling, **DISCLOSURES}


def contract_terms(title: str, *, waits: bool) -> Payload:
    """What all of a game's action contracts say. An action ``waits`` for the step if there are other participants."""
    return {
        "semantic_version": "1.0.0",
        "behavioral_granularity": "atomic",
        "realization_profile": "simulated",
        "fidelity_claim": f"as in {title}",
        "preconditions": [PRECONDITION | {"description": "Steps are left."}],
        "failure_classes": ["backend_error", NOT_RUNNING] if waits else ["backend_error"],
    }


def service_objective(subjects: list[str], participant: str | None) -> Payload:
    """The sections of our own objective: the operational service must run throughout, on all these nodes."""
    assigned = {"assigned_participant": participant} if participant else {}
    return {
        "entities": {"defenders": {"role": "blue"}},
        "evidence_requirements": {EPISODE_STATE: EPISODE_EVIDENCE},
        "propositions": {
            "service-runs": {
                "description": "Red has not stopped the operational service.",
                "subjects": subjects,
                "basis": "observed_state",
                "evidence_requirements": [EPISODE_STATE],
                "predicate": {
                    "kind": "boolean",
                    "property": "service_stopped",
                    "semantic_ref": "urn:aces-gym:service_stopped",
                    "expected": False,
                },
            }
        },
        "assertions": {"service-always-runs": {"proposition": "service-runs", "role": "invariant"}},
        "objectives": {
            USUAL_OBJECTIVE: {"owner": "defenders", **assigned, "success": {"assertions": ["service-always-runs"]}}
        },
    }
