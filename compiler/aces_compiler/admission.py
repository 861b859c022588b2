"""Has raes judge the scenario that a selection makes: its validity, the realization envelope and capture offers."""

import re
from collections import Counter
from collections.abc import Hashable

from raes import select_scenario_family
from raes.realization_envelope import member
from raes_processor.capture_admission import capture_admission_diagnostics, compile_scoped_evidence_requirement_demands
from raes_processor.trial_compiler import TrialCompilationRequest

from aces_compiler.apparatus import Apparatus
from aces_compiler.canonical import canonical, dump
from aces_compiler.design import Selection
from aces_compiler.diagnostics import Diagnostic, Refusal, refusal, refusing

# The address of a fault in a trial. The trial's replicate id is appended once it is known.
ENTRY = "/entries/"
INVALID_ENTRY = ("entry-invalid", ENTRY, "the trial's entry would break the plan contract")

_BROKEN_RELATION = re.compile(r"selection for variation point '(.+?)' member '.*' violates (requires|excludes)")


class ScenarioJudge:
    """Judging takes raes about 0.1 s for 13 hosts, so a selection that holds nothing new is not judged.

    A parameter whose variable the scenario never substitutes, such as an agent's name, is a label: its value is
    valid or not whatever else is selected. So a selection passes if its labels have each passed before, and so has
    the rest of it, as a whole.
    """

    def __init__(self, request: TrialCompilationRequest, apparatus: Apparatus) -> None:
        self._request = request
        self._observations = apparatus.observations
        self._labels = _label_points(request)
        self._passed: set[Hashable] = set()

    def admit(self, selection: Selection) -> None:
        """Raise a Refusal unless the backends can run and capture the selected scenario."""
        # Outcomes are compared by `repr`, since 1, 1.0 and True are equal.
        outcomes = [(choice.point_id, repr(choice.outcome)) for choice in selection]
        claims: set[Hashable] = {each for each in outcomes if each[0] in self._labels}
        claims.add(frozenset(each for each in outcomes if each[0] not in self._labels))
        if not claims <= self._passed:
            self._judge(selection)
            self._passed |= claims

    def _judge(self, selection: Selection) -> None:
        request = self._request
        outcomes = {choice.point_id: choice.outcome for choice in selection}
        try:
            scenario = select_scenario_family(request.family, outcomes)
        except (TypeError, ValueError) as error:
            raise _rejected_scenario(str(error), selection) from None

        with refusing(*INVALID_ENTRY):
            membership = member(scenario, request.realization_envelope.expression)
        if not membership.holds:
            path = min(found.address for found in membership.diagnostics)
            message = f"the selected scenario is outside the backend's realization envelope at {path!r}"
            raise refusal("realization-envelope-membership-rejected", ENTRY, message)

        relations = (
            *request.task.evidence_requirement_relations,
            *request.experiment.run_plan.evidence_requirement_relations,
        )
        specs = tuple(request.capture_specs.values())
        with refusing(*INVALID_ENTRY):
            demands = compile_scoped_evidence_requirement_demands(
                scenario, specs, relations, relation_scenario=request.family
            )
        unmet = [found for offered in self._observations for found in capture_admission_diagnostics(demands, offered)]
        if unmet:
            raise Refusal(*(Diagnostic(found.code, found.address, found.message) for found in unmet))


def _label_points(request: TrialCompilationRequest) -> set[str]:
    """The parameter points whose values reach only the selected scenario's provenance, where nothing reads them."""
    family = request.family
    envelope_reads_provenance = b"instantiation_provenance" in canonical(dump(request.realization_envelope.expression))
    history = family.expansion_provenance
    if envelope_reads_provenance or history.imports or history.parameter_derivations or history.capability_constraints:
        return set()
    substituted = " ".join(re.findall(r"\$\{[^}]*", family.model_dump_json()))
    variables = {
        name: each.target.variable for name, each in family.variation_points.items() if each.kind == "parameter"
    }
    writers = Counter(variables.values())
    return {name for name, variable in variables.items() if writers[variable] == 1 and variable not in substituted}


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
