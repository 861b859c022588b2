"""The evaluator: objectives and scores, read from the current episode's trace whenever someone asks."""

import json

from raes_contracts.contracts import ExperimentDerivedMeasureModel, ExperimentEvidenceRecordModel
from raes_contracts.evaluation import (
    EvaluationExecutionState,
    EvaluationHistoryEvent,
    EvaluationHistoryEventType,
    EvaluationResultStatus,
)
from raes_contracts.planning import EvaluationPlan, RuntimeDomain
from raes_contracts.runtime_state import ApplyResult, RuntimeSnapshot

from aces_gym.backend.base.manifest import EPISODE_STATE, evidence_record
from aces_gym.backend.base.objectives import check_decidable, is_met
from aces_gym.backend.base.resources import Payload, Resources, applied, now, refusal, resources_of, started, stopped
from aces_gym.backend.base.shared import FINISHED, LOST, SharedSimulator, Trace
from aces_gym.errors import InputError

_DOMAIN = RuntimeDomain.EVALUATION


class Evaluator:
    """An objective is decided when its episode has had its last step. An episode cut short has no result."""

    def __init__(self, shared: SharedSimulator) -> None:
        self._shared = shared
        self._resources: Resources = {}
        self._started_at = now()
        self._stopped = False
        shared.followers.append(self._follow)

    def start(self, plan: EvaluationPlan, snapshot: RuntimeSnapshot) -> ApplyResult:
        entries, changed = applied(plan, snapshot, _DOMAIN)
        resources = resources_of(entries, _DOMAIN)
        try:
            self._shared.follow(snapshot)
            if resources:
                check_decidable(resources, self._shared.provisioned)
        except InputError as error:
            return refusal(snapshot, _DOMAIN.value, str(error))
        self._resources, self._started_at, self._stopped = resources, now(), False
        results = {address: self._state(address, self._shared.ended).to_payload() for address in self._objectives()}
        history = {address: self._events(address, self._shared.ended) for address in results}
        return started(snapshot, entries, changed, evaluation_results=results, evaluation_history=history)

    def stop(self, snapshot: RuntimeSnapshot) -> ApplyResult:
        self._resources, self._stopped = {}, True
        return stopped(snapshot, _DOMAIN, evaluation_results={}, evaluation_history={})

    def status(self) -> dict[str, object]:
        """Report the score so far and, once the episode is over, its evidence and derived measures."""
        self._shared.catch_up(self)
        trace, ended = self._shared.trace, self._shared.ended
        score = trace.moments[-1].score if trace and trace.ending != LOST else {}
        return {
            "running": bool(self._resources) and not ended,
            "episode_id": trace and trace.episode_id,
            "steps": trace.steps if trace else 0,
            "score": dict(score),
            "evidence_records": [_evidence(ended)] if ended else [],
            "derived_measures": [_measure(ended, name) for name in ended.moments[-1].score] if ended else [],
        }

    def results(self) -> dict[str, Payload]:
        self._shared.catch_up(self)
        return {address: self._state(address, self._shared.trace).to_payload() for address in self._objectives()}

    def history(self) -> dict[str, list[Payload]]:
        self._shared.catch_up(self)
        return {address: self._events(address, self._shared.trace) for address in self._objectives()}

    def passed(self, objective: str) -> bool:
        return objective in self._resources and bool(self._state(objective, self._shared.trace).passed)

    def _follow(self, snapshot: RuntimeSnapshot) -> None:
        """Take over the objectives of a stored snapshot, whose plan this evaluator never saw."""
        if not self._resources and not self._stopped:
            self._resources = resources_of(snapshot.entries, _DOMAIN)

    def _objectives(self) -> list[str]:
        return [address for address, resource in self._resources.items() if resource.kind == "objective"]

    def _state(self, address: str, trace: Trace | None) -> EvaluationExecutionState:
        verdict: Payload = {"status": EvaluationResultStatus.RUNNING}
        if trace and trace.ending:
            verdict = self._verdict(address, trace) | {"evidence_refs": (_evidence_id(trace),)}
        time = (trace.ended_at or trace.moments[-1].time) if trace else self._started_at
        run_id = trace.episode_id if trace else "no-episode"
        return EvaluationExecutionState(
            resource_type="objective", run_id=run_id, observed_at=time, updated_at=time, **verdict
        )

    def _verdict(self, address: str, trace: Trace) -> Payload:
        failed = {"status": EvaluationResultStatus.FAILED}
        if trace.ending != FINISHED:
            return failed | {"detail": f"the episode ended early ({trace.ending}) after {trace.steps} steps"}
        try:
            check_decidable(self._resources, self._shared.provisioned)  # a later provisioning may have dropped a node
        except InputError as error:
            return failed | {"detail": str(error)}
        passed = is_met(self._resources[address].payload, self._resources, trace, self._shared.provisioned)
        return {"status": EvaluationResultStatus.READY, "passed": passed}

    def _events(self, address: str, trace: Trace | None) -> list[Payload]:
        state, began = self._state(address, trace), trace.moments[0].time if trace else self._started_at
        events = [
            EvaluationHistoryEvent(EvaluationHistoryEventType.EVALUATION_STARTED, began, EvaluationResultStatus.RUNNING)
        ]
        if state.status != EvaluationResultStatus.RUNNING:
            kind = EvaluationHistoryEventType(f"evaluation_{state.status.value}")
            facts = {"passed": state.passed, "detail": state.detail, "evidence_refs": state.evidence_refs}
            events.append(EvaluationHistoryEvent(kind, state.updated_at, state.status, **facts))
        return [event.to_payload() for event in events]


def _evidence_id(trace: Trace) -> str:
    return f"{trace.episode_id}:{EPISODE_STATE}"


def _evidence(trace: Trace) -> Payload:
    last = trace.moments[-1]
    summary = {"ending": trace.ending, "steps": trace.steps, "score": last.score, "nodes": last.state}
    record = evidence_record(
        trace.episode_id,
        EPISODE_STATE,
        {"ref_kind": "capture-spec", "ref_id": EPISODE_STATE},
        capture_window_ref="episode",
        captured_at=trace.ended_at,
        evidence_kind="observation",
        raw_content={"payload_summary": json.dumps(summary)},
    )
    return ExperimentEvidenceRecordModel.model_validate(record).model_dump(mode="json", exclude_unset=True)


def _measure(trace: Trace, name: str) -> Payload:
    value = {"value_status": "reported", "value": trace.moments[-1].score[name]}
    measure = ExperimentDerivedMeasureModel(
        schema_version="experiment-derived-measure/v1",
        derived_measure_id=f"{trace.episode_id}:{name}",
        measure_version="1",
        measure_kind="score",
        metric_ref={"ref_kind": "metric-definition", "ref_id": name, "ref_version": "1"},
        method={"method_id": "episode-sum", "method_version": "1", "name": "Sum over the episode's steps"},
        source_evidence_refs=[{"ref_kind": "evidence-record", "ref_id": _evidence_id(trace), "ref_version": "1"}],
        generated_at=trace.ended_at,
        **(value if trace.ending == FINISHED else {"value_status": "missing"}),
    )
    return measure.model_dump(mode="json", exclude_unset=True)
