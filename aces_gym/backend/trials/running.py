"""Plays a study's trials the ACES way: realized by raes, provisioned, and stepped through the control plane."""

from bisect import bisect_left
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from raes_contracts.participant_episode import ParticipantEpisodeTerminalReason as Reason
from raes_contracts.runtime_state import RuntimeSnapshot
from raes_processor.trial_realization import TrialRealizationInputs
from raes_runtime import RuntimeControlPlane, RuntimeManager

from aces_gym.backend.base.client import Player, deploy, make_plan, succeed
from aces_gym.backend.base.events import latest_observations
from aces_gym.backend.base.participant import LIMITS, has_room
from aces_gym.backend.base.resources import now, short_name
from aces_gym.backend.base.shared import FINISHED
from aces_gym.backend.base.simulator import MESSAGE, NODE_REFERENCE, Move, Terms
from aces_gym.backend.base.target import simulation_target
from aces_gym.backend.game import game_of, game_on
from aces_gym.backend.sdl.source import Source
from aces_gym.backend.target import create_target
from aces_gym.backend.trials import record
from aces_gym.backend.trials.realizing import realize
from aces_gym.envs.players import CALLER
from aces_gym.errors import InputError
from aces_gym.scenario.settings import GameSettings

Observations = dict[str, Any]  # by side

_TOO_MANY_HOSTS = 64  # no plan of this size fits, and raes is slow to make one
_SPARE_STEPS = 10  # a study's plans are a little larger than those of a plain SDL file


class RunningTrial:
    """A trial whose network is provisioned. ``begin``, ``step`` and ``end`` its episodes, then ``finish`` it."""

    def __init__(
        self, inputs: TrialRealizationInputs, plan_entry_id: str, engine: str = "auto", source: Source | None = None
    ) -> None:
        self._started = now()
        self._inputs, self._entry = inputs, inputs.plan.entries[plan_entry_id]
        self._realized = realize(inputs, plan_entry_id, source)
        plan = self._realized.execution_plan
        game = game_of(inputs.family)
        configured = {
            short_name(one.participant_address): one.configuration_digest
            for one in self._realized.participant_configurations
        }
        self._upcoming: list[tuple[str, int]] = []
        self._target = simulation_target(
            game.manifest(inputs.family.name), lambda resources: game.simulator(resources, engine, 0, self._upcoming)
        )
        self._shared = self._target.provisioner.shared
        self._scope = f"run:{self._entry.run_id}"
        with RuntimeControlPlane(self._target, run_scope=self._scope) as plane:
            deploy(plane, plan)
            self._snapshot = self._provisioned = plane.snapshot
        self._players = {seat: Player(plan, seat, configured.get(seat)) for seat in self._shared.simulator.seats}

    def begin(self, episode_id: str, seed: int, shown: Mapping[str, Any] | None = None) -> Observations:
        """Start an episode, and return the first observation of each side that is no script.

        ``shown`` has the env's keywords for the form of blue's observations.
        """
        self._upcoming[:], self._shown = [(episode_id, seed)], shown or {}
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
        for seat, move in simulator.moves(actions).items():
            player = self._players[seat]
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
        snapshot = self._shared.snapshot
        views = {seat: latest_observations(snapshot, player.address) for seat, player in self._players.items()}
        return self._shared.simulator.observations(views, self._shown)

    def finish(self, seed: int = 0, first_episode: int = 0) -> record.Run:
        """Take the network down. ``record.archive`` turns the result into files. ``seed`` is the study's."""
        engine = self._shared.simulator.engine_name
        with RuntimeManager(self._target, initial_snapshot=self._snapshot) as manager:
            destroyed = manager.destroy()
        clean = destroyed.success and not destroyed.snapshot.entries and self._shared.simulator is None
        agents = [player.selection for player in self._players.values()]
        return record.Run(
            self._inputs, self._entry, self._realized, agents, seed, first_episode, engine, self._started, now(), clean
        )


def check_trial_size(scenario: Any, settings: GameSettings) -> None:
    """Refuse episodes that would outgrow a control plane's snapshot. Measured by repeating one step's record."""
    advice = f"an ACES control plane holds {LIMITS.max_nodes:,} values. Use --via env, which gives the same rows"
    steps, hosts = settings.steps, game_on(scenario).node_count(scenario)
    snapshot = _after_one_step(scenario, settings.is_scripted) if hosts < _TOO_MANY_HOSTS else None
    if snapshot is None:
        raise InputError(f"--via aces can't provision a network of {hosts} hosts: {advice}")

    def is_full(count: int) -> bool:
        history = snapshot.participant_behavior_history
        longer = {address: events * (count + _SPARE_STEPS) for address, events in history.items()}
        return not has_room(replace(snapshot, participant_behavior_history=longer))

    if is_full(steps):
        most = max(bisect_left(range(0, steps, 10), True, key=is_full) - 1, 0) * 10
        raise InputError(f"--via aces can play at most {most:,} steps per episode here, not {steps:,}: {advice}")


@lru_cache(2)
def _after_one_step(scenario: Any, is_scripted: bool) -> RuntimeSnapshot | None:
    """A control plane's snapshot with one step of the largest size, or None if the network alone is too large."""
    game = game_on(scenario)
    kind: Any = game.challenge.settings
    target, settings = create_target("auto", scenario=game.name), kind() if is_scripted else kind(red=CALLER)
    with TemporaryDirectory() as folder:
        path = Path(folder, "scenario.sdl.yaml")
        path.write_bytes(game.sdl(Source(scenario, settings)).encode())
        plan = make_plan(target, path)
    if not has_room(plan.provisioning):
        return None
    with RuntimeControlPlane(target) as plane:
        deploy(plane, plan)
        simulator = target.provisioner.shared.simulator
        players = {side: Player(plan, side) for side in simulator.seats}
        for seat, player in players.items():
            succeed(plane, plane.initialize_participant_episode(player.address))
            move = max(simulator.seats[seat].moves, key=lambda move: len("".join(move.nodes)))
            if simulator.messages:
                move = move._replace(message=simulator.messages - 1)
            player.act(plane, move.name, **_arguments(simulator, move))
        snapshot = plane.snapshot
    for seat, player in players.items():
        if shown := snapshot.participant_behavior_history[player.address][-1]["action_result"].get("observations"):
            shown[:] = simulator.longest_view(seat, shown)
    return snapshot


def _arguments(terms: Terms, move: Move) -> dict[str, Any]:
    references = (NODE_REFERENCE + node for node in move.nodes)
    arguments: dict[str, Any] = dict(zip(terms.node_arguments(move.name), references, strict=False))
    return arguments | {MESSAGE: move.message} if move.message else arguments
