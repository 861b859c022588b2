"""The summary in a terminal. Everything is printed as ``Text``, so that no label is read as markup."""

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from aces_gym.study.redaction import printable
from aces_gym.study.report import tables
from aces_gym.study.report.tables import Table
from aces_gym.study.summary import Summary

_PIPE_WIDTH = 160


def print_summary(summary: Summary) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    for table in _fitted_means(summary, console.width):
        _print(console, table, bold_last=True)
    for table in (tables.leaderboard(summary), tables.counters(summary), tables.failures(summary)):
        if table.rows:
            _print(console, table)
    console.print(Text(summary.leaderboard.note), soft_wrap=True)


def _fitted_means(summary: Summary, width: int) -> list[Table]:
    """As many agents side by side as fit, so that no number is cut or folded."""
    groups: list[list[str]] = []
    for agent in summary.agents:
        if groups and _width(tables.means(summary, [*groups[-1], agent])) <= width:
            groups[-1].append(agent)
        else:
            groups.append([agent])
    return [tables.means(summary, group) for group in groups]


def _width(table: Table) -> int:
    return sum(max(map(len, column)) + 2 for column in zip(table.header, *table.rows, strict=True)) - 2


def _print(console: Console, table: Table, bold_last: bool = False) -> None:
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for place, name in enumerate(table.header):
        shown.add_column(Text(name), justify="left" if place < table.text_columns else "right", overflow="fold")
    for row in table.rows:
        shown.add_row(*(Text(printable(text)) for text in row), style="bold" * (bold_last and row is table.rows[-1]))
    console.print(Text(table.title, "bold"), shown, "", sep="\n")
