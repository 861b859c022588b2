"""The orchestrator's side: the requests that raes wants for a participant's actions."""

from typing import Any

from raes_contracts.contracts import ParticipantImplementationManifestModel

STREAM = "participant-behavior-history-event-stream-v1"


def agent_manifest(backend: str, **more: Any) -> ParticipantImplementationManifestModel:
    """Declares an agent that acts on its observations and uses no other tool."""
    contracts = ["participant-implementation-manifest-v1", STREAM]
    if "configuration_registry" in more:
        contracts += ["experiment-binding-descriptors-v1", "participant-configuration-result-v1"]
    return ParticipantImplementationManifestModel.model_validate(
        {
            "identity": {"name": "agent", "version": "1"},
            "implementation_kind": "agent",
            "supported_contract_versions": contracts,
            "compatibility": {"backends": [backend], "processors": ["raes-reference-processor"]},
            "concept_bindings": [{"scope": "implementation_kind", "family": "apparatus-declarations"}],
            "capabilities": {
                "supported_participant_contracts": [STREAM],
                "supported_decision_surface_modes": ["policy-directed"],
                "tool_affordance_expectations": ["x-aces-gym:declared-actions"],
                "exposure_policy_kinds": ["observation-stream"],
            },
            **more,
        }
    )
