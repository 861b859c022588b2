"""A study of several networks: each counts once in its statistics, whatever its size and its number of episodes."""

from collections import defaultdict
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import numpy as np

from aces_gym.scenario import Scenario
from aces_gym.scenario.model import loss_tenths
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.experiment.inputs import Network, scenario_name
from aces_gym.study.report.cells import Result, joined
from aces_gym.study.report.statistics import Description, Estimate, Scores, estimate
from aces_gym.study.results.study import Study
from aces_gym.study.results.trials import CellKey

WORST_NETWORKS = 3
Cells = dict[CellKey, Result]
Figures = TypeVar("Figures", bound=Estimate)


@dataclass(frozen=True)
class Played:
    """A network and its games."""

    title: str
    digest: str
    hosts: int
    games: list[GameSettings]
    tenths_at_stake: int  # in one step

    def stake(self, *games: GameSettings) -> float:
        """The loss in these games if red held every host and had stopped the service throughout."""
        return sum(game.steps for game in games) * self.tenths_at_stake / 10


class Networks:
    """Results across networks. Arrays follow ``played``, with NaN where a network lacks a game or a score."""

    def __init__(self, study: Study, cells: Cells) -> None:
        self.cells, self.played = cells, _played(study)
        self.is_crossed = len({frozenset(network.games) for network in self.played}) == 1
        self._indices: dict[GameSettings, list[int]] = defaultdict(list)
        for index, network in enumerate(self.played):
            for game in network.games:
                self._indices[game].append(index)
        self.totals = {
            agent: np.array([sum(cells[agent, one.digest, game].mean for game in one.games) for one in self.played])
            for agent in (spec.label for spec in study.inputs.agents)
        }
        stakes = np.array([network.stake(*network.games) or np.nan for network in self.played])
        self.shares = {agent: -100 * totals / stakes + 0.0 for agent, totals in self.totals.items()}

    def in_game(self, agent: str, game: GameSettings) -> tuple[Result, Scores]:
        """The agent's result over the networks that have this game, and their means."""
        results = [self.cells[agent, self.played[index].digest, game] for index in self._indices[game]]
        means = np.array([result.mean for result in results])
        return joined(results, game, means, 1 / max(int(np.isfinite(means).sum()), 1)), means

    def total(self, agent: str) -> tuple[Result, Scores]:
        """The sum of the games' means, and a sample with that mean and each network's part in its error.

        If all networks have the same games, that sample is ``totals``.
        """
        games = [self.in_game(agent, game) for game in self._indices]
        sample = np.full(len(self.played), sum(means.mean() for _, means in games))
        for indices, (_, means) in zip(self._indices.values(), games, strict=True):
            sample[indices] += (means - means.mean()) * len(self.played) / len(indices)
        total = joined([result for result, _ in games], None, None if np.isnan(sample).any() else sample)
        return replace(total, score=self.supported(total.score)), sample

    def supported(self, figures: Figures | None) -> Figures | None:
        """Blank those figures of a total, or of a difference, that networks with different games can't give."""
        if figures is None or self.is_crossed:
            return figures
        unknown = ["std", "iqm", "worst_5_percent"] if isinstance(figures, Description) else ["std"]
        if any(len(indices) == 1 for indices in self._indices.values()):
            unknown += ["ci_low", "ci_high"]
        return replace(figures, **dict.fromkeys(unknown))  # type: ignore[arg-type]

    def share(self, agent: str) -> Estimate | None:
        """The mean percentage of a network's stake that the agent lost."""
        return None if np.isnan(self.totals[agent]).any() else estimate(self.shares[agent])

    def worst(self, *agents: str) -> list[int]:
        """The indices of the networks on which these agents lost the largest shares."""
        shares = np.nan_to_num([self.shares[agent] for agent in agents]).sum(axis=0)
        return [index for index in np.argsort(-shares, kind="stable")[:WORST_NETWORKS].tolist() if shares[index]]

    def document(self) -> dict[str, Any]:
        shares = {agent: self.share(agent) for agent in self.totals}
        return {
            "count": len(self.played),
            "percent_lost": {agent: share and asdict(share) for agent, share in shares.items()},
            "worst": {
                agent: [scenario_name(self.played[index].digest) for index in self.worst(agent)] for agent in shares
            },
        }


def _tenths_at_stake(scenario: Scenario) -> int:
    held = sum(loss_tenths(host.confidentiality) for host in scenario.hosts)
    return held + sum(loss_tenths(host.availability) for host in scenario.hosts if host.image.service_pid is not None)


def _played(study: Study) -> list[Played]:
    by_digest: dict[str, list[Network]] = defaultdict(list)
    for network in study.inputs.networks:
        by_digest[network.digest].append(network)
    played = []
    for digest, group in sorted(by_digest.items()):
        scenario = study.scenario(digest)
        games = list(dict.fromkeys(game for network in group for game in study.inputs.games_of(network)))
        played.append(Played(group[0].title, digest, len(scenario.hosts), games, _tenths_at_stake(scenario)))
    return played
