"""From an experiment to its ACES trial plan. This loads raes."""

from pathlib import Path

from raes_processor.trial_compiler import TrialCompilationRequest

from aces_compiler import Plan, compile_plan
from aces_gym.backend.trials.factors import Crossing
from aces_gym.backend.trials.request import build_request
from aces_gym.errors import InputError
from aces_gym.scenario import Scenario
from aces_gym.study.experiment.inputs import Inputs
from aces_gym.study.experiment.reader import read_experiment


def experiment_request(path: str | Path) -> TrialCompilationRequest:
    """The compile request of an experiment file. Its plan is the one that ``aces-gym run`` plays."""
    experiment = read_experiment(path)
    return request_for(experiment.inputs, experiment.scenario)


def request_for(inputs: Inputs, scenario: Scenario) -> TrialCompilationRequest:
    agents = tuple(spec.level for spec in inputs.agents)
    crossing = Crossing(inputs.name, agents, inputs.settings, inputs.seed, inputs.episodes, inputs.block)
    return build_request(scenario, crossing, inputs.goals)


def plan_for(request: TrialCompilationRequest) -> Plan:
    result = compile_plan(request)
    if result.plan is None:
        raise InputError("\n".join(["the experiment gives no plan:", *map(str, result.diagnostics)]))
    return result.plan
