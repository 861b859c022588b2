"""``report.html``: one file with no scripts, which loads nothing."""

import io
import json
import shlex
from pathlib import Path
from typing import Any

from PIL import Image

from aces_gym.agents.spec import METHOD_KEYS, AgentSpec
from aces_gym.envs.render import network_map
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.study.experiment.inputs import ONLY_NETWORK, REQUEST, STUDY, Inputs
from aces_gym.study.experiment.notices import network_name
from aces_gym.study.report import canvas, figures, method_tables, tables
from aces_gym.study.report.analysis import Explanation
from aces_gym.study.report.bootstrap import LEAST_TRAININGS
from aces_gym.study.report.explaining import encoded
from aces_gym.study.report.marks import READS_TRUE_STATE
from aces_gym.study.report.methods import MAX_COMPARED
from aces_gym.study.report.summary import Summary
from aces_gym.study.report.templates import render
from aces_gym.study.results.agent_record import DOES_NOT_REPEAT
from aces_gym.study.results.crosscheck import CrossCheck
from aces_gym.study.results.study import Study


def pictures_of(study: Study, summary: Summary, explanation: Explanation) -> dict[str, Any]:
    """Draw all that the page shows."""
    draws = figures.score_charts(summary) | explanation.charts()
    charts = {name: canvas.files(draw, canvas.PAGE, "svg") for name, draw in draws.items()}
    pictures, networks = {name: encoded(files.get("svg", b"")) for name, files in charts.items()}, summary.networks
    worst = [networks.played[index] for index in networks.worst(*summary.agents)] if networks else []
    return {
        "pictures": pictures,
        "explanation": explanation.html(pictures),
        "drawn": {one.title: network_picture(study.scenario(one.digest), one.games[0].rulebook) for one in worst},
    }


def page_part(template: Path, summary: Summary, **values: Any) -> str:
    """Fill in a template, which is also told the charts' limits."""
    return render(
        template,
        summary=summary,
        inputs=summary.inputs,
        networks=summary.networks,
        longest_games=len(figures.longest_games(summary)),
        most_games=figures.MAX_GAMES,
        most_agents=len(canvas.COLOURS),
        **values,
    )


def report_page(summary: Summary, pictures: dict[str, Any], checked: CrossCheck | None) -> str:
    first = summary.inputs.networks[0]
    return page_part(
        Path(__file__).with_name("page.html.jinja"),
        summary,
        **pictures,
        checked=checked,
        tables=tables,
        method_tables=method_tables,
        warnings=(DOES_NOT_REPEAT, READS_TRUE_STATE),
        least_trainings=LEAST_TRAININGS,
        most_compared=MAX_COMPARED,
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
    if is_alone and inputs.is_on_own_network and not first.goals:
        document["scenario"] = inputs.challenge.name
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


def network_picture(scenario: Scenario, rulebook: Rulebook, lost: dict[str, float] | None = None) -> str:
    """A PNG file in base 64."""
    output = io.BytesIO()
    picture = Image.fromarray(network_map.draw(scenario, rulebook, lost))
    picture.quantize(128, Image.Quantize.FASTOCTREE).save(output, "PNG")
    return encoded(output.getvalue())


def _agent_entry(spec: AgentSpec) -> str | dict[str, Any]:
    files = [name for name in spec.files if name != spec.agent.partition(":")[0]]
    entry = {"label": spec.label if spec.label != spec.agent else None, "files": files}
    given = {key: value for key, value in entry.items() if value} | spec.options
    given |= spec.model_dump(include=set(METHOD_KEYS), exclude_none=True)
    given |= {"root": spec.root} if spec.root != "." else {}
    return {"agent": spec.agent, **given} if given else spec.agent
