"""Joins the folders that shards of one study wrote."""

import itertools
import operator
from collections.abc import Sequence
from pathlib import Path

from aces_gym.errors import InputError
from aces_gym.study.experiment.inputs import numbered
from aces_gym.study.results.agent_record import refuse
from aces_gym.study.results.crosscheck import sample_size, store_check, stored_check
from aces_gym.study.results.folder import PLAN, ResultFolder, episode_file
from aces_gym.study.results.rows import checksum
from aces_gym.study.run.concluding import RunResult, conclude


def merge_folders(sources: Sequence[str | Path], out: str | Path, *, check: int | None = None) -> RunResult:
    """Join the result folders of one study's shards. Nothing is copied if any two differ.

    Args:
        sources: The folders whose finished trials are copied.
        out: The folder that gets them, which may be one of the sources.
        check: The episodes to replay on CybORG afterwards. ``None`` takes a small sample.
    """
    folders, out = [ResultFolder(source) for source in sources], Path(out)
    first, present = folders[0], ResultFolder.existing(out)
    check = sample_size(first.inputs, check)
    folders += [present] if present else []
    for folder in folders:
        _check_same_study(folder, first)
    records = [folder.agents() for folder in folders]
    for ours, theirs in itertools.combinations(records, 2):
        for key, record in ours.items():
            refuse(key, record.differences(theirs[key]))
            pairs = [(actions, theirs[key].samples.get(name, [])) for name, actions in record.samples.items()]
            if False not in (one[key].repeats for one in records) and not all(_agree(*pair) for pair in pairs):
                refuse(key, ["it plays otherwise in one of the folders, so what it reads differs"])
    holders = {trial: [folder for folder in folders if folder.has(trial)] for trial in first.trials}
    for trial, holding in holders.items():
        if len({checksum(folder.rows(trial)) for folder in holding}) > 1:
            names = " and ".join(str(folder.path) for folder in holding)
            raise InputError(f"{names} have different rows for {trial}; delete all but one {episode_file(trial)}")
    target = present or ResultFolder.begin(out, _files(first, "inputs"))
    _check_same_study(target, first)
    for name in reversed([numbered(PLAN, index) for index in range(len(first.header.plan_ids))]):
        target.write(name, first.read(name))
    for key, record in itertools.chain.from_iterable(map(dict.items, records)):
        target.note(key, record)
    for shard, calls in itertools.chain.from_iterable(folder.unscored_calls().items() for folder in folders):
        target.count_calls(shard, calls, operator.or_)  # the larger count, so that merging again adds nothing
    for checked in map(stored_check, folders):
        if checked and checked.differences:
            store_check(target, checked)
    result = RunResult(target)
    for trial, holding in holders.items():
        if holding and not target.has(trial):
            target.save(trial, holding[0].read(episode_file(trial)), _files(holding[0], f"runs/{trial.run_id}"))
            result.played += 1
    return conclude(result, target.trials, check, "auto")


def _agree(actions: list[int], others: list[int]) -> bool:
    return actions[: len(others)] == others[: len(actions)]


def _check_same_study(folder: ResultFolder, first: ResultFolder) -> None:
    changes = list(first.inputs.differences(folder.inputs))
    if changes or folder.header.model_dump(exclude={"inputs"}) != first.header.model_dump(exclude={"inputs"}):
        changes = changes or ["the release of aces-gym, or --via, differs"]
        raise InputError("\n  ".join([f"{first.path} and {folder.path} are not one study:", *changes[:20]]))


def _files(folder: ResultFolder, inside: str) -> dict[str, bytes]:
    paths = filter(Path.is_file, (folder.path / inside).rglob("[!.]*"))
    return {name: folder.read(name) for name in (path.relative_to(folder.path).as_posix() for path in paths)}
