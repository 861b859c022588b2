"""The report's charts, as SVG. The same summary gives the same bytes."""

import io
import math
import textwrap
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import TypeVar

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator, PercentFormatter

from aces_gym.backend.sdl.variables import later_settings
from aces_gym.scenario.settings import SETTINGS, Settings
from aces_gym.study.report.cells import Result
from aces_gym.study.report.methods import Contest
from aces_gym.study.report.summary import Summary
from aces_gym.study.report.tables import game_name, with_margin
from aces_gym.study.results.rows import PARTS

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#7a5c00", "#444444")  # colour-blind safe
MAX_GAMES = 12
_PART_COLOURS = ("#35608d", "#d9822b", "#9aa5b1")
_WIDTH = 9.6
_SIZE_BANDS = 5
_LOG_RATIO = 20  # between the largest loss and the smallest, from which a sweep has a logarithmic scale
_BAND = ("ci_low", "mean", "ci_high")
_STYLE = {
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "svg.hashsalt": "aces-gym",
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#9aa5b1",
    "axes.axisbelow": True,
    "grid.color": "#e4e7eb",
    "xtick.color": "#52606d",
    "ytick.color": "#52606d",
    "legend.frameon": False,
}
Subject = TypeVar("Subject", Summary, Contest)


def svg(draw: Callable[[Subject], Figure | None], subject: Subject) -> bytes | None:
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        if (figure := draw(subject)) is None:
            return None
        output = io.BytesIO()
        figure.savefig(output, format="svg", metadata={"Date": None, "Creator": None}, bbox_inches="tight")
        return output.getvalue()


def ranking(summary: Summary) -> Figure | None:
    totals = [total for total in summary.totals if total.score]
    if not totals:
        return None
    figure, axes = _bar_chart([summary.marks.shown(total.agent) for total in totals])
    for index, total in enumerate(totals):
        assert total.score
        colour = COLOURS[min(index, len(COLOURS) - 1)]
        axes.barh(index, total.score.mean, 0.62, xerr=total.score.margin, color=colour, capsize=3, ecolor="#1f2933")
        axes.text(1.01, index, with_margin(total.score), transform=axes.get_yaxis_transform(), va="center")
    axes.set_xlabel("total score with its 95% interval (0 is perfect)")
    return figure


def methods(contest: Contest) -> Figure | None:
    scored = [(method, method.shown) for method in contest.methods if method.shown]
    if not scored:
        return None
    figure, axes = _bar_chart([contest.marks.shown(method.name, contest.side) for method, _ in scored])
    for index, (method, score) in enumerate(scored):
        colour = COLOURS[min(index, len(COLOURS) - 1)]
        axes.barh(index, 2 * (score.margin or 0), 0.5, score.mean - (score.margin or 0), color=colour, alpha=0.25)
        axes.vlines(score.mean, index - 0.33, index + 0.33, color=colour, linewidth=2)
        axes.plot(method.totals, [index] * len(method.totals), "o", color=colour, markersize=5, markeredgecolor="white")
        axes.text(1.01, index, with_margin(score), transform=axes.get_yaxis_transform(), va="center")
    axes.use_sticky_edges = False
    axes.autoscale(axis="x")
    axes.set_xlabel("total score: the trainings, their mean and its 95% interval (0 is perfect for the defender)")
    return figure


def curves(contest: Contest) -> Figure | None:
    """Learning curves, in the colours of ``methods``. If those are too few, methods with checkpoints come first."""
    first = sorted(contest.methods, key=lambda method: not method.has_checkpoints)[: len(COLOURS)]
    if not first[0].has_checkpoints:
        return None
    figure, lines, drawn = Figure((_WIDTH, 3.8)), {}, list[float]()
    axes = figure.add_axes((0.07, 0.12, 0.92, 0.87), xlabel="training steps", ylabel="total score")
    for method, colour in zip((one for one in contest.methods if one in first), COLOURS, strict=False):
        if method.has_checkpoints:
            for points in (training.points for training in method.trainings):
                axes.plot(list(points), list(points.values()), ".-", color=colour, alpha=0.45, linewidth=0.7, ms=3)
                drawn += points.values()
            figures = [[getattr(one, key, None) for one in method.curve.values()] for key in _BAND]
            low, mean, high = np.array(figures, float)
            axes.fill_between(list(method.curve), low, high, color=colour, alpha=0.18, linewidth=0)
            (lines[method.name],) = axes.plot(list(method.curve), mean, color=colour, linewidth=2.2)
            drawn += [*low, *high[high < -1]]
        elif method.score:
            lines[method.name] = axes.axhline(method.score.mean, color=colour, linestyle="--", linewidth=1.3)
            drawn.append(method.score.mean)
    known = [total for total in drawn if not math.isnan(total)] or [0]
    _log_score_axis(axes, min(known), max(known))
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid()
    names = [_short(contest.marks.shown(name, contest.side)) for name in lines]
    figure.legend(lines.values(), names, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=4)
    return figure


def losses(summary: Summary) -> Figure | None:
    totals = [total for total in summary.totals if total.score and total.score.mean]
    if not totals:
        return None
    figure, axes = _bar_chart([summary.marks.shown(total.agent) for total in totals])
    amounts = -np.array([[total.parts[part] for total in totals] for part in PARTS])
    shares = amounts / amounts.sum(axis=0)
    for index, part in enumerate(PARTS):
        left, label = shares[:index].sum(axis=0), part.replace("_", " ")
        bars = axes.barh(range(len(totals)), shares[index], 0.62, left, color=_PART_COLOURS[index], label=label)
        pairs = zip(amounts[index], shares[index], strict=True)
        texts = [f"{-amount:.1f}" if share > 0.07 else "" for amount, share in pairs]
        axes.bar_label(bars, texts, label_type="center", color="white" if index == 0 else "black")
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=len(PARTS))
    return figure


def distributions(summary: Summary) -> Figure | None:
    games, agents = summary.inputs.games[:MAX_GAMES], summary.agents[: len(COLOURS)]
    columns = min(len(games), 3)
    rows = math.ceil(len(games) / columns)
    figure = Figure((_WIDTH, 2.25 * rows + 0.3))
    figure.subplots_adjust(0.07, 0.1 / rows + 0.04, 0.99, 1 - 0.12 / rows, wspace=0.1, hspace=0.45)
    shares = np.linspace(0, 1, 201)
    for index, game in enumerate(games):
        axes = figure.add_subplot(rows, columns, index + 1)
        drawn: list[float] = []
        for agent, colour in zip(agents, COLOURS, strict=False):
            scores = summary.scores[agent, game]
            if len(scores := scores[~np.isnan(scores)]):
                quantiles = np.quantile(scores, shares, method="inverted_cdf")
                axes.step(quantiles, shares, where="post", color=colour, linewidth=1.5, clip_on=False)
                drawn += [quantiles[0], quantiles[-1]]
        _score_axis(axes, min(drawn, default=0), max(drawn, default=0))
        axes.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"] if index % columns == 0 else [""] * 3)
        axes.set_ylim(0, 1)
        axes.set_title(game_name(game, summary).replace("steps, ", "steps\n"), fontsize=9, y=1)
        axes.grid()
    _add_legend(figure, summary)
    return figure


def swept_settings(summary: Summary) -> list[str]:
    """Name the rates, costs and durations that have several values on the same networks."""
    inputs, networks = summary.inputs, summary.networks
    by_network = inputs.networks[0].settings if networks and not networks.is_crossed else {}
    return [name for name in later_settings(inputs.settings) if len(inputs.levels(name)) > 1 and name not in by_network]


def sweep_panels(summary: Summary, name: str) -> list[list[Settings]]:
    """Group the games that differ only in this setting. Each group is in the order of its values."""
    panels: dict[Settings, list[Settings]] = {}
    for game in summary.inputs.games:
        panels.setdefault(replace(game, **{name: SETTINGS[name].default}), []).append(game)
    return list(panels.values())


def sweep(summary: Summary, name: str) -> Figure:
    """Draw each agent's mean score against a setting, with its intervals."""
    panels = sweep_panels(summary, name)[:MAX_GAMES]
    columns = 2 if len(panels) == 4 else min(len(panels), 3)
    rows = math.ceil(len(panels) / columns)
    figure = Figure((_WIDTH, 3.1 * rows))
    figure.subplots_adjust(0.07, 0.14 / rows, 0.99, 1 - 0.12 / rows, wspace=0.08, hspace=0.5)
    drawn: list[float] = []
    for index, games in enumerate(panels):
        axes = figure.add_subplot(rows, columns, index + 1, xlabel=name, sharey=figure.axes[0] if index else None)
        values = [getattr(game, name) for game in games]
        for agent, colour in zip(summary.agents, COLOURS, strict=False):
            scores = [summary.cells[agent, game].score for game in games]
            low, mean, high = np.array([[getattr(one, key, None) for one in scores] for key in _BAND], float)
            axes.plot(values, mean, "o-", color=colour, markersize=4)
            axes.errorbar(values, mean, (high - low) / 2, fmt="none", color=colour, capsize=3, elinewidth=1)
            drawn += [*low, *mean, *high[high < -1]]
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=isinstance(values[0], int), steps=[1, 2, 5, 10]))
        axes.tick_params(labelleft=index % columns == 0)
        axes.set_title(textwrap.fill(game_name(games[0], summary, without=name), 120 // columns), fontsize=9)
        axes.grid()
    known, label = [score for score in drawn if not math.isnan(score)] or [0], "mean score"
    if min(known) < _LOG_RATIO * min(max(known), -1):
        _log_score_axis(figure.axes[0], min(known), max(known))
        label += " (logarithmic)"
    for axes in figure.axes[::columns]:
        axes.set_ylabel(label)
    _add_legend(figure, summary)
    return figure


def sizes(summary: Summary) -> Figure | None:
    """A dot for each network, and a line through the means of networks of like size."""
    if not (networks := summary.networks):
        return None
    figure, hosts = Figure((_WIDTH, 3.2)), np.array([network.hosts for network in networks.played])
    figure.subplots_adjust(0.07, 0.14, 0.99, 0.98, wspace=0.18)
    bands = np.searchsorted(np.quantile(hosts, np.linspace(0, 1, _SIZE_BANDS + 1)[1:]), hosts)
    losses = {agent: -totals for agent, totals in networks.totals.items()}
    for index, (label, values) in enumerate({"total loss": losses, "% of the stake lost": networks.shares}.items()):
        axes = figure.add_subplot(1, 2, index + 1, xlabel="hosts", ylabel=label)
        for agent, colour in zip(summary.agents, COLOURS, strict=False):
            scored = np.isfinite(values[agent])
            groups = [scored & (bands == band) for band in np.unique(bands[scored])]
            axes.plot(hosts, values[agent], ".", color=colour, alpha=0.35, markeredgewidth=0)
            axes.plot(*([each[group].mean() for group in groups] for each in (hosts, values[agent])), color=colour)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set_ylim(bottom=0)
        axes.grid()
    _add_legend(figure, summary)
    return figure


def _add_legend(figure: Figure, summary: Summary) -> None:
    names = [_legend_name(total, summary) for total in summary.totals[: len(COLOURS)]]
    lines = [Line2D([], [], color=colour, linewidth=2.5) for colour in COLOURS[: len(names)]]
    figure.legend(lines, names, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=min(len(names), 4))


def _score_axis(axes: Axes, lowest: float, highest: float) -> None:
    ends, ticks = _score_range(lowest, highest)
    axes.set_xscale("symlog", linthresh=1, linscale=0.4)
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(ends)


def _log_score_axis(axes: Axes, lowest: float, highest: float) -> None:
    """As ``_score_axis``, for the vertical axis."""
    ends, ticks = _score_range(lowest, highest)
    axes.set_yscale("symlog", linthresh=1, linscale=0.4)
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.yaxis.set_minor_locator(NullLocator())
    axes.set_ylim(ends)


def _score_range(lowest: float, highest: float) -> tuple[tuple[float, float], dict[float, str]]:
    """The ends and the ticks of a logarithmic axis."""
    left, right = 1.3 * min(lowest, -1), highest / 1.3 if highest < -1 else 0.15
    for multiples in ((1,), (1, 3), (1, 2, 5), (1, 1.5, 2, 3, 5, 7)):
        candidates = [0, *(-multiple * 10**power for power in range(9) for multiple in multiples)]
        if len(ticks := [tick for tick in candidates if left <= tick <= right]) >= 3:
            break
    return (left, right), {tick: f"{tick:,.1f}".removesuffix(".0") for tick in ticks}


def _bar_chart(names: list[str]) -> tuple[Figure, Axes]:
    figure = Figure((_WIDTH, 0.36 * len(names) + 0.2))
    axes = figure.add_axes((0.14, 0, 0.72, 1))
    axes.set_yticks(range(len(names)), list(map(_short, names)), color="#1f2933")
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    return figure, axes


def _legend_name(total: Result, summary: Summary) -> str:
    name = _short(summary.marks.shown(total.agent))
    return name + (f" ({total.unscored:,} without a score)" if total.unscored else "")


def _short(label: str) -> str:
    return label if len(label) <= 36 else f"{label[:10]}…{label[-25:]}"
