"""``report.html``: one file with no scripts, which loads nothing."""

import base64
import io
import json
import shlex
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import jinja2
from PIL import Image

from aces_gym.agents.spec import METHOD_KEYS, AgentSpec
from aces_gym.envs.render import draw_network
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.study.experiment.inputs import ONLY_NETWORK, REQUEST, STUDY, Inputs, scenario_name
from aces_gym.study.experiment.notices import network_name
from aces_gym.study.report import figures, method_tables, tables
from aces_gym.study.report.bootstrap import LEAST_TRAININGS
from aces_gym.study.report.marks import READS_TRUE_STATE
from aces_gym.study.report.methods import MAX_COMPARED
from aces_gym.study.report.summary import Summary
from aces_gym.study.results.agent_record import DOES_NOT_REPEAT
from aces_gym.study.results.crosscheck import CrossCheck

_METHOD_CHARTS = (figures.methods, figures.curves)


@dataclass(frozen=True)
class Shares:
    """For each agent, the share of its actions that falls to each of ``names``."""

    names: list[str]
    by_agent: dict[str, list[float]]


def report_page(summary: Summary, scenario: Callable[[str], Scenario], checked: CrossCheck | None) -> str:
    """The report as HTML. ``scenario`` gives the network that has a digest."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    charts = (figures.ranking, figures.distributions, figures.losses, figures.sizes)
    pictures = {draw.__name__: figures.svg(draw, summary) for draw in charts}
    for contest in summary.contests:
        pictures |= {f"{contest.side} {draw.__name__}": figures.svg(draw, contest) for draw in _METHOD_CHARTS}
    sweeps = {name: len(figures.sweep_panels(summary, name)) for name in figures.swept_settings(summary)}
    pictures |= {name: figures.svg(partial(figures.sweep, name=name), summary) for name in sweeps}
    networks, digests = summary.networks, summary.inputs.digests
    first = summary.inputs.networks[0]
    verbs = list(dict.fromkeys(verb.partition("_")[0] for one in digests for verb in scenario(one).blue.verbs))
    worst = [networks.played[index] for index in networks.worst(*summary.agents)] if networks else []
    return environment.get_template("page.html.jinja").render(
        summary=summary,
        inputs=summary.inputs,
        checked=checked,
        tables=tables,
        method_tables=method_tables,
        warnings=(DOES_NOT_REPEAT, READS_TRUE_STATE),
        least_trainings=LEAST_TRAININGS,
        most_compared=MAX_COMPARED,
        pictures={name: svg and base64.b64encode(svg).decode() for name, svg in pictures.items()},
        most_games=figures.MAX_GAMES,
        most_agents=len(figures.COLOURS),
        verbs=_shares(summary, verbs, lambda action: action.partition(" ")[0].partition("_")[0]),
        hosts=_shares(summary, list(scenario(digests[0]).host_names), lambda action: action.partition(" ")[2]),
        scenario=network_name(first) if not first.choice else scenario_name(first.digest)[:23],
        sweeps=sweeps,
        drawn={network.title: _drawing(scenario(network.digest), network.games[0].rulebook) for network in worst},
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


def _drawing(scenario: Scenario, rulebook: Rulebook) -> str:
    """A PNG file in base 64."""
    output = io.BytesIO()
    Image.fromarray(draw_network(scenario, rulebook)).quantize(64).save(output, "PNG")
    return base64.b64encode(output.getvalue()).decode()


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
