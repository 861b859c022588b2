"""Tables for papers and spreadsheets. An agent's label or an error's text stays text in each."""

import html
import re
from dataclasses import fields
from typing import Any

from aces_gym.files.spreadsheet import csv_text
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.experiment.inputs import scenario_name
from aces_gym.study.report import method_tables, tables
from aces_gym.study.report.cells import Result
from aces_gym.study.report.marks import Marks
from aces_gym.study.report.statistics import Description, Estimate
from aces_gym.study.report.summary import Summary
from aces_gym.study.report.tables import Table

_MEASURES = [field.name for field in fields(Description) if field.name != "n"]
_FIGURES = ["completed", "failed", "missing", *_MEASURES]
_MEAN, _IQM = ("mean", "std", "ci_low", "ci_high"), ("iqm", "iqm_low", "iqm_high")
_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {character: "{" + character + "}" for character in "[]*"}  # after a line end, these would be its options
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "±": r"$\pm$", "`": r"\textasciigrave{}"}
)


def results_csv(summary: Summary) -> str:
    """A row for each cell, and one for each agent's total, whose settings are empty."""
    counters = sorted({name for total in summary.all_totals for name in total.counters})
    rows: list[list[Any]] = [["agent", "scope", *summary.inputs.settings, *_figure_names(summary)]]
    rows[0] += [f"counter_{name}" for name in counters]
    for total in summary.all_totals:
        for one in (*(summary.cells[total.agent, game] for game in summary.inputs.games), total):
            row = [one.agent, *_scope(one.game, summary), *_figures(one, summary)]
            rows.append([*row, *map(one.counters.get, counters)])
    return _csv(rows, summary.marks)


def networks_csv(summary: Summary) -> str:
    """A row for each agent and game on each network."""
    assert summary.networks
    header = ["agent", "network", "scenario", "hosts", *summary.inputs.settings, *_figure_names(summary), "stake"]
    rows: list[list[Any]] = [header]
    for agent in (total.agent for total in summary.all_totals):
        for network in summary.networks.played:
            for game in network.games:
                row = [agent, network.title, scenario_name(network.digest), network.hosts, *_scope(game, summary)[1:]]
                cell = summary.networks.cells[agent, network.digest, game]
                rows.append([*row, *_figures(cell, summary), network.stake(game)])
    return _csv(rows, summary.marks)


def paired_csv(summary: Summary) -> str:
    measures = [field.name for field in fields(Estimate)]
    rows: list[list[Any]] = [["agent", "other", "scope", *summary.inputs.settings, "unpaired", *measures]]
    for pair in summary.differences:
        values = [getattr(pair.score, name, None) for name in measures]
        rows.append([pair.agent, pair.other, *_scope(pair.game, summary), pair.unpaired, *values])
    return _csv(rows, summary.marks)


def methods_csv(summary: Summary) -> str:
    """A row for each method's total, and one for each point of its learning curve."""
    rows: list[list[Any]] = [["method", "side", "scope", "steps", "trainings", "unscored", *_MEAN, *_IQM]]
    for contest in summary.contests:
        for method in (one for one in contest.methods if one.is_stated):
            iqm = [method.iqm.value, *(method.iqm.interval or [None] * 2)] if method.iqm else [None] * 3
            points = [("total", None, method.score), *(("curve", *point) for point in method.curve.items())]
            for scope, steps, score in points:
                row = [method.name, contest.side, scope, steps, len(method.trainings)]
                row += [method.unscored if steps is None else None, *(getattr(score, name, None) for name in _MEAN)]
                rows.append(row + (iqm if steps is None else [None] * 3))
    return _csv(rows, summary.marks)


def chances_csv(summary: Summary) -> str:
    rows: list[list[Any]] = [["method", "other", "side", "probability", "ci_low", "ci_high"]]
    for contest in summary.contests:
        for names, (chance, interval) in contest.chances.items():
            rows.append([*names, contest.side, chance, *(interval or [None] * 2)])
    return _csv(rows, summary.marks)


def markdown(summary: Summary) -> str:
    lines = [f"# {_markdown_text(summary.inputs.name)}", ""]
    lines += [_markdown_text(note) + "\n" for note in summary.game_notes]
    for table in (one.marked(summary.marks) for one in _exported(summary)):
        rule = ["---" if column < table.text_columns else "---:" for column in range(len(table.header))]
        header, *rows = ([_markdown_text(text) for text in row] for row in (table.header, *table.rows))
        lines += [f"## {table.title}", "", *("| " + " | ".join(row) + " |" for row in (header, rule, *rows)), ""]
    lines += [_markdown_text(remark) + "\n" for remark in summary.remarks]
    return "\n".join([*lines, summary.leaderboard.note, ""])


def latex(summary: Summary) -> str:
    return _latex(summary, _exported(summary))


def methods_latex(summary: Summary) -> str:
    """The main table alone, for a paper to input."""
    return _latex(summary, list(map(method_tables.totals, summary.contests)))


def by_attacker_latex(summary: Summary) -> str:
    return _latex(summary, [method_tables.by_attacker(summary)])


def _latex(summary: Summary, shown: list[Table]) -> str:
    lines = [
        r"% Needs \usepackage{booktabs,graphicx}",
        *(f"% {note}" for note in (*summary.game_notes, *summary.remarks, summary.leaderboard.note)),
    ]
    for table in (one.marked(summary.marks) for one in shown):
        alignment = "l" * table.text_columns + "r" * (len(table.header) - table.text_columns)
        header, *rows = (" & ".join(map(_latex_text, row)) + r" \\" for row in (table.header, *table.rows))
        lines += ["", r"\begin{table}", r"\centering", rf"\caption{{{_latex_text(table.title)}}}"]
        lines += [r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"]
        lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        lines += [r"\end{tabular}}", r"\end{table}"]
    return "\n".join([*lines, ""])


def _exported(summary: Summary) -> list[Table]:
    """The tables for Markdown and LaTeX. With methods, those of each agent or pair would fill pages."""
    makers = [method_tables.trainings] if summary.methods else [tables.means, tables.ranking]
    makers += [tables.matrix, tables.shares, tables.worst_networks]
    if not summary.methods:
        makers.append(tables.paired)
    makers += [tables.leaderboard, tables.counters, tables.failures]
    return [*method_tables.leading(summary), *(table for make in makers if (table := make(summary)).rows)]


def _figure_names(summary: Summary) -> list[str]:
    return [*_FIGURES, *summary.inputs.challenge.parts]


def _figures(result: Result, summary: Summary) -> list[Any]:
    measures = [getattr(result.score, name, None) for name in _MEASURES]
    parts = map(result.parts.get, summary.inputs.challenge.parts)
    return [result.completed, result.failed, result.missing, *measures, *parts]


def _scope(game: GameSettings | None, summary: Summary) -> list[Any]:
    return ["cell" if game else "total", *(getattr(game, name, None) for name in summary.inputs.settings)]


def _csv(rows: list[list[Any]], marks: Marks) -> str:
    """The rows as CSV."""
    if marks.keys:
        named = (_marked(dict(zip(rows[0], row, strict=True)), marks) for row in rows[1:])
        rows = [[*row, last] for row, last in zip(rows, ["reads_true_state", *named], strict=True)]
    return csv_text(rows)


def _marked(row: dict[str, Any], marks: Marks) -> str:
    sides = dict.fromkeys(("agent", "method", "other"), row.get("side", "blue")) | {"red": "red"}
    return "; ".join(row[column] for column, side in sides.items() if (row.get(column), side) in marks.names)


def _markdown_text(text: str) -> str:
    inside_a_word = r"(?<=[A-Za-z0-9])_(?=[A-Za-z0-9])"  # where an underscore means nothing
    return re.sub(rf"(?!{inside_a_word})[\\`*_\[\]|~$#]", r"\\\g<0>", html.escape(text, quote=False))


def _latex_text(text: str) -> str:
    escaped = re.sub(r"-(?=-)", "-{}", text.translate(_LATEX))
    return re.sub(r"(?<![^ (])-(?=[0-9])", "$-$", escaped)
