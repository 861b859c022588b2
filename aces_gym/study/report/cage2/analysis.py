"""CAGE-2's ``Analysis``. Matplotlib is imported only to draw."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from aces_gym.study.report.analysis import Analysis, Explanation, check_has_steps, episode_title
from aces_gym.study.report.cage2 import step_table
from aces_gym.study.report.cage2.leaderboard import leaderboard_for
from aces_gym.study.report.cage2.trace import Tracer
from aces_gym.study.report.leaderboard import Leaderboard
from aces_gym.study.results.study import Study
from aces_gym.study.results.trials import Trial

_PAGE_STEPS = 150  # more would be too small to read at the page's width


class Cage2Analysis(Analysis):
    step_schema = step_table.SCHEMA

    def __init__(self, study: Study, engine: str) -> None:
        self._study, self._tracer = study, Tracer(study, engine)

    def leaderboard(self) -> Leaderboard:
        return leaderboard_for(self._study.inputs)

    def steps(self, trial: Trial, rows: pa.Table) -> Iterator[pa.Table]:
        return map(step_table.step_table, self._tracer.traces(trial, rows))

    def timeline(self, trial: Trial, row: pa.Table, kind: str, for_page: bool = False) -> bytes:
        from aces_gym.study.report.cage2.timeline import MAX_STEPS, timeline_file

        (trace,) = self._tracer.traces(trial, row)
        check_has_steps(trace.is_played, row)
        return timeline_file(trace, episode_title(trial, row), kind, _PAGE_STEPS if for_page else MAX_STEPS)

    def explanation(self, summary: Any) -> Explanation:
        from aces_gym.study.report.cage2.explanation import Cage2Explanation

        return Cage2Explanation(self._study, summary, self, self._tracer)
