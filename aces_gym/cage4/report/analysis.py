"""CAGE-4's ``Analysis``. Matplotlib is imported only to draw."""

from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from aces_gym.cage4.moves import MoveRoute
from aces_gym.cage4.report import step_table
from aces_gym.cage4.report.trace import traces
from aces_gym.cage4.scenario import Settings
from aces_gym.study.report.analysis import Analysis, Explanation, check_has_steps, episode_title
from aces_gym.study.report.leaderboard import Entry, Leaderboard, not_comparable
from aces_gym.study.results.study import Study
from aces_gym.study.results.trials import Trial

FIFTH_PLACE = -193.68  # the best figure that we could check
_PUBLISHED = [Entry("Cybermonic (fifth place)", [FIFTH_PLACE], None, None)]
_NOTE = "The published entry played the same game, on other seeds, 100 times. Neither score counts the last step."


class Cage4Analysis(Analysis):
    step_schema = step_table.SCHEMA

    def __init__(self, study: Study, engine: str) -> None:
        self._study, self._route = study, MoveRoute(engine)

    def leaderboard(self) -> Leaderboard:
        if (game := Settings()) in self._study.inputs.games:
            return Leaderboard(_NOTE, [game], published=_PUBLISHED)
        return not_comparable([f"it has {game.steps} steps against {game.red}"])

    def steps(self, trial: Trial, rows: pa.Table) -> Iterator[pa.Table]:
        return map(step_table.step_table, traces(self._route, trial.settings, rows))

    def timeline(self, trial: Trial, row: pa.Table, kind: str, for_page: bool = False) -> bytes:
        from aces_gym.cage4.report.timeline import timeline_file

        (trace,) = traces(self._route, trial.settings, row)
        check_has_steps(trace.is_played, row)
        return timeline_file(trace, episode_title(trial, row), kind)

    def explanation(self, summary: Any) -> Explanation:
        from aces_gym.cage4.report.explanation import Cage4Explanation

        return Cage4Explanation(self._study, summary, self, self._route)
