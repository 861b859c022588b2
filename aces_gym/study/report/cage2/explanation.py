"""CAGE-2's ``Explanation``: the loss by host and by step, and how blue deals with break-ins."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from aces_gym.study.experiment.notices import network_name
from aces_gym.study.report import explaining, figures
from aces_gym.study.report.analysis import Analysis, Explanation
from aces_gym.study.report.cage2 import wording
from aces_gym.study.report.cage2.losses import Losses, losses_of
from aces_gym.study.report.cage2.trace import Tracer
from aces_gym.study.report.canvas import Draw
from aces_gym.study.report.page import network_picture, page_part
from aces_gym.study.report.summary import Summary
from aces_gym.study.results.study import Study


class Account(NamedTuple):
    """Why one defender loses. Its pictures are in base 64."""

    sentences: list[str]
    network: str  # that the map shows
    costliest: str  # of its hosts
    map: str
    timelines: dict[str, tuple[str, str]]  # an episode's id and picture, by what it is an example of


class Cage2Explanation(Explanation):
    def __init__(self, study: Study, summary: Summary, analysis: Analysis, tracer: Tracer) -> None:
        self._study, self._summary, self._analysis = study, summary, analysis
        self._losses = losses_of(study, summary, tracer)

    def charts(self) -> dict[str, Draw]:
        found = explaining.comparable(self._summary, self._losses).items()
        by_host = {agent: {place: parts.sum() for place, parts in own.by_place.items()} for agent, own in found}
        return {
            "loss_by_host": partial(figures.loss_by_place, self._summary, by_host, "hosts"),
            "loss_by_step": partial(figures.loss_by_step, self._summary, {agent: own.by_step for agent, own in found}),
        }

    def html(self, pictures: Mapping[str, str]) -> str:
        summary, losses, scenarios = self._summary, self._losses, map(self._study.scenario, self._study.inputs.digests)
        verbs = list(dict.fromkeys(verb.partition("_")[0] for one in scenarios for verb in one.blue.verbs))
        hosts = list(self._study.scenario(summary.inputs.digests[0]).host_names)
        return page_part(
            Path(__file__).with_name("explanation.html.jinja"),
            summary,
            pictures=pictures,
            accounts={agent: self._account(agent, own) for agent, own in losses.items()},
            stays=wording.stays(losses),
            evictions=wording.evictions(losses),
            verbs=explaining.action_shares(summary, verbs, lambda action: action.partition(" ")[0].partition("_")[0]),
            hosts=explaining.action_shares(summary, hosts, lambda action: action.partition(" ")[2]),
            **explaining.coverage(summary, {agent: own.episodes for agent, own in losses.items()}),
        )

    def _account(self, agent: str, losses: Losses) -> Account:
        study, summary, digest = self._study, self._summary, next(iter(losses.by_host))
        if networks := summary.networks:
            digest = next((networks.played[index].digest for index in networks.worst(agent)), digest)
        network, scenario = next(one for one in study.inputs.networks if one.digest == digest), study.scenario(digest)
        lost = dict(zip(scenario.host_names, losses.by_host[digest].sum(axis=0).round(9).tolist(), strict=True))
        return Account(
            explaining.caveat(summary, agent) + wording.sentences(losses),
            network_name(network),
            explaining.costliest(lost),
            network_picture(scenario, study.inputs.games_of(network)[0].rulebook, lost),
            explaining.timelines(study, summary, agent, self._analysis),
        )
