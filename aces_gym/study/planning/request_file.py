"""A raes `TrialCompilationRequest` as one JSON file."""

import json
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from raes.scenario import ExpandedScenario
from raes_contracts import contracts
from raes_contracts.realization_envelope import BackendRealizationEnvelopeModel
from raes_processor.trial_compiler import TrialCompilationRequest

from aces_gym.backend.sdl.families import validated
from aces_gym.errors import InputError, suggestion
from aces_gym.files.atomic import write_file
from aces_gym.files.validation import described

_DOCUMENTS: dict[str, type[BaseModel]] = {
    "experiment": contracts.ExperimentSpecModel,
    "task": contracts.ExperimentTaskModel,
    "input_refs": contracts.AdmittedTrialPlanInputRefsModel,
    "apparatus": contracts.AdmittedApparatusBindingModel,
    "realization_envelope": BackendRealizationEnvelopeModel,
    "execution_authority": contracts.TrialExecutionAuthorityModel,
    "limits": contracts.TrialCompilationLimitsModel,
}
_APPARATUS_MODELS: dict[str, type[BaseModel]] = {
    "backend": contracts.BackendManifestV2Model,
    "processor": contracts.ProcessorManifestV2Model,
}
_MANIFEST_LISTS = ("apparatus_manifests", "participant_manifests")
_KEYS = ("family", *_DOCUMENTS, "capture_specs", *_MANIFEST_LISTS)
_OPTIONAL: dict[str, Any] = {"limits": {}, "capture_specs": {}, "participant_manifests": []}
_WITHOUT_FILE_FORM = (
    "realization_assignments",
    "mixed_profiles",
    "mixed_profile_contexts",
    "mixed_realization_envelopes",
    "source_plans",
    "participant_configuration_validators",
)


class _ManifestItem(BaseModel, extra="forbid"):
    key: tuple[str, str, str, str]
    manifest: dict[str, Any]


class _Collections(BaseModel):
    capture_specs: dict[str, contracts.ExperimentCaptureSpecModel]
    apparatus_manifests: list[_ManifestItem]
    participant_manifests: list[_ManifestItem]


def validated_family(document: Mapping[str, Any]) -> ExpandedScenario:
    """Return the scenario family that the compiler takes, from a scenario's JSON document.

    For a parsed scenario, that is `scenario.model_dump(mode="json", by_alias=True, exclude_unset=True)`.
    """
    return validated(_validated(ExpandedScenario, document, "family"), "family")


def load_request(path: Path, content: bytes | None = None) -> TrialCompilationRequest:
    """Read a request file, or its ``content``. Raises InputError, naming the field at fault."""
    try:
        return _request_of(json.loads(content or path.read_bytes(), object_pairs_hook=_without_repeats))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a JSON request file: {error}") from None


def dump_request(request: TrialCompilationRequest, path: Path) -> None:
    """Write a request file, atomically.

    Args:
        request: The compile request. The same one always gives the same bytes.
        path: The JSON file to write.
    """
    write_file(path, request_bytes(request))


def request_bytes(request: TrialCompilationRequest) -> bytes:
    for name in _WITHOUT_FILE_FORM:
        if getattr(request, name):
            raise InputError(f"a request file cannot hold {name}")
    document: dict[str, Any] = {name: _as_written(getattr(request, name)) for name in ("family", *_DOCUMENTS)}
    if request.experiment.factorial_design:  # it gives these again, and they are most of the file
        del document["experiment"]["binding_descriptors"], document["experiment"]["run_plan"]["allocation"]
    document["capture_specs"] = {name: _as_written(spec) for name, spec in request.capture_specs.items()}
    for name in _MANIFEST_LISTS:
        document[name] = [{"key": key, "manifest": _as_written(each)} for key, each in getattr(request, name).items()]
    return json.dumps(document, indent=1).encode() + b"\n"  # canonical JSON would turn 1.0 into the different value 1


def _as_written(model: BaseModel) -> Any:
    # A family's digest covers only the fields that were set, so writing defaults would change it.
    return model.model_dump(mode="json", by_alias=True, exclude_unset=True)


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    document = dict(pairs)
    if len(document) < len(pairs):
        raise InputError(f"the key {Counter(key for key, _ in pairs).most_common(1)[0][0]!r} is given twice")
    return document


def _request_of(document: Any) -> TrialCompilationRequest:
    if not isinstance(document, dict):
        raise InputError("a request file holds one JSON object")
    if "plan_digest" in document:
        raise InputError("this is a plan, not a request")
    for key in document:
        if key in _WITHOUT_FILE_FORM:
            raise InputError(f"{key} is not supported: a request file holds no mixed composition and no validators")
        if key not in _KEYS:
            raise InputError(f"unknown key {key!r}: {suggestion(key, _KEYS)}")
    document = _OPTIONAL | document
    if missing := [key for key in _KEYS if key not in document]:
        raise InputError(f"missing {', '.join(missing)}")

    collections = _validated(_Collections, document)
    return TrialCompilationRequest(
        family=validated_family(document["family"]),
        **{name: _validated(model, document[name], name) for name, model in _DOCUMENTS.items()},
        capture_specs=collections.capture_specs,
        **{name: _manifests(getattr(collections, name), name) for name in _MANIFEST_LISTS},
    )


def _manifests(items: list[_ManifestItem], name: str) -> dict[tuple[str, ...], Any]:
    manifests: dict[tuple[str, ...], Any] = {}
    for index, item in enumerate(items):
        model = _APPARATUS_MODELS.get(item.key[0])
        if name == "participant_manifests":
            model = contracts.ParticipantImplementationManifestModel
        if model is None:
            raise InputError(f"{name}.{index}.key must start with 'backend' or 'processor'")
        if item.key in manifests:
            raise InputError(f"{name}.{index}.key is given twice")
        manifests[item.key] = _validated(model, item.manifest, name, index, "manifest")
    return manifests


def _validated(model: type[BaseModel], document: Any, *where: str | int) -> Any:
    try:
        return model.model_validate(document)
    except ValidationError as error:
        raise InputError(described(error, where)) from None
