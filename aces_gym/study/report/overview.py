"""The few tables that a terminal and a notebook show."""

from dataclasses import replace

from aces_gym.study.report import method_tables, tables
from aces_gym.study.report.summary import Summary
from aces_gym.study.report.tables import Table


def main_tables(summary: Summary) -> list[Table]:
    by_agent = method_tables.trainings if summary.methods else tables.means
    makers = (by_agent, _worst_cases, tables.shares, _short_leaderboard, tables.counters, tables.failures)
    return [*method_tables.leading(summary), *(table for make in makers if (table := make(summary)).rows)]


def _worst_cases(summary: Summary) -> Table:
    """Each defender's worst case, if the study has attackers of its own. The means show the rest of the matrix."""
    table = tables.matrix(summary).only(range(3))
    return replace(table, title="Each defender's worst case", rows=table.rows if summary.inputs.attackers else [])


def _short_leaderboard(summary: Summary) -> Table:
    """The leaderboard with only its totals, if there are any. The report has the cells."""
    table = tables.leaderboard(summary)
    return table.only([0, 1, len(table.header) - 1]) if summary.leaderboard.has_totals else table
