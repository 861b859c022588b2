"""How far an episode has taken a workflow. The workflow chooses nothing: it follows the participant's actions.

A ``retry`` step counts each action as an attempt, and an ``objective`` step waits for the episode's last. Either
succeeds only then, since that is when objectives are decided.
"""

from collections.abc import Callable

from raes_contracts.workflow import (
    WorkflowExecutionState,
    WorkflowHistoryEvent,
    WorkflowHistoryEventType,
    WorkflowStatus,
    WorkflowStepExecutionState,
    WorkflowStepLifecycle,
    WorkflowStepOutcome,
)

from aces_gym.backend.base.declarations import check_fields
from aces_gym.backend.base.resources import Payload, Resources
from aces_gym.backend.base.shared import CRASHED, FINISHED, LOST, Trace
from aces_gym.errors import InputError

_STEP_TYPES = ("retry", "objective", "end")
_EARLY_ENDS = {CRASHED: "failed", LOST: "failed", "timed_out": "timed_out"}
_NEXT = {"succeeded": "on_success", "failed": "on_failure", "exhausted": "on_exhausted"}


def check_playable(resources: Resources) -> None:
    for address, (kind, payload) in resources.items():
        if kind != "workflow":
            raise InputError(f"{address}: only workflows can be run here, and this is a {kind}")
        check_fields(address, payload["spec"], {"start", "steps"})
        for name, step in payload["spec"]["steps"].items():
            if step["type"] not in _STEP_TYPES or step["execution_mode"] != "scripted":
                raise InputError(f"{address}: the step {name} must be a plain {', '.join(_STEP_TYPES)} step")
            played = {"type", "execution_mode", "objective", "max_attempts", *_NEXT.values()}
            check_fields(f"{address}.steps.{name}", step, played)


class WorkflowRun:
    def __init__(self, workflow: Payload, run_id: str, started_at: str) -> None:
        self._workflow = workflow
        self._run_id = run_id
        self._steps = {name: WorkflowStepExecutionState() for name in workflow["result_contract"]["observable_steps"]}
        self._events = [WorkflowHistoryEvent(WorkflowHistoryEventType.WORKFLOW_STARTED, started_at)]
        self._updated_at = started_at
        self._reason: str | None = None
        self.status = "running"

    def advance(self, trace: Trace, passed: Callable[[str], bool]) -> None:
        """Go through the whole trace. ``passed`` gives an objective's result."""
        name, used = self._workflow["start_step"], 0
        while (step := self._workflow["control_steps"][name])["step_type"] != "end":
            self._note("step_started", trace.moments[used].time, step_name=name)
            retry, left = step["step_type"] == "retry", trace.steps - used
            taken = min(left, step["max_attempts"]) if retry else left
            attempts = taken if retry else 1
            used += taken
            self._updated_at = trace.moments[used].time
            decided = trace.ending == FINISHED and used == trace.steps
            if not decided and not (retry and taken == step["max_attempts"]):
                self._steps[name] = WorkflowStepExecutionState(WorkflowStepLifecycle.RUNNING, None, attempts)
                if trace.ending:
                    status = _EARLY_ENDS.get(trace.ending, "cancelled")
                    self.close(status, f"the episode ended early ({trace.ending})", trace.ended_at)
                return
            if decided and passed(step["objective_address"]):
                outcome = "succeeded"
            else:
                outcome = "exhausted" if retry else "failed"
            result = WorkflowStepOutcome(outcome)
            self._steps[name] = WorkflowStepExecutionState(WorkflowStepLifecycle.COMPLETED, result, attempts)
            self._note("step_completed", self._updated_at, step_name=name, outcome=result)
            if not step[_NEXT[outcome]]:
                self.close("failed", f"the step {name} ended as {outcome}", self._updated_at)
                return
            name = step[_NEXT[outcome]]
        self.close("succeeded", f"reached the step {name}", self._updated_at)

    def close(self, status: str, reason: str, time: str) -> None:
        if self.status == "running":
            self.status, self._reason = status, reason
            self._note("workflow_completed" if status == "succeeded" else f"workflow_{status}", time)

    def result(self) -> Payload:
        return WorkflowExecutionState(
            workflow_status=WorkflowStatus(self.status),
            run_id=self._run_id,
            started_at=self._events[0].timestamp,
            updated_at=self._updated_at,
            terminal_reason=self._reason,
            steps=self._steps,
        ).to_payload()

    def history(self) -> list[Payload]:
        return [event.to_payload() for event in self._events]

    def _note(self, event: str, time: str, **facts: object) -> None:
        self._updated_at = time
        self._events.append(WorkflowHistoryEvent(WorkflowHistoryEventType(event), time, **facts))
