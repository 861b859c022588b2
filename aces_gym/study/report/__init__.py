"""What people read: the report, the exported tables and the terminal's table."""

import hashlib
import json

from aces_gym.study.folder import REPORT, SUMMARY, ResultFolder
from aces_gym.study.proof import stored_proof
from aces_gym.study.report import exports
from aces_gym.study.report.page import report_page
from aces_gym.study.summary import Summary, summarise


def write_report(folder: ResultFolder) -> Summary:
    """Write the report and the tables, and last ``summary.json``, which has their checksums."""
    summary = summarise(folder)
    texts = {
        REPORT: report_page(summary, folder.scenario, stored_proof(folder)),
        "tables/results.csv": exports.results_csv(summary),
        "tables/paired.csv": exports.paired_csv(summary),
        "tables/results.md": exports.markdown(summary),
        "tables/results.tex": exports.latex(summary),
    }
    for name, text in texts.items():
        folder.write(name, text.encode())
    checksums = {name: hashlib.sha256(text.encode()).hexdigest() for name, text in texts.items()}
    folder.write(SUMMARY, json.dumps(summary.document() | {"files": checksums}, indent=1).encode() + b"\n")
    return summary
