"""What people read: the report, the exported tables and the terminal's table."""

import hashlib
import json
from collections.abc import Callable
from functools import cache
from importlib.metadata import version
from pathlib import Path

from aces_gym.study.report import exports
from aces_gym.study.report.page import report_page
from aces_gym.study.report.summary import Summary
from aces_gym.study.results.crosscheck import stored_check
from aces_gym.study.results.folder import REPORT, SUMMARY, ResultFolder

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
    networks: Exports = {"tables/networks.csv": exports.networks_csv} if summary.networks else {}
    return _TABLES | networks | (_METHOD_TABLES if summary.contests else {})


@cache
def edition() -> str:
    """Identifies the code that words the report and the tables."""
    files = sorted(path for path in Path(__file__).parent.iterdir() if path.suffix in (".py", ".jinja"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in files))
    return f"{version('aces-gym')} sha256:{digest.hexdigest()[:16]}"


def report_files(folder: ResultFolder, summary: Summary) -> dict[str, str]:
    page = report_page(summary, folder.scenario, stored_check(folder))
    return {REPORT: page} | {name: export(summary) for name, export in tables_of(summary).items()}


def write_report(folder: ResultFolder) -> Summary:
    """Write the report and the tables, and last ``summary.json``, which has their checksums."""
    summary = Summary(folder)
    texts = report_files(folder, summary)
    for name, text in texts.items():
        folder.write(name, text.encode())
    checksums = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}
    document = summary.document() | {"edition": edition(), "files": checksums}
    folder.write(SUMMARY, json.dumps(document, indent=1).encode() + b"\n")
    return summary
