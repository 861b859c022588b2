"""Joins the apparatus that a request names to the manifests that it supplies."""

from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from raes_backend_protocols.manifest import backend_manifest_from_v2_model_with_envelope
from raes_contracts.contracts import (
    BackendManifestV2Model,
    ProcessorManifestV2Model,
    processor_backend_manifests_are_mutually_compatible,
)
from raes_contracts.realization_envelope import BackendRealizationEnvelopeModel
from raes_processor.trial_compiler import TrialCompilationRequest

from aces_compiler.canonical import dump, model_digest
from aces_compiler.diagnostics import refusal, refusing
from aces_compiler.inputs import is_valid, revalidated

ManifestKey = tuple[str, str, str, str]

_MANIFESTS = "/apparatus/manifest_refs"
_PARTICIPANTS = "/apparatus/participant_manifest_refs"
_CAPABILITIES = "/apparatus/capability_refs"
_MANIFEST_MODELS = {"processor": ProcessorManifestV2Model, "backend": BackendManifestV2Model}
# A backend that supports one of these contracts also has the capability of that name.
_IMPLIED_CAPABILITIES = {
    "evaluation-result-envelope-v1": "evaluation-results",
    "workflow-result-envelope-v1": "workflow-results",
}


@dataclass(frozen=True)
class Apparatus:
    """The supplied manifests that the request pins. Any others play no part.

    `observations` is what each backend can capture.
    """

    manifests: dict[ManifestKey, Any]
    participants: dict[ManifestKey, Any] = field(default_factory=dict)
    observations: tuple[Any, ...] = ()

    def of_kind(self, kind: str) -> list[Any]:
        return [manifest for key, manifest in self.manifests.items() if key[0] == kind]


def admit_apparatus(request: TrialCompilationRequest) -> Apparatus:
    apparatus = Apparatus(_join_manifests(request))
    _check_envelope(request, apparatus)
    _check_claimed_capabilities(request, apparatus)
    _check_compatibility(apparatus)
    if request.experiment.apparatus_intent is not None:
        _check_intent(request, apparatus)
    participants = _join_participants(request)
    envelope = request.realization_envelope.model_dump_json()
    observations = tuple(_observation(backend.model_dump_json(), envelope) for backend in apparatus.of_kind("backend"))
    return replace(apparatus, participants=participants, observations=observations)


@lru_cache(maxsize=16)
def _observation(backend_json: str, envelope_json: str) -> Any:
    """Remembered by content, because raes takes 0.1 s for each capture offer and every part of a plan asks."""
    backend = revalidated(BackendManifestV2Model, backend_json)
    envelope = revalidated(BackendRealizationEnvelopeModel, envelope_json)
    with refusing("input-invalid", _MANIFESTS, "a backend's manifest does not fit the realization envelope"):
        return backend_manifest_from_v2_model_with_envelope(backend, envelope).observation


def participant_key(named: Any) -> ManifestKey:
    """The key of the participant manifest that a reference or a binding target names."""
    return named.participant_address, named.implementation_name, named.implementation_version, named.manifest_version


def _identity(manifest: Any) -> tuple[str, str, str]:
    return manifest.identity.name, manifest.identity.version, manifest.schema_version


def _join_manifests(request: TrialCompilationRequest) -> dict[ManifestKey, Any]:
    joined = {}
    for ref in request.apparatus.manifest_refs:
        subject = ref.subject_ref
        if not (subject and subject.ref_kind in _MANIFEST_MODELS and subject.ref_version and ref.ref_version):
            message = f"reference {ref.ref_id!r} needs a version, and a processor or backend subject with a version"
            raise refusal("apparatus-manifest-reference-invalid", _MANIFESTS, message)
        key = (subject.ref_kind, subject.ref_id, subject.ref_version, ref.ref_version)
        name = f"{subject.ref_kind} {subject.ref_id!r}"
        if key in joined:
            raise refusal("apparatus-manifest-duplicate", _MANIFESTS, f"{name} is named twice")
        manifest = request.apparatus_manifests.get(key)
        if manifest is None:
            raise refusal("apparatus-manifest-payload-missing", _MANIFESTS, f"no manifest was supplied for {name}")
        right_kind = isinstance(manifest, _MANIFEST_MODELS[subject.ref_kind])
        if not right_kind or _identity(manifest) != key[1:] or ref.ref_id != subject.ref_id:
            message = f"the manifest supplied for {name} has another kind, name or version"
            raise refusal("apparatus-manifest-identity-mismatch", _MANIFESTS, message)
        if model_digest(manifest) != ref.ref_digest:
            message = f"the manifest supplied for {name} does not have the pinned digest"
            raise refusal("apparatus-manifest-digest-mismatch", _MANIFESTS, message)
        if not is_valid(manifest):
            raise refusal("input-invalid", _MANIFESTS, f"the manifest supplied for {name} breaks its contract")
        joined[key] = manifest
    return joined


def _join_participants(request: TrialCompilationRequest) -> dict[ManifestKey, Any]:
    joined = {}
    for ref in request.apparatus.participant_manifest_refs:
        key, name = participant_key(ref), f"participant {ref.participant_address!r}"
        manifest = request.participant_manifests.get(key)
        if manifest is None:
            raise refusal("participant-manifest-payload-missing", _PARTICIPANTS, f"no manifest was supplied for {name}")
        if _identity(manifest) != key[1:]:
            message = f"the manifest supplied for {name} has another name or version"
            raise refusal("participant-manifest-identity-mismatch", _PARTICIPANTS, message)
        if model_digest(manifest) != ref.manifest_digest:
            message = f"the manifest supplied for {name} does not have the pinned digest"
            raise refusal("participant-manifest-digest-mismatch", _PARTICIPANTS, message)
        if not is_valid(manifest):
            raise refusal("input-invalid", _PARTICIPANTS, f"the manifest supplied for {name} breaks its contract")
        joined[key] = manifest
    return joined


def _check_envelope(request: TrialCompilationRequest, apparatus: Apparatus) -> None:
    backends = apparatus.of_kind("backend")
    if not backends or any(each.realization_envelope != request.realization_envelope.identity for each in backends):
        message = "the apparatus needs a backend, and every backend's manifest must carry this realization envelope"
        raise refusal("apparatus-envelope-unsupported", "/apparatus/realization_envelope", message)


def _check_claimed_capabilities(request: TrialCompilationRequest, apparatus: Apparatus) -> None:
    proven: set[str] = set()
    for backend in apparatus.of_kind("backend"):
        for contract in backend.supported_contract_versions:
            proven |= {contract, _IMPLIED_CAPABILITIES.get(contract, contract)}
    for processor in apparatus.of_kind("processor"):
        offered = dump(processor.capabilities)
        proven.update(processor.supported_contract_versions)
        proven.update(offered["supported_sdl_versions"], offered["supported_features"])
    if unproven := set(request.apparatus.capability_refs) - proven:
        message = f"no pinned manifest has the claimed capability {min(unproven)!r}"
        raise refusal("apparatus-capability-unproven", _CAPABILITIES, message)


def _check_compatibility(apparatus: Apparatus) -> None:
    for processor in apparatus.of_kind("processor"):
        for backend in apparatus.of_kind("backend"):
            if not processor_backend_manifests_are_mutually_compatible(processor, backend):
                names = f"processor {processor.identity.name!r} and backend {backend.identity.name!r}"
                raise refusal("apparatus-compatibility-rejected", _MANIFESTS, f"{names} do not accept each other")


def _check_intent(request: TrialCompilationRequest, apparatus: Apparatus) -> None:
    intent = request.experiment.apparatus_intent
    if missing := set(intent.required_capabilities).difference(request.apparatus.capability_refs):
        message = f"the experiment requires the capability {min(missing)!r}, which the apparatus does not list"
        raise refusal("apparatus-capability-missing", _CAPABILITIES, message)

    for kind, allowlist in (("processor", intent.allowed_processor_refs), ("backend", intent.allowed_backend_refs)):
        allowed = {(ref.ref_kind, ref.ref_id, ref.ref_version) for ref in allowlist}
        used = {key[:3] for key in apparatus.manifests if key[0] == kind}
        if allowed and not (used and used <= allowed):
            message = f"the apparatus needs a {kind}, and each must be in the experiment's allowed_{kind}_refs"
            raise refusal("apparatus-identity-not-allowed", _MANIFESTS, message)

    for required in intent.required_manifest_refs:
        if not any(_satisfies(ref, required) for ref in request.apparatus.manifest_refs):
            message = f"the experiment requires the manifest {required.ref_id!r}, which the apparatus does not pin"
            raise refusal("apparatus-manifest-missing", _MANIFESTS, message)


def _satisfies(ref: Any, required: Any) -> bool:
    """Whether a manifest reference has every value that the required one states."""

    def agree(given: Any, wanted: Any, *names: str) -> bool:
        return all(getattr(wanted, name) in (None, getattr(given, name)) for name in names)

    named = ("ref_kind", "ref_id", "ref_version")
    same_subject = required.subject_ref is None or agree(ref.subject_ref, required.subject_ref, *named)
    return same_subject and agree(ref, required, *named, "ref_digest")
