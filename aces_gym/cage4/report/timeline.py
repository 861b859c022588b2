"""One episode as a picture: each zone's hosts against time, with red's access, blue's answers and the loss."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from aces_gym.cage4.actions import DECOY, RED_IMPACT, REMOVE, RESTORE
from aces_gym.cage4.report.losses import PHASE_NAMES
from aces_gym.cage4.report.trace import ZONE_NAMES, Trace
from aces_gym.cage4.scenario import PARTS, SLOTS
from aces_gym.envs.render.style import BLUE, INK, LINE, MUTED, RED
from aces_gym.study.report import canvas
from aces_gym.study.report.canvas import Legend
from aces_gym.study.report.figures import PART_COLOURS

_ROW, _LOSS = 0.55, 6  # in ems: the height of a host, and of the losses
_ACCESS = {"red is a user": "#fde8bd", "red is root": "#f7bcb2"}
_BLUE_MARKS = {"restore": (RESTORE, "s"), "remove": (REMOVE, "D"), "decoy": (DECOY, "^")}


def timeline_file(trace: Trace, title: str, kind: str) -> bytes:
    """The trace's only episode, in one of ``canvas.FORMATS``."""
    return canvas.files(lambda: _draw(trace, title), canvas.PAGE | {"font.size": 8}, kind)[kind]


def _draw(trace: Trace, title: str) -> Figure:
    title = "\n".join(canvas.wrapped(line, canvas.page_width() - 2) for line in title.splitlines())
    left, right, top, bottom = canvas.text_width(ZONE_NAMES) + 1.5, 5.5, 3.6 + 1.3 * len(title.splitlines()), _LOSS + 10
    figure, (axes,) = canvas.panels(1, 1, _ROW * trace.exists.sum(), (left, right, top, bottom))
    width, height = figure.get_size_inches() / canvas.em()
    figure.text(0.5 / width, 1 - 0.5 / height, title, va="top", weight="bold", color=INK)
    below = figure.add_axes((left / width, 9 / height, 1 - (left + right) / width, _LOSS / height))
    legends = [_draw_access(axes, trace) + _draw_actions(axes, trace), _draw_losses(below, trace)]
    _draw_zones_and_phases(axes, trace)
    for line, legend in enumerate(legends):
        labels, handles = zip(*legend, strict=True)
        corner = (0.5 / width, (2.8 - 2.2 * line) / height)
        figure.legend(handles, labels, loc=corner, ncols=len(labels), handlelength=1, columnspacing=1)
    return figure


def _draw_access(axes: Axes, trace: Trace) -> Legend:
    access = trace.access[1:, 0, trace.exists[0]].T
    colours = np.array([to_rgb(colour) for colour in ("white", *_ACCESS.values())])
    extent = (0.5, access.shape[1] + 0.5, len(access), 0)
    axes.imshow(colours[access], aspect="auto", interpolation="none", extent=extent)
    axes.set(xlim=extent[:2], ylim=extent[2:])
    axes.set_axis_off()
    return [(label, Patch(color=colour)) for label, colour in _ACCESS.items()]


def _draw_actions(axes: Axes, trace: Trace) -> Legend:
    """Mark each action in the step in which it takes effect."""
    rows, legend = trace.exists[0].cumsum() - 0.5, Legend()
    marks = [("impact", trace.red, RED_IMPACT, "|", RED)]
    marks += [(name, trace.blue, verb, marker, BLUE) for name, (verb, marker) in _BLUE_MARKS.items()]
    for name, players, verb, marker, colour in marks:
        steps, _, hosts = trace.effects(players, verb)
        (line,) = axes.plot(steps + 1, rows[hosts], marker, color=colour, markersize=2.6, markeredgewidth=0.7)
        legend.append((name, line))
    return legend


def _draw_zones_and_phases(axes: Axes, trace: Trace) -> None:
    """Name each zone with its loss, and each phase. A zone's servers come first."""
    ends, losses = trace.exists[0].reshape(-1, SLOTS).sum(axis=1).cumsum(), trace.losses.sum(axis=(0, 1, 3))
    axes.hlines([0, *ends], *axes.get_xlim(), LINE, linewidth=0.8, clip_on=False)
    beside = axes.get_yaxis_transform()
    for name, middle, loss in zip(ZONE_NAMES, (ends + np.append(0, ends[:-1])) / 2, losses.tolist(), strict=True):
        axes.text(-0.008, middle, name, transform=beside, ha="right", va="center_baseline", color=INK)
        axes.text(1.008, middle, f"{-loss:,}", transform=beside, va="center_baseline", color=INK)
    axes.text(1.008, -1, "loss", transform=beside, color=MUTED)
    for phase in np.unique(trace.phases).tolist():
        steps = np.flatnonzero(trace.phases == phase) + 1
        axes.text(steps.mean(), -1, PHASE_NAMES[phase], ha="center", color=MUTED)
        axes.axvline(steps[0] - 0.5, color=LINE, linewidth=0.8)


def _draw_losses(axes: Axes, trace: Trace) -> Legend:
    by_part = trace.losses[:, 0].sum(axis=1).T
    tops, steps = by_part.cumsum(axis=0), by_part.shape[1]
    for top, colour in reversed(list(zip(tops, PART_COLOURS, strict=True))):
        axes.stairs(top, np.arange(steps + 1) + 0.5, fill=True, color=colour)
    axes.set(xlim=(0.5, steps + 0.5), ylim=(0, max(tops.max(), 1)), xlabel="step", ylabel="loss")
    axes.xaxis.set_major_locator(MaxNLocator(10, integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(2, steps=[1, 2, 5, 10]))
    totals = zip(PARTS, by_part.sum(axis=1).tolist(), PART_COLOURS, strict=True)
    return [(f"{name.replace('_', ' ')} {-total:,}", Patch(color=colour)) for name, total, colour in totals]
