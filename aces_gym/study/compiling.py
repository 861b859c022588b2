"""From an experiment to its ACES trial plan. This loads raes."""

from pathlib import Path

from raes_processor.trial_compiler import TrialCompilationRequest

from aces_compiler import Plan, compile_plan
from aces_gym.backend.study import Design, study_request
from aces_gym.errors import InputError
from aces_gym.scenario import Scenario
from aces_gym.study.experiment import read_experiment
from aces_gym.study.inputs import SETTINGS, Inputs


def experiment_request(path: str | Path) -> TrialCompilationRequest:
    """The compile request of an experiment file. Its plan is the one that ``aces-gym run`` plays."""
    experiment = read_experiment(path)
    return request_for(experiment.inputs, experiment.scenario)


def request_for(inputs: Inputs, scenario: Scenario) -> TrialCompilationRequest:
    shared = {key: getattr(inputs, key) for key in ("name", "seed", "episodes", "block", *SETTINGS)}
    return study_request(scenario, Design(agent=tuple(spec.level for spec in inputs.agents), **shared), inputs.goals)


def plan_for(request: TrialCompilationRequest) -> Plan:
    result = compile_plan(request)
    if result.plan is None:
        raise InputError("\n".join(["the experiment gives no plan:", *map(str, result.diagnostics)]))
    return result.plan
