"""One episode as a picture: hosts against time, with red's access, both sides' actions, blue's view and the loss."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from aces_gym.engines.protocol import RedVerb
from aces_gym.envs.render.scene import part, subnets_in_order
from aces_gym.envs.render.style import BLUE, INK, LINE, MUTED, PANEL, RED
from aces_gym.study.report import canvas
from aces_gym.study.report.cage2.trace import NOTHING, PARTS, Array, BlueResult, BlueVerb, Trace
from aces_gym.study.report.canvas import Legend
from aces_gym.study.report.figures import PART_COLOURS

MAX_STEPS = 1_000
MAX_HOSTS = 30  # with a row of their own
_ROW, _STEP, _LOSS = 2.7, 0.6, 6  # in ems: a host's height, a step's least width, and the height of the losses
_RED_LANE, _BLUE_LANE, _VIEW_LANE = 0.2, 0.52, 0.84  # from the top of a row
_ACCESS = {"red is a user": "#fde8bd", "red is root or SYSTEM": "#f7bcb2", "service down": "#e58b84"}
_RED_MARKS = {RedVerb.SCAN: "o", RedVerb.EXPLOIT: "v", RedVerb.ESCALATE: "^", RedVerb.IMPACT: "s"}
_BLUE_MARKS = {BlueVerb.ANALYSE: "o", BlueVerb.REMOVE: "D", BlueVerb.RESTORE: "s", BlueVerb.DECOY: "^"}
_WORKED = (BlueResult.FOUND_MALWARE, BlueResult.PLACED, BlueResult.EVICTED_RED)
_SHOWN = "#3d3d3d"
Style = dict[str, Any]


def timeline_file(trace: Trace, title: str, kind: str, most_steps: int) -> bytes:
    """The trace's first episode, in one of ``canvas.FORMATS``. A long one is drawn wider."""
    steps = min(int(trace.is_played[:, 0].sum()), most_steps)
    if steps < trace.is_played[:, 0].sum():
        title += f"\nThe first {steps:,} steps are shown."
    width = max(canvas.PAGE["figure.figsize"][0], (steps * _STEP + 22) * 8 / 72)
    size = canvas.PAGE | {"figure.figsize": (width, 1), "font.size": 8}
    return canvas.files(lambda: _draw(trace, title, steps), size, kind)[kind]


def _draw(trace: Trace, title: str, steps: int) -> Figure:
    losses = trace.host_losses.sum(axis=0) / 10
    shown = _shown_hosts(trace, losses, steps)
    others = len(losses) - len(shown)
    rows = np.full(len(losses), len(shown) + 1)  # after the sweeps' row, and the last is for all the others
    rows[shown] = np.arange(len(shown)) + 1
    names = [
        "red's sweeps",
        *(_name(trace, host) for host in shown),
        *([f"{others:,} other hosts"] if others > 0 else []),
    ]
    title = "\n".join(canvas.wrapped(line, canvas.page_width() - 2) for line in title.splitlines())

    left, right, top, bottom = canvas.text_width(names) + 1.5, 5.5, 2.2 + 1.3 * len(title.splitlines()), _LOSS + 12.5
    figure, (axes,) = canvas.panels(1, 1, _ROW * len(names), (left, right, top, bottom))
    width, height = figure.get_size_inches() / canvas.em()
    figure.text(0.5 / width, 1 - 0.5 / height, title, va="top", weight="bold", color=INK)
    axes.set(xlim=(0.5, steps + 0.5), ylim=(len(names), 0))
    axes.set_axis_off()
    _draw_rows(axes, trace, names, shown, np.bincount(rows, losses, len(names)))
    legends = [
        _draw_access(axes, trace, rows, steps) + _draw_view(axes, trace, rows, steps),
        _draw_red(axes, trace, rows, steps) + _draw_blue(axes, trace, rows, steps),
    ]
    below = figure.add_axes((left / width, 11.5 / height, 1 - (left + right) / width, _LOSS / height))
    legends.append(_draw_losses(below, trace, steps))
    for line, legend in enumerate(legends):
        labels, handles = zip(*legend, strict=True)
        corner = (0.5 / width, (5.2 - 2.2 * line) / height)
        figure.legend(
            handles, labels, loc=corner, ncols=len(labels), handlelength=1, handletextpad=0.4, columnspacing=1
        )
    return figure


def _shown_hosts(trace: Trace, losses: Array, steps: int) -> list[int]:
    """Those that cost most, and then those on which most happens, in the order of an attack."""
    scenario, count = trace.scenario, len(losses)
    named = (hosts[:steps, 0] for hosts in (trace.red_hosts, trace.blue_hosts))
    by_red, by_blue = (np.bincount(hosts[hosts != NOTHING], minlength=count) for hosts in named)
    held = (trace.access[: steps + 1, 0] > 0).sum(axis=0)
    ranked = np.lexsort([-by_blue, -by_red, -held, -losses.round(1)]).tolist()
    activity = by_red + by_blue + held
    chosen = ranked if count <= MAX_HOSTS // 2 else [one for one in ranked if activity[one]][:MAX_HOSTS]
    order = [scenario.host_names.index(name) for subnet in subnets_in_order(scenario) for name in subnet.hosts]
    return [host for host in order if host in chosen]


def _name(trace: Trace, host: int) -> str:
    name = trace.scenario.host_names[host]
    return canvas.short(name, 24) + (f" ({role})" if (role := part(trace.scenario, name)) else "")


def _draw_rows(axes: Axes, trace: Trace, names: list[str], shown: list[int], losses: Array) -> None:
    """Label each row with its host and that host's loss. A darker line parts the subnets."""
    subnet_of = {name: subnet.name for subnet in trace.scenario.subnets for name in subnet.hosts}
    subnets = ["", *(subnet_of[trace.scenario.host_names[host]] for host in shown), "", ""]
    colours = [PANEL if subnets[row] == subnets[row + 1] else LINE for row in range(len(names))]
    axes.hlines(np.arange(len(names)) + 1, *axes.get_xlim(), colours, linewidth=0.8, clip_on=False)
    beside, gap = axes.get_yaxis_transform(), 0.6 / (axes.get_position().width * canvas.page_width())
    for row, (name, loss) in enumerate(zip(names, losses, strict=False)):
        ink = INK if 0 < row <= len(shown) else MUTED
        axes.text(-gap, row + 0.5, name, transform=beside, ha="right", va="center_baseline", color=ink)
        if text := f"{-loss:,.1f}" if loss else "" if row else "loss":
            axes.text(1 + gap, row + 0.5, text, transform=beside, va="center_baseline", color=ink)


def _draw_access(axes: Axes, trace: Trace, rows: Array, steps: int) -> Legend:
    access, stopped = trace.access[1 : steps + 1, 0], trace.stopped[1 : steps + 1, 0]
    for holds, colour in zip((access == 1, access == 2, stopped), _ACCESS.values(), strict=True):
        _draw_spans(axes, holds & trace.is_played[:steps], rows, 0.03, 0.97, colour)
    return [(label, Patch(color=colour)) for label, colour in _ACCESS.items()]


def _draw_view(axes: Axes, trace: Trace, rows: Array, steps: int) -> Legend:
    bits = trace.bits[:steps, 0] * trace.is_played[:steps, :, None]
    _draw_spans(axes, bits[..., 3] > 0, rows, _VIEW_LANE - 0.025, _VIEW_LANE + 0.025, _SHOWN)
    legend: Legend = [("blue is shown: a compromise", Line2D([], [], color=_SHOWN, linewidth=1.2))]
    marks: list[tuple[str, Array, Style]] = [
        ("a scan", bits[..., 0] > bits[..., 1], {"marker": ".", "markersize": 3, "color": _SHOWN}),
        ("an exploit", bits[..., 1] > 0, {"marker": "|", "markersize": 5.5, "markeredgewidth": 1.6, "color": _SHOWN}),
    ]
    for label, is_shown, style in marks:
        when, hosts = np.nonzero(is_shown)
        legend.append((label, _marks(axes, when, rows[hosts] + _VIEW_LANE, style)))
    (when,) = np.nonzero(trace.missed[:steps, 0])
    ring = {"marker": "o", "markersize": 11, "markerfacecolor": "none", "markeredgewidth": 1.1, "color": INK}
    return [
        *legend,
        (" a break-in not shown as one", _marks(axes, when, rows[trace.red_hosts[when, 0]] + _RED_LANE, ring)),
    ]


def _draw_red(axes: Axes, trace: Trace, rows: Array, steps: int) -> Legend:
    verbs, worked = (
        trace.status["red_verb"][:steps, 0] * trace.is_played[:steps, 0],
        trace.status["red_succeeded"][:steps, 0],
    )
    heights = np.where(verbs == RedVerb.SWEEP, 0.5, rows[trace.red_hosts[:steps, 0]] + _RED_LANE)
    _draw_actions(axes, verbs == RedVerb.SWEEP, worked, heights, {"marker": "o", "color": RED})
    return [
        (
            _label("red", verb, _RED_MARKS),
            _draw_actions(axes, verbs == verb, worked, heights, {"marker": mark, "color": RED}),
        )
        for verb, mark in _RED_MARKS.items()
    ]


def _draw_blue(axes: Axes, trace: Trace, rows: Array, steps: int) -> Legend:
    verbs, results = trace.blue_verbs[:steps, 0], trace.blue_results[:steps, 0]
    heights, worked = rows[trace.blue_hosts[:steps, 0]] + _BLUE_LANE, np.isin(results, _WORKED)
    legend: Legend = [
        (
            _label("blue", verb, _BLUE_MARKS),
            _draw_actions(axes, verbs == verb, worked, heights, {"marker": mark, "color": BLUE}),
        )
        for verb, mark in _BLUE_MARKS.items()
    ]
    for label, result, mark in (("restoring", BlueResult.RESTORE_UNDER_WAY, "_"), ("invalid", BlueResult.INVALID, "x")):
        if len(when := np.flatnonzero(results == result)):
            legend.append((label, _marks(axes, when, heights[when], {"marker": mark, "color": BLUE})))
    hollow = Line2D([], [], linestyle="", marker="s", markersize=4.5, markerfacecolor="white", color=MUTED)
    return [*legend, ("hollow: failed, or found nothing", hollow)]


def _draw_losses(axes: Axes, trace: Trace, steps: int) -> Legend:
    tops = trace.losses[:, :steps, 0].cumsum(axis=0) / 10
    for top, colour in reversed(list(zip(tops, PART_COLOURS, strict=False))):
        axes.stairs(top, np.arange(steps + 1) + 0.5, fill=True, color=colour)
    axes.set(xlim=(0.5, steps + 0.5), ylim=(0, max(tops.max(), 1)), xlabel="step", ylabel="loss")
    axes.xaxis.set_major_locator(MaxNLocator(max(steps // 20, 10), integer=True, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_locator(MaxNLocator(2, steps=[1, 2, 5, 10]))
    totals = -trace.losses[:, :, 0].sum(axis=1) / 10
    labels = (f"{name.replace('_', ' ')} {total:z,.1f}" for name, total in zip(PARTS, totals, strict=True))
    return [(label, Patch(color=colour)) for label, colour in zip(labels, PART_COLOURS, strict=False)]


def _label(side: str, verb: Any, verbs: dict[Any, str]) -> str:
    return f"{side}: {verb.name.lower()}" if verb == next(iter(verbs)) else str(verb.name.lower())


def _draw_actions(axes: Axes, chosen: Array, worked: Array, heights: Array, style: Style) -> Line2D:
    if len(failed := np.flatnonzero(chosen & ~worked)):
        _marks(axes, failed, heights[failed], style | {"markerfacecolor": "white"})
    return _marks(axes, np.flatnonzero(chosen & worked), heights[chosen & worked], style)


def _marks(axes: Axes, steps: Array, heights: Array, style: Style) -> Line2D:
    usual: Style = {"linestyle": "", "markersize": 3.6 if style["marker"] == "D" else 4.5, "markeredgewidth": 0.7}
    line = Line2D(steps + 1, heights, clip_on=False, **usual | style)
    axes.add_artist(line)
    return line


def _draw_spans(axes: Axes, holds: Array, rows: Array, top: float, bottom: float, colour: str) -> None:
    """Fill each run of steps in which something ``holds`` of a host."""
    hosts, edges = np.nonzero(np.diff(holds.T, prepend=False, append=False))
    boxes = [
        [(first, row + top), (last, row + top), (last, row + bottom), (first, row + bottom)]
        for row, first, last in zip(rows[hosts[::2]], edges[::2] + 0.5, edges[1::2] + 0.5, strict=True)
    ]
    axes.add_collection(PolyCollection(boxes, facecolors=colour, linewidths=0), autolim=False)
