"""The size, style and files of every chart. The same data gives the same bytes."""

import io
import math
import textwrap
import unicodedata
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from aces_gym.envs.render.style import PLAIN, font

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7a5c00", "#444444")  # colour-blind safe
MAKER = "aces-gym"  # in the metadata of each PDF and PNG
Draw = Callable[[], Figure | None]
Legend = list[tuple[str, Artist]]
PAGE: dict[str, Any] = {"figure.figsize": (9.6, 1), "font.size": 9, "savefig.dpi": 150}
COLUMN: dict[str, Any] = {"figure.figsize": (3.3, 1), "font.size": 6.5, "savefig.dpi": 300, "lines.linewidth": 1}
_STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": MAKER,
    "pdf.fonttype": 42,  # publishers refuse Type 3
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa5b1",
    "axes.axisbelow": True,
    "axes.titlesize": "medium",
    "axes.titley": 1,  # or it measures every label to place a title
    "grid.color": "#e4e7eb",
    "xtick.color": "#52606d",
    "ytick.color": "#52606d",
    "legend.frameon": False,
    "legend.borderaxespad": 0,
}
_OPTIONS: dict[str, dict[str, Any]] = {
    "svg": {"metadata": {"Date": None, "Creator": None}},
    "pdf": {"metadata": {"CreationDate": None, "Creator": MAKER}},
    "png": {"metadata": {"Software": MAKER}, "pil_kwargs": {"compress_level": 3}},
}
FORMATS = tuple(_OPTIONS)
_LINE = 1.55  # of a legend, in ems


def files(draw: Draw, size: Mapping[str, Any], *formats: str) -> dict[str, bytes]:
    """Draw a chart for the ``PAGE`` or a ``COLUMN``, and give it in each format. It is empty if there is no chart."""
    with matplotlib.style.context(["default", _STYLE, dict(size)]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if (figure := draw()) is None:
            return {}
        outputs = {name: io.BytesIO() for name in formats}
        for name, output in outputs.items():
            figure.savefig(output, format=name, **_OPTIONS[name])
        return {name: output.getvalue() for name, output in outputs.items()}


def em() -> float:
    """The font's size in inches. Margins are set in ems, since a layout engine would take longer than the drawing."""
    return float(matplotlib.rcParams["font.size"]) / 72


def page_width() -> float:
    """In ems."""
    return float(matplotlib.rcParams["figure.figsize"][0]) / em()


def is_narrow() -> bool:
    return page_width() < 50


def text_width(texts: Sequence[str]) -> float:
    """Of the longest line, in ems. A browser draws East Asian letters wider than this font's stand-in."""
    lines = [line for text in texts for line in text.splitlines()]
    wide = (sum(unicodedata.east_asian_width(letter) in "WF" for letter in line) for line in lines)
    return max(
        (font(PLAIN, 100).getlength(line) / 100 + 0.4 * more for line, more in zip(lines, wide, strict=True)), default=0
    )


def wrapped(text: str, ems: float) -> str:
    return textwrap.fill(text, max(int(len(text) * ems / max(text_width([text]), 1) * 0.97), 1))


def panels(
    count: int,
    columns: int,
    height: float,
    margins: tuple[float, float, float, float],
    legend: Sequence[tuple[str, Artist]] = (),
    gap: float = 1.5,
) -> tuple[Figure, list[Axes]]:
    """A figure of the full width, with a legend above. Each row of panels has ``margins``: left, right, top, bottom."""
    (left, right, top, bottom), width, rows = margins, page_width(), math.ceil(count / columns)
    labels = [label for label, _ in legend]
    across = max(min(int(width / (text_width(labels) + 3.6)), len(labels)), 1)
    heading = _LINE * math.ceil(len(labels) / across) + 0.6 * bool(labels)
    whole = heading + rows * (top + height + bottom)
    figure, each = Figure((width * em(), whole * em())), (width - left - right - gap * (columns - 1)) / columns
    for row, column in (divmod(index, columns) for index in range(count)):
        lowest = (rows - 1 - row) * (top + height + bottom) + bottom
        figure.add_axes(((left + column * (each + gap)) / width, lowest / whole, each / width, height / whole))
    if legend:
        handles = [handle for _, handle in legend]
        figure.legend(handles, labels, loc="upper center", ncols=across, handlelength=1.4, columnspacing=1.2)
    return figure, figure.axes


def short(label: str, most: int = 36) -> str:
    return label if len(label) <= most else f"{label[: most // 3 - 2]}…{label[-(most - most // 3 + 1) :]}"
