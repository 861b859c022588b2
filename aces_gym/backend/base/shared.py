"""The simulator that the four facades share, kept in step with the record.

A control plane may discard a result after the simulator has moved, or hand over a snapshot from its store. So the
snapshot is the truth: when a call brings one that differs from ours, a new simulator replays what it records.
"""

import hashlib
import json
import logging
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Any, NamedTuple

from raes_contracts.planning import RuntimeDomain
from raes_contracts.runtime_state import RuntimeSnapshot
from raes_runtime import runtime_resource_ownership

from aces_gym.backend.base.events import SIMULATOR_FAILED, played_move
from aces_gym.backend.base.resources import Payload, Resources, now, resources_of
from aces_gym.backend.base.simulator import Move, Scalar, Simulator
from aces_gym.errors import InputError

FINISHED, CRASHED, LOST = "finished", "crashed", "lost"
SEED_DIGEST = "seed_digest"  # in the details of an episode's start
_log = logging.getLogger(__name__)


class Moment(NamedTuple):
    time: str
    state: Mapping[str, Mapping[str, Scalar]]
    score: Mapping[str, float]


@dataclass
class Trace:
    """What has happened in the current episode. Only a seat's view is for its participant."""

    episode_id: str
    views: dict[str, list[str]]  # by seat; empty if the episode has crashed or is lost
    moments: list[Moment]  # the start, and one after each action
    # FINISHED, CRASHED, LOST (the record can't be replayed on this network), or why it was terminated early
    ending: str | None = None
    ended_at: str = ""
    error: Exception | None = field(default=None, repr=False)

    @property
    def steps(self) -> int:
        return len(self.moments) - 1

    def close(self, ending: str) -> None:
        if self.ending is None:
            self.ending, self.ended_at = ending, now()

    def lose(self) -> None:
        self.views, self.ending, self.ended_at = {}, LOST, now()


class SharedSimulator:
    def __init__(self, build: Callable[[Resources], Simulator]) -> None:
        self._build = build
        self._resources: Resources = {}
        self._digest, self._has_followed = "", False
        self._position: tuple[Any, ...] | None = None  # how far the record goes that the simulator has played
        self.simulator: Simulator | None = None
        self.trace: Trace | None = None
        self.snapshot = RuntimeSnapshot()
        self.instances: set[str] = set()  # of every recorded action
        self.followers: list[Callable[[RuntimeSnapshot], None]] = []

    def build(self, resources: Resources) -> Simulator | None:
        with _portable_errors():
            return self._build(resources) if resources else None

    def follow(self, snapshot: RuntimeSnapshot) -> None:
        """Bring the simulator to where ``snapshot`` says that it is. Raises InputError if that can't be done."""
        self._has_followed = True
        if snapshot is self.snapshot and self._position is not None:
            return
        resources = resources_of(snapshot.entries, RuntimeDomain.PROVISIONING)
        if resources != self._resources or _position(snapshot) != self._position:
            self.simulator = self.build(resources)
            self._resources, self._position, self.trace = resources, None, None
            self._digest = hashlib.sha256(json.dumps(resources, sort_keys=True).encode()).hexdigest()
            self._replay(snapshot)
        self.record(snapshot)
        for follower in self.followers:
            follower(snapshot)

    def catch_up(self, facade: object) -> None:
        """Follow the snapshot of the facade's control plane or manager, if no call has brought one yet.

        raes restores a stored snapshot without telling its target, and has no public way to find a target's owner.
        """
        claim = runtime_resource_ownership._CLAIMS.get(id(facade))
        if not self._has_followed and claim and (owner := claim._owner()) and not claim.closed:
            self.follow(owner.snapshot)

    def record(self, snapshot: RuntimeSnapshot) -> None:
        """Note that ``snapshot`` holds all that the simulator has done."""
        self.snapshot, self._position = snapshot, _position(snapshot)

    def abandon(self, snapshot: RuntimeSnapshot) -> None:
        """Note that the record has gone on without the simulator. The next call replays it."""
        self.snapshot, self._position = snapshot, None
        if self.trace:
            self.trace.close(CRASHED)

    def begin(self, number: int, episode_id: str | None) -> str:
        self._position = None
        with _portable_errors():
            episode_id = self.provisioned.begin(number, episode_id)
            self.trace = Trace(episode_id, self._views(), [self._moment()])
        return episode_id

    def step(self, moves: Mapping[str, Move]) -> Trace:
        """Play a move of each seat. If the simulator fails, the episode is over and the trace says so."""
        trace, simulator, self._position = self.running, self.provisioned, None
        try:
            finished = simulator.step({seat: simulator.action(seat, moves[seat]) for seat in simulator.seats})
            trace.views = self._views()
            trace.moments.append(self._moment())
        except Exception as error:
            _log.debug(SIMULATOR_FAILED, exc_info=True)
            trace.views, trace.error = {}, error
            trace.close(CRASHED)
        else:
            if finished:
                trace.close(FINISHED)
        return trace

    def end(self, reason: str) -> None:
        if self.trace and self.trace.ending is None:
            self._position = None
            with _portable_errors():
                self.provisioned.end(reason)
            self.trace.close(reason)

    @property
    def provisioned(self) -> Simulator:
        if self.simulator is None:
            raise InputError("nothing is provisioned; submit a provisioning plan first")
        return self.simulator

    @property
    def ended(self) -> Trace | None:
        """The trace if its episode is over. raes never refreshes a snapshot's results, so they can tell of no other."""
        return self.trace if self.trace and self.trace.ending else None

    @property
    def running(self) -> Trace:
        if self.trace is None:
            raise InputError("no episode is running")
        if self.trace.ending:
            what = {
                FINISHED: "has had its last step",
                CRASHED: f"is over, as {SIMULATOR_FAILED}",
                LOST: "was begun on another network, or with another seed",
            }.get(self.trace.ending, "was ended by another participant")
            raise InputError(f"the episode {what}; terminate or reset it")
        return self.trace

    def view_digest(self, trace: Trace, seat: str) -> str:
        """Identifies the network, the step and what the seat's participant saw. It holds no hidden state."""
        return _digest_of([self._digest, trace.episode_id, trace.steps, trace.views.get(seat, [])])

    def seed_digest(self, episode_id: str) -> str:
        """Pins the running episode's seed, which a participant is not told."""
        return _digest_of([episode_id, self.provisioned.episode_seed])

    def _views(self) -> dict[str, list[str]]:
        return {seat: self.provisioned.view(seat) for seat in self.provisioned.seats}

    def _moment(self) -> Moment:
        return Moment(now(), self.provisioned.state(), self.provisioned.score())

    def _replay(self, snapshot: RuntimeSnapshot) -> None:
        events = [event for history in snapshot.participant_behavior_history.values() for event in history]
        self.instances = {event["action_instance_id"] for event in events}
        if self.simulator is None:
            return
        for number, episode_id in enumerate(episode_ids(snapshot)):
            self.begin(number, episode_id)
        if (trace := self.trace) is None:
            return
        pinned_seeds = {
            event.get("details", {}).get(SEED_DIGEST)
            for history in snapshot.participant_episode_history.values()
            for event in history
            if event["episode_id"] == trace.episode_id
        }
        if pinned_seeds - {None, self.seed_digest(trace.episode_id)}:
            trace.lose()
        results: dict[str, list[Payload]] = {}
        for event in events:
            if event["episode_id"] == trace.episode_id and event.get("observation_status") == "terminal":
                results.setdefault(self.simulator.seat_of(event["participant_address"]), []).append(event)
        for step in zip_longest(*results.values()):
            self._replay_step(trace, {seat: event for seat, event in zip(results, step, strict=True) if event})
        states = (one for one in snapshot.participant_episode_results.values() if one["episode_id"] == trace.episode_id)
        if ends := [(state["terminated_at"], state["terminal_reason"]) for state in states if state["terminal_reason"]]:
            self.end(min(ends)[1])

    def _replay_step(self, trace: Trace, events: Mapping[str, Payload]) -> None:
        if trace.ending == LOST:
            return
        if any(event["action_result"]["status"] == "failed" for event in events.values()):
            trace.close(CRASHED)
            return
        simulator, moves = self.provisioned, {seat: played_move(event) for seat, event in events.items()}
        seats = simulator.seats
        if not trace.ending and moves.keys() == seats.keys() and all(simulator.has_move(*one) for one in moves.items()):
            self.step(moves)
            if all(self.view_digest(trace, seat) == events[seat]["post_state_digest"] for seat in seats):
                return
        trace.lose()


def episode_ids(snapshot: RuntimeSnapshot) -> list[str]:
    """List the episodes begun so far, in order. They are shared, so the participant that is furthest has them all."""
    begun = (
        [event["episode_id"] for event in events if event["event_type"] == "episode_running"]
        for events in snapshot.participant_episode_history.values()
    )
    return max(begun, key=len, default=[])


def _digest_of(facts: list[Any]) -> str:
    return "sha256:" + hashlib.sha256(json.dumps(facts).encode()).hexdigest()


def _position(snapshot: RuntimeSnapshot) -> tuple[Any, ...]:
    """Identify a snapshot's histories by length and last event. They only grow, and events carry their time."""
    return tuple(
        {address: (len(events), events[-1]) for address, events in histories.items() if events}
        for histories in (snapshot.participant_episode_history, snapshot.participant_behavior_history)
    )


@contextmanager
def _portable_errors() -> Iterator[None]:
    """A simulator's own errors can name its addresses, hosts and classes, so only the log gets them."""
    try:
        yield
    except InputError:
        raise
    except Exception:
        _log.debug(SIMULATOR_FAILED, exc_info=True)
        raise InputError(SIMULATOR_FAILED) from None
