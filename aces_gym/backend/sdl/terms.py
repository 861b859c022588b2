"""What an SDL file can say about a game of CAGE-2."""

from dataclasses import asdict
from typing import ClassVar

from aces_gym.backend.base.simulator import Move, Terms
from aces_gym.backend.sdl.reader import World
from aces_gym.envs import Score
from aces_gym.scenario import Settings, action_table


class Cage2Terms(Terms):
    argument = "host"
    scripted = ("red", "green")
    properties: ClassVar = {"red_access": str, "red_knows": bool, "service_stopped": bool, "decoys": int}
    measures = ("score", *Score._fields[1:])

    def __init__(self, world: World) -> None:
        self.node_of = {host: node for node, host in world.hosts.items()}
        self.nodes, self.copies = world.hosts, world.copies
        self.shown = [self.node_of[host.name] for host in world.scenario.hosts if host.watched]
        self.moves = {
            Move(action.verb, action.host and self.node_of[action.host]): index
            for index, action in enumerate(action_table(world.scenario))
        }
        self.settings = {name: (value, getattr(Settings(), name)) for name, value in asdict(world.settings).items()}
