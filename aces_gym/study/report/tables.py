"""The summary as tables of plain text, which the terminal, HTML, Markdown and LaTeX each escape in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from aces_gym.scenario.actions import Side
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.experiment.inputs import Inputs
from aces_gym.study.report.cells import Result
from aces_gym.study.report.leaderboard import Entry
from aces_gym.study.report.marks import Marks
from aces_gym.study.report.statistics import Estimate
from aces_gym.study.report.summary import MAX_REASONS, Summary

NO_VALUE = "n/a"
_ALWAYS_SHOWN = ("red", "steps")


@dataclass(frozen=True)
class Table:
    title: str
    header: list[str]
    rows: list[list[str]]
    text_columns: int  # the first ones; the others hold numbers
    row_side: Side = "blue"  # of the agents that its rows name, outside a column of attackers
    header_side: Side = "blue"
    ends_in_total: bool = False

    def only(self, columns: Sequence[int]) -> "Table":
        """The table with just these columns."""
        header, *rows = ([row[column] for column in columns] for row in (self.header, *self.rows))
        return replace(self, header=header, rows=rows, text_columns=sum(one < self.text_columns for one in columns))

    def marked(self, marks: Marks) -> "Table":
        texts, others = self.header[: self.text_columns], self.header[self.text_columns :]
        sides: list[Side] = ["red" if name in ("red", "worst attacker") else self.row_side for name in texts]
        rows = [[*map(marks.shown, row, sides), *row[self.text_columns :]] for row in self.rows]
        return replace(self, header=[*texts, *(marks.shown(name, self.header_side) for name in others)], rows=rows)


def means(summary: Summary) -> Table:
    """A row for each game and a column for each agent."""
    inputs, agents = summary.inputs, summary.agents
    names = shown_settings(inputs)
    rows = [
        [*levels(game, names), *(mean_text(summary.cells[agent, game]) for agent in agents)] for game in inputs.games
    ]
    totals = {total.agent: total for total in summary.totals}
    rows.append(["total", *[""] * (len(names) - 1), *(mean_text(totals[agent]) for agent in agents)])
    over = f" across {len(summary.networks.played):,} networks" if summary.networks else ""
    title = f"Mean score with its 95% interval{over}, {inputs.episodes:,} episodes per {episodes_unit(inputs)}"
    if summary.networks and not summary.networks.is_crossed:
        counts = [*(len(summary.scores[agents[0], game]) for game in inputs.games), len(summary.networks.played)]
        rows = [[*row[: len(names)], f"{n:,}", *row[len(names) :]] for row, n in zip(rows, counts, strict=True)]
        names = [*names, "networks"]
    return Table(title, [*names, *agents], rows, len(names), ends_in_total=True)


def ranking(summary: Summary) -> Table:
    rows = [[str(summary.rank(total) or "unranked"), total.agent, *_spread(total)] for total in summary.totals]
    return Table("Totals over all cells", ["rank", "agent", *_SPREAD], rows, 2)


def matrix(summary: Summary) -> Table:
    rows = []
    for agent, totals in summary.matrix.items():
        worst = summary.worst_attacker(agent)
        rows.append([agent, worst or NO_VALUE, *map(with_margin, [totals[worst] if worst else None, *totals.values()])])
    header = ["defender", "worst attacker", "worst case", *summary.inputs.levels("red")]
    title = "Each defender's total against each attacker, with its 95% interval"
    return Table(title, header, rows, 2, header_side="red")


def shares(summary: Summary) -> Table:
    networks = summary.networks
    rows = [[agent, with_margin(networks.share(agent))] for agent in summary.agents] if networks else []
    return Table("Share of a network's stake that was lost, with its 95% interval", ["agent", "% lost"], rows, 1)


def worst_networks(summary: Summary) -> Table:
    rows = []
    if networks := summary.networks:
        for agent in summary.agents:
            for index in networks.worst(agent):
                figures = (networks.totals[agent][index], networks.shares[agent][index])
                network = networks.played[index]
                rows.append([agent, network.title, str(network.hosts), *map(number, figures)])
    return Table("Each agent's worst networks", ["agent", "network", "hosts", "total", "% lost"], rows, 2)


def cells(summary: Summary) -> Table:
    names = shown_settings(summary.inputs)
    rows = [
        [agent, *levels(game, names), *_spread(summary.cells[agent, game])]
        for agent in summary.agents
        for game in summary.inputs.games
    ]
    return Table("Each cell", ["agent", *names, *_SPREAD], rows, 1 + len(names))


def paired(summary: Summary) -> Table:
    rows = [
        [pair.agent, pair.other, with_margin(pair.score), _verdict(pair.score, pair.unpaired)]
        for pair in summary.differences
        if pair.game is None
    ]
    header = ["first", "second", "first minus second", "interval excludes 0"]
    return Table("Paired differences of totals, with their 95% intervals", header, rows, 2)


def leaderboard(summary: Summary) -> Table:
    board, specs = summary.leaderboard, summary.inputs.specs
    games = [f"{game.red} {game.steps}" for game in board.games]
    header = ["agent", "source", *games, *(["total"] if board.has_totals else [])]

    def row(entry: Entry, source: str) -> list[str]:
        total = [_plus_minus(entry.total, entry.margin)] if board.has_totals else []
        source += f" ({entry.unscored:,} without a score)" if entry.unscored else ""
        return [entry.name, source, *map(number, entry.means), *total]

    entries = [(entry, "published") for entry in board.published]
    methods = [method for method in summary.methods if method.is_stated and board.games]
    entries += [(summary.method_entry(one), f"this study, trainings: {len(one.trainings):,}") for one in methods]
    alone = [agent for agent in summary.agents if board.games and not specs[agent].method]
    entries += [(summary.leaderboard_entry(agent), "this study") for agent in alone]
    if board.has_totals:
        entries.sort(key=lambda pair: (pair[0].total is None, -(pair[0].total or 0)))
    return Table("Beside the published leaderboard", header, [row(*pair) for pair in entries], 2)


def counters(summary: Summary) -> Table:
    rows = [
        [total.agent, name, f"{count:,}", number(count / max(total.completed, 1))]
        for total in summary.totals
        for name, count in total.counters.items()
    ]
    return Table("The agents' own counters", ["agent", "counter", "sum", "per episode"], rows, 2)


def failures(summary: Summary) -> Table:
    rows = []
    for agent in (total.agent for total in summary.all_totals):
        reasons = summary.conduct[agent].failures
        commonest = reasons.most_common(MAX_REASONS)
        if others := reasons.total() - sum(count for _, count in commonest):
            commonest.append(("other reasons; see the column 'error'", others))
        rows += [[agent, reason, f"{count:,}"] for reason, count in commonest]
    return Table("Failed episodes", ["agent", "reason", "episodes"], rows, 2)


def episodes_unit(inputs: Inputs) -> str:
    return "trial" if inputs.request else "cell"


def shown_settings(inputs: Inputs) -> list[str]:
    """``red``, ``steps`` and any other that is not just at its default."""
    declared = inputs.declared.items()
    return [name for name, one in declared if name in _ALWAYS_SHOWN or inputs.levels(name) != (one.default,)]


def game_name(game: GameSettings, summary: Summary, without: str = "") -> str:
    """Name a game by its attacker, its steps and the other settings that vary, apart from ``without``."""
    candidates = [name for name in summary.inputs.declared if name not in (*_ALWAYS_SHOWN, without)]
    varying = [name for name in candidates if len(summary.inputs.levels(name)) > 1]
    others = (f"{name} {level}" for name, level in zip(varying, levels(game, varying), strict=True))
    return ", ".join([summary.marks.shown(game.red, "red"), f"{game.steps} steps", *others])


def number(value: float | None) -> str:
    return NO_VALUE if value is None else f"{value:z.2f}"


def with_margin(estimate: Estimate | None) -> str:
    return _plus_minus(estimate.mean, estimate.margin) if estimate else NO_VALUE


def _plus_minus(value: float | None, margin: float | None) -> str:
    return number(value) if margin is None else f"{number(value)} ± {number(margin)}"


def levels(game: GameSettings, names: Sequence[str]) -> list[str]:
    return [str(one).lower() if isinstance(one := getattr(game, name), bool) else str(one) for name in names]


def _unscored(result: Result) -> str:
    counts = {"failed": result.failed, "missing": result.missing}
    text = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    return f" ({text})" if text else ""


def mean_text(result: Result) -> str:
    return with_margin(result.score) + _unscored(result)


_SPREAD = ["mean ± 95%", "std", "IQM", "worst 5%", "completed"]


def _spread(result: Result) -> list[str]:
    values = [getattr(result.score, name, None) for name in ("std", "iqm", "worst_5_percent")]
    return [mean_text(result), *map(number, values), f"{result.completed:,}"]


def _verdict(difference: Estimate | None, unpaired: int) -> str:
    if difference is None:
        return f"{NO_VALUE} ({unpaired:,} unpaired)"
    return "yes" if difference.excludes_zero else "no"
