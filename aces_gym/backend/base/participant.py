"""The participant runtime: episodes and actions. raes's base class keeps the lifecycle, and the simulator plays."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Any
from uuid import uuid4

from raes_backend_protocols.participant_action_commit import as_participant_action_result
from raes_backend_protocols.participant_runtime_base import BaseParticipantRuntime
from raes_contracts.participant_binding import ParticipantActionAdmissionRequest, ParticipantActionApplyResult
from raes_contracts.participant_episode import (
    ParticipantEpisodeInitializeRequest,
    ParticipantEpisodeResetRequest,
    ParticipantEpisodeRestartRequest,
    ParticipantEpisodeTerminateRequest,
)
from raes_contracts.realization_structure import validate_realization_value
from raes_contracts.runtime_state import ApplyResult, RuntimeSnapshot
from raes_contracts.runtime_value_limits import RUNTIME_SNAPSHOT_VALUE_LIMITS as LIMITS

from aces_gym.backend.base import events
from aces_gym.backend.base.resources import Payload, refusal, short_name
from aces_gym.backend.base.shared import LOST, SEED_DIGEST, SharedSimulator, episode_ids
from aces_gym.backend.base.simulator import MESSAGE, NODE_REFERENCE, Move
from aces_gym.errors import InputError, suggestion

_DOMAIN = "participant"
_CALLS_AT_ONCE = 16  # for which one walk of a snapshot makes sure of room


@cache
def _limits_before(calls: int) -> Any:
    """Leave room for so many more actions, and for a termination after each."""
    room = {"max_nodes": 256, "max_operations": 1024, "max_total_scalar_bytes": 128 << 10}
    return LIMITS.model_copy(update={name: getattr(LIMITS, name) - calls * size for name, size in room.items()})


def has_room(value: object, calls: int = 1) -> bool:
    """Whether a control plane would take this plan, or this snapshot after so many more actions."""
    return bool(validate_realization_value(value, limits=_limits_before(calls), python_carriers=True).conformant)


class ParticipantRuntime(BaseParticipantRuntime):
    """A seat goes to the first participant that is initialized for it.

    The seats share each episode: the first to reach its sequence number begins it, and the first to leave ends it.
    """

    def __init__(self, shared: SharedSimulator) -> None:
        super().__init__()
        self.shared = shared
        self._roomy = range(0)  # the numbers of events with which the snapshot is known to have room

    def initialize(self, request: ParticipantEpisodeInitializeRequest, snapshot: RuntimeSnapshot) -> ApplyResult:
        return self._begin(super().initialize, request, snapshot)

    def reset(self, request: ParticipantEpisodeResetRequest, snapshot: RuntimeSnapshot) -> ApplyResult:
        return self._begin(super().reset, request, snapshot)

    def restart(self, request: ParticipantEpisodeRestartRequest, snapshot: RuntimeSnapshot) -> ApplyResult:
        return self._begin(super().restart, request, snapshot)

    def terminate(self, request: ParticipantEpisodeTerminateRequest, snapshot: RuntimeSnapshot) -> ApplyResult:
        address = request.participant_address
        result = _with_orphan(super().terminate(request, snapshot), address)
        try:
            self.shared.follow(snapshot)
            if result.success and self._is_in_the_episode(address, snapshot):
                self.shared.end(request.terminal_reason.value)
            self.shared.record(result.snapshot)
        except InputError:  # not even a broken simulator keeps an episode from ending
            self.shared.abandon(result.snapshot)
        return result

    def admit_action(
        self, request: ParticipantActionAdmissionRequest, snapshot: RuntimeSnapshot
    ) -> ParticipantActionApplyResult:
        """Play or queue an action. raes's own method checks it again after the step, and is twice as slow."""
        address, shared = request.participant_address, self.shared
        try:
            self._follow(snapshot)
            self._check_request(request, snapshot)
            simulator, move, trace = shared.provisioned, self._move(request), shared.running
            others = self._waiting(request, snapshot)
        except InputError as error:
            return as_participant_action_result(refusal(snapshot, _DOMAIN, str(error)))
        seat, contract = simulator.seat_of(address), request.action_contract_address
        attempt = events.Attempt(
            address, trace.episode_id, request.action_instance_id, contract, request.observation_boundary_address, move
        )
        if len(others) + 1 < len(simulator.seats):
            result, added = None, {address: events.attempted(request, attempt)}
        else:
            shared.step({seat: move} | {name: other.move for name, other in others.items()})
            result = events.action_result(attempt, trace.views.get(seat))
            added = {address: events.played(request, result, shared.view_digest(trace, seat))}
            for name, other in others.items():
                theirs = events.action_result(other, trace.views.get(name))
                added[other.participant_address] = events.completed(other, theirs, shared.view_digest(trace, name))
        after = _with_events(snapshot, added)
        shared.instances.add(request.action_instance_id)
        shared.record(after)
        return ParticipantActionApplyResult(
            success=True, snapshot=after, changed_addresses=list(added), action_result=result
        )

    def status(self) -> dict[str, object]:
        """Report only what every participant may know, and so ``observations`` only where there is one seat."""
        self.shared.catch_up(self)
        trace, states = self.shared.trace, self.shared.snapshot.participant_episode_results
        views = list(trace.views.values()) if trace else []
        return {
            "participants": len(states),
            "running": sum(state["status"] == "running" for state in states.values()),
            "episode_id": trace and trace.episode_id,
            "steps": trace.steps if trace else 0,
            "accepts_actions": bool(trace and trace.ending is None),
            "observations": list(views[0]) if len(views) == 1 else [],
        }

    def results(self) -> dict[str, Payload]:
        self.shared.catch_up(self)
        return {address: dict(state) for address, state in self.shared.snapshot.participant_episode_results.items()}

    def history(self) -> dict[str, list[Payload]]:
        self.shared.catch_up(self)
        return {address: list(past) for address, past in self.shared.snapshot.participant_episode_history.items()}

    def _follow(self, snapshot: RuntimeSnapshot) -> None:
        # A control plane passes a copy. A caller that hands back our own snapshot has no size limit to meet.
        direct = snapshot is self.shared.snapshot
        self.shared.follow(snapshot)
        if not direct and not self._has_room(snapshot):
            raise InputError(
                f"the snapshot is near raes's limit of {LIMITS.max_nodes:,} values; terminate the episode, and go on "
                "with a new control plane on the snapshot as it was after provisioning"
            )

    def _has_room(self, snapshot: RuntimeSnapshot) -> bool:
        """A walk takes a sixth of an action's time, so one serves several calls. Each adds an event or more."""
        histories = (*snapshot.participant_behavior_history.values(), *snapshot.participant_episode_history.values())
        count = sum(map(len, histories))
        if count not in self._roomy and has_room(snapshot, _CALLS_AT_ONCE):
            self._roomy = range(count, count + _CALLS_AT_ONCE)
        return count in self._roomy or has_room(snapshot)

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
            episode_id = self._enter(number, request.episode_id or None, episode_ids(snapshot))
        except InputError as error:
            with suppress(InputError):
                self.shared.follow(snapshot)
            return refusal(snapshot, _DOMAIN, str(error))
        result, trace = (
            _with_orphan(write(replace(request, episode_id=episode_id), snapshot), address),
            self.shared.trace,
        )
        if trace and trace.episode_id == episode_id:
            view = trace.views.get(self.shared.provisioned.seat_of(address), [])
            details: Payload = {"observations": list(view)}
            if trace.ending != LOST:
                details[SEED_DIGEST] = self.shared.seed_digest(episode_id)
            result.snapshot.participant_episode_history[address][-1]["details"] = details
        self.shared.record(result.snapshot)
        return result

    def _enter(self, number: int, wanted: str | None, begun: list[str]) -> str:
        """Begin the episode with this number, unless another participant has. Gives its id."""
        if number < len(begun):
            if wanted not in (None, begun[number]):
                raise InputError(f"another participant has begun this episode, with the id {begun[number]!r}")
            return begun[number]
        if (episode_id := self.shared.begin(number, wanted)) in begun:
            raise InputError(f"an earlier episode has the id {episode_id!r}")
        return episode_id

    def _is_in_the_episode(self, address: str, snapshot: RuntimeSnapshot) -> bool:
        trace = self.shared.trace
        return trace is not None and snapshot.participant_episode_results[address]["episode_id"] == trace.episode_id

    def _check_seat(self, address: str, snapshot: RuntimeSnapshot) -> None:
        simulator = self.shared.provisioned
        if (seat := simulator.seat_of(address)) not in simulator.seats:
            raise InputError(f"{address} is played by the simulator")
        for other in snapshot.participant_episode_results.keys() - {address}:
            if simulator.seat_of(other) == seat:
                raise InputError(f"{other} is playing, and the simulator has one seat for {seat}")

    def _waiting(
        self, request: ParticipantActionAdmissionRequest, snapshot: RuntimeSnapshot
    ) -> dict[str, events.Attempt]:
        """The actions that other participants have taken for this step, by seat."""
        simulator, found = self.shared.provisioned, {}
        for address in snapshot.participant_episode_results:
            attempt, seat = events.waiting(snapshot, address), simulator.seat_of(address)
            if attempt is None or seat not in simulator.seats or not self._is_in_the_episode(address, snapshot):
                continue
            if address == request.participant_address:
                raise InputError(f"{address} has acted in this step, which is played once every participant has")
            # A control plane lets a call change the records of its participant and of its targets only.
            if address not in request.target_addresses:
                raise InputError(f"this step also completes an action of {address}; list that in target_addresses")
            found[seat] = attempt
        return found

    def _check_request(self, request: ParticipantActionAdmissionRequest, snapshot: RuntimeSnapshot) -> None:
        address, instance = request.participant_address, request.action_instance_id
        if snapshot.participant_episode_results.get(address, {}).get("status") != "running":
            raise InputError(f"{address} has no running episode; initialize or restart one")
        self._check_seat(address, snapshot)
        if not self._is_in_the_episode(address, snapshot):
            raise InputError(f"another participant has begun a later episode; reset that of {address}")
        if instance in self.shared.instances:
            raise InputError(f"the action instance {instance!r} has been played; give each its own id")
        if request.temporal_contexts or request.resource_measurement_requirements or request.execution_scope_ref:
            raise InputError("this backend has no clock, no resource meters and no execution scopes")
        # This is all that a facade learns of the observation boundary.
        policy = request.implementation_selection.exposure_policy
        allowed = {*policy.disclosed_refs, *policy.visibility_scope_refs}.difference(policy.withheld_refs)
        where = f"the exposure policy for {request.observation_boundary_address}"
        simulator = self.shared.provisioned
        simulator.check_disclosed(simulator.seat_of(address), where, allowed)

    def _move(self, request: ParticipantActionAdmissionRequest) -> Move:
        simulator = self.shared.provisioned
        name = short_name(request.action_contract_address)
        arguments = request.validated_selection.argument_map if request.validated_selection else {}
        if unknown := arguments.keys() - {*simulator.arguments(name)}:
            raise InputError(f"the action {name} has no argument {min(unknown)!r}")
        seat, given = simulator.seat_of(request.participant_address), map(arguments.get, simulator.node_arguments(name))
        nodes = (None if node is None else str(node).removeprefix(NODE_REFERENCE) for node in given)
        move, message = Move(name, next(nodes, None), next(nodes, None)), arguments.get(MESSAGE, 0)
        if move not in (moves := simulator.seats[seat].moves):
            known, asked = (" ".join([one.name, *one.nodes]) for one in moves), " ".join([name, *move.nodes])
            whose = f" for {seat}" if simulator.teammates else ""
            raise InputError(f"there is no action {asked!r:.100}{whose}; {suggestion(asked, known)}")
        if MESSAGE not in arguments:
            return move
        if type(message) is not int or message not in range(simulator.messages):
            raise InputError(f"a message is a whole number from 0 to {simulator.messages - 1}, not {message!r:.60}")
        return move._replace(message=message)


def _with_events(snapshot: RuntimeSnapshot, added: Mapping[str, list[Payload]]) -> RuntimeSnapshot:
    after, history = copy(snapshot), snapshot.participant_behavior_history
    after.participant_behavior_history = history | {
        address: [*history.get(address, ()), *more] for address, more in added.items()
    }
    return after


def _with_orphan(result: ApplyResult, address: str) -> ApplyResult:
    """Add to a result the end of any action that was still waiting when its participant left the episode."""
    attempt = events.waiting(result.snapshot, address)
    if attempt is None or not result.success:
        return result
    return replace(result, snapshot=_with_events(result.snapshot, {address: events.orphaned(attempt)}))
