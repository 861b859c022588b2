"""What a backend with these facades declares: its manifest and envelope, and the kind of agent that it takes."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

from raes_backend_protocols import capabilities
from raes_contracts import _evidence_content_validation, evidence_output_validation
from raes_contracts.apparatus import ConceptBinding, RealizationSupportDeclaration
from raes_contracts.contracts import ParticipantImplementationManifestModel
from raes_contracts.realization_envelope import BackendRealizationEnvelopeModel, RealizationConcern
from raes_contracts.realization_envelope_carrier import realization_envelope_digest, realizer_configuration_digest
from raes_contracts.vocabulary import RealizationSupportMode

# raes reads and checks its own two schemas anew for each manifest and record, which took a fifth of a study's time.
# The documents are still checked against them.
_resolved = cache(evidence_output_validation.resolve_evidence_output_contract)
evidence_output_validation.resolve_evidence_output_contract = _resolved
_evidence_content_validation.resolve_evidence_output_contract = _resolved

PROCESSOR = "raes-reference-processor"
RECORD_CONTRACT = "experiment-evidence-record-v1"
STREAM = "participant-behavior-history-event-stream-v1"

# What an SDL file must ask for, so that its propositions can rest on the state of the simulator.
EPISODE_STATE = "episode-state"
EPISODE_EVIDENCE = {
    "source_class": "scenario_state",
    "scope": "episode",
    "window": "episode",
    "channel": "api_response",
    "sensitivity": "plain",
    "redaction": "none",
    "integrity": "none",
    "retention": "not_retained",
    "loss_disclosure": "not_expected",
}

_CONFIGURATION = "participant-configuration-result-v1"
_CONTRACTS = """
    backend-manifest-v2 realization-envelope-v1 operation-receipt-v1 operation-status-v1 runtime-snapshot-v1
    provisioning-plan-v1 orchestration-plan-v1 workflow-result-envelope-v1 workflow-history-event-stream-v1
    evaluation-plan-v1 evaluation-result-envelope-v1 evaluation-history-event-stream-v1
    participant-episode-state-envelope-v1 participant-episode-history-event-stream-v1
    participant-lifecycle-event-v1 participant-observation-envelope-v1
    participant-control-occurrence-v1 participant-crossing-occurrence-v1 participant-shared-state-record-v1
    participant-joint-action-record-v1 participant-time-management-context-v1
    trial-cleanup-plan-v1 trial-cleanup-receipt-v1
"""
_EVIDENCE_CONTRACTS = frozenset(
    {"experiment-capture-spec-v1", RECORD_CONTRACT, "experiment-derived-measure-v1", "experiment-run-v1"}
)


def capture_offer(name: str, **terms: Any) -> capabilities.ObservationCaptureOffer:
    """An offer of complete, unredacted evidence records."""
    usual: dict[str, Any] = {
        "output_contract": RECORD_CONTRACT,
        "field_selectors": ("/raw_content/payload_summary",),
        "artifact_roles": frozenset({"observation"}),
        "media_types": frozenset({"application/json"}),
        "source_classes": frozenset({"scenario_state"}),
        "availability": "available",
        "fidelity": "complete",
        "disclosure": "full",
        "export_policy": "not-required",
        **dict.fromkeys(("source_refs", "channel_kinds", "channel_refs", "retention_policy_refs"), frozenset()),
    }
    return capabilities.ObservationCaptureOffer(offer_id=name, offer_version="1", **usual | terms)


def evidence_record(run_id: str, name: str, capture_spec: Mapping[str, str], **facts: Any) -> dict[str, Any]:
    """Build an evidence record as ``capture_offer`` promises. The spec's requirement and channel share its name."""
    return {
        "schema_version": "experiment-evidence-record/v1",
        "evidence_record_id": f"{run_id}:{name}",
        "record_version": "1",
        "run_ref": {"ref_kind": "run", "ref_id": run_id},
        "output_contract": RECORD_CONTRACT,
        "capture_spec_ref": capture_spec,
        "capture_requirement_ref": capture_spec["ref_id"],
        **facts,
        "source_refs": [{"ref_kind": "measurement-channel", "ref_id": capture_spec["ref_id"]}],
        "sensitivity": "public",
        "redaction_state": "none",
    }


def simulation_envelope(scenario_name: str, realized: Mapping[str, str]) -> BackendRealizationEnvelopeModel:
    """Build a realization envelope that fixes only the scenario's name.

    Args:
        scenario_name: The ``name`` in the backend's SDL files.
        realized: For each concern that is played, such as ``"topology"``, a name for its means.
    """
    mechanisms = {"compute-substrate": "x-aces-gym:simulation", **realized}
    configuration = {
        "mode": "simulation",
        "configuration_digest": "sha256:" + "0" * 64,  # the model needs one, and the digest leaves it out
        "architecture": "x86_64",
        "image_policy": "simulated",
        "network_policy": "simulated",
        "supported_node_types": ["compute", "switch"],
        "supported_os_families": ["other"],
        "supported_content_types": ["file"] if "content-placement" in realized else [],
        "supported_account_features": ["auth_method"] if "account-placement" in realized else [],
        "supports_acls": "acl" in realized,
        "memory_mib": {"minimum": 1},
        "vcpus": {"minimum": 1},
    }
    document = {
        "id": f"aces-gym.{scenario_name}.v1",
        "expression": {
            "id": f"aces-gym.{scenario_name}.expression.v1",
            "scope": "scenario",
            # raes derives its probes from the bindings alone, and a probe must at least have a name.
            "domains": {"name": {"kind": "exact", "value": scenario_name}},
            "bindings": [{"path": "name", "scope": "field", "posture": "exact", "domain": "name"}],
        },
        "configuration": configuration | {"configuration_digest": realizer_configuration_digest(configuration)},
        "concerns": [
            {"concern": name, "disposition": "realized", "observation_strength": "driver-reported", "mechanism": means}
            if (means := mechanisms.get(name))
            else {"concern": name, "disposition": "unsupported", "observation_strength": "none"}
            for name in (concern.value for concern in RealizationConcern)
        ],
    }
    return BackendRealizationEnvelopeModel.model_validate(document | {"digest": realization_envelope_digest(document)})


def simulation_manifest(
    name: str,
    version: str,
    envelope: BackendRealizationEnvelopeModel,
    *,
    roles: Sequence[str] = ("blue",),
    offers: Sequence[capabilities.ObservationCaptureOffer] = (),
) -> capabilities.BackendManifest:
    """Build the manifest of a backend that has these facades.

    Args:
        name: The backend's name.
        version: The version of this declaration.
        envelope: From ``simulation_envelope``.
        roles: The roles that a participant may take.
        offers: Any evidence that it offers beside the episode's state.
    """
    support = RealizationSupportDeclaration(
        domain="runtime-realization",
        support_mode=RealizationSupportMode.CONSTRAINED,
        supported_constraint_kinds=frozenset({"node-type", "content-type", "workflow-feature", "compute-substrate"}),
        supported_exact_requirement_kinds=frozenset({"declared-capability-match"}),
        disclosure_kinds=frozenset({"backend-manifest-v2", "runtime-snapshot-v1", "operation-status-v1"}),
    )
    return capabilities.BackendManifest(
        name=name,
        version=version,
        supported_contract_versions=_EVIDENCE_CONTRACTS | {STREAM, *_CONTRACTS.split()},
        compatible_processors=frozenset({PROCESSOR}),
        concept_bindings=(ConceptBinding(scope="capabilities.provisioner.supported_node_types", family="assets"),),
        realization_support=(support,),
        realization_envelope=envelope,
        capabilities=capabilities.BackendCapabilitySet(
            provisioner=_provisioner(name, envelope),
            orchestrator=capabilities.OrchestratorCapabilities(
                name=name,
                supported_sections=frozenset({"workflows"}),
                supports_workflows=True,
                supports_assertion_refs=False,
                supports_inject_bindings=False,
                supported_workflow_features=frozenset(
                    capabilities.WorkflowFeature[feature]
                    for feature in ("RETRY", "FAILURE_TRANSITIONS", "CANCELLATION")
                ),
            ),
            evaluator=_evaluator(name),
            participant_runtime=capabilities.ParticipantRuntimeCapabilities(
                name=name,
                supported_participant_roles=frozenset(roles),
                supported_behavior_features=frozenset(
                    {"action_contracts", "behavior_history", "effects", "failure_classes"}
                    | {"observation_boundaries", "preconditions", "state_transitions"}
                ),
                supported_interaction_features=frozenset({"shared_state_change"}),
            ),
            observation=_observation(name, offers),
            cleanup=capabilities.CleanupCapabilities(
                name=name,
                supported_contract_versions=capabilities.CLEANUP_CAPABILITY_REQUIRED_CONTRACTS,
                supported_action_kinds=frozenset({"destroy"}),
                supported_verification_methods=frozenset({"probe"}),
            ),
        ),
    )


def agent_manifest(backend: str) -> ParticipantImplementationManifestModel:
    """Declares an agent that acts on its observations alone. Its one setting, ``agent``, says which agent it is."""
    contracts = [
        "participant-implementation-manifest-v1",
        STREAM,
        "experiment-binding-descriptors-v1",
        _CONFIGURATION,
    ]
    owner = {"contract_id": _CONFIGURATION, "contract_version": "1", "validator_id": backend, "validator_version": "1"}
    which = {"target_id": "agent", "value_type": "string", "allowed_value_kinds": ["literal"], "sensitivity": "public"}
    return ParticipantImplementationManifestModel.model_validate(
        {
            "identity": {"name": "agent", "version": "1"},
            "implementation_kind": "agent",
            "supported_contract_versions": contracts,
            "compatibility": {"backends": [backend], "processors": [PROCESSOR]},
            "concept_bindings": [{"scope": "implementation_kind", "family": "apparatus-declarations"}],
            "capabilities": {
                "supported_participant_contracts": [STREAM],
                "supported_decision_surface_modes": ["policy-directed"],
                "tool_affordance_expectations": ["x-aces-gym:declared-actions"],
                "exposure_policy_kinds": ["observation-stream"],
            },
            "configuration_registry": {"owner": owner, "targets": {"agent": which}},
        }
    )


def _provisioner(name: str, envelope: BackendRealizationEnvelopeModel) -> capabilities.ProvisionerCapabilities:
    configuration = envelope.configuration
    return capabilities.ProvisionerCapabilities(
        name=name,
        supported_node_types=frozenset(configuration.supported_node_types),
        supported_os_families=frozenset(configuration.supported_os_families),
        supported_content_types=frozenset(configuration.supported_content_types),
        supports_acls=configuration.supports_acls,
        supports_accounts=bool(configuration.supported_account_features),
        supported_account_features=frozenset(configuration.supported_account_features),
    )


def _evaluator(name: str) -> capabilities.EvaluatorCapabilities:
    return capabilities.EvaluatorCapabilities(
        name=name,
        supported_sections=frozenset({"propositions", "assertions", "objectives"}),
        supports_scoring=False,
        supports_objectives=True,
        supported_predicate_families=frozenset({"boolean", "string", "number"}),
        supported_quantifiers=frozenset({"all", "any", "at_least"}),
        supported_truth_outcomes=frozenset({"true", "false", "unknown", "unsupported"}),
        supported_evidence_channels=frozenset({"api_response"}),
        supported_time_domains=frozenset({"scenario_time"}),
        preserves_binding_provenance=True,
    )


def _observation(
    name: str, offers: Sequence[capabilities.ObservationCaptureOffer]
) -> capabilities.ObservationCapabilities:
    episode = capture_offer(
        EPISODE_STATE,
        capture_kind="observation",
        scopes=frozenset({"episode"}),
        window_kinds=frozenset({"episode"}),
        channel_kinds=frozenset({"participant-observation"}),  # raes's kind for the SDL channel `api_response`
        integrity_modes=frozenset({"none"}),
        retention_policy_refs=frozenset({"not_retained"}),
        sensitivity="plain",
    )
    every = (episode, *offers)
    return capabilities.ObservationCapabilities(
        name=name,
        supported_capture_kinds=frozenset(offer.capture_kind for offer in every),
        supported_channel_kinds=frozenset().union(*(offer.channel_kinds for offer in every)),
        supported_evidence_contracts=_EVIDENCE_CONTRACTS,
        supported_media_types=frozenset({"application/json"}),
        supported_sealing_modes=frozenset({"digest"}),
        capture_offers=every,
    )
