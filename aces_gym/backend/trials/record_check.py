"""Checks a result folder's ACES documents. raes's own validators accept a missing file and invented digests."""

import hashlib
import io
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from raes_contracts import contracts
from raes_contracts.runtime_state import RuntimeSnapshot
from raes_processor.trial_compiler import TrialCompilationRequest
from raes_processor.trial_realization import TrialRealization, TrialRealizationInputs

from aces_gym.backend.base.resources import Payload
from aces_gym.backend.base.shared import FINISHED
from aces_gym.backend.game import game_of
from aces_gym.backend.sdl.source import Source
from aces_gym.backend.target import create_target
from aces_gym.backend.trials import record, task
from aces_gym.backend.trials.realizing import realize


def citation_problems(request: TrialCompilationRequest, root: Path) -> list[str]:
    cited = {artifact.uri: artifact.checksum.value for artifact in request.task.artifact_refs}
    for module in request.family.expansion_provenance.imports:
        cited[f"{task.INPUTS}/{module.resolved_source}"] = module.content_digest.removeprefix("sha256:")
    problems = []
    for name, checksum in cited.items():
        try:
            _checked(root, name, checksum, "request")
        except (OSError, ValueError) as error:
            problems.append(f"{root / name}: {error}")
    return problems


def check_record(inputs: TrialRealizationInputs, root: Path, entry_id: str, source: Source | None = None) -> list[str]:
    """List what is wrong with a trial's record in the result folder ``root``."""
    entry = inputs.plan.entries[entry_id]
    folder = record.record_folder(entry)
    try:
        run = contracts.ExperimentRunModel.model_validate_json((root / folder / "run.json").read_bytes())
        evidence = contracts.ExperimentEvidenceRecordModel.model_validate_json(
            (root / folder / "evidence.json").read_bytes()
        )
        receipt = contracts.TrialCleanupReceiptModel.model_validate_json((root / folder / "cleanup.json").read_bytes())
        cited = (*run.evidence_artifacts, *run.apparatus_context.observed_setup_evidence)
        files = {artifact.artifact_id: _checked(root, artifact.uri, artifact.checksum.value) for artifact in cited}
        if run.run_id != entry.run_id:
            raise ValueError("run.json is the record of another trial")
        contracts.validate_admitted_trial_run(inputs.plan, run, [receipt])
        contracts.validate_experiment_run_against_task(
            inputs.task,
            run,
            evidence=contracts.ExperimentRunEvidenceInputs(
                capture_specs=inputs.capture_specs,
                evidence_records={evidence.evidence_record_id: evidence},
                artifact_readers={name: io.BytesIO(content) for name, content in files.items()},
            ),
        )
        scores = contracts.ExperimentEvidenceRecordModel.model_validate_json(files["scores.json"])
        table = _checked(root, scores.raw_content.content_uri, scores.raw_content.content_checksum.value)
        summary = json.loads(scores.raw_content.payload_summary)
        reported = {name: result.value for name, result in run.result_summaries.items() if result.value is not None}
        if scores.run_ref.ref_id != run.run_id or summary["means"] != reported:
            raise ValueError("run.json and scores.json disagree")
        realized = realize(inputs, entry_id, source)
        _check_digests(run, entry, realized)
        # The task of a format-1 folder has no objectives, and its records no verdicts.
        if any(metric.startswith(task.OBJECTIVE) for metric in inputs.task.evaluation_protocol.metric_definitions):
            _check_results(inputs, run, summary, record.summarise(_replayed(inputs, realized, table), inputs))
    except OSError as error:
        return [f"{error.filename}: {error.strerror}"]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        return [f"{folder}: {' '.join(str(error).split())[:300]}"]
    return []


def _checked(root: Path, name: str, checksum: str, citer: str = "record") -> bytes:
    path = (root / name).resolve()
    if not path.is_relative_to(root.resolve()) or not path.is_file():
        raise ValueError(f"the {citer} cites {name}, which is no file in this folder")
    content = path.read_bytes()
    if hashlib.sha256(content).hexdigest() != checksum:
        raise ValueError(f"{name} differs from its checksum in the {citer}")
    return content


def _check_digests(
    run: contracts.ExperimentRunModel, entry: contracts.AdmittedTrialEntryModel, realized: TrialRealization
) -> None:
    """Check the digests of what is no file: the plans follow from the entry, and the manifests are in the request."""
    provenance, context = run.trial_provenance, run.apparatus_context
    recorded = (provenance.instantiated_scenario_digest, list(provenance.processor_plan_refs))
    if recorded != (realized.snapshot_digest, list(realized.processor_plan_refs)):
        raise ValueError("run.json cites other plans than those that its entry gives")
    manifests = {manifest.ref_digest for manifest in entry.apparatus.manifest_refs}
    for cited in (context.selected_manifests, [component.manifest_ref for component in context.components.values()]):
        if {manifest.ref_digest for manifest in cited} != manifests:
            raise ValueError("run.json cites other manifests than its entry")


def _check_results(
    inputs: TrialRealizationInputs, run: contracts.ExperimentRunModel, stored: Payload, replayed: Payload
) -> None:
    results = {name: one.model_dump(mode="json", exclude_unset=True) for name, one in run.result_summaries.items()}
    if stored != replayed or results != record.results(replayed, inputs):
        raise ValueError("the record's scores or objectives don't follow from the episodes' seeds and actions")


def _replayed(
    inputs: TrialRealizationInputs, realized: TrialRealization, table: bytes
) -> list[record.EpisodeResult | None]:
    """Have the evaluator judge a table's episodes again, without a control plane, which would be slow."""
    rows = pq.read_table(pa.BufferReader(table)).to_pylist()
    plan, episodes = realized.execution_plan, [(row["episode_id"], row["seed"]) for row in rows]
    target = create_target(
        "auto", episodes=episodes, scenario=game_of(inputs.family).name, scenario_name=plan.scenario_name
    )
    target.evaluator.start(plan.evaluation, target.provisioner.apply(plan.provisioning, RuntimeSnapshot()).snapshot)
    shared = target.provisioner.shared
    simulator = shared.provisioned

    def replay(number: int, row: Payload) -> record.EpisodeResult | None:
        steps = simulator.stored_actions(row)
        shared.begin(number, None)
        for actions in steps:
            shared.step(simulator.moves(actions))
        return record.episode_result(target) if shared.trace.ending == FINISHED else None

    return [replay(number, row) if row["status"] == "completed" else None for number, row in enumerate(rows)]
