"""What a new study can do while its plan compiles. Only quick work is done here, since Ctrl-C would lose it."""

from contextlib import closing
from importlib import import_module
from typing import Any

from aces_gym.study.results import rows
from aces_gym.study.results.agent_record import AgentRecord
from aces_gym.study.results.crosscheck import CrossCheck, cross_check
from aces_gym.study.results.folder import ResultFolder
from aces_gym.study.results.second_core import Later
from aces_gym.study.run.in_memory import MemoryStudy
from aces_gym.study.run.players import StudyAgents
from aces_gym.study.run.worker import Job


class HeadStart:
    """Plays trials in memory, and then replays the sample on CybORG, for as long as ``compiling`` is under way."""

    def __init__(self, job: Job, records: dict[str, AgentRecord], check: int | None, compiling: Later[Any]) -> None:
        self._study = study = MemoryStudy(job.experiment, records)
        self.checked: CrossCheck | None = None
        with closing(StudyAgents(job.experiment, job.engine, job.time_limit)) as agents:
            for _ in study.play(agents):
                if not compiling.is_under_way:
                    return
        if check is None:  # a larger sample may take long, and the rows would not be safe meanwhile
            self.checked = cross_check(study, study.trials, check, job.engine)
        if compiling.is_under_way:
            import_module("aces_gym.study.report.writing")

    def save(self, folder: ResultFolder) -> int:
        """Put the played trials into the folder, and count them."""
        played = [trial for trial in folder.trials if self._study.has(trial.unplanned)]
        for trial in played:
            folder.save(trial, rows.encode(rows.with_entry(self._study.rows(trial.unplanned), trial)), {})
        return len(played)
