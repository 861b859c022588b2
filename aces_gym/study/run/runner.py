"""``aces-gym run``: from an experiment file to a folder of results, going on from whatever the folder has."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from aces_gym.agents.process.files import Bundle
from aces_gym.agents.process.workers import Lost, Workers
from aces_gym.agents.protocol import TIME_LIMIT
from aces_gym.agents.spec import title
from aces_gym.errors import AcesGymError, InputError
from aces_gym.scenario import CAGE2
from aces_gym.scenario.settings import check_choice
from aces_gym.study.experiment.agent_entry import read_agent
from aces_gym.study.experiment.notices import check_scripts, network_notices
from aces_gym.study.experiment.reader import Experiment, read_agents, read_experiment
from aces_gym.study.results import rows
from aces_gym.study.results.agent_record import AgentRecord, refuse
from aces_gym.study.results.crosscheck import sample_size, store_check
from aces_gym.study.results.folder import PLAN, ResultFolder, Via, episode_file
from aces_gym.study.results.route import choose_engine
from aces_gym.study.results.second_core import SecondCore
from aces_gym.study.results.trials import Trial
from aces_gym.study.run import cluster as dask
from aces_gym.study.run.beginning import begin_folder, compile_study
from aces_gym.study.run.checking import Checker, is_unattacked
from aces_gym.study.run.concluding import RunResult, conclude, failures
from aces_gym.study.run.console import doing, say
from aces_gym.study.run.head_start import HeadStart
from aces_gym.study.run.players import check_time_limit
from aces_gym.study.run.worker import Job, Worker

_CYBORG_RESET_SECONDS, _CYBORG_STEP_SECONDS = 0.12, 1 / 250  # with the challenge's network, on a core of today


def run_study(
    file: str | Path,
    out: str | Path,
    *,
    agent: str | None = None,
    episodes: int | None = None,
    seed: int | None = None,
    engine: str = "auto",
    via: Via = "env",
    workers: int = 1,
    shard: tuple[int, int] = (1, 1),
    cluster: str | None = None,
    time_limit: float = TIME_LIMIT,
    check: int | None = None,
    retry_failed: bool = False,
    reuse: str | Path | Sequence[str | Path] = (),
) -> RunResult:
    """Play what a result folder still lacks of an experiment, as ``aces-gym run`` does, and write its report.

    Args:
        file: An experiment file, or an ACES compile request.
        out: The result folder. A run goes on from whatever it holds.
        agent: For a request: the defender.
        episodes: For a request: the episodes of each trial.
        seed: For a request: the seed of its episodes.
        engine: ``"fast"``, ``"cyborg"``, or ``"auto"`` for the fast one where it is exact.
        via: ``"env"``, or ``"aces"`` to play through the ACES control plane.
        workers: The processes on this machine.
        shard: ``(k, n)`` to play only share ``k`` of ``n``, counted from 1.
        cluster: The address of a Dask scheduler to play on.
        time_limit: The seconds that each call of a user's agent may take.
        check: The episodes to replay on CybORG afterwards. ``None`` takes a small sample.
        retry_failed: Whether to play the failed episodes again.
        reuse: Earlier result folders whose matching rows are taken.

    Raises:
        InputError: For bad input, before any trial is played.
    """
    check_choice("--via", via, ("env", "aces"))
    check_time_limit("--time-limit", time_limit)
    if not 1 <= shard[0] <= shard[1] or workers < 1:
        raise InputError("workers and shards count from 1")
    if cluster and workers > 1:
        raise InputError("give only one of --workers and --cluster")
    sources = _open_earlier([reuse] if isinstance(reuse, str | PathLike) else reuse, Path(out), via)
    experiment, out = _read(Path(file), agent, episodes, seed, via), Path(out)
    check = sample_size(experiment.inputs, check)
    if experiment.repeated:
        kept = len(experiment.inputs.networks)
        say(f"Equal games play once, so the {kept + experiment.repeated:,} networks that are listed come to {kept:,}.")
    if folder := ResultFolder.existing(out):
        experiment = experiment.with_bundles(partial(_as_begun, folder))
        folder.check_same(experiment.inputs, via)
    else:  # a study that an earlier release began with such a script goes on
        check_scripts(experiment.inputs, experiment.scenarios.__getitem__)
    for notice in network_notices(experiment.inputs, experiment.scenarios.__getitem__):
        say(f"note: {notice}")
    with ExitStack() as stack:
        is_new = folder is None or not (out / PLAN).exists()
        helper = stack.enter_context(closing(SecondCore.for_raes() if is_new and via == "env" else SecondCore()))
        helper.preload("aces_gym.study.compiling")
        engine = choose_engine(experiment.inputs.challenge, experiment.scenarios.values(), engine)
        job = Job(experiment, engine, time_limit)
        client = cluster and stack.enter_context(dask.connect(cluster))
        pool, found = stack.enter_context(_pool(job, workers)), {}
        if folder is None:  # an agent that can't be loaded is refused before the folder is tied to its files
            found = _examine(pool, dict.fromkeys(experiment.bundles))
            later = read_agents(file) if agent is None else dict.fromkeys(found, read_agent(agent))
            for key, bundle in experiment.bundles.items():
                found[key] = found[key].model_copy(update={"outputs": later.get(key, bundle).written_since(bundle)})
            experiment = experiment.with_bundles(lambda bundle: bundle.without(found[bundle.spec.key].outputs))
        ahead, is_shared = None, helper.is_used and workers == 1 and not (cluster or experiment.inputs.has_code)
        if folder is None or is_new:
            with doing("Compiling the trial plan"):
                compiling = helper.begin(compile_study, experiment, via)
                helper.preload("aces_gym.study.report.writing")
                if is_shared and job.engine == "fast" and not (folder or sources) and shard == (1, 1):
                    ahead = HeadStart(job, found, check, compiling)
                folder = begin_folder(out, experiment.inputs, via, found, compiling.result())

        result, mine = RunResult(folder), folder.trials[shard[0] - 1 :: shard[1]]
        if ahead:
            result.played = ahead.save(folder)
            if ahead.checked:
                store_check(folder, ahead.checked)
                check = 0
        again = {trial for trial in mine if retry_failed and folder.has(trial) and failures(folder, trial)}

        def is_due(trial: Trial) -> bool:
            return trial in again or not folder.has(trial)

        pending = sorted(filter(is_due, mine), key=lambda trial: (trial.agent, is_unattacked(trial)))
        if 0 < len(pending) < len(mine) - result.played:
            say(f"Going on: {len(mine) - len(pending):,} of {len(mine):,} trials are finished.")
        if pending:
            folder.check_same_release()
        _load_agents(folder, pool, found, pending, mine)
        checker = Checker(folder, pool, "{}/{}".format(*shard), say)
        with doing("Checking the stored rows"):
            checker.before(mine, pending)
        begun: dict[Trial, bytes] = {}  # with the rows that were taken, if those are not all
        if sources and (unplayed := [trial for trial in pending if trial not in again]):
            begun, result.reused = _reuse(folder, sources, unplayed, checker, job.engine)
            pending = list(filter(is_due, pending))

        played: set[Trial] = set()
        if pending:
            _say_time(experiment, pending, workers)
            if via == "aces":  # its workers need the plans, which the first ones were started without
                pool.close()
                plans = range(len(folder.header.plan_ids))
                job = replace(job, aces_inputs=[folder.request_and_plan(index) for index in plans])
                checker.pool = pool = stack.enter_context(_pool(job, workers))
            known = folder.agents()

            def call(trial: Trial) -> tuple[Trial, dict[str, AgentRecord], bytes]:
                earlier = folder.read(episode_file(trial)) if trial in again else begun.get(trial, b"")
                return trial, {key: known[key] for key in trial.keys.values()}, earlier

            calls = map(call, filter(is_due, pending))  # lazily, since another run may finish a trial meanwhile
            results: Any
            if client:
                results = dask.play_on_cluster(job, calls, client, say)
            elif is_shared:
                results = helper.share(pool, partial(Worker, job), "play", calls)
            else:
                results = pool.map("play", calls)
            played = _save_all(stack.enter_context(closing(results)), pending, known, result)
        with doing("Checking the agents"):
            checker.after([trial for trial in pending if trial in played], on_cluster=bool(client))
        result.unchecked = list(checker.unchecked.values())
        pool.close()
        return conclude(result, mine, check, job.engine, helper)


def _read(file: Path, agent: str | None, episodes: int | None, seed: int | None, via: Via) -> Experiment:
    if agent is not None:
        from aces_gym.study.planning.own_request import read_request

        if file.suffix.lower() != ".json":
            raise InputError(f"--agent is for a compile request (*.json); list the agents in {file}")
        with doing("Reading the request"):
            return read_request(file, read_agent(agent), episodes, seed, via == "aces")
    if file.suffix.lower() == ".json" and file.is_file() and b'"input_refs"' in file.read_bytes():
        raise InputError(f"{file} is an ACES document, and no experiment file. To play a request, give --agent")
    if (episodes, seed) != (None, None):
        raise InputError(f"--episodes and --seed are for a compile request; set them in {file}")
    with doing("Reading the experiment"):
        return read_experiment(file)


def _open_earlier(paths: Sequence[str | Path], out: Path, via: Via) -> list[ResultFolder]:
    if not paths:
        return []
    if via == "aces":
        raise InputError("--reuse can't go with --via aces, whose records say that each agent played its trials there")
    from aces_gym.study.run.reusing import open_earlier

    return [open_earlier(Path(path), out) for path in paths]


def _reuse(
    folder: ResultFolder, sources: list[ResultFolder], trials: list[Trial], checker: Checker, engine: str
) -> tuple[dict[Trial, bytes], int]:
    from aces_gym.study.run.reusing import Reuse

    reuse = Reuse(folder, engine, checker, say)
    with doing("Checking the earlier rows"):
        for source in sources:
            reuse.consider(source, trials)
        begun, count = reuse.take()
    wanted = sum(len(trial.numbers) for trial in trials)
    say(f"Reused {count:,} of {wanted:,} episodes, with their scores checked; {wanted - count:,} are left to play.")
    return begun, count


def _pool(job: Job, workers: int) -> closing[Any]:
    return closing(Workers(partial(Worker, job), workers) if workers > 1 else Worker(job))


def _examine(pool: Worker | Workers, known: Mapping[str, AgentRecord | None]) -> dict[str, AgentRecord]:
    found = {}
    with doing("Loading the agents"):
        for (key, _), result in pool.map("examine", sorted(known.items())):
            if isinstance(result, Lost):
                raise AcesGymError(f"{title(key)}: {result.reason}")
            found[key] = result
    return dict(sorted(found.items()))


def _load_agents(
    folder: ResultFolder, pool: Worker | Workers, found: dict[str, AgentRecord], pending: list[Trial], mine: list[Trial]
) -> None:
    """Load each agent that is to play or to be checked. Raises InputError unless it has the study's modules."""
    known, specs = folder.agents(), folder.inputs.specs
    keys = {key for trial in mine for key in trial.keys.values() if specs[key].has_code}
    if keys - known.keys():
        folder.check_same_release()
    keys.update(key for trial in pending for key in trial.keys.values())
    for key, record in (found or _examine(pool, {key: known[key] for key in keys})).items():
        refuse(key, known[key].differences(record))
        for remark in folder.note(key, record).remarks():
            say(f"{title(key, capital=True)} {remark}.")


def _as_begun(folder: ResultFolder, bundle: Bundle) -> Bundle:
    """Drop the files that the agent has written, or that its ``args`` name and that have appeared since."""
    pinned = spec.files if (spec := folder.inputs.specs.get(bundle.spec.key)) else {}
    written = folder.agents().get(bundle.spec.key, AgentRecord()).outputs
    return bundle.without([*written, *set(map(bundle.shown, bundle.named)).difference(pinned)])


def _say_time(experiment: Experiment, pending: list[Trial], workers: int) -> None:
    """Say how long the agents that see CybORG will take. Its steps cost more with each host."""
    seconds = []
    for trial in pending:
        if twins := sum(bool(experiment.bundles[key].spec.sees) for key in trial.keys.values()):
            size = len(experiment.scenarios[trial.scenario_digest].hosts) / len(CAGE2.hosts)
            episode = size * (_CYBORG_RESET_SECONDS + trial.settings.steps * _CYBORG_STEP_SECONDS)
            seconds.append(twins * len(trial.numbers) * episode)
    if seconds:
        cores = min(workers, len(seconds), os.cpu_count() or 1)
        say(
            f"Agents that see CybORG play at CybORG's speed. Expect about {_duration(sum(seconds) / cores)} on "
            f"{cores} core{'s' if cores > 1 else ''}, besides their own thinking; --workers shares out the trials."
        )


def _duration(seconds: float) -> str:
    unit, length = ("hours", 3600) if seconds > 7200 else ("minutes", 60) if seconds > 120 else ("seconds", 1)
    return f"{max(seconds / length, 2):,.0f} {unit}"


def _save_all(
    results: Iterable[Any], pending: list[Trial], known: dict[str, AgentRecord], result: RunResult
) -> set[Trial]:
    """Save each result as it comes, and give the trials that were played."""
    console, saved = Console(stderr=True), set()
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    failing: set[tuple[str, ...]] = set()  # the agents that have met a failure together
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
        bar = progress.add_task("Episodes", total=sum(len(trial.numbers) for trial in pending))
        for (trial, _, earlier), played in results:
            progress.advance(bar, len(trial.numbers))
            if isinstance(played, Lost):
                result.lost.append(f"{trial}: {played.reason}")
                say(f"Not played: {result.lost[-1]}")
                continue
            for key, found in played.found.items():
                if known[key] != known[key].joined(found):
                    known[key] = result.folder.note(key, found)
            table = rows.with_reused(played.table, rows.reused(rows.decode(earlier)) if earlier else [])
            if played.replaces:
                result.folder.set_aside([trial])
                cause = "After a failure the agent had played otherwise"
                say(f"{cause}, so these earlier rows are in set-aside/: {trial}")
            result.folder.save(trial, table, played.record, earlier)
            saved.add(trial)
            result.played += 1
            if played.failures and (players := tuple(trial.keys.values())) not in failing:
                failing.add(players)
                say(f"First failure ({trial.cell}): {next(iter(played.failures))}")
    return saved
