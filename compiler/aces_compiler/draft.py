"""Takes a request through every check, in the reference compiler's order, and assembles its plan."""

from array import array
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache
from hashlib import sha256
from typing import Any

from pydantic import ValidationError
from raes_contracts.contracts import (
    AdmittedExecutionControlModel,
    AdmittedInstantiationProvenanceModel,
    AdmittedSelectionRecordModel,
    AdmittedTrialPlanAdmissionModel,
    TrialCoordinateModel,
    seal_admitted_trial_entry,
)
from raes_processor.trial_compiler import TrialCompilationRequest
from rfc8785 import CanonicalizationError

from aces_compiler import identity
from aces_compiler.admission import ENTRY, INVALID_ENTRY, ScenarioJudge
from aces_compiler.apparatus import admit_apparatus
from aces_compiler.bindings import Binder, Bound
from aces_compiler.canonical import canonical, dump
from aces_compiler.coordinates import Coordinate
from aces_compiler.design import Selection, check_selection_intent, design_of, grid_of
from aces_compiler.diagnostics import Diagnostic, Refusal, combine_diagnostics, refusal
from aces_compiler.entries import ConditionText, EntryWriter
from aces_compiler.inputs import check_inputs
from aces_compiler.plan import Plan, Trials
from aces_compiler.shuffle import MAX_SHUFFLED_TRIALS, shuffled_allocation
from aces_compiler.stream import PROFILE_ID, Draw

# A cell is the trials that share a condition and a row of the design. They differ only in ids and draws.
Cell = tuple[str | None, int]


class Draft:
    """A plan whose scenarios are still to be judged. Making one, and each method, may raise a Refusal."""

    def __init__(self, request: TrialCompilationRequest) -> None:
        self._request = request
        check_inputs(request)
        check_selection_intent(request)
        self.grid = grid_of(request)
        apparatus = admit_apparatus(request)
        self._judge = ScenarioJudge(request, apparatus)
        self._design = design_of(request, self.grid)
        self._binder = Binder(request, apparatus)
        self._refuse_hopeless_size()

        authority = dump(request.execution_authority)
        self.plan_id = identity.plan_id(
            profiles=_profiles(request),
            input_refs=dump(request.input_refs),
            execution_authority=authority,
            apparatus=dump(request.apparatus),
            grid=self.grid,
        )
        ids = identity.IdMaker(self.plan_id, authority["cleanup"])
        self.trials = Trials(self.grid, ids, self._writer(self.plan_id), {}, {}, array("I"), array("B"))
        for row, rejections in map(self._design.pick, range(len(self.grid))):
            self.trials.rows.append(row)
            self.trials.rejections.append(rejections)
        self._effects: dict[str | None, bytes] = {}
        cells = self._first_trials(range(len(self.grid)))
        self._entry_faults = {cell: faults for cell in cells if (faults := _faults_of(self._write_cell, *cell))}
        # Sizing comes before the scenarios are judged, which is nearly all of the cost.
        self._plan = None if self._entry_faults else self._sized_plan()

    def admit(self, ascending_trials: Iterable[int]) -> None:
        """Have raes judge the scenarios of these trials, each distinct selection once."""

        @cache
        def scenario_faults(row: int) -> tuple[Diagnostic, ...]:
            return _faults_of(self._judge.admit, self._design.selection(row))

        self._refuse(ascending_trials, lambda cell: scenario_faults(cell[1]) or self._entry_faults.get(cell, ()))
        if self._plan is not None:
            self._check_conditions_differ()

    def plan(self) -> Plan:
        """Return the plan, once `admit` has passed every trial, here or in another process."""
        if self._plan is None:
            self._refuse(range(len(self.grid)), lambda cell: self._entry_faults.get(cell, ()))
        assert self._plan is not None
        return self._plan

    def seal(self, trials: Iterable[int]) -> str:
        """Return the digest of these trials' entries."""
        hasher = sha256(self.plan_id.encode())
        for trial in trials:
            hasher.update(self.trials.entry(trial, self.trials.ids(self.grid[trial])))
        return "sha256:" + hasher.hexdigest()

    def _first_trials(self, ascending_trials: Iterable[int]) -> dict[Cell, Coordinate]:
        cells: dict[Cell, Coordinate] = {}
        conditions, replicates, rows = self.grid.conditions, self.grid.replicates, self.trials.rows
        for trial in ascending_trials:
            if (cell := (conditions[trial // replicates], rows[trial])) not in cells:
                cells[cell] = self.grid[trial]
        return cells

    def _write_cell(self, condition: str | None, row: int) -> None:
        selection = self._design.selection(row)
        self._binder.check_agreement(condition, selection)
        if condition not in self.trials.conditions:
            bound = self._binder.bind(condition, selection)
            # Of what the contract checks, only participant configurations differ between conditions.
            if bound.configurations or not self.trials.conditions:
                self._check_entry_contract(condition, selection, bound)
            text = ConditionText.of(list(map(dump, bound.bindings)), list(map(dump, bound.configurations)))
            self.trials.conditions[condition] = text
            self._effects[condition] = sha256(bound.effect()).digest()
        if row not in self.trials.selections:
            self.trials.selections[row] = canonical(list(map(dump, _selection_records(selection))))

    def _check_entry_contract(self, condition: str | None, selection: Selection, bound: Bound) -> None:
        """Have raes validate one entry of the condition and its cleanup plan, with stand-in ids."""
        request = self._request
        trial = {"plan_entry_id": "entry", "run_id": "run"}
        request.execution_authority.cleanup.bind(**trial, plan_id="cleanup")
        seal_admitted_trial_entry(
            **trial,
            coordinate=TrialCoordinateModel(condition_id=condition),
            selections=_selection_records(selection),
            bindings=bound.bindings,
            participant_configurations=bound.configurations,
            apparatus=request.apparatus,
            execution_controls=AdmittedExecutionControlModel(
                **request.execution_authority.model_dump(exclude={"cleanup"}), cleanup_plan_ref="cleanup"
            ),
            instantiation_provenance=AdmittedInstantiationProvenanceModel(
                **trial, plan_id=self.plan_id, scenario_family_id=request.family.name
            ),
        )

    def _refuse(self, ascending_trials: Iterable[int], faults_of: Callable[[Cell], tuple[Diagnostic, ...]]) -> None:
        """Raise if any of these trials is in a faulty cell."""
        located = [
            replace(
                fault,
                address=ENTRY + first.replicate_id if fault.address == ENTRY else fault.address,
                policy_id=fault.policy_id or self._design.varying_policy_id,
                coordinate=first,
            )
            for cell, first in self._first_trials(ascending_trials).items()
            for fault in faults_of(cell)
        ]
        if located:
            raise Refusal(*combine_diagnostics(located, self._request.limits.max_diagnostics))

    def _check_conditions_differ(self) -> None:
        if self._request.experiment.factorial_design is None:
            return
        seen: dict[bytes, str | None] = {}
        for condition in self.grid.conditions:
            if (twin := seen.setdefault(self._effects[condition], condition)) != condition:
                message = f"{twin} and {condition} set the same values: give every level of a factor its own"
                raise refusal("factorial-conditions-indistinguishable", "/factorial_design", message)

    def _writer(self, plan_id: str) -> EntryWriter:
        request, sampler = self._request, self._design.sampler
        return EntryWriter(
            plan_id=plan_id,
            family_id=request.family.name,
            apparatus=dump(request.apparatus),
            authority=dump(request.execution_authority),
            draws=[sampler.record] if sampler else [],
        )

    def _refuse_hopeless_size(self) -> None:
        """Refuse a plan that would be too large even with empty entries, before any work for each trial."""
        if self._request.experiment.run_plan.allocation_policy and len(self.grid) > MAX_SHUFFLED_TRIALS:
            message = f"a shuffled plan can have at most {MAX_SHUFFLED_TRIALS:,} trials"
            raise refusal("input-invalid", "/run_plan/allocation_policy", message)
        writer = self._writer(plan_id="")
        no_ids = identity.TrialIds(b"", b"", b"")
        entry = writer.entry(no_ids, Coordinate(None, 1), ConditionText(), b"[]", Draw(0, 0))
        self._check_size(len(self.grid) * (len(entry) + len(writer.cleanup_plan(no_ids))), "at least ")

    def _sized_plan(self) -> Plan:
        trials, replicates = self.trials, self.grid.replicates
        # Ids have a fixed length, so trials that share a cell and a count of rejections are equally long.
        alike = Counter(
            zip((t // replicates for t in range(len(self.grid))), trials.rows, trials.rejections, strict=True)
        )
        ids = trials.ids(self.grid[0])
        keys_and_cleanup = len(b'"%b":,"%b":,%b' % (ids.entry, ids.cleanup, trials.writer.cleanup_plan(ids)))
        size = -len(b",,")  # the last record of each map has no comma
        for (condition_number, row, rejections), count in alike.items():
            coordinate = self.grid[condition_number * replicates]
            text = trials.conditions[coordinate.condition_id]
            entry = trials.writer.entry(ids, coordinate, text, trials.selections[row], Draw(row, rejections))
            size += count * (keys_and_cleanup + len(entry))
        plan = Plan(self._header(), trials, size)
        self._check_size(plan.size)
        return plan

    def _check_size(self, size: int, qualifier: str = "") -> None:
        if size > (limit := self._request.limits.max_plan_bytes):
            message = f"the plan would be {qualifier}{size:,} bytes, over max_plan_bytes ({limit:,})"
            raise refusal("plan-byte-limit-exceeded", "", message)

    def _header(self) -> dict[str, Any]:
        request, sampler = self._request, self._design.sampler
        run_plan = request.experiment.run_plan
        controls = {sampler.control.control_id: dump(sampler.control)} if sampler else {}
        admission = AdmittedTrialPlanAdmissionModel(admitted_at_stage="admitted-sealed", entry_count=len(self.grid))
        header = {
            "schema_version": "admitted-trial-plan/v1",
            "plan_id": self.plan_id,
            "profiles": _profiles(request),
            "input_refs": dump(request.input_refs),
            "stochastic_controls": controls,
            "isolation_proof": None,
            "admission": dump(admission),
        }
        if run_plan.replacement_policy is not None:
            header["replacement_policy"] = dump(run_plan.replacement_policy)
        if (shuffle := run_plan.allocation_policy) is not None:
            name = shuffle.stochastic_control_ref
            controls[name] = next(dump(each) for each in run_plan.stochastic_controls if each.control_id == name)
            entry_ids = (self.trials.ids(coordinate).entry.decode() for coordinate in self.grid)
            header["allocation"] = shuffled_allocation(dump(shuffle), controls[name], entry_ids)
        return header


def _faults_of(check: Callable[..., None], *arguments: Any) -> tuple[Diagnostic, ...]:
    try:
        check(*arguments)
    except Refusal as refused:
        return refused.diagnostics
    except (ValidationError, CanonicalizationError):
        return refusal(*INVALID_ENTRY).diagnostics
    return ()


def _selection_records(selection: Selection) -> list[Any]:
    return [
        AdmittedSelectionRecordModel(
            variation_point_id=point_id, origin_policy_id=policy_id, origin_policy_kind=kind, outcome=outcome
        )
        for point_id, policy_id, kind, outcome in selection
    ]


def _profiles(request: TrialCompilationRequest) -> dict[str, str]:
    shuffled = request.experiment.run_plan.allocation_policy is not None
    designed = shuffled or request.experiment.factorial_design is not None
    return {
        "compiler_profile": "trial-compiler-designed-v1" if designed else "trial-compiler-v1",
        "coordinate_profile": "trial-coordinate-v1",
        "entry_identity_profile": "trial-entry-identity-v1",
        "run_identity_profile": "archival-run-identity-v1",
        "canonicalization_profile": "jcs-sha256-v1",
        "integrity_profile": "acyclic-digest-chain-v1",
        "selection_policy_profile": "experiment-selection-v1",
        "random_stream_profile": PROFILE_ID,
        "execution_control_profile": "attempt-control-v1",
        "cleanup_profile": "trial-cleanup-v1",
        "isolation_profile": "scheduler-isolation-v1",
        **({"allocation_profile": "fisher-yates-allocation-v1"} if shuffled else {}),
    }
