"""A user's own compile request, as an experiment with one agent."""

import hashlib
import io
from pathlib import Path

from raes_processor.trial_compiler import TrialCompilationRequest

from aces_compiler import PlanEntry, compile_plan, read_trials
from aces_gym.agents.process.files import Bundle
from aces_gym.agents.spec import json_digest
from aces_gym.backend.game import game_of
from aces_gym.backend.sdl.families import Family
from aces_gym.backend.trials import request as requests
from aces_gym.backend.trials.factors import COUNTS, NETWORK, entry_factors
from aces_gym.backend.trials.family import read_family
from aces_gym.errors import InputError
from aces_gym.files.redaction import printable
from aces_gym.scenario.settings import MAX_LABEL, SETTINGS, check_count
from aces_gym.study.compiling import requests_for
from aces_gym.study.experiment.inputs import (
    MAX_EPISODES,
    MAX_TRIAL_STEPS,
    MAX_TRIALS,
    REQUEST,
    Inputs,
    Network,
    stored_levels,
)
from aces_gym.study.experiment.network_entry import Found, check_scripted, levels_of
from aces_gym.study.experiment.reader import Experiment, stored_networks
from aces_gym.study.planning.request_file import load_request, request_bytes


def read_request(path: Path, agent: Bundle, episodes: int | None, seed: int | None, for_aces: bool) -> Experiment:
    """Read a request as an experiment. Raises InputError unless every trial of its plan can be played."""
    request = load_request(path)
    try:
        entries = _entries(request)
        if not request.experiment.binding_descriptors or all(
            descriptor.target.plane == "scenario" for descriptor in request.experiment.binding_descriptors.descriptors
        ):
            if for_aces:
                _check_is_for_us(request)
            return _own(request, entries, agent, 1 if episodes is None else episodes, seed or 0)
        if (episodes, seed) != (None, None):
            raise InputError("it sets its own seed and episodes; leave out --seed and --episodes")
        return _of_a_study(request, entries, agent)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _entries(request: TrialCompilationRequest) -> list[PlanEntry]:
    plan, allocation = request.experiment.run_plan, request.experiment.run_plan.allocation
    trials = len(allocation.compared_conditions) * allocation.target_runs_per_condition if allocation else None
    if (trials := trials or plan.target_run_count or 0) > MAX_TRIALS:
        raise InputError(f"it has {trials:,} trials, and the limit is {MAX_TRIALS:,}")
    if plan.red_variant_selections or plan.difficulty_policy_registry or plan.episode_control.max_steps:
        fields = "red_variant_selections, difficulty_policy_registry and episode_control.max_steps"
        raise InputError(f"a run plan's {fields} are not played; make red and steps variables of the family")
    if (result := compile_plan(request)).plan is None:
        raise InputError("\n".join(["it gives no plan:", *map(str, result.diagnostics)]))
    return sorted(read_trials(io.BytesIO(b"".join(result.plan.chunks()))), key=lambda entry: entry.coordinate)


def _own(
    request: TrialCompilationRequest, entries: list[PlanEntry], agent: Bundle, episodes: int, seed: int
) -> Experiment:
    check_count("--seed", seed, 0, 2**53 - 1)
    check_count("--episodes", episodes, 1, MAX_EPISODES // len(entries))
    family, choices = Family(request.family), {json_digest(entry.values): entry.values for entry in entries}
    found = [Found(request.family.name, family.member(choice), choice=choice) for choice in choices.values()]
    levels = levels_of(found, SETTINGS)
    check_scripted(levels["red"])
    check_count("--episodes", episodes, 1, MAX_TRIAL_STEPS // max(levels["steps"]))
    networks = tuple(one.network(name for name in SETTINGS if len(levels[name]) > 1) for one in found)
    stored = request_bytes(request)
    inputs = Inputs(
        name=" ".join(printable(request.experiment.title).split())[:MAX_LABEL] or "study",
        networks=networks,
        request=hashlib.sha256(stored).hexdigest(),
        seed=seed,
        episodes=episodes,
        block=episodes,
        agents=(agent.public,),
        **stored_levels(levels),
    )
    scenarios = {network.digest: one.source.scenario for network, one in zip(networks, found, strict=True)}
    files = stored_networks(inputs, scenarios) | {REQUEST: stored}
    return Experiment(inputs, scenarios, {agent.spec.label: agent}, files)


def _of_a_study(request: TrialCompilationRequest, entries: list[PlanEntry], agent: Bundle) -> Experiment:
    """The experiment behind a study's request. Only such a request may bind a participant, and it names the agent."""
    if not request.family.variation_points.keys() >= set(COUNTS):
        raise InputError("it has bindings for a participant or the apparatus, which --agent would override")
    settings = game_of(request.family).challenge.settings
    cells = [entry_factors(entry.entry, settings) for entry in entries]
    if (named := sorted({cell.agent for cell in cells})) != [agent.public.level] or NETWORK in cells[0].values:
        cause = "names its networks by digest" if NETWORK in cells[0].values else f"is for {', '.join(named)}"
        raise InputError(f"this request of a study {cause}; run the study's experiment file instead")
    scenario, goals = read_family(request.family)
    levels = {name: tuple(sorted({getattr(cell.settings, name) for cell in cells})) for name in settings.declared()}
    inputs = Inputs(
        name=request.experiment.title,
        networks=(Network(digest=scenario.digest, goals=goals),),
        agents=(agent.public,),
        **{name: getattr(cells[0], name) for name in COUNTS},
        **stored_levels(levels),
    )
    scenarios = {scenario.digest: scenario}
    experiment = Experiment(inputs, scenarios, {agent.spec.label: agent}, stored_networks(inputs, scenarios))
    if next(requests_for(experiment)).input_refs != request.input_refs:
        raise InputError("this request of a study was edited, or is of another release; run its experiment file")
    return experiment


def _check_is_for_us(request: TrialCompilationRequest) -> None:
    """Refuse a request with another task or apparatus than our backend's, since a run record answers to those."""
    ours = requests.build_family_request(request.family, {"target_run_count": 1})
    for part in ("task", "capture_specs", "apparatus_manifests", "realization_envelope", "execution_authority"):
        if getattr(request, part) != getattr(ours, part):
            advice = "build the request with aces_gym.study.family_request, or use --via env"
            raise InputError(f"--via aces needs the {part} of our backend, and it has another; {advice}")
