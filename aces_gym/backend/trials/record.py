"""A trial's ACES run record. Checksums chain from run.json through scores.json to the table of episodes."""

import json
import platform
from collections.abc import Sequence
from importlib.metadata import version
from statistics import fmean
from typing import Any, NamedTuple

from raes_contracts import contracts
from raes_processor.trial_realization import TrialRealization, TrialRealizationInputs
from raes_runtime import RuntimeTarget

from aces_gym.backend.base.manifest import evidence_record
from aces_gym.backend.base.resources import Payload
from aces_gym.backend.game import game_of
from aces_gym.backend.manifest import NAME, SCORES
from aces_gym.backend.trials import task

_CLOCK = {"clock_id": "wall", "authority": NAME, "time_domain": "wall-clock"}
_JSON = "application/json"


class EpisodeResult(NamedTuple):
    """The score and the objectives' verdicts of an episode that had all its steps."""

    score: tuple[float, ...]  # the total, and then its parts
    objectives: dict[str, bool]


class Run(NamedTuple):
    """What happened in one trial, apart from its episodes."""

    inputs: TrialRealizationInputs
    entry: contracts.AdmittedTrialEntryModel
    realized: TrialRealization
    agents: Sequence[contracts.ParticipantImplementationSelectionModel]
    seed: int
    first_episode: int
    engine: str
    started_at: str
    ended_at: str
    cleaned_up: bool


def episode_result(target: RuntimeTarget) -> EpisodeResult:
    """Ask the target's evaluator for the result of the episode that has just finished."""
    measures = target.evaluator.status()["derived_measures"]
    verdicts = target.evaluator.results().items()
    return EpisodeResult(
        tuple(measure["value"] for measure in measures),
        {address.removeprefix("evaluation.objective."): verdict["passed"] for address, verdict in verdicts},
    )


def archive(run: Run, played: Sequence[EpisodeResult | None], table_name: str, table: bytes) -> dict[str, bytes]:
    """The record's files, by their path in the result folder. A failed episode is None."""
    folder, files = record_folder(run.entry), {}

    def store(name: str, role: str, document: Payload) -> Payload:
        path = f"{folder}/{name}"
        files[path] = json.dumps(document, indent=1, allow_nan=False).encode() + b"\n"
        return task.artifact(path, role, _JSON, files[path], run.ended_at)

    summary = summarise(played, run.inputs)
    episodes = task.artifact(table_name, "dataset", "application/vnd.apache.parquet", table, run.ended_at)
    scores_file = store("scores.json", "observation", _evidence(run, "episodes", episodes, json.dumps(summary)))
    versions = {name: version(name) for name in (NAME, "raes", *game_of(run.inputs.family).libraries)}
    setup = store(
        "setup.json", "apparatus-evidence", {"engine": run.engine, "python": platform.python_version(), **versions}
    )
    store("evidence.json", "observation", _evidence(run, SCORES, scores_file))
    store("cleanup.json", "observation", _cleanup_receipt(run, bool(summary["means"])))
    model = contracts.ExperimentRunModel.model_validate(_run(run, summary, [scores_file, episodes], setup))
    store("run.json", "result", model.model_dump(mode="json", exclude_unset=True))
    return files


def summarise(episodes: Sequence[EpisodeResult | None], inputs: TrialRealizationInputs) -> Payload:
    """What a record says of its episodes: each metric's mean unless one failed, and each one's objectives."""
    metrics = inputs.task.evaluation_protocol.metric_definitions
    names = [metric.removeprefix(task.OBJECTIVE) for metric in metrics if metric.startswith(task.OBJECTIVE)]
    completed = [episode for episode in episodes if episode]
    verdicts = {name: [episode.objectives[name] if episode else None for episode in episodes] for name in sorted(names)}
    means = {}
    if len(completed) == len(episodes):
        means = {name: fmean(one.score[index] for one in completed) for index, name in enumerate(_metrics(inputs))}
        means |= {task.OBJECTIVE + name: fmean(one.objectives[name] for one in completed) for name in verdicts}
    failed = len(episodes) - len(completed)
    return {"episodes": len(episodes), "failed": failed, "means": means, "objectives": verdicts}


def results(summary: Payload, inputs: TrialRealizationInputs) -> Payload:
    """Turn a summary into a run's ``result_summaries``."""
    every = {name: _result(name, summary["means"].get(name)) for name in _metrics(inputs)}
    for name, verdicts in summary["objectives"].items():
        metric = task.OBJECTIVE + name
        counts = f"Of {len(verdicts)} episodes, {verdicts.count(True)} met it and {verdicts.count(False)} violated it."
        every[metric] = _result(metric, summary["means"].get(metric)) | {"notes": counts}
    return every


def record_folder(entry: contracts.AdmittedTrialEntryModel) -> str:
    return f"runs/{entry.run_id}"


def _metrics(inputs: TrialRealizationInputs) -> list[str]:
    """Name the score and its parts. A stored task has them, but not in their order."""
    return list(game_of(inputs.family).wording.metrics)


def _evidence(run: Run, name: str, artifact: Payload, summary: str | None = None) -> Payload:
    content = {"content_uri": artifact["uri"], "content_checksum": artifact["checksum"]}
    return evidence_record(
        run.entry.run_id,
        name,
        task.CAPTURE_REF,
        capture_window_ref="run",
        captured_at=run.ended_at,
        evidence_kind="artifact",
        raw_content=content | ({"payload_summary": summary} if summary else {}),
    )


def _attempt(run: Run) -> dict[str, str]:
    return {"execution_attempt_id": f"{run.entry.run_id}:attempt", "cleanup_receipt_ref": f"{run.entry.run_id}:cleanup"}


def _cleanup_receipt(run: Run, whole: bool) -> Payload:
    attempt, status = _attempt(run), "succeeded" if run.cleaned_up else "failed"
    result = {"obligation_id": task.CLEANUP, "status": status, "evidence_refs": [task.CLEANUP_PROBE]}
    return {
        "receipt_id": attempt["cleanup_receipt_ref"],
        "execution_attempt_id": attempt["execution_attempt_id"],
        "run_id": run.entry.run_id,
        "plan_entry_id": run.entry.plan_entry_id,
        "cleanup_plan_ref": run.entry.execution_controls.cleanup_plan_ref,
        "trial_outcome": "succeeded" if whole else "failed",
        "cleanup_status": status,
        "obligation_results": {task.CLEANUP: result},
    }


def _run(run: Run, summary: Payload, artifacts: list[Payload], setup: Payload) -> Payload:
    plan, entry = run.inputs.plan, run.entry
    controls = [{"control_id": "root-seed", "role": "seed", "value": run.seed}, *plan.stochastic_controls.values()]
    parameters = [
        {"name": "first_episode", "value": run.first_episode, "value_kind": "protocol"},
        {"name": "episodes", "value": summary["episodes"], "value_kind": "protocol"},
    ]
    return {
        "schema_version": "experiment-run/v1",
        "run_id": entry.run_id,
        "run_version": "1",
        "task_ref": plan.input_refs.task_ref,
        "scenario_snapshot_ref": {
            "ref_kind": "scenario-snapshot",
            "ref_id": run.inputs.family.name,
            "ref_digest": run.realized.snapshot_digest,
        },
        "trial_provenance": {
            "plan_id": plan.plan_id,
            "plan_digest": plan.plan_digest,
            "plan_entry_id": entry.plan_entry_id,
            "entry_digest": entry.entry_digest,
            "admitted_run_id": entry.run_id,
            "coordinate": entry.coordinate,
            "instantiated_scenario_digest": run.realized.snapshot_digest,
            "processor_plan_refs": run.realized.processor_plan_refs,
            "terminal_attempt_id": _attempt(run)["execution_attempt_id"],
            "execution_attempts": [_attempt(run)],
        },
        "apparatus_context": _apparatus(run, setup)
        | {"configuration_parameters": parameters, "stochastic_controls": controls},
        "parameter_set": parameters,
        "stochastic_controls": controls,
        **({"stochastic_draws": entry.stochastic_draws} if entry.stochastic_draws else {}),
        "realized_bindings": [_realized(binding, run) for binding in entry.bindings],
        "participant_implementation_provenance": {"run_id": entry.run_id, "participant_implementations": run.agents},
        "started_at": run.started_at,
        "ended_at": run.ended_at,
        "clock_context": _CLOCK,
        "run_status": "completed" if summary["means"] else "failed",
        # This says that the trial was played and scored. raes allows no "failed" for a violated objective.
        "outcome_status": "succeeded" if summary["means"] else "not-evaluated",
        "traceability": {
            "capture_spec_refs": [task.CAPTURE_REF],
            "evidence_record_refs": [
                {"ref_kind": "evidence-record", "ref_id": f"{entry.run_id}:{SCORES}", "ref_version": "1"}
            ],
        },
        "evidence_artifacts": artifacts,
        "result_summaries": results(summary, run.inputs),
    }


def _realized(binding: Any, run: Run) -> Payload:
    target, digests = (
        binding.descriptor.target,
        {one.participant_address: one.configuration_digest for one in run.agents},
    )
    digest = None if target.plane == "scenario" else digests[target.participant_address]
    return {"descriptor": binding.descriptor, "origin": binding.origin, "configuration_digest": digest}


def _apparatus(run: Run, setup: Payload) -> Payload:
    manifests = run.entry.apparatus.manifest_refs
    return {
        "schema_version": "experiment-apparatus-context/v1",
        "apparatus_context_id": NAME,
        "context_version": "1",
        "declared_at": run.started_at,
        "selected_manifests": manifests,
        "components": {manifest.subject_ref.ref_kind: _component(manifest) for manifest in manifests},
        "compatibility_declarations": [{"ref_kind": "profile", "ref_id": "full-remote-control-plane"}],
        "clocks": [_CLOCK],
        "measurement_channels": [task.CHANNEL_REF],
        "observed_setup_evidence": [setup],
        "known_limitations": [
            {"category": "apparatus", "note": "Each episode had its own control plane, whose history was not kept."}
        ],
    }


def _component(manifest: Any) -> Payload:
    subject = manifest.subject_ref
    identity = {"name": subject.ref_id, "version": subject.ref_version}
    return {"component_kind": subject.ref_kind, "identity": identity, "manifest_ref": manifest}


def _result(name: str, mean: float | None) -> Payload:
    value = {"value_status": "missing"} if mean is None else {"value_status": "reported", "value": mean}
    return {"metric_id": name, "evidence_refs": [{"ref_kind": "evidence", "ref_id": "scores.json"}], **value}
