"""Writes a folder's report, tables, figures and summary."""

import hashlib
import json
import sys
from collections.abc import Callable
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from typing import Any

from aces_gym.files.redaction import printable
from aces_gym.study.report import canvas, exports, figures, page
from aces_gym.study.report.analysis import Explanation
from aces_gym.study.report.summary import Summary
from aces_gym.study.results.crosscheck import CrossCheck, store_check, stored_check
from aces_gym.study.results.folder import FIGURES, REPORT, SUMMARY, ResultFolder
from aces_gym.study.results.second_core import Later, SecondCore

Exports = dict[str, Callable[[Summary], str]]
_TABLES: Exports = {
    "tables/results.csv": exports.results_csv,
    "tables/paired.csv": exports.paired_csv,
    "tables/results.md": exports.markdown,
    "tables/results.tex": exports.latex,
}
_METHOD_TABLES: Exports = {
    "tables/methods.csv": exports.methods_csv,
    "tables/probabilities.csv": exports.chances_csv,
    "tables/methods.tex": exports.methods_latex,
}


def tables_of(summary: Summary) -> Exports:
    tables = _TABLES | (_METHOD_TABLES if summary.contests else {})
    if summary.networks:
        tables["tables/networks.csv"] = exports.networks_csv
    if not summary.networks or summary.networks.is_crossed:
        tables["tables/by_attacker.tex"] = exports.by_attacker_latex
    return tables


@cache
def edition() -> str:
    """Identifies the code that words the report and the tables: this package, and the games' own parts."""
    package = Path(__file__).parents[2]
    paths = [*Path(__file__).parent.rglob("*"), *package.glob("*/report/*")]
    files = sorted({path for path in paths if path.suffix in (".py", ".jinja")})
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files))
    return f"{version('aces-gym')} sha256:{digest.hexdigest()[:16]}"


class Report:
    """What is said of a folder's rows. Each part is worked out when it is first needed."""

    def __init__(self, folder: ResultFolder) -> None:
        self._folder, self.summary = folder, Summary(folder)

    @cached_property
    def explanation(self) -> Explanation:
        return self._folder.inputs.challenge.analysis(self._folder).explanation(self.summary)

    @cached_property
    def pictures(self) -> dict[str, Any]:
        return page.pictures_of(self._folder, self.summary, self.explanation)

    def texts(self) -> dict[str, str]:
        """The page and the tables, by their paths."""
        text = page.report_page(self.summary, self.pictures, stored_check(self._folder))
        return {REPORT: text} | {name: export(self.summary) for name, export in tables_of(self.summary).items()}


def paper_figures(charts: dict[str, canvas.Draw]) -> dict[str, bytes]:
    """Each chart at a column's width, by its path."""
    return {
        f"{FIGURES}/{name}.{kind}": content
        for name, draw in charts.items()
        for kind, content in canvas.files(draw, canvas.COLUMN, "pdf", "png").items()
    }


def write_report(
    folder: ResultFolder, helper: SecondCore | None = None, check: Later[CrossCheck] | None = None
) -> Summary:
    """Write the report, the tables and the figures, and last ``summary.json``, which has their checksums.

    The page waits for the ``check`` on CybORG. Meanwhile the ``helper`` draws the figures.
    """
    try:
        report, helper = Report(folder), helper or SecondCore()
        of_scores = helper.begin(paper_figures, figures.score_charts(report.summary))
        of_losses = helper.begin(paper_figures, report.explanation.charts())
        _ = report.pictures
        files = of_scores.result() | of_losses.result()
    finally:  # a difference from CybORG must be on record, even if replaying for the report fails
        if check:
            store_check(folder, check.result())
    for name in list(files):
        if (folder.path / name).exists() and canvas.MAKER.encode() not in folder.read(name):
            print(printable(f"note: {folder.path / name} is not as we drew it, so it is left alone"), file=sys.stderr)
            del files[name]
    files |= {name: text.encode() for name, text in report.texts().items()}
    for name, content in files.items():
        folder.write(name, content)
    checksums = {name: hashlib.sha256(content).hexdigest() for name, content in sorted(files.items())}
    document = report.summary.document() | {"edition": edition(), "files": checksums}
    folder.write(SUMMARY, json.dumps(document, indent=1).encode() + b"\n")
    return report.summary
