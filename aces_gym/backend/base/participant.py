"""The participant runtime: episodes and actions. raes's base class keeps the lifecycle, and the simulator plays."""

from collections.abc import Callable
from contextlib import suppress
from copy import copy
from dataclasses import replace
from typing import Any
from uuid import uuid4

from raes_backend_protocols.participant_action_commit import as_participant_action_result
from raes_backend_protocols.participant_runtime_base import BaseParticipantRuntime
from raes_contracts.contracts import ParticipantActionResultModel
from raes_contracts.participant_binding import (
    ParticipantActionAdmissionRequest,
    ParticipantActionApplyResult,
    participant_action_binding_events,
    participant_behavior_event_payload,
)
from raes_contracts.participant_episode import (
    ParticipantEpisodeInitializeRequest,
    ParticipantEpisodeResetRequest,
    ParticipantEpisodeRestartRequest,
    ParticipantEpisodeTerminateRequest,
)
from raes_contracts.realization_structure import validate_realization_value
from raes_contracts.runtime_state import ApplyResult, RuntimeSnapshot
from raes_contracts.runtime_value_limits import RUNTIME_SNAPSHOT_VALUE_LIMITS as LIMITS

from aces_gym.backend.base.declarations import PRECONDITION, step_effect
from aces_gym.backend.base.resources import Payload, now, refusal, short_name
from aces_gym.backend.base.shared import CRASHED, SIMULATOR_FAILED, SharedSimulator, Trace
from aces_gym.backend.base.simulator import NODE_REFERENCE, Move
from aces_gym.errors import InputError, suggestion

_DOMAIN = "participant"
# Leaves room for one more action, and for the termination after it.
_NEARLY_FULL = LIMITS.model_copy(
    update={
        "max_nodes": LIMITS.max_nodes - 256,
        "max_operations": LIMITS.max_operations - 1024,
        "max_total_scalar_bytes": LIMITS.max_total_scalar_bytes - (128 << 10),
    }
)


def has_room(value: object) -> bool:
    """Whether a control plane would take this plan, or this snapshot after one more action."""
    return bool(validate_realization_value(value, limits=_NEARLY_FULL, python_carriers=True).conformant)


class ParticipantRuntime(BaseParticipantRuntime):
    """One participant plays: the first whose episode is initialized."""

    def __init__(self, shared: SharedSimulator) -> None:
        super().__init__()
        self.shared = shared

    def initialize(self, request: ParticipantEpisodeInitializeRequest, snapshot: RuntimeSnapshot) -> ApplyResult:
        return self._begin(super().initialize, request, snapshot)

    def reset(self, request: ParticipantEpisodeResetRequest, snapshot: RuntimeSnapshot) -> ApplyResult:
        return self._begin(super().reset, request, snapshot)

    def restart(self, request: ParticipantEpisodeRestartRequest, snapshot: RuntimeSnapshot) -> ApplyResult:
        return self._begin(super().restart, request, snapshot)

    def terminate(self, request: ParticipantEpisodeTerminateRequest, snapshot: RuntimeSnapshot) -> ApplyResult:
        result = super().terminate(request, snapshot)
        try:
            self.shared.follow(snapshot)
            if result.success:
                self.shared.end(request.terminal_reason.value)
            self.shared.record(result.snapshot)
        except InputError:  # not even a broken simulator keeps an episode from ending
            self.shared.abandon(result.snapshot)
        return result

    def admit_action(
        self, request: ParticipantActionAdmissionRequest, snapshot: RuntimeSnapshot
    ) -> ParticipantActionApplyResult:
        """Not raes's own method, which checks the request a second time after the step and is twice as slow."""
        address, shared = request.participant_address, self.shared
        try:
            self._follow(snapshot)
            self._check_request(request, snapshot)
            move = self._move(request)
            trace = shared.step(move)
        except InputError as error:
            return as_participant_action_result(refusal(snapshot, _DOMAIN, str(error)))
        result, digest = _action_result(request, move, trace), shared.view_digest(trace)
        events = participant_action_binding_events(
            request, episode_id=trace.episode_id, timestamp=now(), post_state_digest=digest
        )
        events[-1].action_result = result
        after, history = copy(snapshot), snapshot.participant_behavior_history
        after.participant_behavior_history = history | {
            address: [*history.get(address, ()), *map(participant_behavior_event_payload, events)]
        }
        shared.instances.add(request.action_instance_id)
        shared.record(after)
        return ParticipantActionApplyResult(
            success=True, snapshot=after, changed_addresses=[address], action_result=result
        )

    def status(self) -> dict[str, object]:
        """Only what the participant may know. ``observations`` is also where an episode's first one is found."""
        trace, states = self.shared.trace, self.shared.snapshot.participant_episode_results
        return {
            "participants": len(states),
            "running": sum(state["status"] == "running" for state in states.values()),
            "episode_id": trace and trace.episode_id,
            "steps": trace.steps if trace else 0,
            "accepts_actions": bool(trace and trace.ending is None),
            "observations": list(trace.view) if trace else [],
        }

    def results(self) -> dict[str, Payload]:
        return {address: dict(state) for address, state in self.shared.snapshot.participant_episode_results.items()}

    def history(self) -> dict[str, list[Payload]]:
        return {address: list(events) for address, events in self.shared.snapshot.participant_episode_history.items()}

    def _follow(self, snapshot: RuntimeSnapshot) -> None:
        # A control plane passes a copy. A caller that hands back our own snapshot has no size limit to meet.
        direct = snapshot is self.shared.snapshot
        self.shared.follow(snapshot)
        if not direct and not has_room(snapshot):
            raise InputError(
                f"the snapshot is near raes's limit of {LIMITS.max_nodes:,} values; terminate the episode, and go on "
                "with a new control plane on the snapshot as it was after provisioning"
            )

    def _begin(self, write: Callable[..., ApplyResult], request: Any, snapshot: RuntimeSnapshot) -> ApplyResult:
        address = request.participant_address
        try:
            self._follow(snapshot)
            # Whether the call is legal must be known before the simulator moves, which is what gives the real id.
            rehearsal = write(replace(request, episode_id=uuid4().hex), snapshot)
            if not rehearsal.success:
                return rehearsal
            self._check_seat(address, snapshot)
            number = rehearsal.snapshot.participant_episode_results[address]["sequence_number"]
            episode_id = self.shared.begin(number, request.episode_id or None)
            if any(
                event["episode_id"] == episode_id for event in snapshot.participant_episode_history.get(address, ())
            ):
                raise InputError(f"an earlier episode has the id {episode_id!r}")
        except InputError as error:
            with suppress(InputError):
                self.shared.follow(snapshot)
            return refusal(snapshot, _DOMAIN, str(error))
        result = write(replace(request, episode_id=episode_id), snapshot)
        self.shared.record(result.snapshot)
        return result

    def _check_seat(self, address: str, snapshot: RuntimeSnapshot) -> None:
        if short_name(address) in self.shared.provisioned.scripted:
            raise InputError(f"{address} is played by the simulator")
        if others := snapshot.participant_episode_results.keys() - {address}:
            raise InputError(f"{min(others)} is playing, and the simulator has one seat")

    def _check_request(self, request: ParticipantActionAdmissionRequest, snapshot: RuntimeSnapshot) -> None:
        address, instance = request.participant_address, request.action_instance_id
        if snapshot.participant_episode_results.get(address, {}).get("status") != "running":
            raise InputError(f"{address} has no running episode; initialize or restart one")
        if instance in self.shared.instances:
            raise InputError(f"the action instance {instance!r} has been played; give each its own id")
        if request.temporal_contexts or request.resource_measurement_requirements or request.execution_scope_ref:
            raise InputError("this backend has no clock, no resource meters and no execution scopes")
        # This is all that a facade learns of the observation boundary.
        policy = request.implementation_selection.exposure_policy
        allowed = {*policy.disclosed_refs, *policy.visibility_scope_refs}.difference(policy.withheld_refs)
        where = f"the exposure policy for {request.observation_boundary_address}"
        self.shared.provisioned.check_disclosed(where, allowed)

    def _move(self, request: ParticipantActionAdmissionRequest) -> Move:
        simulator = self.shared.provisioned
        name = short_name(request.action_contract_address)
        arguments = request.validated_selection.argument_map if request.validated_selection else {}
        node = arguments.get(simulator.argument)
        move = Move(name, None if node is None else str(node).removeprefix(NODE_REFERENCE))
        if unknown := arguments.keys() - {simulator.argument}:
            raise InputError(f"the action {name} has no argument {min(unknown)!r}")
        if move not in simulator.moves:
            known = (" ".join(filter(None, move)) for move in simulator.moves)
            asked = " ".join(filter(None, move))
            raise InputError(f"there is no action {asked!r:.100}; {suggestion(asked, known)}")
        return move


def _action_result(
    request: ParticipantActionAdmissionRequest, move: Move, trace: Trace
) -> ParticipantActionResultModel:
    """A step that was played has succeeded: whether the action did any good is hidden state."""
    where = {
        "participant_address": request.participant_address,
        "episode_id": trace.episode_id,
        "action_contract_address": request.action_contract_address,
        "observation_point": f"{request.action_instance_id}:observed",
    }
    outcome: Payload = {"status": "succeeded", "observations": trace.view}
    if trace.ending == CRASHED:
        outcome = {"status": "failed", "failure_class": "backend_error", "diagnostics": [SIMULATOR_FAILED]}
    return ParticipantActionResultModel(
        action_instance_id=request.action_instance_id,
        preconditions=[{**PRECONDITION, "status": "satisfied", **where}],
        effects=[step_effect([NODE_REFERENCE + move.node] if move.node else [])],
        **where,
        **outcome,
    )
