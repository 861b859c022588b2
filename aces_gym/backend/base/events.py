"""What a participant's history says of its actions and observations.

An action is three events: its attempt, the state's transition and the observation. One that has to wait for another
participant's is only an attempt, until the step is played or its episode is left.
"""

from typing import NamedTuple

from raes_contracts.contracts import ParticipantActionResultModel, ParticipantBehaviorHistoryEventModel
from raes_contracts.participant_binding import (
    ParticipantActionAdmissionRequest,
    participant_action_binding_events,
    participant_behavior_event_payload,
)
from raes_contracts.runtime_state import RuntimeSnapshot

from aces_gym.backend.base.declarations import NOT_RUNNING, PRECONDITION, step_effect
from aces_gym.backend.base.resources import Payload, now, short_name
from aces_gym.backend.base.simulator import MESSAGE, NODE_REFERENCE, Move, node_name

SIMULATOR_FAILED = "the simulator failed"
_SENT = f"{MESSAGE}="
_IDENTITY = ("participant_address", "episode_id", "action_instance_id", "action_contract_address")


class Attempt(NamedTuple):
    """An action that was admitted. Its first fields are named as in an event."""

    participant_address: str
    episode_id: str
    action_instance_id: str
    action_contract_address: str
    boundary: str
    move: Move

    @property
    def identity(self) -> Payload:
        return {name: getattr(self, name) for name in _IDENTITY}

    @property
    def targets(self) -> list[str]:
        return [NODE_REFERENCE + node for node in self.move.nodes]

    @property
    def sent(self) -> list[str]:
        """Its message, if any, as a word of text: a record has no field for an argument."""
        return [f"{_SENT}{self.move.message}"] if self.move.message else []


def action_result(attempt: Attempt, view: list[str] | None) -> ParticipantActionResultModel:
    """Build the result of a step, which has succeeded whatever good the action did. A crash leaves no ``view``."""
    effect = step_effect(attempt.targets)
    effects = [effect | {"description": " ".join([effect["description"], *attempt.sent])}]
    if view is None:
        return _result(
            attempt, "failed", effects=effects, failure_class="backend_error", diagnostics=[SIMULATOR_FAILED]
        )
    return _result(attempt, "succeeded", effects=effects, observations=view)


def played(
    request: ParticipantActionAdmissionRequest, result: ParticipantActionResultModel, digest: str
) -> list[Payload]:
    """The events of an action whose step was played at once."""
    events = participant_action_binding_events(
        request, episode_id=result.episode_id, timestamp=now(), post_state_digest=digest
    )
    events[-1].action_result = result
    return [participant_behavior_event_payload(event) for event in events]


def attempted(request: ParticipantActionAdmissionRequest, attempt: Attempt) -> list[Payload]:
    """Build the event of a waiting action. ``operation_ref`` holds its boundary and arguments, which have no field."""
    event, *_ = participant_action_binding_events(
        request, episode_id=attempt.episode_id, timestamp=now(), post_state_digest="none"
    )
    reference = " ".join([attempt.boundary, *attempt.targets, *attempt.sent])
    operation = {"operation_ref": reference, "operation_state": "acknowledged"}
    payload = participant_behavior_event_payload(event) | operation | {"lifecycle_phase": "execution_attempt"}
    del payload["admission_disposition"]  # raes allows none in this phase
    return [payload]


def waiting(snapshot: RuntimeSnapshot, address: str) -> Attempt | None:
    """The participant's action that has had no step yet."""
    history = snapshot.participant_behavior_history.get(address)
    if not history or (event := history[-1])["event_type"] != "action_attempted":
        return None
    boundary, *targets = event["operation_ref"].split()
    identity = (event[name] for name in _IDENTITY)
    return Attempt._make((*identity, boundary, _move(event, targets, event["operation_ref"])))


def completed(attempt: Attempt, result: ParticipantActionResultModel, digest: str) -> list[Payload]:
    """The other two events of an action that has waited."""
    transition = {"lifecycle_phase": "state_update_commit", "state_transition_kind": "participant_action_admitted"}
    return [
        _event(attempt, "state_transition_recorded", post_state_digest=digest, **transition),
        _observation(attempt, "terminal", post_state_digest=digest, action_result=result),
    ]


def orphaned(attempt: Attempt) -> list[Payload]:
    """The end of an action whose episode stopped running before its step."""
    result = _result(attempt, "withheld", failure_class=NOT_RUNNING)
    return [_observation(attempt, "orphaned_action", action_result=result)]


def played_move(event: Payload) -> Move:
    """The move whose result this event holds."""
    effect = event["action_result"]["effects"][0]
    return _move(event, effect.get("target_refs", []), effect["description"])


def _move(event: Payload, targets: list[str], text: str) -> Move:
    nodes = (node_name(target) for target in targets if not target.startswith(_SENT))
    message = int(text.partition(_SENT)[2] or 0)
    return Move(short_name(event["action_contract_address"]), next(nodes, None), next(nodes, None), message)


def latest_observations(snapshot: RuntimeSnapshot, address: str) -> list[str]:
    """The last that a participant was shown in its latest episode, which may be that episode's start."""
    episodes = snapshot.participant_episode_history.get(address, ())
    start = next((event for event in reversed(episodes) if event["event_type"] == "episode_running"), None)
    if start is None:
        return []
    for event in reversed(snapshot.participant_behavior_history.get(address, ())):
        if event["episode_id"] == start["episode_id"] and (view := event.get("action_result", {}).get("observations")):
            return list(view)
    return list(start["details"].get("observations", ()))


def _result(attempt: Attempt, status: str, **fields: object) -> ParticipantActionResultModel:
    where = attempt.identity | {"observation_point": f"{attempt.action_instance_id}:observed"}
    instance = where.pop("action_instance_id")
    precondition = {**PRECONDITION, "status": "unsatisfied" if status == "withheld" else "satisfied", **where}
    return ParticipantActionResultModel(
        status=status, action_instance_id=instance, preconditions=[precondition], **where, **fields
    )


def _observation(attempt: Attempt, status: str, **fields: object) -> Payload:
    where = {"lifecycle_phase": "observation_emission", "observation_boundary_address": attempt.boundary}
    return _event(attempt, "observation_emitted", observation_status=status, **where, **fields)


def _event(attempt: Attempt, kind: str, **fields: object) -> Payload:
    event = ParticipantBehaviorHistoryEventModel(
        event_type=kind, timestamp=now(), phase_realization="runtime_mediated", **attempt.identity, **fields
    )
    return dict(participant_behavior_event_payload(event))
