"""The orchestrator's side: the calls that take an SDL file through a control plane, with failures raised."""

import os
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import raes
from raes.scenario import InstantiatedScenario
from raes_contracts.canonical import canonical_json_digest
from raes_contracts.contracts import ParticipantImplementationSelectionModel
from raes_contracts.participant_binding import ParticipantActionAdmissionRequest
from raes_contracts.runtime_state import OperationReceipt
from raes_processor.models import ExecutionPlan, ParticipantActionContractRuntime, resolve_participant_action_arguments
from raes_runtime import RuntimeControlPlane, RuntimeManager, RuntimeTarget

from aces_gym.backend.base.declarations import check_declarations, check_single
from aces_gym.backend.base.events import latest_observations
from aces_gym.backend.base.manifest import STREAM, agent_manifest
from aces_gym.backend.base.resources import Payload, copy_names, planned_resources, short_name
from aces_gym.backend.base.simulator import NODE_REFERENCE, allowed_nodes
from aces_gym.errors import AcesGymError, InputError, suggestion

_MAX_COUNT = 1024  # no control plane has room for as many nodes


class OperationError(AcesGymError, RuntimeError):
    """An operation of the control plane that was refused or failed."""


def make_plan(
    target: RuntimeTarget, path: str | os.PathLike[str] | InstantiatedScenario, **variables: Any
) -> ExecutionPlan:
    """Plan a scenario for a target on which no control plane is open.

    Args:
        target: From ``create_target``.
        path: An SDL file, or a family's member.
        **variables: Values for the file's variables, such as ``red`` and ``steps``.
    """
    if isinstance(path, InstantiatedScenario):
        if variables:
            raise InputError(f"{min(variables)} can't be set: the variables of a family's member have their values")
        scenario, path = path, "the family's member"
    else:
        scenario = raes.parse_sdl_file(Path(path))
        check_single(scenario, f"{path}: ")
    with RuntimeManager(target) as manager:
        plan = manager.plan(scenario, parameters=variables)
    (wanted,) = (domain.value for domain in target.manifest.realization_envelope.expression.domains.values())
    if (name := plan.scenario_name) != wanted:
        raise InputError(f"{path}: its name is {name!r}, not {wanted!r}; make the target with scenario_name={name!r}")
    if errors := [f"{found.address}: {found.message}" for found in plan.diagnostics if found.is_error]:
        raise InputError(f"{path}: {'; '.join(errors)}")
    try:
        check_plan(target, plan)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return plan


def check_plan(target: RuntimeTarget, plan: ExecutionPlan) -> None:
    """Refuse what a plan's scenario declares and the target would ignore. ``make_plan`` does this itself.

    Args:
        target: From ``create_target``.
        plan: A plan that raes made for it.
    """
    try:
        simulator = target.provisioner.shared.build(planned_resources(plan.provisioning))
    except InputError:
        return  # the provisioner refuses this plan itself
    if simulator:
        roles = target.manifest.participant_runtime.supported_participant_roles
        check_declarations(plan.model.realization_instance, simulator, roles)


def succeed(plane: RuntimeControlPlane, receipt: OperationReceipt) -> None:
    """Raise ``OperationError`` unless an operation succeeded. That it was accepted doesn't say so.

    Args:
        plane: The control plane that took the operation.
        receipt: What its call returned.
    """
    status = plane.get_operation(receipt.operation_id) if receipt.accepted else None
    if status is None or status.state.value != "succeeded":
        raise OperationError("; ".join(found.message for found in (status or receipt).diagnostics))


def deploy(plane: RuntimeControlPlane, plan: ExecutionPlan) -> None:
    """Submit a plan's provisioning, evaluation and orchestration, in that order.

    Args:
        plane: An open control plane on the plan's target.
        plan: From ``make_plan``.
    """
    plane.register_planner_produced_plan(plan)
    succeed(plane, plane.submit_provisioning(plan.provisioning))
    succeed(plane, plane.submit_evaluation(plan.evaluation))
    succeed(plane, plane.submit_orchestration(plan.orchestration))


class Player:
    """Acts through a control plane for one of a plan's agents.

    Args:
        plan: From ``make_plan``.
        agent: The agent's name in the SDL file.
        configuration_digest: In a trial, the digest of the agent's configuration in the plan's entry.
    """

    def __init__(self, plan: ExecutionPlan, agent: str = "blue", configuration_digest: str | None = None) -> None:
        model = plan.model
        behaviors = {short_name(address): found for address, found in model.participant_behaviors.items()}
        if agent not in behaviors or not behaviors[agent].observation_boundary_addresses:
            known = ", ".join(name for name, found in behaviors.items() if found.observation_boundary_addresses)
            raise InputError(
                f"the scenario has no agent {agent!r} with an observation boundary; it has {known or 'none'}"
            )
        self.behavior = behaviors[agent]
        self.address: str = self.behavior.address
        self._others = tuple(
            other.address for name, other in behaviors.items() if name != agent and other.action_contract_addresses
        )
        self._contracts = {
            short_name(address): _spelled_out(model.action_contracts[address], model.realization_instance)
            for address in self.behavior.action_contract_addresses
        }
        self._boundary = model.observation_boundaries[self.behavior.observation_boundary_addresses[0]]
        self._manifest = agent_manifest(plan.manifest.name)
        self.selection = ParticipantImplementationSelectionModel(
            participant_address=self.address,
            implementation_identity=self._manifest.identity,
            manifest_ref=self._manifest.identity.name,
            manifest_digest=canonical_json_digest(self._manifest.model_dump(mode="json")),
            configuration_ref=configuration_digest and "plan-entry",
            configuration_digest=configuration_digest,
            selected_decision_surface_mode="policy-directed",
            participant_contract_versions=[STREAM],
            exposure_policy={
                "policy_id": "boundary",
                "exposure_policy_kinds": ["observation-stream"],
                "disclosed_refs": list(self._boundary.observable_refs),
            },
        )
        prefix = uuid4().hex[:8]  # another player may act on the same record
        self._instances = (f"action-{prefix}-{number}" for number in count())

    def request(self, action: str, **arguments: Any) -> ParticipantActionAdmissionRequest:
        """Build the request for a new instance of an action, without submitting it.

        Args:
            action: Its name, such as ``"restore"``.
            **arguments: Those of its contract, such as ``host="nodes.user1"``.
        """
        if action not in self._contracts:
            raise InputError(f"there is no action {action!r}; {suggestion(action, self._contracts)}")
        arguments = {name: one.item() if isinstance(one, np.generic) else one for name, one in arguments.items()}
        contract, instance, selection = self._contracts[action], next(self._instances), None
        if arguments or contract.argument_definitions:
            try:
                selection = resolve_participant_action_arguments(
                    contract,
                    action_contract_address=contract.address,
                    argument_shape_ref=contract.argument_shape_ref,
                    proposal_ref=instance,
                    proposed_arguments=arguments,
                )
            except ValueError as error:
                raise InputError(f"{action} can't take {arguments}: {error}") from None
        return ParticipantActionAdmissionRequest(
            participant_address=self.address,
            action_contract_address=contract.address,
            observation_boundary_address=self._boundary.address,
            action_instance_id=instance,
            implementation_manifest=self._manifest,
            implementation_selection=self.selection,
            validated_selection=selection,
            target_addresses=self._others,  # the action that completes a step writes their results too
        )

    def act(self, plane: RuntimeControlPlane, action: str, **arguments: Any) -> Payload | None:
        """Take an action, and return its ``result``.

        Args:
            plane: An open control plane.
            action: Its name, as for ``request``.
            **arguments: As for ``request``.
        """
        succeed(plane, plane.admit_participant_action(self.behavior, self.request(action, **arguments)))
        return self.result(plane)

    def result(self, plane: RuntimeControlPlane) -> Payload | None:
        """Return the latest action's result in ``plane``, or None until every participant has acted in its step."""
        history = plane.snapshot.participant_behavior_history.get(self.address)
        return history[-1].get("action_result") if history else None

    def observations(self, plane: RuntimeControlPlane) -> list[str]:
        """Return what ``plane`` last showed the agent: after the episode's latest step, or at its start."""
        return latest_observations(plane.snapshot, self.address)


def _spelled_out(
    contract: ParticipantActionContractRuntime, document: InstantiatedScenario
) -> ParticipantActionContractRuntime:
    """raes compares an argument with ``allowed_values`` as text, so add the nodes that those stand for."""
    counts = {node: min(spec.count, _MAX_COUNT) for node, spec in document.infrastructure.items()}
    copies = {node: copy_names(node, counts.get(node, 1)) for node in document.nodes}
    definitions = []
    for definition in contract.argument_definitions:
        values = definition.get("allowed_values", ())
        nodes = allowed_nodes(values, copies)
        definitions.append({**definition, "allowed_values": [*values, *(NODE_REFERENCE + node for node in nodes)]})
    return replace(contract, argument_definitions=tuple(definitions))
