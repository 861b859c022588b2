"""The report's charts. Each is drawn for the page, and again for a paper's column."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import EngFormatter, MaxNLocator, NullLocator

from aces_gym.backend.sdl.variables import later_settings
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.report.canvas import (
    COLOURS,
    Draw,
    Legend,
    em,
    is_narrow,
    page_width,
    panels,
    short,
    text_width,
    wrapped,
)
from aces_gym.study.report.methods import Contest
from aces_gym.study.report.statistics import Scores
from aces_gym.study.report.summary import Summary
from aces_gym.study.report.tables import game_name, with_margin

MAX_GAMES = 12
PART_COLOURS = ("#35608d", "#d9822b", "#9aa5b1", "#009e73")
_SIZE_BANDS = 5
_LOG_RATIO = 20  # between the largest loss and the smallest, from which a sweep has a logarithmic scale
_BAND = ("ci_low", "mean", "ci_high")
_MOST_PLACES = 6
_LIGHT = ("#e69f00", "#56b4e9", "#cc79a7", "#d9822b", "#9aa5b1")  # on which text is black


def score_charts(summary: Summary) -> dict[str, Draw]:
    """What draws each chart, by the name of its files. One that the study has no data for draws nothing."""
    draws: dict[str, Draw] = {
        draw.__name__: partial(draw, summary) for draw in (ranking, distributions, sizes, loss_by_part)
    }
    for contest in summary.contests:
        draws |= {f"{contest.side}_{draw.__name__}": partial(draw, contest) for draw in (methods, curves)}
    return draws | {name: partial(sweep, summary, name) for name in swept_settings(summary)}


def ranking(summary: Summary) -> Figure | None:
    totals = [total for total in summary.totals if total.score]
    if not totals:
        return None
    names, values = [summary.marks.shown(one.agent) for one in totals], [with_margin(one.score) for one in totals]
    figure, axes = _bar_chart(names, values, "total score with its 95% interval (0 is perfect)")
    for index, total in enumerate(totals):
        assert total.score
        colour = COLOURS[min(index, len(COLOURS) - 1)]
        axes.barh(index, total.score.mean, 0.62, xerr=total.score.margin, color=colour, capsize=3, ecolor="#1f2933")
    return figure


def methods(contest: Contest) -> Figure | None:
    scored = [(method, method.shown) for method in contest.methods if method.shown]
    if not scored:
        return None
    names = [contest.marks.shown(method.name, contest.side) for method, _ in scored]
    label = "total score: the trainings, their mean and its 95% interval"
    figure, axes = _bar_chart(names, [with_margin(score) for _, score in scored], label)
    for index, (method, score) in enumerate(scored):
        colour = COLOURS[min(index, len(COLOURS) - 1)]
        axes.barh(index, 2 * (score.margin or 0), 0.5, score.mean - (score.margin or 0), color=colour, alpha=0.25)
        axes.vlines(score.mean, index - 0.33, index + 0.33, color=colour, linewidth=2)
        axes.plot(method.totals, [index] * len(method.totals), "o", color=colour, markersize=5, markeredgecolor="white")
    axes.use_sticky_edges = False
    axes.autoscale(axis="x")
    return figure


def curves(contest: Contest) -> Figure | None:
    """Learning curves, in the colours of ``methods``. If those are too few, methods with checkpoints come first."""
    first = sorted(contest.methods, key=lambda method: not method.has_checkpoints)[: len(COLOURS)]
    if not first[0].has_checkpoints:
        return None
    coloured = zip((one for one in contest.methods if one in first), COLOURS, strict=False)
    shown = [(method, colour) for method, colour in coloured if method.has_checkpoints or method.score]
    legend: Legend = [
        (short(contest.marks.shown(one.name, contest.side)), _line(colour, "-" if one.has_checkpoints else "--"))
        for one, colour in shown
    ]
    figure, (axes,) = panels(1, 1, 18 if is_narrow() else 26, (6.8, 1.5, 0.5, 3.9), legend)
    axes.set(xlabel="training steps", ylabel="total score")
    drawn: list[float] = []
    for method, colour in shown:
        if method.has_checkpoints:
            for points in (training.points for training in method.trainings):
                axes.plot(list(points), list(points.values()), ".-", color=colour, alpha=0.45, linewidth=0.7, ms=3)
                drawn += points.values()
            figures = [[getattr(one, key, None) for one in method.curve.values()] for key in _BAND]
            low, mean, high = np.array(figures, float)
            axes.fill_between(list(method.curve), low, high, color=colour, alpha=0.18, linewidth=0)
            axes.plot(list(method.curve), mean, color=colour, linewidth=2.2)
            drawn += [*low, *high[high < -1]]
        elif method.score:
            axes.axhline(method.score.mean, color=colour, linestyle="--", linewidth=1.3)
            drawn.append(method.score.mean)
    known = [total for total in drawn if not math.isnan(total)] or [0]
    _log_score_axis(axes, min(known), max(known))
    axes.set_xlim(left=0)
    axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.grid()
    return figure


def loss_by_part(summary: Summary) -> Figure | None:
    totals = [total for total in summary.totals if total.score and total.score.mean]
    losses = {
        part.replace("_", " "): [-total.parts[part] for total in totals] for part in summary.inputs.challenge.parts
    }
    return share_chart([summary.marks.shown(total.agent) for total in totals], losses, PART_COLOURS)


def loss_by_place(summary: Summary, found: Mapping[str, Mapping[str, float]], noun: str) -> Figure | None:
    """Each agent's loss, divided among the places that cost most. ``noun`` names the others."""
    found = {agent: losses for agent, losses in found.items() if any(losses.values())}
    places = dict.fromkeys(place for losses in found.values() for place in losses)
    lost = {place: np.array([losses.get(place, 0) for losses in found.values()]) for place in places}
    totals = sum(lost.values())
    ranked = sorted((one for one in places if lost[one].any()), key=lambda one: -round((lost[one] / totals).sum(), 9))
    losses = {short(place): lost[place].tolist() for place in ranked[:_MOST_PLACES]}
    if ranked[_MOST_PLACES:]:
        losses[f"other {noun}"] = np.sum([lost[place] for place in ranked[_MOST_PLACES:]], axis=0).tolist()
    return share_chart(list(map(summary.marks.shown, found)), losses, (*COLOURS[:_MOST_PLACES], "#9aa5b1"))


def longest_games(summary: Summary) -> list[GameSettings]:
    """Of games that differ only in their length, the longest. Those without an attacker count only if all are so."""
    games = list({replace(game, steps=2): game for game in summary.inputs.games}.values())
    return [game for game in games if game.red != "sleep"] or games


def loss_by_step(summary: Summary, found: Mapping[str, Mapping[GameSettings, Scores]]) -> Figure | None:
    """Draw each agent's mean loss in each step of each game."""
    if not (highest := max((by_step.max() for games in found.values() for by_step in games.values()), default=0)):
        return None
    games = longest_games(summary)[:MAX_GAMES]
    figure, all_axes = _game_panels(summary, games, (5, 1.2, 4), 2 if is_narrow() else 3, 12)
    ticks = [0, *(10.0**power for power in range(-1, max(math.floor(math.log10(highest * 1.2)), 0) + 1))]
    for axes, game in zip(all_axes, games, strict=True):
        for agent, colour in zip(summary.agents, COLOURS, strict=False):
            if agent in found and game in found[agent]:
                axes.plot(range(1, game.length + 1), found[agent][game], color=colour, clip_on=False)
        axes.set_yscale("symlog", linthresh=0.1, linscale=0.5)
        is_first = axes.get_position().x0 == all_axes[0].get_position().x0
        axes.set_yticks(ticks, [f"{tick:,g}" if is_first else "" for tick in ticks])
        axes.yaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, steps=[1, 2, 2.5, 5, 10]))
        axes.set(xlim=(0.5, game.length + 0.5), ylim=(0, max(1.2 * highest, 1)), xlabel="step")
        axes.set_ylabel("mean loss in the step" if is_first else "")
    return figure


def distributions(summary: Summary) -> Figure | None:
    games, shares = summary.inputs.games[:MAX_GAMES], np.linspace(0, 1, 201)
    figure, all_axes = _game_panels(summary, games, (4.3, 1.2, 3.9), 3, 6 if is_narrow() else 12)
    for index, (axes, game) in enumerate(zip(all_axes, games, strict=True)):
        drawn: list[float] = []
        for agent, colour in zip(summary.agents, COLOURS, strict=False):
            scores = summary.scores[agent, game]
            if len(scores := scores[~np.isnan(scores)]):
                quantiles = np.quantile(scores, shares, method="inverted_cdf")
                axes.step(quantiles, shares, where="post", color=colour, clip_on=False)
                drawn += [quantiles[0], quantiles[-1]]
        _score_axis(axes, min(drawn, default=0), max(drawn, default=0))
        axes.set_yticks([0, 0.5, 1], ["0%", "50%", "100%"] if index % 3 == 0 else [""] * 3)
        axes.set(ylim=(0, 1), xlabel="score")
    return figure


def swept_settings(summary: Summary) -> list[str]:
    """Name the rates, costs and durations that have several values on the same networks."""
    inputs, networks = summary.inputs, summary.networks
    by_network = inputs.networks[0].settings if networks and not networks.is_crossed else {}
    return [name for name in later_settings(inputs.settings) if len(inputs.levels(name)) > 1 and name not in by_network]


def sweep_panels(summary: Summary, name: str) -> list[list[GameSettings]]:
    """Group the games that differ only in this setting. Each group is in the order of its values."""
    panels: dict[GameSettings, list[GameSettings]] = {}
    for game in summary.inputs.games:
        panels.setdefault(replace(game, **{name: summary.inputs.declared[name].default}), []).append(game)
    return list(panels.values())


def sweep(summary: Summary, name: str) -> Figure:
    """Draw each agent's mean score against a setting, with its intervals."""
    groups = sweep_panels(summary, name)[:MAX_GAMES]
    columns = 2 if len(groups) == 4 or is_narrow() else 3
    height = 12 if is_narrow() else 19
    figure, all_axes = _game_panels(summary, [games[0] for games in groups], (6.8, 1, 3.9), columns, height, name)
    drawn: list[float] = []
    for index, (axes, games) in enumerate(zip(all_axes, groups, strict=True)):
        if index:
            axes.sharey(all_axes[0])
        values = [getattr(game, name) for game in games]
        for agent, colour in zip(summary.agents, COLOURS, strict=False):
            scores = [summary.cells[agent, game].score for game in games]
            low, mean, high = np.array([[getattr(one, key, None) for one in scores] for key in _BAND], float)
            axes.plot(values, mean, "o-", color=colour, markersize=3)
            axes.errorbar(values, mean, (high - low) / 2, fmt="none", color=colour, capsize=3, elinewidth=1)
            drawn += [*low, *mean, *high[high < -1]]
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=isinstance(values[0], int), steps=[1, 2, 5, 10]))
        axes.tick_params(labelleft=index % columns == 0)
        axes.set_xlabel(name)
    known, label = [score for score in drawn if not math.isnan(score)] or [0], "mean score"
    if min(known) < _LOG_RATIO * min(max(known), -1):
        _log_score_axis(all_axes[0], min(known), max(known))
        label += " (log)"
    for axes in all_axes[::columns]:
        axes.set_ylabel(label)
    return figure


def sizes(summary: Summary) -> Figure | None:
    """A dot for each network, and a line through the means of networks of like size."""
    if not (networks := summary.networks):
        return None
    figure, all_axes = panels(2, 2, 12 if is_narrow() else 21, (5.5, 0.8, 0.5, 3.8), _agent_legend(summary), gap=5)
    hosts = np.array([network.hosts for network in networks.played])
    bands = np.searchsorted(np.quantile(hosts, np.linspace(0, 1, _SIZE_BANDS + 1)[1:]), hosts)
    losses = {agent: -totals for agent, totals in networks.totals.items()}
    measures = {"total loss": losses, "% of the stake lost": networks.shares}
    for axes, (label, values) in zip(all_axes, measures.items(), strict=True):
        for agent, colour in zip(summary.agents, COLOURS, strict=False):
            scored = np.isfinite(values[agent])
            groups = [scored & (bands == band) for band in np.unique(bands[scored])]
            axes.plot(hosts, values[agent], ".", color=colour, alpha=0.35, markeredgewidth=0)
            axes.plot(*([each[group].mean() for group in groups] for each in (hosts, values[agent])), color=colour)
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True))
        axes.set(xlabel="hosts", ylabel=label)
        axes.set_ylim(bottom=0)
        axes.grid()
    return figure


def _game_panels(
    summary: Summary,
    games: list[GameSettings],
    margins: tuple[float, float, float],
    columns: int,
    height: float,
    without: str = "",
) -> tuple[Figure, list[Axes]]:
    """A panel with a title for each game. The ``margins`` are left, right and bottom."""
    (left, right, bottom), columns = margins, min(len(games), columns)
    titles = [wrapped(game_name(game, summary, without), (page_width() - left) / columns - 1) for game in games]
    top = 1 + 1.25 * max(len(title.splitlines()) for title in titles)
    figure, all_axes = panels(len(games), columns, height, (left, right, top, bottom), _agent_legend(summary))
    for axes, title in zip(all_axes, titles, strict=True):
        axes.set_title(title, pad=4)
        axes.grid()
    return figure, all_axes


def _agent_legend(summary: Summary) -> Legend:
    legend: Legend = []
    for total, colour in zip(summary.totals, COLOURS, strict=False):
        unscored = f" ({total.unscored:,} without a score)" if total.unscored else ""
        legend.append((short(summary.marks.shown(total.agent)) + unscored, _line(colour)))
    return legend


def _line(colour: str, style: Literal["-", "--"] = "-") -> Line2D:
    return Line2D([], [], color=colour, linestyle=style, linewidth=2)


def _score_axis(axes: Axes, lowest: float, highest: float) -> None:
    ends, ticks = _score_range(lowest, highest)
    if is_narrow():  # room for three
        ticks = dict(list(ticks.items())[:: math.ceil(len(ticks) / 3)])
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


def share_chart(names: list[str], losses: Mapping[str, Sequence[float]], colours: Sequence[str]) -> Figure | None:
    """A bar for each name, divided as its loss is."""
    if not names:
        return None
    legend: Legend = [(label, Patch(color=colour)) for label, colour in zip(losses, colours, strict=False)]
    figure, axes = _bar_chart(names, legend=legend)
    amounts = np.array(list(losses.values()))
    shares, room = amounts / amounts.sum(axis=0), axes.get_position().width * page_width()
    for index, colour in enumerate(colours[: len(losses)]):
        lefts = shares[:index].sum(axis=0)
        axes.barh(range(len(names)), shares[index], 0.7, lefts, color=colour)
        for row, (left, share, amount) in enumerate(zip(lefts, shares[index], amounts[index], strict=True)):
            if text_width([text := f"{-round(amount, 9):.1f}"]) + 0.3 < share * room:
                ink = "black" if colour in _LIGHT else "white"
                axes.text(left + share / 2, row, text, ha="center", va="center_baseline", color=ink)
    axes.set_xticks([0, 0.5, 1], ["0%", "50%", "100%"])
    axes.set_xlim(0, 1)
    return figure


def _bar_chart(
    names: list[str], values: Sequence[str] = (), label: str = "", legend: Sequence[tuple[str, Artist]] = ()
) -> tuple[Figure, Axes]:
    """A row for each name, with its value at the right."""
    names = [wrapped(short(name), 11) if is_narrow() else short(name) for name in names]
    height = len(names) * max(2 if is_narrow() else 2.8, 1.3 * max(len(name.splitlines()) for name in names))
    margins = text_width(names) + 1, max(text_width(values) + 1, 1.8), 0.2, 3.9 if label else 2.2
    figure, (axes,) = panels(1, 1, height, margins, legend)
    axes.set_yticks(range(len(names)), names, color="#1f2933")
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")
    axes.xaxis.set_major_locator(MaxNLocator(3 if is_narrow() else 8, steps=[1, 2, 5, 10]))
    for index, value in enumerate(values):
        axes.annotate(value, (1, index), (4, 0), axes.get_yaxis_transform(), "offset points", va="center_baseline")
    figure.text(0.5, 0.5 / (figure.get_figheight() / em()), label, ha="center", va="baseline")
    return figure, axes
