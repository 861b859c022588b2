"""The CAGE-2 target: the shared facades over our own env."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from raes_backend_protocols.capabilities import BackendManifest
from raes_runtime import RuntimeTarget
from raes_runtime.registry import BackendRegistry, RuntimeTargetComponents

from aces_gym.backend.base.simulator import Scalar, Simulator
from aces_gym.backend.base.target import simulation_target
from aces_gym.backend.manifest import NAME, SCENARIO_NAME, backend_manifest
from aces_gym.backend.sdl.reader import World, read_world
from aces_gym.backend.sdl.terms import Cage2Terms
from aces_gym.engines import ENGINES
from aces_gym.engines.protocol import HostTruth
from aces_gym.envs import Cage2Env, Game, HostView, PortableRedObservation, RedHostView, RedSubnetView
from aces_gym.errors import InputError
from aces_gym.scenario.settings import check_choice, check_count

Episodes = Sequence[tuple[str, int]]


def create_target(
    engine: str = "cyborg", seed: int = 0, episodes: Episodes | None = None, *, scenario_name: str = SCENARIO_NAME
) -> RuntimeTarget:
    """Make the ACES runtime target, which plays whatever network its provisioning plan describes.

    Args:
        engine: ``"cyborg"``, ``"fast"`` or ``"auto"``.
        seed: Its episodes are those of an env that is reset with this seed, and then without one.
        episodes: Pairs of an episode's id and its seed, to play instead.
        scenario_name: The ``name`` in the target's SDL files, which raes needs in advance.
    """
    check_choice("engine", engine, ENGINES)
    seed = check_count("seed", seed, 0)
    listed = None if episodes is None else [(name, check_count("a seed", value, 0)) for name, value in episodes]
    return simulation_target(
        backend_manifest(scenario_name), lambda resources: Cage2Simulator(read_world(resources), engine, seed, listed)
    )


def register(registry: BackendRegistry) -> None:
    """Add this backend to a registry, as "aces-gym".

    Args:
        registry: raes's registry. Its ``create`` then takes the keywords of ``create_target``.
    """

    def manifest(scenario_name: str = SCENARIO_NAME, **_: Any) -> BackendManifest:
        return backend_manifest(scenario_name)

    def components(manifest: BackendManifest, **keywords: Any) -> RuntimeTargetComponents:
        target = create_target(**keywords)
        return RuntimeTargetComponents(
            target.provisioner, target.orchestrator, target.evaluator, target.participant_runtime
        )

    registry.register(NAME, manifest, components)


class Cage2Simulator(Cage2Terms, Simulator):
    env: Any  # the parallel env if red has a seat

    def __init__(self, world: World, engine: str, seed: int = 0, episodes: Episodes | None = None) -> None:
        Cage2Terms.__init__(self, world)
        kind: Any = Cage2Env
        if "red" in self.seats:
            from aces_gym.envs import parallel  # it loads PettingZoo

            kind = parallel.Cage2ParallelEnv
        self.env, self.seed = kind(world.scenario, engine=engine, **asdict(world.settings)), seed
        self._episodes = episodes

    def begin(self, number: int, episode_id: str | None) -> str:
        seed = self.seed if number == 0 else None
        if self._episodes is not None:
            if number >= len(self._episodes):
                raise InputError(f"all {len(self._episodes)} episodes of this target have been played")
            listed_id, seed = self._episodes[number]
            episode_id = episode_id or listed_id
        self.observation, _ = self.env.reset(seed=seed, options={"episode_id": episode_id})
        self.episode_seed = self.env.episode.seed
        return str(self.env.episode.episode_id)

    def step(self, actions: Mapping[str, Any]) -> bool:
        both = "red" in self.seats
        self.observation, _, _, truncated, _ = self.env.step(actions if both else actions["blue"])
        return bool(truncated["blue"] if both else truncated)

    def end(self, reason: Any) -> None:
        self.env.terminate(reason)

    def view(self, seat: str) -> list[str]:
        """Give the seat's observation twice: as a line of text, and as JSON."""
        if seat == "red":
            return _red_view(self.env.game.project_red(self.observation["red"]))
        seen = self.env.project(self.observation["blue"] if "red" in self.seats else self.observation)
        views = ", ".join(f'"{host}": {_json(view)}' for host, view in seen.hosts.items())  # names need no escaping
        return [seen.text, f"{{{views}}}"]

    def state(self) -> Mapping[str, Mapping[str, Scalar]]:
        return {self.node_of[host]: _fields(truth) for host, truth in self.env.truth().hosts.items()}

    def score(self) -> Mapping[str, float]:
        return dict(zip(self.measures, self.env.score, strict=True))


# A host is in one of few states, so all steps share these.
@cache
def _json(view: HostView) -> str:
    return json.dumps(view._asdict())


@cache
def _fields(truth: HostTruth) -> Mapping[str, Scalar]:
    return truth._asdict()


def _red_view(seen: PortableRedObservation) -> list[str]:
    hosts = {name: view._asdict() for name, view in seen.hosts.items()}
    subnets = {name: view._asdict() for name, view in seen.subnets.items()}
    return [seen.text or "nothing known", json.dumps(vars(seen) | {"hosts": hosts, "subnets": subnets})]


def observation_bits(game: Game, observations: Sequence[str], side: str = "blue") -> NDArray[np.int8]:
    """The side's plain vector, from the ``observations`` of an action's result."""
    views = json.loads(observations[-1])
    if side == "blue":
        return np.array([HostView(**views[host]).bits for host in game.hosts], np.int8).reshape(-1)
    hosts = {name: RedHostView(**view) for name, view in views["hosts"].items()}
    subnets = {name: RedSubnetView(**view) for name, view in views["subnets"].items()}
    return game.red_observation(PortableRedObservation(**views | {"hosts": hosts, "subnets": subnets}))
