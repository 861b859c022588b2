"""From an experiment, or a family, to compile requests and their ACES trial plans. This loads raes."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from raes_processor.trial_compiler import TrialCompilationRequest

from aces_compiler import Plan, compile_plan
from aces_compiler.domains import domain_of
from aces_gym.backend.sdl.families import Family, load_family
from aces_gym.backend.trials import request as requests
from aces_gym.backend.trials.factors import NETWORK, Crossing
from aces_gym.errors import InputError
from aces_gym.study.experiment.inputs import MAX_LEVELS, Network, family_file
from aces_gym.study.experiment.reader import Experiment, read_experiment


def experiment_request(path: str | Path) -> TrialCompilationRequest:
    """Give the compile request of an experiment. Its plan is the one that ``aces-gym run`` plays.

    Args:
        path: The experiment file.
    """
    request, *others = experiment_requests(path)
    if others:
        raise InputError(f"{path} has {len(others) + 1} plans; experiment_requests gives the request of each")
    return request


def experiment_requests(path: str | Path) -> list[TrialCompilationRequest]:
    """Give an experiment's requests, of which there are several if one plan can't hold its networks or agents.

    Args:
        path: The experiment file.
    """
    return list(requests_for(read_experiment(path)))


def family_request(path: str | os.PathLike[str], run_plan: Mapping[str, Any] | None = None) -> TrialCompilationRequest:
    """Give a compile request that plays a family of scenarios on our backend.

    Args:
        path: The family's SDL file.
        run_plan: The fields of an ACES run plan. The default has a trial for each combination.
    """
    if not isinstance(run_plan, Mapping | None):
        raise InputError(f"run_plan is a dict with the fields of an ACES run plan, not {run_plan!r:.60}")
    family = load_family(path)
    return requests.build_family_request(family.scenario, _each_once(family) if run_plan is None else run_plan)


def requests_for(experiment: Experiment) -> Iterator[TrialCompilationRequest]:
    agents = tuple(spec.level for spec in experiment.inputs.agents)
    for start in range(0, len(agents), MAX_LEVELS):  # raes allows a factor no more
        yield from _requests(experiment, agents[start : start + MAX_LEVELS])


def _requests(experiment: Experiment, agents: tuple[str, ...]) -> Iterator[TrialCompilationRequest]:
    inputs = experiment.inputs
    pinned = {spec.label: spec.level for spec in inputs.attackers}
    settings = inputs.settings | {"red": tuple(pinned.get(label, label) for label in inputs.levels("red"))}
    crossing = Crossing(inputs.name, agents, settings, inputs.seed, inputs.episodes, inputs.block, inputs.has_code)
    if inputs.is_plain:
        yield requests.build_request(experiment.scenario, crossing, inputs.networks[0].goals)
        return
    # A plan has one set of variation points, one scenario name and one task.
    groups: dict[tuple[str, ...], list[Network]] = defaultdict(list)
    for one in inputs.networks:
        task = [one.goals.get("name", ""), *requests.objective_names(one.goals)]
        groups[one.family or "", " ".join(one.choice), *task].append(one)
    paths = inputs.network_files
    for _, (first, *others) in sorted(groups.items()):
        shared = [family_file(first.family)] if first.family else []
        for batch in requests.batches([one.variant for one in (first, *others)], crossing):
            cited = {name: experiment.files[name] for name in (*shared, *(paths[one[NETWORK]] for one in batch))}
            yield requests.build_digest_request(batch, crossing, first.goals, cited)


def plan_for(request: TrialCompilationRequest) -> Plan:
    result = compile_plan(request)
    if result.plan is None:
        raise InputError("\n".join(["the experiment gives no plan:", *map(str, result.diagnostics)]))
    return result.plan


def _each_once(family: Family) -> dict[str, Any]:
    sizes = {name: len(domain_of(point)) for name, point in family.scenario.variation_points.items()}
    total = math.prod(sizes.values())
    if len(family.combinations()) != total:
        raise InputError("this family rules out some combinations, and a run plan can't pass over them; give one")
    policies = {name: {"kind": "enumerate", "point_ref": name, "output_bound": size} for name, size in sizes.items()}
    if len(sizes) > 1:
        policies["every-combination"] = {"kind": "product", "policy_refs": list(sizes), "output_bound": total}
    named = {name: policy | {"policy_id": name, "purpose": "nuisance-variation"} for name, policy in policies.items()}
    return {"target_run_count": total, "selection_policies": named}
