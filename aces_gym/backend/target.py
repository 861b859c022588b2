"""The CAGE-2 target: the shared facades over our own env."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray
from raes_runtime import RuntimeTarget

from aces_gym.backend.base.simulator import Scalar, Simulator
from aces_gym.backend.base.target import simulation_target
from aces_gym.backend.manifest import SCENARIO_NAME, backend_manifest
from aces_gym.backend.sdl.reader import World, read_world
from aces_gym.backend.sdl.terms import Cage2Terms
from aces_gym.engines import ENGINES
from aces_gym.engines.protocol import HostTruth
from aces_gym.envs import Cage2Env, Game, HostView
from aces_gym.errors import InputError
from aces_gym.scenario.settings import check_choice, check_count

Episodes = Sequence[tuple[str, int]]


def create_target(
    engine: str = "cyborg", seed: int = 0, episodes: Episodes | None = None, *, scenario_name: str = SCENARIO_NAME
) -> RuntimeTarget:
    """A target that plays whatever network its provisioning plan describes.

    Its episodes are those of an env reset with ``seed`` and then without one, or else ``episodes``: pairs of an id and
    a seed. raes needs the ``name`` of a target's SDL files in advance, which is ``scenario_name``.
    """
    check_choice("engine", engine, ENGINES)
    seed = check_count("seed", seed, 0)
    listed = None if episodes is None else [(name, check_count("a seed", value, 0)) for name, value in episodes]
    return simulation_target(
        backend_manifest(scenario_name), lambda resources: Cage2Simulator(read_world(resources), engine, seed, listed)
    )


class Cage2Simulator(Cage2Terms, Simulator):
    env: Cage2Env

    def __init__(self, world: World, engine: str, seed: int = 0, episodes: Episodes | None = None) -> None:
        Cage2Terms.__init__(self, world)
        env = Cage2Env(world.scenario, engine=engine, **asdict(world.settings))
        Simulator.__init__(self, env, self.moves, self.nodes, seed, self.shown)
        self._episodes = episodes

    def begin(self, number: int, episode_id: str | None) -> str:
        seed = self.seed if number == 0 else None
        if self._episodes is not None:
            if number >= len(self._episodes):
                raise InputError(f"all {len(self._episodes)} episodes of this target have been played")
            listed_id, seed = self._episodes[number]
            episode_id = episode_id or listed_id
        self.observation, _ = self.env.reset(seed=seed, options={"episode_id": episode_id})
        return self.env.episode.episode_id

    def end(self, reason: Any) -> None:
        self.env.terminate(reason)

    def view(self) -> list[str]:
        """The portable observation twice: as a line of text, and as JSON."""
        seen = self.env.project(self.observation)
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


def observation_bits(game: Game, observations: Sequence[str]) -> NDArray[np.int8]:
    """The challenge's vector, from the ``observations`` of an action's result."""
    views = json.loads(observations[-1])
    return np.array([HostView(**views[host]).bits for host in game.hosts], np.int8).reshape(-1)
