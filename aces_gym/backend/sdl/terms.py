"""What an SDL file can say about a game of CAGE-2."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any, ClassVar

from aces_gym.backend.base.simulator import Move, Scalar, Seat, Terms
from aces_gym.backend.sdl.content import read_setting
from aces_gym.backend.sdl.reader import World
from aces_gym.envs import Score
from aces_gym.errors import suggestion
from aces_gym.scenario import Settings, action_table
from aces_gym.scenario.actions import red_action_names
from aces_gym.scenario.settings import BILLIONTHS, SCRIPTED

ROLES = ("blue", "red")  # the simulator plays green, and a red that is a script


class Cage2Terms(Terms):
    others = ("red", "green")
    properties: ClassVar = {"red_access": str, "red_knows": bool, "service_stopped": bool, "decoys": int}
    measures = ("score", *Score._fields[1:])

    def __init__(self, world: World) -> None:
        scenario = world.scenario
        self.node_of = {host: node for node, host in world.hosts.items()}
        self.nodes, self.copies = world.hosts, world.copies | {node: (node,) for node in world.subnets}
        moves = (Move(action.verb, action.host and self.node_of[action.host]) for action in action_table(scenario))
        seats = {"blue": _seat(moves, [self.node_of[host.name] for host in scenario.hosts if host.watched])}
        if world.settings.red not in SCRIPTED:
            hosts, switches = tuple(self.node_of[host] for host in scenario.host_names), tuple(world.subnets)
            moves = (
                Move(verb, aim[0] if aim else None) for verb, *aim in map(str.split, red_action_names(switches, hosts))
            )
            seats["red"] = _seat(moves, [*hosts, *switches])
        self.seats = seats
        self.settings = {name: (value, getattr(Settings(), name)) for name, value in asdict(world.settings).items()}

    def why_seated(self, seat: str) -> str:
        label = self.settings["red"][0]
        return f"{label!r} is no script; {suggestion(label, SCRIPTED)}"

    def argument(self, action: str) -> str:
        return "subnet" if action == "sweep" else "host"

    def setting(self, value: Scalar) -> Any:
        if isinstance(value, float) and math.isfinite(value):  # as `Settings` rounds a rate
            return round(value * BILLIONTHS) / BILLIONTHS
        return read_setting(value)


def _seat(moves: Iterable[Move], shown: list[str]) -> Seat:
    return Seat({move: index for index, move in enumerate(moves)}, shown)
