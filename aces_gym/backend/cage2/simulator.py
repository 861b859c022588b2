"""CAGE-2's env behind the facades."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.backend.base.resources import Payload
from aces_gym.backend.base.simulator import Move, Scalar
from aces_gym.backend.cage2.readback import observed
from aces_gym.backend.game import Episodes, Facts, GameSimulator
from aces_gym.backend.sdl.reader import World
from aces_gym.backend.sdl.terms import Cage2Terms
from aces_gym.engines.protocol import HostTruth
from aces_gym.envs import Cage2Env, Game, HostView, PortableRedObservation, RedHostView, RedSubnetView
from aces_gym.envs.single import checked_action
from aces_gym.errors import InputError
from aces_gym.scenario.observation import PORTS

_ACTION_COLUMNS = {"blue": "actions", "red": "red_actions"}
_HOST_GROWTH = {"blue": len("exploit privileged"), "red": len(f"{PORTS} privileged")}  # in a side's JSON, at most


class Cage2Simulator(Cage2Terms, GameSimulator):
    """Its env is the parallel one if red has a seat."""

    def __init__(self, world: World, engine: str, seed: int = 0, episodes: Episodes | None = None) -> None:
        Cage2Terms.__init__(self, world)
        kind: Any = Cage2Env
        if "red" in self.seats:
            from aces_gym.envs import parallel  # it loads PettingZoo

            kind = parallel.Cage2ParallelEnv
        self.env, self.seed = kind(world.scenario, engine=engine, **asdict(world.settings)), seed
        self.episodes = episodes
        self._moves = {side: list(seat.moves) for side, seat in self.seats.items()}  # by the env's index

    @property
    def engine_name(self) -> str:
        return str(self.env.engine_name)

    def step(self, actions: Mapping[str, Any]) -> bool:
        both = "red" in self.seats
        self.observation, _, _, truncated, _ = self.env.step(actions if both else actions["blue"])
        return bool(truncated["blue"] if both else truncated)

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

    def moves(self, actions: Mapping[str, Any]) -> dict[str, Move]:
        if actions.keys() != self.seats.keys():
            raise InputError(f"a step needs the actions of {' and '.join(self.seats)}, not of {list(actions)}")
        return {side: moves[checked_action(actions[side], len(moves))] for side, moves in self._moves.items()}

    def observations(self, views: Mapping[str, list[str]], shown: Mapping[str, Any]) -> dict[str, Any]:
        return {side: observation_bits(self.env.game, view, side) for side, view in views.items()}

    def stored_actions(self, row: Payload) -> list[dict[str, Any]]:
        played = [row.get(_ACTION_COLUMNS[side]) or () for side in self.seats]
        if len(set(map(len, played))) > 1:
            raise ValueError(f"{row['episode_id']} doesn't have an action of each side for every step")
        return [dict(zip(self.seats, step, strict=True)) for step in zip(*played, strict=True)]

    def longest_view(self, seat: str, view: list[str]) -> list[str]:
        """At worst every host shows something, and the line of text is as long as the JSON."""
        return [view[-1] + " " * _HOST_GROWTH[seat] * len(self.nodes)] * 2

    def facts(self) -> Facts:
        return observed(self.env.engine.read_network(0))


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
