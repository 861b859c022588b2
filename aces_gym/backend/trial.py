"""Plays a study's trials the ACES way: realized by raes, provisioned, and stepped through the control plane."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from raes_contracts.admitted_trial_plan_ingress import parse_admitted_trial_plan_json
from raes_contracts.participant_episode import ParticipantEpisodeTerminalReason as Reason
from raes_contracts.runtime_state import RuntimeSnapshot
from raes_processor.trial_compiler import TrialCompilationRequest
from raes_processor.trial_realization import TrialRealizationInputs, realize_admitted_trial_entry
from raes_runtime import RuntimeControlPlane, RuntimeManager, RuntimeTarget

from aces_gym.backend import record
from aces_gym.backend.base.client import Player, deploy, make_plan, succeed
from aces_gym.backend.base.participant import LIMITS, has_room
from aces_gym.backend.base.resources import now
from aces_gym.backend.base.session import NODE_REFERENCE
from aces_gym.backend.base.simulator import Move
from aces_gym.backend.base.target import simulation_target
from aces_gym.backend.manifest import NAME, backend_manifest
from aces_gym.backend.sdl.files import write_sdl
from aces_gym.backend.sdl.reader import read_world
from aces_gym.backend.target import Cage2Simulator, create_target, observation_bits
from aces_gym.envs import Score
from aces_gym.envs.single import checked_action
from aces_gym.errors import InputError
from aces_gym.scenario import Scenario

Act = Callable[[NDArray[np.int8]], Any]
Blue = Callable[[int], Act]
_TOO_MANY_HOSTS = 64  # no plan of this size fits, and raes is slow to make one
_SPARE_STEPS = 10  # a study's plans are a little larger than those of a plain SDL file


class PlayedEpisode(NamedTuple):
    episode_id: str
    seed: int
    actions: list[int]
    score: Score | None
    error: Exception | None


@dataclass(frozen=True)
class Played:
    episodes: list[PlayedEpisode]
    run: record.Run

    def record(self, table_name: str, table: bytes) -> dict[str, bytes]:
        """The trial's ACES run record, by relative path. It cites ``table``, the episodes' file, by its checksum."""
        return record.archive(self.run, [episode.score for episode in self.episodes], table_name, table)


class AcesTrials:
    """The trials of one plan."""

    def __init__(self, request: TrialCompilationRequest, plan_json: bytes, engine: str = "auto") -> None:
        self._engine = engine
        self.inputs = TrialRealizationInputs(
            plan=parse_admitted_trial_plan_json(plan_json),
            family=request.family,
            experiment=request.experiment,
            task=request.task,
            capture_specs=request.capture_specs,
            apparatus_manifests=request.apparatus_manifests,
            realization_envelope=request.realization_envelope,
            backend_key=next(key for key in request.apparatus_manifests if key[0] == "backend"),
        )

    def play(self, plan_entry_id: str, episodes: Sequence[tuple[str, int]], blue: Blue) -> Played:
        """Play ``episodes``, pairs of an id and a seed. ``blue(i)`` gives the function that acts in the i-th."""
        started_at = now()
        realized = realize_admitted_trial_entry(inputs=self.inputs, plan_entry_id=plan_entry_id, target_name=NAME)
        entry = self.inputs.plan.entries[plan_entry_id]
        (configuration,) = realized.participant_configurations
        player = Player(realized.execution_plan, configuration_digest=configuration.configuration_digest)
        upcoming: list[tuple[str, int]] = []
        target = simulation_target(
            backend_manifest(), lambda resources: Cage2Simulator(read_world(resources), self._engine, 0, upcoming)
        )
        scope = f"run:{entry.run_id}"
        with RuntimeControlPlane(target, run_scope=scope) as plane:
            deploy(plane, realized.execution_plan)
            snapshot = provisioned = plane.snapshot
        engine = target.provisioner.session.simulator.env.engine_name

        played = []
        for index, (episode_id, seed) in enumerate(episodes):
            upcoming[:] = [(episode_id, seed)]
            # A control plane copies its history on every call and has a limit on it, so each episode gets a new one.
            with RuntimeControlPlane(target, initial_snapshot=provisioned, run_scope=scope) as plane:
                played.append(PlayedEpisode(episode_id, seed, *_play_episode(plane, target, player, blue, index)))
                snapshot = plane.snapshot

        with RuntimeManager(target, initial_snapshot=snapshot) as manager:
            destroyed = manager.destroy()
        clean = destroyed.success and not destroyed.snapshot.entries and target.provisioner.session.simulator is None
        return Played(
            played, record.Run(self.inputs, entry, realized, player.selection, engine, started_at, now(), clean)
        )

    def check_record(self, folder: Path, plan_entry_id: str) -> list[str]:
        """What is wrong with a trial's record in a result folder."""
        return record.problems(self.inputs, self.inputs.plan.entries[plan_entry_id], Path(folder))


def check_trial_size(scenario: Scenario, steps: int) -> None:
    """Refuse episodes that would outgrow a control plane's snapshot. Measured by repeating one action's record."""
    advice = f"an ACES control plane holds {LIMITS.max_nodes:,} values. Use --via env, which gives the same rows"
    snapshot = _after_one_action(scenario) if len(scenario.hosts) < _TOO_MANY_HOSTS else None
    if snapshot is None:
        raise InputError(f"--via aces can't provision a network of {len(scenario.hosts)} hosts: {advice}")

    def is_full(count: int) -> bool:
        history = snapshot.participant_behavior_history
        longer = {address: events * (count + _SPARE_STEPS) for address, events in history.items()}
        return not has_room(replace(snapshot, participant_behavior_history=longer))

    if is_full(steps):
        most = max(bisect_left(range(0, steps, 10), True, key=is_full) - 1, 0) * 10
        raise InputError(f"--via aces can play at most {most:,} steps per episode here, not {steps:,}: {advice}")


def _play_episode(
    plane: RuntimeControlPlane, target: RuntimeTarget, player: Player, blue: Blue, index: int
) -> tuple[list[int], Score | None, Exception | None]:
    runtime = target.participant_runtime
    succeed(plane, plane.initialize_participant_episode(player.address))
    simulator = runtime.session.simulator
    game, moves = simulator.env.game, list(simulator.moves)
    actions: list[int] = []
    act: Act | None = None
    error: Exception | None = None
    while (status := runtime.status())["accepts_actions"]:
        try:
            act = act or blue(index)
            actions.append(checked_action(act(observation_bits(game, status["observations"])), len(moves)))
        except Exception as failure:
            error = failure
            break
        move = moves[actions[-1]]
        succeed(plane, plane.admit_participant_action(player.behavior, player.request(move.name, **_arguments(move))))
    error = error or runtime.session.trace.error
    reason = Reason.INTERRUPTED if error else Reason.TRUNCATED
    succeed(plane, plane.terminate_participant_episode(player.address, terminal_reason=reason))
    if error:
        return actions, None, error
    measures = {one["metric_ref"]["ref_id"]: one["value"] for one in target.evaluator.status()["derived_measures"]}
    return actions, Score(*(measures[name] for name in simulator.measures)), None


@cache
def _after_one_action(scenario: Scenario) -> RuntimeSnapshot | None:
    """A control plane's snapshot with one action of the largest size, or None if the network alone is too large."""
    target = create_target("auto")
    with TemporaryDirectory() as folder:
        path = Path(folder, "scenario.sdl.yaml")
        path.write_bytes(write_sdl(scenario).encode())
        plan = make_plan(target, path)
    if not has_room(plan.provisioning):
        return None
    player = Player(plan)
    with RuntimeControlPlane(target) as plane:
        deploy(plane, plan)
        succeed(plane, plane.initialize_participant_episode(player.address))
        move = max(target.provisioner.session.simulator.moves, key=lambda move: len(move.node or ""))
        player.act(plane, move.name, **_arguments(move))
        snapshot = plane.snapshot
    # At worst every host shows something, and the line of text is as long as the JSON.
    if observations := snapshot.participant_behavior_history[player.address][-1]["action_result"].get("observations"):
        observations[:] = [observations[-1] + " " * len("exploit privileged") * len(scenario.hosts)] * 2
    return snapshot


def _arguments(move: Move) -> dict[str, Any]:
    return {Cage2Simulator.argument: NODE_REFERENCE + move.node} if move.node else {}
