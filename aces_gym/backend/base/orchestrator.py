"""The orchestrator: each workflow runs once in every episode."""

from raes_contracts.planning import OrchestrationPlan, RuntimeDomain
from raes_contracts.runtime_state import ApplyResult, RuntimeSnapshot

from aces_gym.backend.base.evaluator import Evaluator
from aces_gym.backend.base.resources import Payload, Resources, applied, now, refusal, resources_of, started, stopped
from aces_gym.backend.base.shared import SharedSimulator, Trace
from aces_gym.backend.base.workflow import WorkflowRun, check_playable
from aces_gym.errors import InputError

_DOMAIN = RuntimeDomain.ORCHESTRATION


class Orchestrator:
    def __init__(self, shared: SharedSimulator, evaluator: Evaluator) -> None:
        self._shared = shared
        self._evaluator = evaluator
        self._workflows: Resources = {}
        self._cancelled: dict[str, WorkflowRun] = {}  # these no longer follow the episodes
        self._started_at = now()
        shared.followers.append(self._follow)

    def start(self, plan: OrchestrationPlan, snapshot: RuntimeSnapshot) -> ApplyResult:
        entries, changed = applied(plan, snapshot, _DOMAIN)
        workflows = resources_of(entries, _DOMAIN)
        try:
            check_playable(workflows)
            self._shared.follow(snapshot)
        except InputError as error:
            return refusal(snapshot, _DOMAIN.value, str(error))
        self._workflows, self._cancelled, self._started_at = workflows, {}, now()
        runs = {address: self._run(address, self._shared.ended) for address in workflows}
        results = {address: run.result() for address, run in runs.items()}
        history = {address: run.history() for address, run in runs.items()}
        return started(snapshot, entries, changed, orchestration_results=results, orchestration_history=history)

    def stop(self, snapshot: RuntimeSnapshot) -> ApplyResult:
        """Cancel what is running. ``results`` and ``history`` keep the end; the episode is the participant's to end."""
        for address in self._workflows:
            self._cancel(address, "stopped")
        return stopped(snapshot, _DOMAIN, orchestration_results={}, orchestration_history={})

    def status(self) -> dict[str, object]:
        statuses, trace = {address: run.status for address, run in self._runs().items()}, self._shared.trace
        return {
            "running": "running" in statuses.values(),
            "episode_id": trace and trace.episode_id,
            "workflows": statuses,
        }

    def results(self) -> dict[str, Payload]:
        return {address: run.result() for address, run in self._runs().items()}

    def history(self) -> dict[str, list[Payload]]:
        return {address: run.history() for address, run in self._runs().items()}

    def _follow(self, snapshot: RuntimeSnapshot) -> None:
        """Take over the workflows of a stored snapshot, and a cancellation that the control plane wrote by itself."""
        self._workflows = self._workflows or resources_of(snapshot.entries, _DOMAIN)
        for address, result in snapshot.orchestration_results.items():
            if address in self._workflows and result["workflow_status"] == "cancelled":
                self._cancel(address, result["terminal_reason"])

    def _cancel(self, address: str, reason: str) -> None:
        if address not in self._cancelled:
            self._cancelled[address] = self._run(address, self._shared.trace)
            self._cancelled[address].close("cancelled", reason, now())

    def _runs(self) -> dict[str, WorkflowRun]:
        self._shared.catch_up(self)
        trace = self._shared.trace
        return {address: self._cancelled.get(address) or self._run(address, trace) for address in self._workflows}

    def _run(self, address: str, trace: Trace | None) -> WorkflowRun:
        workflow = self._workflows[address].payload
        if trace is None:
            return WorkflowRun(workflow, "no-episode", self._started_at)
        run = WorkflowRun(workflow, trace.episode_id, trace.moments[0].time)
        run.advance(trace, self._evaluator.passed)
        return run
