"""``report.html``: one file with no scripts, which loads nothing."""

import base64
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jinja2

from aces_gym.agents.spec import AgentSpec
from aces_gym.scenario import Scenario
from aces_gym.study.experiment.inputs import Inputs
from aces_gym.study.report import figures, tables
from aces_gym.study.report.summary import Summary
from aces_gym.study.results.crosscheck import CrossCheck


@dataclass(frozen=True)
class Shares:
    """For each agent, the share of its actions that falls to each of ``names``."""

    names: list[str]
    by_agent: dict[str, list[float]]


def report_page(summary: Summary, scenario: Scenario, checked: CrossCheck | None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pictures = {
        draw.__name__: figures.svg(draw, summary) for draw in (figures.ranking, figures.distributions, figures.losses)
    }
    verbs = list(dict.fromkeys(verb.partition("_")[0] for verb in scenario.blue.verbs))
    return environment.get_template("page.html.jinja").render(
        summary=summary,
        inputs=summary.inputs,
        checked=checked,
        tables=tables,
        pictures={name: svg and base64.b64encode(svg).decode() for name, svg in pictures.items()},
        most_games=figures.MAX_GAMES,
        most_agents=len(figures.COLOURS),
        verbs=_shares(summary, verbs, lambda action: action.partition(" ")[0].partition("_")[0]),
        hosts=_shares(summary, list(scenario.host_names), lambda action: action.partition(" ")[2]),
        experiment=experiment_text(summary.inputs),
    )


def experiment_text(inputs: Inputs) -> str:
    """An experiment file that gives this study's plan, if it lies where the study's own did."""
    document: dict[str, Any] = {key: getattr(inputs, key) for key in ("name", "seed", "episodes", "block")}
    document["scenario"] = (
        "cage2" if inputs.scenario_name == "cage2" and not inputs.goals else "DIR/inputs/scenario.json"
    )
    document |= inputs.settings
    # JSON is YAML, and its quotes leave no doubt about what is text.
    lines = [f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in document.items()]
    agents = [f"  - {json.dumps(_agent_entry(spec), ensure_ascii=False)}" for spec in inputs.agents]
    return "\n".join([*lines, "agent:", *agents, ""])


def _agent_entry(spec: AgentSpec) -> str | dict[str, Any]:
    files = [name for name in spec.files if name != spec.agent.partition(":")[0]]
    entry = {"label": spec.label if spec.label != spec.agent else None, "files": files}
    given = {key: value for key, value in entry.items() if value} | spec.options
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
