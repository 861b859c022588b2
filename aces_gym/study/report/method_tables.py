"""The tables that lead a study with methods. Their titles name each interval, since a table may be copied alone."""

import math

from aces_gym.study.report.bootstrap import LEAST_TRAININGS, Bounded
from aces_gym.study.report.methods import Contest, Method, Training, across
from aces_gym.study.report.summary import Summary
from aces_gym.study.report.tables import NO_VALUE, Table, levels, mean_text, number, shown_settings, with_margin


def leading(summary: Summary) -> list[Table]:
    made = []
    for contest in summary.contests:
        made += [totals(contest), chances(contest), *([by_game(summary, contest)] if contest.side == "blue" else [])]
    return [table for table in made if table.rows]


def totals(contest: Contest) -> Table:
    rows = [[method.name, _count(method), with_margin(method.shown), _iqm(method)] for method in contest.methods]
    subject = "Methods: total score" if contest.side == "blue" else "Attackers' methods: the defenders' mean total"
    title = f"{subject}, with 95% intervals across trainings (Student's t for the mean, bootstrap for the IQM)"
    return Table(title + _about_single_agents(contest), ["method", "trainings", "mean", "IQM"], rows, 1, contest.side)


def chances(contest: Contest) -> Table:
    rows = [[*names, _bounded(chance)] for names, chance in contest.chances.items()]
    whose = "method" if contest.side == "blue" else "attackers' method"
    title = f"Probability that a training of the first {whose} beats one of the second"
    title += f", with its 95% interval where both have {LEAST_TRAININGS} trainings or more"
    return Table(title, ["first", "second", "probability"], rows, 2, contest.side)


def by_game(summary: Summary, contest: Contest) -> Table:
    names, games = shown_settings(summary.inputs), summary.inputs.games
    rows = [levels(game, names) for game in games] if len(games) > 1 else []
    for row, game in zip(rows, games, strict=False):
        for method in contest.methods:
            cells = [summary.cells[one.agent, game] for one in method.trainings]
            row.append(with_margin(across(cell.mean for cell in cells)) if method.is_stated else mean_text(cells[0]))
    title = "Each method's mean score in each game, with its 95% interval across trainings"
    header = [*names, *(method.name for method in contest.methods)]
    return Table(title + _about_single_agents(contest), header, rows, len(names))


def by_attacker(summary: Summary) -> Table:
    """A row for each method and each other defender. All networks must have the same games."""
    against, rows = summary.games_by_attacker, []
    methods = summary.methods or [Method(one, [Training("", one, 0, {})], is_stated=False) for one in summary.agents]
    for method in methods:
        row = [method.name]
        for games in against.values():
            totals = [summary.total_in(training.agent, games) for training in method.trainings]
            means = (total.mean if total else math.nan for total in totals)
            row.append(with_margin(across(means) if method.is_stated else totals[0]))
        rows.append(row)
    unit = "networks" if summary.networks else "episodes"
    spread = f"trainings, or for a single agent across {unit}" if summary.methods else unit
    title = f"Total score against each attacker, with its 95% interval across {spread}"
    return Table(title, ["method" if summary.methods else "defender", *against], rows, 1, header_side="red")


def trainings(summary: Summary) -> Table:
    """The defenders that count, by method."""
    results, rows = {total.agent: total for total in summary.totals}, []
    for method in summary.methods:
        stated = method.name if method.is_stated else ""
        for one in method.trainings:
            name, steps = "" if one.name == one.agent else one.name, f"{max(one.points):,}" if one.points else ""
            rows.append([stated, one.agent, name, steps, mean_text(results[one.agent])])
    header = ["method", "agent", "training", "steps", "total"]
    used = [column for column in range(len(header)) if any(row[column] for row in rows)]
    unit = "networks" if summary.networks else "episodes"
    title = f"Each training's last agent, with its own 95% interval across {unit}"
    return Table(title, header, rows, 3).only(used)


def _about_single_agents(contest: Contest) -> str:
    has_one = any(not method.is_stated for method in contest.methods)
    return "; a single agent's interval is its own, across episodes or networks" if has_one else ""


def _iqm(method: Method) -> str:
    """The IQM as text. With fewer than four trainings it would only be the mean again."""
    return _bounded(method.iqm) if len(method.trainings) >= 4 else NO_VALUE


def _count(method: Method) -> str:
    if not method.is_stated:
        return "one agent"
    return f"{len(method.trainings):,}" + (f" ({method.unscored:,} without a total)" if method.unscored else "")


def _bounded(figure: Bounded | None) -> str:
    if figure is None:
        return NO_VALUE
    interval = " to ".join(map(number, figure.interval)) if figure.interval else "no interval"
    return f"{number(figure.value)} ({interval})"
