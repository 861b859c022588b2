"""Plays a study's trials the ACES way: realized by raes, provisioned, and stepped through the control plane."""

from bisect import bisect_left
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from raes_contracts.participant_episode import ParticipantEpisodeTerminalReason as Reason
from raes_contracts.runtime_state import RuntimeSnapshot
from raes_processor.trial_realization import TrialRealizationInputs
from raes_runtime import RuntimeControlPlane, RuntimeManager

from aces_gym.backend.base.client import Player, deploy, make_plan, succeed
from aces_gym.backend.base.events import latest_observations
from aces_gym.backend.base.participant import LIMITS, has_room
from aces_gym.backend.base.resources import now
from aces_gym.backend.base.shared import FINISHED
from aces_gym.backend.base.simulator import NODE_REFERENCE, Move, Terms
from aces_gym.backend.base.target import simulation_target
from aces_gym.backend.manifest import backend_manifest
from aces_gym.backend.sdl.files import write_sdl
from aces_gym.backend.sdl.reader import read_world
from aces_gym.backend.sdl.source import Source
from aces_gym.backend.target import Cage2Simulator, create_target, observation_bits
from aces_gym.backend.trials import record
from aces_gym.backend.trials.realizing import realize
from aces_gym.envs.players import CALLER
from aces_gym.envs.single import checked_action
from aces_gym.errors import InputError
from aces_gym.scenario import Scenario, Settings
from aces_gym.scenario.observation import PORTS
from aces_gym.scenario.settings import SCRIPTED

Observations = dict[str, NDArray[np.int8]]  # by side

_TOO_MANY_HOSTS = 64  # no plan of this size fits, and raes is slow to make one
_SPARE_STEPS = 10  # a study's plans are a little larger than those of a plain SDL file
_HOST_GROWTH = {"blue": len("exploit privileged"), "red": len(f"{PORTS} privileged")}  # in a side's JSON, at most


class RunningTrial:
    """A trial whose network is provisioned. ``begin``, ``step`` and ``end`` its episodes, then ``finish`` it."""

    def __init__(
        self, inputs: TrialRealizationInputs, plan_entry_id: str, engine: str = "auto", source: Source | None = None
    ) -> None:
        self._started = now()
        self._inputs, self._entry = inputs, inputs.plan.entries[plan_entry_id]
        self._realized = realize(inputs, plan_entry_id, source)
        plan = self._realized.execution_plan
        digests = (configuration.configuration_digest for configuration in self._realized.participant_configurations)
        self._players = {"blue": Player(plan, configuration_digest=next(digests, None))}
        self._upcoming: list[tuple[str, int]] = []
        self._target = simulation_target(
            backend_manifest(inputs.family.name),
            lambda resources: Cage2Simulator(read_world(resources), engine, 0, self._upcoming),
        )
        self._shared = self._target.provisioner.shared
        self._scope = f"run:{self._entry.run_id}"
        with RuntimeControlPlane(self._target, run_scope=self._scope) as plane:
            deploy(plane, plan)
            self._snapshot = self._provisioned = plane.snapshot
        if "red" in self._shared.simulator.seats:
            self._players["red"] = Player(plan, "red")

    def begin(self, episode_id: str, seed: int) -> Observations:
        """Start an episode, and return the first observation of each side that is no script."""
        self._upcoming[:] = [(episode_id, seed)]
        # A control plane copies its history on every call and has a limit on it, so each episode gets a new one.
        self._plane = RuntimeControlPlane(self._target, initial_snapshot=self._provisioned, run_scope=self._scope)
        with ExitStack() as on_failure:  # a plane that is left open blocks the exit
            plane = on_failure.enter_context(self._plane)
            for player in self._players.values():
                succeed(plane, plane.initialize_participant_episode(player.address))
            observations = self._observations()
            on_failure.pop_all()
        return observations

    def step(self, actions: Mapping[str, Any]) -> tuple[Observations, Exception | None]:
        """Play a step and return the observations. After a crash they are the last ones, and come with its error."""
        plane, simulator, requests = self._plane, self._shared.simulator, []
        if actions.keys() != self._players.keys():
            raise InputError(f"a step needs the actions of {' and '.join(self._players)}, not of {list(actions)}")
        for side, player in self._players.items():
            moves = list(simulator.seats[side].moves)
            move = moves[checked_action(actions[side], len(moves))]
            requests.append((player.behavior, player.request(move.name, **_arguments(simulator, move))))
        for behavior, request in requests:
            succeed(plane, plane.admit_participant_action(behavior, request))
        return self._observations(), self._shared.trace.error

    def end(self) -> record.EpisodeResult | None:
        """End the episode and return its result. One that lacks some of its steps is interrupted, and has none."""
        whole = self._shared.trace.ending == FINISHED
        reason = Reason.TRUNCATED if whole else Reason.INTERRUPTED
        with self._plane as plane:
            for player in self._players.values():
                succeed(plane, plane.terminate_participant_episode(player.address, terminal_reason=reason))
            self._snapshot = plane.snapshot
        return record.episode_result(self._target) if whole else None

    def _observations(self) -> Observations:
        game, snapshot = self._shared.simulator.env.game, self._shared.snapshot
        return {
            side: observation_bits(game, latest_observations(snapshot, player.address), side)
            for side, player in self._players.items()
        }

    def finish(self, seed: int = 0, first_episode: int = 0) -> record.Run:
        """Take the network down. ``record.archive`` turns the result into files. ``seed`` is the study's."""
        engine = self._shared.simulator.env.engine_name
        with RuntimeManager(self._target, initial_snapshot=self._snapshot) as manager:
            destroyed = manager.destroy()
        clean = destroyed.success and not destroyed.snapshot.entries and self._shared.simulator is None
        agents = [player.selection for player in self._players.values()]
        return record.Run(
            self._inputs, self._entry, self._realized, agents, seed, first_episode, engine, self._started, now(), clean
        )


def check_trial_size(scenario: Scenario, settings: Settings) -> None:
    """Refuse episodes that would outgrow a control plane's snapshot. Measured by repeating one step's record."""
    advice = f"an ACES control plane holds {LIMITS.max_nodes:,} values. Use --via env, which gives the same rows"
    steps, red = settings.steps, Settings.red if settings.red in SCRIPTED else CALLER
    snapshot = _after_one_step(scenario, red) if len(scenario.hosts) < _TOO_MANY_HOSTS else None
    if snapshot is None:
        raise InputError(f"--via aces can't provision a network of {len(scenario.hosts)} hosts: {advice}")

    def is_full(count: int) -> bool:
        history = snapshot.participant_behavior_history
        longer = {address: events * (count + _SPARE_STEPS) for address, events in history.items()}
        return not has_room(replace(snapshot, participant_behavior_history=longer))

    if is_full(steps):
        most = max(bisect_left(range(0, steps, 10), True, key=is_full) - 1, 0) * 10
        raise InputError(f"--via aces can play at most {most:,} steps per episode here, not {steps:,}: {advice}")


@lru_cache(2)
def _after_one_step(scenario: Scenario, red: str) -> RuntimeSnapshot | None:
    """A control plane's snapshot with one step of the largest size, or None if the network alone is too large."""
    target = create_target("auto")
    with TemporaryDirectory() as folder:
        path = Path(folder, "scenario.sdl.yaml")
        path.write_bytes(write_sdl(Source(scenario, Settings(red=red))).encode())
        plan = make_plan(target, path)
    if not has_room(plan.provisioning):
        return None
    with RuntimeControlPlane(target) as plane:
        deploy(plane, plan)
        simulator = target.provisioner.shared.simulator
        players = {side: Player(plan, side) for side in simulator.seats}
        for side, player in players.items():
            succeed(plane, plane.initialize_participant_episode(player.address))
            move = max(simulator.seats[side].moves, key=lambda move: len(move.node or ""))
            player.act(plane, move.name, **_arguments(simulator, move))
        snapshot = plane.snapshot
    # At worst every host shows something, and the line of text is as long as the JSON.
    for side, player in players.items():
        if shown := snapshot.participant_behavior_history[player.address][-1]["action_result"].get("observations"):
            shown[:] = [shown[-1] + " " * _HOST_GROWTH[side] * len(scenario.hosts)] * 2
    return snapshot


def _arguments(terms: Terms, move: Move) -> dict[str, Any]:
    return {terms.argument(move.name): NODE_REFERENCE + move.node} if move.node else {}
