"""Where each defender's loss comes from, found by replaying the first completed episodes of each cell."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from aces_gym.scenario import Host, Scenario
from aces_gym.scenario.model import Value, loss_tenths
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.report.cage2.trace import PARTS, Array, BlueResult, BlueVerb, Trace, Tracer
from aces_gym.study.report.explaining import EPISODES, explained, first_completed, has_score
from aces_gym.study.report.summary import Summary
from aces_gym.study.results.study import Study

_LEAST_EPISODES, _ON_CYBORG = 20, 2  # of a cell, and of a cell that needs CybORG
_KINDS: dict[Value, str] = {"high": "high-value hosts", "medium": "medium-value hosts", "low": "low-value hosts"}


@dataclass
class Losses:
    """One defender's. Losses are in points, and add up as its total does. Counts are of all its ``episodes``."""

    by_host: dict[str, Array] = field(default_factory=dict)  # by network's digest; an array by part and host
    by_place: dict[str, Array] = field(default_factory=dict)  # by host, or of several networks by its kind
    by_step: dict[GameSettings, Array] = field(default_factory=dict)
    episodes: int = 0
    results: Counter[tuple[BlueVerb, BlueResult]] = field(default_factory=Counter)
    evicted_after: Counter[int] = field(default_factory=Counter)  # break-ins, by the steps until blue ended them
    break_ins: int = 0
    missed: int = 0  # break-ins for which blue was shown no exploit
    after_missed: float = 0  # the loss on those hosts, until red left

    @property
    def parts(self) -> Array:
        return sum(self.by_place.values(), np.zeros(len(PARTS)))

    def count(self, verb: BlueVerb) -> int:
        return sum(count for (own, _), count in self.results.items() if own == verb)


def losses_of(study: Study, summary: Summary, tracer: Tracer) -> dict[str, Losses]:
    found = {agent: Losses() for agent in explained(summary)}
    cells = summary.episode_scores.items()
    sharing = Counter((agent, game) for (agent, _, game), scores in cells if has_score(scores))
    each_cell = max(EPISODES // len(summary.inputs.digests), _LEAST_EPISODES)

    def most(digest: str) -> int:
        return each_cell if tracer.route(digest).engine == "fast" else _ON_CYBORG

    for trial, table in first_completed(study, summary, most):
        agent, digest, game = trial.cell_key
        for trace in tracer.traces(trial, table):
            _add_losses(found[agent], trace, digest, len(table), sharing[agent, game], bool(summary.networks))
            _add_conduct(found[agent], trace, 1 / (len(table) * sharing[agent, game]))
    return found


def _add_losses(losses: Losses, trace: Trace, digest: str, episodes: int, networks: int, by_kind: bool) -> None:
    """The trace has some of a cell's ``episodes``, and so many ``networks`` share its game."""
    by_host, by_step = trace.host_losses / (10 * episodes), trace.losses.sum(axis=(0, 2)) / (10 * episodes)
    losses.by_host[digest] = losses.by_host.get(digest, 0) + by_host
    losses.by_step[trace.settings] = losses.by_step.get(trace.settings, 0) + by_step / networks
    for host, parts in zip(trace.scenario.hosts, by_host.T / networks, strict=True):
        place = _kind(trace.scenario, host) if by_kind else host.name
        losses.by_place[place] = losses.by_place.get(place, 0) + parts


def _kind(scenario: Scenario, host: Host) -> str:
    if host.name == scenario.red.target:
        return "the target"
    value = loss_tenths(host.confidentiality)
    return next((kind for level, kind in _KINDS.items() if value >= loss_tenths(level)), "hosts of no value")


def _add_conduct(losses: Losses, trace: Trace, weight: float) -> None:
    """``weight`` turns a sum over its episodes into their part of the total."""
    losses.episodes += len(trace.rows)
    codes = np.bincount((trace.blue_verbs * len(BlueResult) + trace.blue_results).ravel())
    for code in np.flatnonzero(codes).tolist():
        losses.results[BlueVerb(code // len(BlueResult)), BlueResult(code % len(BlueResult))] += int(codes[code])

    (starts, episodes), steps = np.nonzero(trace.break_ins), len(trace.is_played)
    hosts, is_missed = trace.red_hosts[starts, episodes], trace.missed[starts, episodes]
    ends = _next_evictions(trace, starts, episodes, hosts)
    losses.break_ins += len(starts)
    losses.missed += int(is_missed.sum())
    losses.evicted_after.update((ends - starts)[ends < steps].tolist())
    own = slice(None), episodes[is_missed], hosts[is_missed]
    values = np.array([loss_tenths(host.availability) for host in trace.scenario.hosts])[hosts[is_missed]]
    is_during = (starts[is_missed] <= np.arange(steps)[:, None]) & (np.arange(steps)[:, None] < ends[is_missed])
    losses.after_missed += (
        weight * ((trace.confidentiality[own] + trace.stopped[1:][own] * values) * is_during).sum() / 10
    )


def _next_evictions(trace: Trace, starts: Array, episodes: Array, hosts: Array) -> Array:
    """For each break-in, the step in which blue ended it, or else the number of steps."""
    steps, width = len(trace.is_played), len(trace.scenario.hosts)
    when, where = np.nonzero(trace.blue_results == BlueResult.EVICTED_RED)
    # On one line, on which each host of each episode has a stretch of its own.
    evictions = np.sort((where * width + trace.blue_hosts[when, where]) * steps + when)
    firsts = (episodes * width + hosts) * steps
    following = np.append(evictions, np.iinfo(np.int64).max)[np.searchsorted(evictions, firsts + starts, "right")]
    return np.minimum(following - firsts, steps)
