"""From a plan's entry to the plans that a control plane takes."""

from dataclasses import replace

import raes
from raes_contracts import contracts, plan_projection
from raes_contracts.admitted_trial_plan_ingress import parse_admitted_trial_plan_json
from raes_contracts.canonical import canonical_json_digest
from raes_contracts.planning import PlanScope
from raes_processor.compiler import compile_scenario_runtime_model
from raes_processor.planner import plan as build_execution_plan
from raes_processor.trial_compiler import TrialCompilationRequest
from raes_processor.trial_realization import TrialRealization, TrialRealizationInputs, realize_admitted_trial_entry

from aces_gym.backend.base.resources import short_name
from aces_gym.backend.game import game_of
from aces_gym.backend.manifest import NAME
from aces_gym.backend.sdl.families import Family
from aces_gym.backend.sdl.source import Source
from aces_gym.backend.trials.family import member_of
from aces_gym.errors import InputError

_PHASES = ("provisioning", "orchestration", "evaluation")


def realization_inputs(request: TrialCompilationRequest, plan_json: bytes) -> TrialRealizationInputs:
    return TrialRealizationInputs(
        plan=parse_admitted_trial_plan_json(plan_json),
        family=request.family,
        experiment=request.experiment,
        task=request.task,
        capture_specs=request.capture_specs,
        apparatus_manifests=request.apparatus_manifests,
        realization_envelope=request.realization_envelope,
        backend_key=next(key for key in request.apparatus_manifests if key[0] == "backend"),
    )


def realize(inputs: TrialRealizationInputs, plan_entry_id: str, source: Source | None) -> TrialRealization:
    """Plan one entry. raes does that if the family is a whole game; if not, we plan our own SDL for ``source``."""
    family = inputs.family
    game = game_of(family)
    has_blue = any(short_name(name) in game.defenders and agent.actions for name, agent in family.agents.items())
    if source is None or (has_blue and family.objectives):
        inputs = replace(inputs, family=Family(family).realizable)
        return realize_admitted_trial_entry(inputs=inputs, plan_entry_id=plan_entry_id, target_name=NAME)
    entry, member = inputs.plan.entries[plan_entry_id], member_of(source)
    scope = PlanScope(target_name=NAME, run_id=entry.run_id, instantiation_id=plan_entry_id)
    plan = build_execution_plan(compile_scenario_runtime_model(member), game.manifest(family.name), scope=scope)
    if errors := [f"{found.address}: {found.message}" for found in plan.diagnostics if found.is_error]:
        raise InputError(f"raes can't plan this network: {'; '.join(errors)}")
    models = {phase: getattr(plan_projection, f"{phase}_plan_model")(getattr(plan, phase)) for phase in _PHASES}
    references = tuple(
        contracts.TrialProcessorPlanReferenceModel(
            plan_kind=phase,
            artifact_ref=contracts.ExperimentReferenceModel(
                ref_kind="other",
                ref_id=f"{entry.run_id}:{phase}",
                ref_version=f"{phase}-plan-v1",
                ref_digest=canonical_json_digest(model.model_dump(mode="json")),
            ),
        )
        for phase, model in models.items()
    )
    digest = raes.canonical_instantiated_sdl_digest(member).value
    return TrialRealization(member, digest, plan, *models.values(), references, tuple(entry.participant_configurations))
