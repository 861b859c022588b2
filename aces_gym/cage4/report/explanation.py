"""CAGE-4's ``Explanation``: the loss by zone, by mission phase and by step."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

from aces_gym.cage4.actions import VERBS
from aces_gym.cage4.moves import MoveRoute
from aces_gym.cage4.report.losses import PHASE_NAMES, Losses
from aces_gym.cage4.report.trace import ZONE_NAMES, traces
from aces_gym.cage4.scenario import CONTRACTOR, ZONES
from aces_gym.study.report import explaining, figures
from aces_gym.study.report.analysis import Analysis, Explanation
from aces_gym.study.report.canvas import COLOURS, Draw
from aces_gym.study.report.page import page_part
from aces_gym.study.report.summary import Summary
from aces_gym.study.results.study import Study


class Cage4Explanation(Explanation):
    def __init__(self, study: Study, summary: Summary, analysis: Analysis, route: MoveRoute) -> None:
        self._study, self._summary, self._analysis = study, summary, analysis
        self._losses = {agent: Losses() for agent in explaining.explained(summary)}
        for trial, table in explaining.first_completed(study, summary, lambda _: explaining.EPISODES):
            for trace in traces(route, trial.settings, table):
                self._losses[trial.agent].add(trace, len(table))

    def charts(self) -> dict[str, Draw]:
        summary, found = self._summary, explaining.comparable(self._summary, self._losses)
        losing = {agent: own.by_phase for agent, own in found.items() if own.by_place.any()}
        by_phase = {name: [own[phase] for own in losing.values()] for phase, name in enumerate(PHASE_NAMES)}
        by_zone = {agent: own.by_zone for agent, own in found.items()}
        by_step = {agent: own.by_step for agent, own in found.items()}
        return {
            "loss_by_zone": partial(figures.loss_by_place, summary, by_zone, "zones"),
            "loss_by_phase": partial(figures.share_chart, list(losing), by_phase, COLOURS),
            "loss_by_step": partial(figures.loss_by_step, summary, by_step),
        }

    def html(self, pictures: Mapping[str, str]) -> str:
        summary, losses = self._summary, self._losses
        return page_part(
            Path(__file__).with_name("explanation.html.jinja"),
            summary,
            pictures=pictures,
            losses=losses,
            caveats={agent: explaining.caveat(summary, agent) for agent in losses},
            drawn={agent: explaining.timelines(self._study, summary, agent, self._analysis) for agent in losses},
            verbs=explaining.action_shares(summary, list(VERBS), lambda action: action.partition(" ")[0]),
            zones=explaining.action_shares(summary, list(ZONE_NAMES[:CONTRACTOR]), _zone_of),
            **explaining.coverage(summary, {agent: own.episodes for agent, own in losses.items()}),
        )


def _zone_of(action: str) -> str:
    target = action.partition(" ")[2]
    return next((name for zone, name in zip(ZONES, ZONE_NAMES, strict=True) if target.startswith(zone)), "")
