"""Checks a result folder from its plan down to each score. It runs no agent's code, and writes nothing."""

import itertools
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aces_gym.study.results import rows
from aces_gym.study.results.crosscheck import CrossCheck, Episode, cross_check, find_rows, sample_size, stored_check
from aces_gym.study.results.folder import CROSS_CHECK, DamagedFolder, ResultFolder, episode_file
from aces_gym.study.results.move_columns import MESSAGES, flat_moves
from aces_gym.study.results.route import Route, choose_engine
from aces_gym.study.results.second_core import SecondCore
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.playing import play_again
from aces_gym.study.run.report_check import is_our_edition, report_problems

MAX_PROBLEMS = 50


@dataclass
class Verdict:
    """What ``verify_folder`` found. Each problem begins with its file."""

    problems: list[str] = field(default_factory=list)
    replayed: int = 0
    failed: int = 0  # episodes that the folder itself records as failed
    checked: CrossCheck | None = None
    trusts_pages: bool = False  # another release has worded them, so only their checksums were checked


def verify_folder(path: str | Path, *, engine: str = "auto", check: int | None = None) -> Verdict:
    """Check a result folder's plan, rows, figures and report, as ``aces-gym verify`` does. It runs no agent's code.

    Args:
        path: The result folder.
        engine: The engine on which every row is replayed.
        check: The episodes to replay on CybORG as well. ``None`` takes those that the run replayed,
            and at least a small sample.

    Raises:
        InputError: If ``path`` is no result folder that this release can read, or its game lacks that engine.
    """
    verdict = Verdict()
    with closing(SecondCore.for_raes()) as helper:
        try:
            folder = ResultFolder(path)
            check = sample_size(folder.inputs, check)
            of_plans = helper.begin(_plan_problems, folder)
            _ = folder.trials
        except DamagedFolder as error:
            return Verdict([str(error)])
        found, _ = _listed(_problems(folder, engine, check, verdict))
        in_plans, is_damaged = of_plans.result()
    if is_damaged:  # nothing else can be trusted
        return Verdict(in_plans)
    verdict.problems = (in_plans + found)[:MAX_PROBLEMS]
    return verdict


def _listed(problems: Iterator[str]) -> tuple[list[str], bool]:
    """The first problems, and whether damage ended the search."""
    found: list[str] = []
    try:
        found += itertools.islice(problems, MAX_PROBLEMS)
    except DamagedFolder as error:
        return [*found, str(error)], True
    return found, False


def _plan_problems(folder: ResultFolder) -> tuple[list[str], bool]:
    from aces_gym.study.run.plan_check import plan_problems

    return _listed(plan_problems(folder))


def _problems(folder: ResultFolder, engine: str, check: int | None, verdict: Verdict) -> Iterator[str]:
    inputs, trials = folder.inputs, folder.trials
    engine = choose_engine(inputs.challenge, map(folder.scenario, inputs.digests), engine)
    yield from _stray_files(folder)
    route, sound = lru_cache(1)(lambda digest: inputs.challenge.route(folder.scenario(digest), engine)), True
    for trial in trials:
        for problem in trial_problems(folder, trial, route(trial.scenario_digest), verdict):
            sound = False
            yield f"{folder.path / episode_file(trial)}: {problem}"
    if not sound:
        return
    if folder.header.via == "aces":
        from aces_gym.study.run.plan_check import record_problems

        yield from record_problems(folder)
    verdict.trusts_pages = not is_our_edition(folder)
    yield from report_problems(folder)
    stored = stored_check(folder) or CrossCheck(episode_ids=[], steps=0, differences=[])
    cited = list(find_rows(folder, set(stored.episode_ids)))
    yield from (f"{folder.path / CROSS_CHECK}: {problem}" for problem in _check_problems(stored, cited))
    if check != 0 and engine != "cyborg":
        verdict.checked = cross_check(folder, trials, check, engine, cited if check is None else [])
        yield from verdict.checked.differences


def _stray_files(folder: ResultFolder) -> Iterator[str]:
    """Name the files that are no trials, which whoever reads ``episodes/`` as one table would count."""
    expected = {folder.path / episode_file(trial) for trial in folder.trials}
    for path in sorted((folder.path / "episodes").rglob("[!._]*")):  # pyarrow passes over the others
        if path not in expected:
            yield f"{path}: this file is no trial of the plan"


def trial_problems(folder: ResultFolder, trial: Trial, route: Route, verdict: Verdict) -> Iterator[str]:
    if not folder.has(trial):
        yield f"the file is missing ({trial})"
        return
    try:
        table = rows.read_rows(folder.path / episode_file(trial), trial)
        ids = trial.episode_ids()
        for index, problem in _row_problems(folder, trial, table, route):
            yield f"{ids[index]} ({trial.cell}, episode {trial.numbers[index]}): {problem}"
        rows.check_checksum(table, trial)
    except rows.DamagedFile as error:
        yield f"{error} ({trial})"
        return
    verdict.failed += table["score"].null_count
    verdict.replayed += len(table) - table["score"].null_count


def _row_problems(folder: ResultFolder, trial: Trial, table: pa.Table, route: Route) -> Iterator[tuple[int, str]]:
    seeds, steps, score_columns = trial.seeds(), trial.settings.length, rows.score_columns(trial.challenge)
    for column, expected in rows.identity_columns(trial, seeds, vars(trial.settings)).items():
        found = table[column].to_pylist() if column in table.column_names else expected
        for index, (stored, value) in enumerate(zip(found, expected, strict=True)):
            if stored != value:
                yield index, f"its {column} is {stored!r:.80}, and the plan gives {value!r}"

    moves, faults = {}, {}
    for side in trial.keys:
        flat, lengths = flat_moves(table, side)
        moves[side], whose = np.split(flat, np.cumsum(lengths)[:-1]), "red's" if side == "red" else "its"
        counts = list(map(len, trial.challenge.action_names(folder.scenario(trial.scenario_digest), side)))
        numbers, owners = flat.reshape(-1, trial.challenge.move_size), np.repeat(range(len(table)), lengths)
        for place, values in enumerate(numbers.T):
            noun, count = ("actions", counts[place]) if place < len(counts) else ("messages", MESSAGES)
            for index in owners[(values < 0) | (values >= count)].tolist():
                faults[index] = f"one of {whose} {noun} is not from 0 to {count - 1}"
    if "red_actions" in table.column_names:
        for index, size in enumerate(pc.list_value_length(table["red_actions"]).to_pylist()):
            if size != (len(moves["blue"][index]) if "red" in moves else None):
                faults[index] = "its red_actions must be as many as its actions, or null for a script"
    scores = list(zip(*(table[column].to_pylist() for column in score_columns), strict=True))
    completed = []
    for index, (status, error) in enumerate(zip(table["status"].to_pylist(), table["error"].to_pylist(), strict=True)):
        length = len(moves["blue"][index])
        if index in faults:
            yield index, faults[index]
        elif status == "completed" and error is None and length == steps:
            completed.append(index)
        elif not (status == "failed" and error and set(scores[index]) == {None} and length <= steps):
            found = f"status {status!r:.20}, score {scores[index][0]} and {length} actions"
            yield index, f"it is neither completed with {steps} actions nor failed with a reason and no score ({found})"

    stored_moves = [{side: played[index] for side, played in moves.items()} for index in completed]
    outcomes = play_again(route, trial.settings, [seeds[index] for index in completed], stored_moves)
    for index, outcome in zip(completed, outcomes, strict=True):
        if outcome.score is None:
            yield index, f"it has a score, but with its seed and actions {outcome.error}"
            continue
        for column, stored, value in zip(score_columns, scores[index], outcome.score, strict=True):
            if stored != value:
                yield index, f"its {column} is {stored}, and its seed and actions give {value:z}"
                break


def _check_problems(checked: CrossCheck, cited: list[Episode]) -> Iterator[str]:
    if checked.differences:
        yield f"the run itself found a difference from CybORG: {checked.differences[0]}"
    if unknown := set(checked.episode_ids).difference(row["episode_id"] for _, row in cited):
        yield f"{min(unknown)!r:.80} is no episode of the plan"
    elif (len(checked.episode_ids), checked.steps) != (len(cited), sum(len(row["actions"]) for _, row in cited)):
        yield "its counts of episodes and steps don't follow from the rows"
