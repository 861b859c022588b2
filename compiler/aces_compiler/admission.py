"""Has raes judge the scenario that a selection makes: its validity, the realization envelope and capture offers."""

import re

from raes import select_scenario_family
from raes.realization_envelope import member
from raes_backend_protocols.manifest import backend_manifest_from_v2_model_with_envelope
from raes_processor.capture_admission import capture_admission_diagnostics, compile_scoped_evidence_requirement_demands
from raes_processor.trial_compiler import TrialCompilationRequest

from aces_compiler.apparatus import Apparatus
from aces_compiler.design import Selection
from aces_compiler.diagnostics import Diagnostic, Refusal, refusal

# The address of a fault in a trial. The trial's replicate id is appended once it is known.
ENTRY = "/entries/"

_BROKEN_RELATION = re.compile(r"selection for variation point '(.+?)' member '.*' violates (requires|excludes)")


class ScenarioJudge:
    def __init__(self, request: TrialCompilationRequest, apparatus: Apparatus) -> None:
        self._request = request
        self._observations = [
            backend_manifest_from_v2_model_with_envelope(backend, request.realization_envelope).observation
            for backend in apparatus.of_kind("backend")
        ]

    def admit(self, selection: Selection) -> None:
        """Raise a Refusal unless the backends can run and capture the selected scenario."""
        request = self._request
        try:
            scenario = select_scenario_family(request.family, {choice.point_id: choice.outcome for choice in selection})
        except (TypeError, ValueError) as error:
            raise _rejected_scenario(str(error), selection) from None

        membership = member(scenario, request.realization_envelope.expression)
        if not membership.holds:
            path = min(found.address for found in membership.diagnostics)
            message = f"the selected scenario is outside the backend's realization envelope at {path!r}"
            raise refusal("realization-envelope-membership-rejected", ENTRY, message)

        demands = compile_scoped_evidence_requirement_demands(
            scenario,
            tuple(request.capture_specs.values()),
            (*request.task.evidence_requirement_relations, *request.experiment.run_plan.evidence_requirement_relations),
            relation_scenario=request.family,
        )
        unmet = [found for offered in self._observations for found in capture_admission_diagnostics(demands, offered)]
        if unmet:
            raise Refusal(*(Diagnostic(found.code, found.address, found.message) for found in unmet))


def _rejected_scenario(reason: str, selection: Selection) -> Refusal:
    """Name the cause in our own words, since those of raes can quote a selected value."""
    policy_id = None
    if broken := _BROKEN_RELATION.fullmatch(reason):
        point, relation = broken.groups()
        message = f"the member selected for point {point!r} breaks its `{relation}` constraint"
        policy_id = next(choice.policy_id for choice in selection if choice.point_id == point)
    elif "conflict" in reason:
        message = "two variation points write different values to one target"
    elif "outside the declared point domain" in reason:
        message = "a selected value is outside its point's domain"
    else:
        message = "the selected scenario is not valid SDL; raes.select_scenario_family gives the details"
    return refusal("selected-scenario-rejected", ENTRY, message, policy_id)
