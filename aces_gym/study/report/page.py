"""``report.html``: one file with no scripts, which loads nothing."""

import base64
import io
import json
import shlex
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from PIL import Image

from aces_gym.agents.spec import METHOD_KEYS, AgentSpec
from aces_gym.envs.render import network_map
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.study.experiment.inputs import ONLY_NETWORK, REQUEST, STUDY, Inputs
from aces_gym.study.experiment.notices import network_name
from aces_gym.study.report import canvas, explaining, figures, method_tables, tables
from aces_gym.study.report.bootstrap import LEAST_TRAININGS
from aces_gym.study.report.losses import MAX_EXPLAINED, Losses
from aces_gym.study.report.marks import READS_TRUE_STATE
from aces_gym.study.report.methods import MAX_COMPARED
from aces_gym.study.report.summary import Summary
from aces_gym.study.report.templates import render
from aces_gym.study.report.timeline import episode_title, timeline_file
from aces_gym.study.results.agent_record import DOES_NOT_REPEAT
from aces_gym.study.results.crosscheck import CrossCheck
from aces_gym.study.results.study import Study
from aces_gym.study.results.trace import Tracer

_TIMELINE_STEPS = 150  # more would be too small to read at the page's width


@dataclass(frozen=True)
class Shares:
    """For each agent, the share of its actions that falls to each of ``names``."""

    names: list[str]
    by_agent: dict[str, list[float]]


class Account(NamedTuple):
    """Why one defender loses. Its pictures are in base 64."""

    sentences: list[str]
    network: str  # that the map shows
    costliest: str  # of its hosts
    map: str
    timelines: dict[str, tuple[str, str]]  # an episode's id and picture, by what it is an example of


def pictures_of(study: Study, summary: Summary, losses: dict[str, Losses]) -> dict[str, Any]:
    """Draw all that the page shows."""
    draws = figures.score_charts(summary) | figures.loss_charts(summary, losses)
    charts = {name: canvas.files(draw, canvas.PAGE, "svg") for name, draw in draws.items()}
    networks, tracer = summary.networks, Tracer(study)
    worst = [networks.played[index] for index in networks.worst(*summary.agents)] if networks else []
    return {
        "pictures": {name: files and _encoded(files["svg"]) for name, files in charts.items()},
        "accounts": {agent: _account(study, summary, agent, own, tracer) for agent, own in losses.items()},
        "drawn": {one.title: _drawing(study.scenario(one.digest), one.games[0].rulebook) for one in worst},
    }


def report_page(
    study: Study, summary: Summary, losses: dict[str, Losses], pictures: dict[str, Any], checked: CrossCheck | None
) -> str:
    scenario = study.scenario
    digests, first = summary.inputs.digests, summary.inputs.networks[0]
    verbs = list(dict.fromkeys(verb.partition("_")[0] for one in digests for verb in scenario(one).blue.verbs))
    return render(
        "page",
        **pictures,
        summary=summary,
        inputs=summary.inputs,
        checked=checked,
        tables=tables,
        method_tables=method_tables,
        warnings=(DOES_NOT_REPEAT, READS_TRUE_STATE),
        least_trainings=LEAST_TRAININGS,
        most_compared=MAX_COMPARED,
        stays=explaining.stays(losses),
        evictions=explaining.evictions(losses),
        replayed=sum(own.episodes for own in losses.values()),
        completed=sum(total.completed for total in summary.totals if total.agent in losses),
        most_explained=MAX_EXPLAINED,
        longest_games=len(figures.longest_games(summary)),
        most_games=figures.MAX_GAMES,
        most_agents=len(canvas.COLOURS),
        verbs=_shares(summary, verbs, lambda action: action.partition(" ")[0].partition("_")[0]),
        hosts=_shares(summary, list(scenario(digests[0]).host_names), lambda action: action.partition(" ")[2]),
        scenario=first.name if first.choice else network_name(first),
        sweeps={name: len(figures.sweep_panels(summary, name)) for name in figures.swept_settings(summary)},
        experiment=experiment_text(summary.inputs),
        command=request_command(summary.inputs),
    )


def experiment_text(inputs: Inputs) -> str:
    """An experiment file that gives this study's plan, if it lies where the study's own did."""
    document: dict[str, Any] = {key: getattr(inputs, key) for key in ("name", "seed", "episodes", "block")}
    first = inputs.networks[0]
    is_alone = len(inputs.networks) == 1 and not first.family
    document["scenario"] = f"DIR/{ONLY_NETWORK if is_alone else STUDY}"
    if is_alone and inputs.is_on_cage2 and not first.goals:
        document["scenario"] = "cage2"
    document |= {name: levels for name, levels in inputs.settings.items() if name not in first.settings}
    if own := {spec.label: _agent_entry(spec) for spec in inputs.attackers}:
        document["red"] = [own.get(label, label) for label in inputs.levels("red")]
    # JSON is YAML, and its quotes leave no doubt about what is text.
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in document.items()]
    agents = [f"  - {json.dumps(_agent_entry(spec), ensure_ascii=False)}" for spec in inputs.agents]
    return "\n".join([*lines, "agent:", *agents, ""])


def request_command(inputs: Inputs) -> str:
    """The command that plays a user's own request again."""
    entry = _agent_entry(inputs.agents[0])
    agent = entry if isinstance(entry, str) else json.dumps(entry, ensure_ascii=False)
    options = ["--agent", agent, "--episodes", str(inputs.episodes), "--seed", str(inputs.seed), "--out", "again"]
    return shlex.join(["aces-gym", "run", f"DIR/{REQUEST}", *options])


def _account(study: Study, summary: Summary, agent: str, losses: Losses, tracer: Tracer) -> Account:
    networks, digest = summary.networks, next(iter(losses.by_host))
    if networks:
        digest = next((networks.played[index].digest for index in networks.worst(agent)), digest)
    network, scenario = next(one for one in summary.inputs.networks if one.digest == digest), study.scenario(digest)
    lost = dict(zip(scenario.host_names, losses.by_host[digest].sum(axis=0).round(9).tolist(), strict=True))
    timelines = {}
    for name, (trial, row) in explaining.examples(study, summary, agent).items():
        (trace,), (values,) = tracer.traces(trial, row), row.to_pylist()
        picture = timeline_file(trace, episode_title(trial, values), "svg", _TIMELINE_STEPS)
        timelines[name] = values["episode_id"], _encoded(picture)
    drawing = _drawing(scenario, summary.inputs.games_of(network)[0].rulebook, lost)
    sentences, total = explaining.sentences(losses), next(one for one in summary.totals if one.agent == agent)
    if total.unscored:
        counted = f"{total.completed:,} of {total.completed + total.unscored:,} episodes"
        sentences.insert(0, f"It has no total. These figures are only of the {counted} that it completed.")
    return Account(sentences, network_name(network), explaining.costliest(lost), drawing, timelines)


def _drawing(scenario: Scenario, rulebook: Rulebook, lost: dict[str, float] | None = None) -> str:
    """A PNG file in base 64."""
    output = io.BytesIO()
    picture = Image.fromarray(network_map.draw(scenario, rulebook, lost))
    picture.quantize(128, Image.Quantize.FASTOCTREE).save(output, "PNG")
    return _encoded(output.getvalue())


def _encoded(file: bytes) -> str:
    return base64.b64encode(file).decode()


def _agent_entry(spec: AgentSpec) -> str | dict[str, Any]:
    files = [name for name in spec.files if name != spec.agent.partition(":")[0]]
    entry = {"label": spec.label if spec.label != spec.agent else None, "files": files}
    given = {key: value for key, value in entry.items() if value} | spec.options
    given |= spec.model_dump(include=set(METHOD_KEYS), exclude_none=True)
    given |= {"root": spec.root} if spec.root != "." else {}
    return {"agent": spec.agent, **given} if given else spec.agent


def _shares(summary: Summary, names: list[str], name_of: Callable[[str], str]) -> Shares:
    by_agent = {}
    for agent in summary.agents:
        actions = summary.conduct[agent].actions
        counts: Counter[str] = Counter()
        for action, count in actions.items():
            counts[name_of(action)] += count
        if total := actions.total():
            by_agent[agent] = [counts[name] / total for name in names]
    return Shares(names, by_agent)
