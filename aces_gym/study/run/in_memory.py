"""A study that is played with no plan and no folder: by ``evaluate``, and by a run whose plan is still compiling."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import pyarrow as pa

from aces_gym.study.experiment.reader import Experiment
from aces_gym.study.results import rows
from aces_gym.study.results.agent_record import AgentRecord
from aces_gym.study.results.trials import Trial, unplanned_trials
from aces_gym.study.run.players import StudyAgents

_EPISODES_AT_ONCE, _STEPS_AT_ONCE = 1024, 200_000


class MemoryStudy:
    """A ``Study`` that ``play`` fills. ``records`` are those of its agents, once they are loaded."""

    def __init__(self, experiment: Experiment, records: dict[str, AgentRecord]) -> None:
        self.inputs, self.trials = experiment.inputs, unplanned_trials(experiment.inputs)
        self.origin: dict[str, int | str | None] = {"format": None, "plan_id": None}
        self._scenarios, self._records, self._tables = experiment.scenarios, records, dict[Trial, pa.Table]()

    def play(self, agents: StudyAgents) -> Iterator[Trial]:
        """Play the trials in order. Those that are played together are yielded as one."""
        for trials in self._groups():
            joined = replace(trials[0], numbers=range(trials[0].numbers.start, trials[-1].numbers.stop))
            outcomes = agents.play(joined, {}, range(len(joined.numbers)))
            table = rows.table_of(self.inputs, joined, outcomes, agents.route(joined.network).engine)
            for trial in trials:
                self._tables[trial] = table.slice(trial.numbers.start - joined.numbers.start, len(trial.numbers))
            yield joined

    def scenario(self, digest: str) -> Any:
        return self._scenarios[digest]

    def has(self, trial: Trial) -> bool:
        return trial in self._tables

    def rows(self, trial: Trial) -> pa.Table:
        return self._tables[trial]

    def agents(self) -> dict[str, AgentRecord]:
        return self._records

    def unscored_calls(self) -> dict[str, Counter[str]]:
        return {}

    def _groups(self) -> Iterator[list[Trial]]:
        """Without a user's code an episode is the same in any batch, and a large batch is faster."""
        specs = self.inputs.specs
        for (_, _, game), cell in groupby(self.trials, lambda trial: trial.cell_key):
            trials, episodes = list(cell), min(_EPISODES_AT_ONCE, _STEPS_AT_ONCE // game.steps)
            most = max(episodes // self.inputs.block, 1)
            size = 1 if any(specs[key].has_code for key in trials[0].keys.values()) else most
            yield from (trials[at : at + size] for at in range(0, len(trials), size))
