"""CSV in which a user's text stays text."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    """Text that starts like a formula gets an apostrophe, or a spreadsheet would run it."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_NONNUMERIC).writerows(
        ["'" + value if isinstance(value, str) and re.match(r"\s*[=+@-]", value) else value for value in row]
        for row in rows
    )
    return text.getvalue()
