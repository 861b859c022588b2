"""The bindings and participant configurations that the trials of each condition record."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from raes import ExpandedScenarioBindingTargetResolver
from raes_contracts.contracts import AdmittedBindingModel
from raes_contracts.experiment_bindings import validate_experiment_binding_targets
from raes_contracts.participant_configuration import ConfigurationOverrideModel, realize_participant_configuration
from raes_processor.trial_compiler import TrialCompilationRequest

from aces_compiler.apparatus import Apparatus, ManifestKey, participant_key
from aces_compiler.canonical import canonical, dump, model_digest
from aces_compiler.design import Choice, Selection
from aces_compiler.diagnostics import refusal

_DESCRIPTORS = "/binding_descriptors"
_PARTICIPANT_PLANE = "participant-implementation"


@dataclass(frozen=True)
class Bound:
    """What every trial of one condition records, as contract models."""

    bindings: list[Any]
    configurations: list[Any]

    def effect(self) -> bytes:
        """What the bindings do, without their ids and origins. Equal effects make two conditions the same."""
        settings = [
            canonical(binding.descriptor.realization_payload())
            for binding in self.bindings
            if binding.descriptor.target.plane != _PARTICIPANT_PLANE
        ]
        for result in self.configurations:
            configuration = dump(result.configuration)
            for value in configuration["values"]:
                del value["origin"]
            settings.append(canonical([result.participant_address, configuration]))
        return b"\n".join(sorted(settings))


class Binder:
    """Admits an experiment's binding descriptors, then hands them out by condition."""

    def __init__(self, request: TrialCompilationRequest, apparatus: Apparatus) -> None:
        self._request = request
        self._is_factorial = request.experiment.factorial_design is not None
        self._participants = apparatus.participants
        self._manifest_digests = {key: model_digest(manifest) for key, manifest in apparatus.participants.items()}
        descriptors = _admit_descriptors(request, apparatus)
        self._by_condition: dict[str | None, dict[str, Any]] = defaultdict(dict)
        for descriptor in sorted(descriptors, key=lambda descriptor: descriptor.binding_id):
            self._by_condition[descriptor.source_condition_id][descriptor.binding_id] = descriptor
        # In a factorial, a participant that any condition sets has its defaults recorded in the others.
        self._always_configured = {
            participant_key(descriptor.target)
            for descriptor in descriptors
            if self._is_factorial and descriptor.target.plane == _PARTICIPANT_PLANE
        }

    def check_agreement(self, condition: str | None, selection: Selection) -> None:
        """Refuse a binding that says something else than the policy which names it selected."""
        for choice, descriptor in self._named_by_policies(condition, selection):
            selected = self._scalar(choice)
            value = descriptor.value
            if value.kind != "literal" or (type(value.value), value.value) != (type(selected), selected):
                message = f"the binding's value is not the one selected for point {choice.point_id!r}"
                address = f"{_DESCRIPTORS}/{descriptor.binding_id}"
                raise refusal("binding-selection-mismatch", address, message, choice.policy_id)

    def bind(self, condition: str | None, selection: Selection) -> Bound:
        """Any selection of the design gives the same result: a point's policy is the same in every trial."""
        descriptors = list(self._by_condition[condition].values())
        if not self._is_factorial:
            named = [descriptor for _, descriptor in self._named_by_policies(condition, selection)]
            descriptors = named + [each for each in descriptors if each.target.plane == _PARTICIPANT_PLANE]
        if len(descriptors) > (limit := self._request.limits.max_bindings_per_entry):
            message = f"{len(descriptors):,} bindings exceed max_bindings_per_entry ({limit:,})"
            raise refusal("binding-limit-exceeded", _DESCRIPTORS, message)
        bindings = [AdmittedBindingModel(descriptor=descriptor, origin="selection") for descriptor in descriptors]
        return Bound(bindings, self._configure_participants(descriptors))

    def _named_by_policies(self, condition: str | None, selection: Selection) -> Iterator[tuple[Choice, Any]]:
        policies, descriptors = self._request.experiment.run_plan.selection_policies, self._by_condition[condition]
        for choice in selection:
            named = getattr(policies.get(choice.policy_id), "binding_descriptor_refs", ())
            for binding_id in sorted(descriptors.keys() & named):
                yield choice, descriptors[binding_id]

    def _scalar(self, choice: Choice) -> Any:
        outcome = choice.outcome
        if outcome.kind == "member":
            return self._request.family.variation_points[choice.point_id].alternatives[outcome.member_id].reference
        return outcome.reference_id if outcome.kind == "reference" else outcome.value

    def _configure_participants(self, descriptors: list[Any]) -> list[Any]:
        overrides: dict[ManifestKey, list[Any]] = {key: [] for key in self._always_configured}
        for descriptor in descriptors:
            if descriptor.target.plane == _PARTICIPANT_PLANE:
                override = ConfigurationOverrideModel(target_id=descriptor.target.target_id, value=descriptor.value)
                overrides.setdefault(participant_key(descriptor.target), []).append(override)
        if len(overrides) > (limit := self._request.limits.max_bindings_per_entry):
            message = f"{len(overrides):,} configured participants exceed max_bindings_per_entry ({limit:,})"
            raise refusal("participant-configuration-limit-exceeded", _DESCRIPTORS, message)
        return [self._configure(key, overrides[key]) for key in sorted(overrides)]

    def _configure(self, key: ManifestKey, overrides: list[Any]) -> Any:
        manifest = self._participants[key]
        owner = manifest.configuration_registry.owner
        validators = self._request.participant_configuration_validators
        try:
            return realize_participant_configuration(
                participant_address=key[0],
                manifest=manifest,
                manifest_ref=manifest.identity.name,
                manifest_digest=self._manifest_digests[key],
                overrides=overrides,
                validator=validators.get((owner.validator_id, owner.validator_version)),
            )
        except ValueError:
            message = f"participant {key[0]!r} lacks a setting that has no default, or its validator refused one"
            raise refusal("participant-configuration-rejected", _DESCRIPTORS, message) from None


def _admit_descriptors(request: TrialCompilationRequest, apparatus: Apparatus) -> list[Any]:
    """Have raes resolve each descriptor's target, and return the descriptors with canonical target ids."""
    declared = request.experiment.binding_descriptors
    if declared is None:
        return []

    def admitted(descriptors: list[Any]) -> list[Any] | None:
        try:
            return validate_experiment_binding_targets(
                declared.model_copy(update={"descriptors": descriptors}),
                scenario_resolver=ExpandedScenarioBindingTargetResolver(request.family),
                participant_manifests=apparatus.participants,
                apparatus_manifests=apparatus.manifests,
            ).descriptors
        except ValueError:
            return None

    if (descriptors := admitted(declared.descriptors)) is not None:
        return descriptors
    culprit = next((each for each in declared.descriptors if admitted([each]) is None), None)
    message = "two bindings of one condition set the same target"
    if culprit is not None:
        message = (
            f"factor {culprit.source_factor_id!r} binds {culprit.target.target_id!r}, "
            "which does not exist, has another owner, or takes another type or kind of value"
        )
    raise refusal("binding-target-rejected", _DESCRIPTORS, message)
