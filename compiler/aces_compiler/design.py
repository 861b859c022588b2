"""Which outcome each variation point takes in each trial.

A design numbers its distinct selections, called rows, and tells each trial's row. Nothing is listed until it is
asked for, so a design that is too large is refused at no cost.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from raes import validate_experiment_selection_against_family
from raes_contracts.contracts import PublicSeedModel, StreamAddressModel, TrialCoordinateModel
from raes_processor.trial_compiler import TrialCompilationRequest

from aces_compiler.canonical import Slot, TextSlot, dump, template
from aces_compiler.coordinates import MAX_REPLICATES, Coordinate, Grid
from aces_compiler.diagnostics import refusal, refusing
from aces_compiler.domains import Domain, domain_of
from aces_compiler.stream import PROFILE_ID, PROFILE_VERSION, Draw, RandomStream, StreamExhausted, is_portable_id

POLICIES = "/run_plan/selection_policies"
FACTORIAL_POLICY_ID = "factorial-bindings-v1"


class Choice(NamedTuple):
    """The outcome that one policy gives to one point."""

    point_id: str
    policy_id: str
    policy_kind: str
    outcome: Any


Selection = tuple[Choice, ...]


@dataclass(frozen=True)
class Design:
    """`selection(row)` is sorted by point. `pick(trial)` gives a trial's row and, if sampled, its rejected attempts."""

    selection: Callable[[int], Selection]
    pick: Callable[[int], Draw]
    varying_policy_id: str | None
    sampler: "Sampler | None" = None


def check_selection_intent(request: TrialCompilationRequest) -> None:
    """Have raes check each policy against its point's domain."""
    experiment = request.experiment

    def admits(policies: dict[str, Any]) -> bool:
        narrowed = experiment.run_plan.model_copy(update={"selection_policies": policies})
        try:
            validate_experiment_selection_against_family(
                experiment.model_copy(update={"run_plan": narrowed}), family=request.family
            )
        except ValueError:
            return False
        return True

    policies = experiment.run_plan.selection_policies
    if admits(policies):
        return
    if not admits({}):
        raise refusal("selection-intent-rejected", POLICIES, "the family must be an ExpandedScenario, not a Scenario")
    message = (
        "the policy does not fit the family: intended_scenario_ref must name the family, the point must exist, "
        "outcomes must be in its domain, a sampled domain must have at most 1,000,000 values, "
        "and an enumerated one exactly output_bound"
    )
    culprit = next(name for name in sorted(policies) if not admits({name: policies[name]}))
    raise refusal("selection-intent-rejected", POLICIES, message, culprit)


def grid_of(request: TrialCompilationRequest) -> Grid:
    run_plan, limits = request.experiment.run_plan, request.limits
    if run_plan.allocation is None:
        grid = Grid((None,), run_plan.target_run_count or 0)
    else:
        grid = Grid(
            tuple(sorted(run_plan.allocation.compared_conditions)), run_plan.allocation.target_runs_per_condition
        )
    cells = len(grid.conditions)
    trials = cells * grid.replicates
    if request.experiment.factorial_design is not None and cells > limits.max_product_outputs:
        message = f"{cells:,} conditions exceed max_product_outputs ({limits.max_product_outputs:,})"
        raise refusal("product-limit-exceeded", "/factorial_design", message)
    if trials < 1:
        raise refusal("coordinate-set-empty", "/run_plan", "the design has no trials")
    if trials > limits.max_coordinates:
        message = f"{trials:,} trials exceed max_coordinates ({limits.max_coordinates:,})"
        raise refusal("coordinate-limit-exceeded", "/run_plan", message)
    if grid.replicates > MAX_REPLICATES:
        raise refusal("input-invalid", "/run_plan", f"a condition can have at most {MAX_REPLICATES:,} replicates")
    if len(set(grid.conditions)) < cells:
        raise refusal("input-invalid", "/run_plan/allocation", "a condition is listed twice")
    for condition in grid.conditions:
        if condition is not None and not is_portable_id(condition):
            message = f"condition {condition[:80]!r} is not an id: use 1 to 64 of a-z, 0-9, '_' and '-'"
            raise refusal("input-invalid", "/run_plan/allocation", message)
    return grid


def design_of(request: TrialCompilationRequest, grid: Grid) -> Design:
    if request.experiment.factorial_design is not None:
        return _factorial(request, grid)

    policies = request.experiment.run_plan.selection_policies
    children = {child for policy in policies.values() if policy.kind == "product" for child in policy.policy_refs}
    roots = [policies[name] for name in sorted(policies.keys() - children)]
    varying = [policy for policy in roots if policy.kind != "fixed"]
    if len(varying) > 1:
        names = f"{varying[0].policy_id!r} and {varying[1].policy_id!r}"
        message = f"{names} both vary: only one policy outside a product may be other than fixed"
        raise refusal("policy-roots-ambiguous", POLICIES, message, varying[1].policy_id)
    fixed = [_Axis(policy, [policy.outcome]) for policy in roots if policy.kind == "fixed"]

    if not varying:
        axes, design = fixed, Design(_crossing(fixed), lambda trial: Draw(0, 0), None)
    elif varying[0].kind == "stratified":
        axes, design = _stratified(varying[0], fixed, grid)
    elif varying[0].kind == "sample":
        axes, design = _sampled(request, varying[0], fixed, grid)
    else:
        axes, design = _enumerated(request, varying[0], fixed, grid)
    _check_selected_once(axes)
    _check_covered(request, (axis.policy.point_ref for axis in axes), POLICIES)
    return design


class _Axis(NamedTuple):
    """One policy and the outcomes that it can give to its point."""

    policy: Any
    outcomes: Sequence[Any] | Domain


def _crossing(axes: list[_Axis]) -> Callable[[int], Selection]:
    """Rows are the combinations of the axes' outcomes, with the last axis varying fastest."""

    def selection(row: int) -> Selection:
        choices = []
        for policy, outcomes in reversed(axes):
            row, index = divmod(row, len(outcomes))
            choices.append(Choice(policy.point_ref, policy.policy_id, policy.kind, outcomes[index]))
        return tuple(sorted(choices, key=lambda choice: choice.point_id))

    return selection


def _enumerated(
    request: TrialCompilationRequest, root: Any, fixed: list[_Axis], grid: Grid
) -> tuple[list[_Axis], Design]:
    axes = [*_axes_under(request, root), *fixed]
    if (rows := _row_count(axes)) != len(grid):
        message = f"the policy gives {rows:,} selections for {len(grid):,} trials; the two must be equal"
        raise refusal("policy-cardinality-mismatch", f"{POLICIES}/{root.policy_id}", message, root.policy_id)
    return axes, Design(_crossing(axes), lambda trial: Draw(trial, 0), root.policy_id)


def _axes_under(request: TrialCompilationRequest, policy: Any) -> list[_Axis]:
    if policy.kind == "fixed":
        return [_Axis(policy, [policy.outcome])]
    if policy.kind == "enumerate":
        return [_Axis(policy, _bounded_domain(request, policy))]
    address = f"{POLICIES}/{policy.policy_id}"
    if policy.kind != "product":
        message = f"a product can hold fixed, enumerate and product policies, but no {policy.kind} policy"
        raise refusal("product-child-unsupported", address, message, policy.policy_id)
    policies = request.experiment.run_plan.selection_policies
    axes = [axis for child in sorted(policy.policy_refs) for axis in _axes_under(request, policies[child])]
    if (rows := _row_count(axes)) > request.limits.max_product_outputs:
        message = f"{rows:,} combinations exceed max_product_outputs ({request.limits.max_product_outputs:,})"
        raise refusal("product-limit-exceeded", address, message, policy.policy_id)
    _check_selected_once(axes)
    return axes


def _row_count(axes: list[_Axis]) -> int:
    return math.prod(len(axis.outcomes) for axis in axes)


def _bounded_domain(request: TrialCompilationRequest, policy: Any) -> Domain:
    domain = domain_of(request.family.variation_points[policy.point_ref])
    if len(domain) > (limit := request.limits.max_domain_values_per_point):
        message = f"point {policy.point_ref!r} has {len(domain):,} values, over max_domain_values_per_point ({limit:,})"
        raise refusal("domain-limit-exceeded", "/family/variation_points", message, policy.policy_id)
    return domain


def _stratified(policy: Any, fixed: list[_Axis], grid: Grid) -> tuple[list[_Axis], Design]:
    address = f"{POLICIES}/{policy.policy_id}"
    if missing := [condition for condition in grid.conditions if condition not in policy.strata]:
        raise refusal("stratum-coordinate-missing", address, f"no stratum for {missing[0]!r}", policy.policy_id)
    if [stratum.output_count for stratum in policy.strata.values()] != [grid.replicates] * len(grid.conditions):
        message = "the strata must be the conditions, each with output_count equal to the replicates"
        raise refusal("stratum-cardinality-mismatch", address, message, policy.policy_id)
    outcomes = [policy.outcomes[policy.strata[condition].outcome_ref] for condition in grid.conditions]
    distinct, rows = _number_distinct(outcomes)
    axes = [_Axis(policy, distinct), *fixed]
    return axes, Design(_crossing(axes), lambda trial: Draw(rows[trial // grid.replicates], 0), policy.policy_id)


def _number_distinct(items: Iterable[Any]) -> tuple[list[Any], list[int]]:
    """Return the distinct items, and each item's index among them."""
    places: dict[str, int] = {}
    distinct: list[Any] = []
    numbers = []
    for item in items:
        # Not `==`, under which 1, 1.0 and True are one value.
        numbers.append(places.setdefault(repr(item), len(distinct)))
        if numbers[-1] == len(distinct):
            distinct.append(item)
    return distinct, numbers


def _sampled(
    request: TrialCompilationRequest, policy: Any, fixed: list[_Axis], grid: Grid
) -> tuple[list[_Axis], Design]:
    sampler = Sampler(request, policy)
    axes = [_Axis(policy, sampler.domain), *fixed]
    return axes, Design(_crossing(axes), lambda trial: sampler.draw(grid[trial]), policy.policy_id, sampler)


class Sampler:
    """Draws a `sample` policy's index for any coordinate. `record` is the template of the draw's provenance."""

    def __init__(self, request: TrialCompilationRequest, policy: Any) -> None:
        controls = {control.control_id: control for control in request.experiment.run_plan.stochastic_controls}
        self.control: Any = controls.get(policy.stochastic_control_ref)
        if self.control is None or self.control.executable_binding is None:
            message = "the policy's stochastic control does not exist or has no executable binding"
            raise refusal("sample-control-unresolved", f"{POLICIES}/{policy.policy_id}", message, policy.policy_id)
        self._policy_id = policy.policy_id
        binding = self.control.executable_binding
        where = f"/run_plan/stochastic_controls/{self.control.control_id}"
        if (binding.profile_ref.ref_id, binding.profile_ref.ref_version) != (PROFILE_ID, PROFILE_VERSION):
            message = f"sampling needs the profile {PROFILE_ID} at version {PROFILE_VERSION}"
            raise refusal("sample-profile-mismatch", where, message, policy.policy_id)
        if not isinstance(binding.root_entropy, PublicSeedModel):
            message = "governed entropy is not supported: give the control a public seed"
            raise refusal("governed-entropy-resolver-required", where, message, policy.policy_id)
        self.domain = _bounded_domain(request, policy)
        self._stream = RandomStream(bytes.fromhex(binding.root_entropy.value))

        with refusing("input-invalid", "", "the policy's id, its point or its namespace can't be part of an address"):
            contract = StreamAddressModel(
                namespace=binding.namespace,
                trial_coordinate=TrialCoordinateModel(),
                selection_policy_id=policy.policy_id,
                variation_point_id=policy.point_ref,
                draw_purpose="sampling-selection",
                local_coordinate=0,
            )
        address = {**dump(contract), "trial_coordinate": Slot("coordinate")}
        self._address = template(address)
        self.record = {
            "control_id": self.control.control_id,
            "address": address,
            "transform_id": "bounded-integer",
            "transform_version": "1",
            "local_coordinate": 0,
            "outcome": {"kind": "public-value", "value": TextSlot("row")},
            "rejection_attempts": Slot("rejections"),
            "rejection_exhausted": False,
        }

    def draw(self, coordinate: Coordinate) -> Draw:
        try:
            return self._stream.draw(self._address % {b"coordinate": coordinate.hashed_form()}, len(self.domain))
        except StreamExhausted:
            message = f"every attempt to draw for trial {coordinate} was rejected: use another seed"
            address = f"{POLICIES}/{self._policy_id}"
            raise refusal("sample-rejection-exhausted", address, message, self._policy_id) from None


def _factorial(request: TrialCompilationRequest, grid: Grid) -> Design:
    if policies := request.experiment.run_plan.selection_policies:
        message = "a factorial design selects every point itself, so the experiment can have no selection policy"
        raise refusal("factorial-selection-conflict", POLICIES, message, min(policies))

    choices: dict[str | None, list[Choice]] = {condition: [] for condition in grid.conditions}
    for descriptor in request.experiment.binding_descriptors.descriptors:
        if descriptor.target.plane == "scenario":
            choice = Choice(descriptor.target.variation_point_id, FACTORIAL_POLICY_ID, "stratified", descriptor.value)
            choices[descriptor.source_condition_id].append(choice)
    for cell in choices.values():
        for choice in cell:
            if choice.outcome.kind != "literal":
                message = f"point {choice.point_id!r} must be bound to a literal value"
                raise refusal("factorial-scenario-value-unsupported", "/factorial_design", message, FACTORIAL_POLICY_ID)
        _check_covered(request, (choice.point_id for choice in cell), "/factorial_design")
        cell.sort(key=lambda choice: choice.point_id)

    distinct, rows = _number_distinct(map(tuple, choices.values()))
    return Design(distinct.__getitem__, lambda trial: Draw(rows[trial // grid.replicates], 0), FACTORIAL_POLICY_ID)


def _check_selected_once(axes: list[_Axis]) -> None:
    selected = set()
    for policy, _ in axes:
        if policy.point_ref in selected:
            message = f"point {policy.point_ref!r} is selected more than once"
            raise refusal("point-selected-multiple-times", POLICIES, message, policy.policy_id)
        selected.add(policy.point_ref)


def _check_covered(request: TrialCompilationRequest, selected: Iterable[str], address: str) -> None:
    points = request.family.variation_points
    if odd := points.keys() ^ set(selected):
        problem = "is never selected" if min(odd) in points else "is not in the family"
        raise refusal("variation-points-uncovered", address, f"point {min(odd)!r} {problem}")
