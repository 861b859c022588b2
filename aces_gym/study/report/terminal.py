"""The summary in a terminal. Everything is printed as ``Text``, so that no label is read as markup."""

from typing import TextIO

import rich.box
import rich.table
from rich.console import Console
from rich.text import Text

from aces_gym.files.redaction import printable
from aces_gym.study.report.overview import main_tables
from aces_gym.study.report.summary import Summary
from aces_gym.study.report.tables import Table

_PIPE_WIDTH = 160


def print_summary(summary: Summary, file: TextIO | None = None) -> None:
    console = Console(highlight=False, file=file, force_jupyter=False, force_terminal=False if file else None)
    if not console.is_terminal:
        console.width = _PIPE_WIDTH
    if summary.game_notes:
        console.print(Text("\n".join([*map(printable, summary.game_notes), ""])), soft_wrap=True)
    for table in main_tables(summary):
        console.print(Text(table.title, "bold"))
        for part in _fitted(table.marked(summary.marks), console.width):
            _print(console, part)
    for note in (*summary.remarks, summary.leaderboard.note):
        console.print(Text(printable(note)), soft_wrap=True)


def _fitted(table: Table, width: int) -> list[Table]:
    """The table in parts, each with the text columns and as many others as fit, so that no number is folded."""
    parts: list[list[int]] = []
    for column in range(table.text_columns, len(table.header)):
        if parts and _width(table.only([*parts[-1], column])) <= width:
            parts[-1].append(column)
        else:
            parts.append([*range(table.text_columns), column])
    return list(map(table.only, parts))


def _width(table: Table) -> int:
    return sum(max(map(len, column)) + 2 for column in zip(table.header, *table.rows, strict=True)) - 2


def _print(console: Console, table: Table) -> None:
    shown = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    for index, name in enumerate(table.header):
        if index < table.text_columns:
            shown.add_column(Text(name), overflow="fold")
        else:
            width = max(len(row[index]) for row in table.rows)
            shown.add_column(Text(name), justify="right", overflow="fold", min_width=width)
    for row in table.rows:
        style = "bold" if table.ends_in_total and row is table.rows[-1] else ""
        shown.add_row(*(Text(printable(text)) for text in row), style=style)
    console.print(shown, "", sep="\n")
