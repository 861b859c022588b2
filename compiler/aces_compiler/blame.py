"""Tells a request that is at fault from a bug of the compiler's, which must never pass for a diagnostic."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel
from raes import SDLError
from raes.scenario import ExpandedScenario, Scenario
from raes_contracts import contracts
from raes_contracts.realization_envelope import BackendRealizationEnvelopeModel
from raes_processor.trial_compiler import TrialCompilationRequest
from rfc8785 import CanonicalizationError

from aces_compiler.diagnostics import Refusal, refusal

Models = tuple[type[BaseModel], ...]
_DOCUMENTS: dict[str, Models] = {
    "family": (ExpandedScenario, Scenario),
    "experiment": (contracts.ExperimentSpecModel,),
    "task": (contracts.ExperimentTaskModel,),
    "input_refs": (contracts.AdmittedTrialPlanInputRefsModel,),
    "apparatus": (contracts.AdmittedApparatusBindingModel,),
    "realization_envelope": (BackendRealizationEnvelopeModel,),
    "execution_authority": (contracts.TrialExecutionAuthorityModel,),
    "limits": (contracts.TrialCompilationLimitsModel,),
}
_MAPPINGS: dict[str, Models] = {
    "apparatus_manifests": (contracts.BackendManifestV2Model, contracts.ProcessorManifestV2Model),
    "capture_specs": (contracts.ExperimentCaptureSpecModel,),
    "participant_manifests": (contracts.ParticipantImplementationManifestModel,),
}


def refusal_for(error: Exception, request: object) -> Refusal | None:
    """The refusal that an error stands for, or None if the request is sound. An error's text may quote a secret.

    A request is a plain dataclass, so its fields can hold anything. Validating them takes longer than compiling most
    plans, and so waits until something has gone wrong.
    """
    if isinstance(error, Refusal):
        return error
    if (address := _broken_field(request)) is not None:
        return refusal("input-invalid", address, "the request holds something that its contracts do not allow")
    if isinstance(error, CanonicalizationError):
        return refusal("input-invalid", "", "the request holds a value that has no canonical JSON, such as 2**53")
    if isinstance(error, SDLError):
        return refusal("input-invalid", "/family", f"raes refuses the scenario family ({type(error).__name__})")
    return None


def _broken_field(request: object) -> str | None:
    if not isinstance(request, TrialCompilationRequest):
        return ""
    for name, models in _DOCUMENTS.items():
        if not _meets(getattr(request, name), models):
            return f"/{name}"
    for name, models in _MAPPINGS.items():
        documents = getattr(request, name)
        if not isinstance(documents, Mapping) or not all(_meets(each, models) for each in documents.values()):
            return f"/{name}"
    validators = request.participant_configuration_validators
    return None if isinstance(validators, Mapping) else "/participant_configuration_validators"


def _meets(document: Any, models: Models) -> bool:
    if not isinstance(document, models):
        return False
    try:
        type(document).model_validate(
            document.model_dump(mode="json", by_alias=True, exclude_unset=True, warnings=False)
        )
    except (TypeError, ValueError):
        return False
    return True
