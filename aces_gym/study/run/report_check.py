"""Checks a result folder's summary, tables and report against its rows.

Figures are always worked out again. A later release may add some and reword the pages, so a page from another release
is checked by its checksum alone.
"""

import base64
import csv
import hashlib
import itertools
import json
import math
import re
from collections.abc import Iterator
from typing import Any

from aces_gym.study.report.writing import Report, edition, tables_of
from aces_gym.study.results.folder import FIGURES, REPORT, SUMMARY, ResultFolder

_ANEW = "`aces-gym report` writes it anew"


def is_our_edition(folder: ResultFolder) -> bool:
    return _stored_summary(folder)[0].get("edition") == edition()


def report_problems(folder: ResultFolder) -> Iterator[str]:
    (stored, checksums), report, is_ours = _stored_summary(folder), Report(folder), is_our_edition(folder)
    summary = report.summary
    fresh = json.loads(json.dumps(summary.document()))
    for document in (stored, fresh):
        for key in ("edition", "files", "unscored_calls"):  # a run that was stopped may have added to the last
            document.pop(key, None)
        if isinstance(document.get("leaderboard"), dict):
            document["leaderboard"].pop("note", None)  # which is prose
    for key in fresh | stored if is_ours else stored:
        if path := next(_disagreements(stored.get(key), fresh.get(key), key, is_ours), None):
            yield f"{folder.path / SUMMARY}: {path} does not follow from the rows; {_ANEW}"

    tables = {name: export for name, export in tables_of(summary).items() if is_ours or name in checksums}
    drawn = [name for name in checksums if re.fullmatch(rf"{FIGURES}/\w+\.\w+", name)]  # they vary with Matplotlib
    for name in (REPORT, *tables, *drawn):
        if hashlib.sha256(folder.read(name)).hexdigest() != checksums.get(name):
            yield f"{folder.path / name}: it doesn't match its checksum in {SUMMARY}; {_ANEW}"
    figures = {name: export(summary) for name, export in tables.items() if name.endswith(".csv")}
    for name, text in (report.texts() if is_ours else figures).items():
        parse = _records if name in figures else _lines
        pairs = itertools.zip_longest(parse(folder.read(name).decode(errors="replace")), parse(text))
        for number, (old, new) in enumerate(pairs, 2 if name in figures else 1):
            if next(_disagreements(old, new, name, is_ours), None):
                yield f"{folder.path / name}: line {number} does not follow from the rows; {_ANEW}"
                break


def _stored_summary(folder: ResultFolder) -> tuple[dict[str, Any], dict[str, str]]:
    return folder.load(SUMMARY, lambda content: ((document := json.loads(content)), dict(document["files"])))


def _records(text: str) -> list[dict[str, Any]]:
    """A CSV file's rows, by the names of their columns."""
    rows = csv.DictReader(text.splitlines(), restkey="", restval="")
    return [{name: _lines(str(value)) for name, value in row.items()} for row in rows]


def _lines(text: str) -> list[list[Any]]:
    """Split each line into words and decimal numbers. Of a picture only the labels count, as its drawing varies."""

    def labels(picture: re.Match[str]) -> str:
        svg = base64.b64decode(picture[1] + "==").decode(errors="replace")
        return repr(re.findall(r">([^<]*)</text>", re.sub(r'<g id="xtick_.*?</text>', "", svg, flags=re.DOTALL)))

    text = re.sub(r"(?<=data:image/png;base64,)[A-Za-z0-9+/=]*", "", text)
    text = re.sub(r"(?<=data:image/svg\+xml;base64,)((?:[A-Za-z0-9+/]{4})+(?:[A-Za-z0-9+/]{2,3})?)=*", labels, text)
    parts = (re.split(r"([0-9]+\.[0-9]+)", line) for line in text.splitlines())
    return [[float(part) if index % 2 else part for index, part in enumerate(line)] for line in parts]


def _disagreements(stored: Any, fresh: Any, path: str, needs_all_keys: bool) -> Iterator[str]:
    if isinstance(stored, dict) and isinstance(fresh, dict):
        for key in fresh | stored if needs_all_keys else stored:
            if key in stored and key in fresh:
                yield from _disagreements(stored[key], fresh[key], f"{path}.{key}", needs_all_keys)
            else:
                yield f"{path}.{key}"
    elif isinstance(stored, list) and isinstance(fresh, list) and len(stored) == len(fresh):
        for index, (old, new) in enumerate(zip(stored, fresh, strict=True)):
            yield from _disagreements(old, new, f"{path}.{index}", needs_all_keys)
    elif isinstance(stored, float) and isinstance(fresh, float):
        if not math.isclose(stored, fresh, rel_tol=1e-7, abs_tol=1e-7):  # SciPy's last digits change with its releases
            yield path
    elif stored != fresh:
        yield path
