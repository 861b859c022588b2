"""The end of a run or a merge: the sample on CybORG, and the report."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from aces_gym.study.results.crosscheck import CrossCheck, cross_check, store_check, stored_check
from aces_gym.study.results.folder import ResultFolder
from aces_gym.study.results.second_core import SecondCore
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.console import doing

if TYPE_CHECKING:
    from aces_gym.study.report.summary import Summary


@dataclass
class RunResult:
    """How a run went. ``summary`` is there once the folder has every trial; until then, ``checked`` is of a shard."""

    folder: ResultFolder
    played: int = 0  # trials
    failed: int = 0  # episodes
    lost: list[str] = field(default_factory=list)
    checked: CrossCheck | None = None
    summary: "Summary | None" = None
    reused: int = 0  # episodes that this run took from earlier folders
    unchecked: list[str] = field(default_factory=list)  # agents that failed in episodes which they had completed

    @property
    def ok(self) -> bool:
        return not (self.failed or self.lost or self.unchecked or (self.checked and self.checked.differences))


def conclude(
    result: RunResult, mine: Sequence[Trial], check: int | None, engine: str, helper: SecondCore | None = None
) -> RunResult:
    """Replay a sample on CybORG and, if the folder is complete, write the report."""
    folder, helper = result.folder, helper or SecondCore()
    if not all(map(folder.has, folder.trials)):
        finished = list(filter(folder.has, mine))
        result.failed = sum(failures(folder, trial) for trial in finished)
        result.checked = cross_check(folder, finished, check, engine) if check != 0 else None
        if result.checked and result.checked.differences:
            store_check(folder, result.checked)
        return result
    checking = helper.begin(cross_check, folder, folder.trials, check, engine) if check != 0 else None
    with doing("Replaying a sample on CybORG, and writing the report" if checking else "Writing the report"):
        from aces_gym.study.report.writing import write_report

        result.summary = write_report(folder, helper, checking)
    result.checked, result.failed = stored_check(folder), result.summary.failed
    return result


def failures(folder: ResultFolder, trial: Trial) -> int:
    return folder.rows(trial)["score"].null_count
