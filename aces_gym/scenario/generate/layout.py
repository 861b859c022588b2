"""The shape of a network: its zones, who is where, the routes and the firewall. Nothing has a name yet.

Two things keep the challenge's attackers from crashing, whatever blue does:

- Every neighbour of the foothold leads to a server in a front zone, and to no other server. The third host of a front
  zone leads to the target. That is B_line's script.
- No front zone is behind the firewall. Meander sweeps a subnet only once, so this route is one that it can't lose.
"""

from dataclasses import dataclass, field
from typing import Literal

from aces_gym.scenario.generate.dice import Dice

Kind = Literal["office", "servers", "plant"]
Part = Literal["foothold", "desktop", "server", "controller", "target", "console"]
Firewall = Literal["open", "guarded", "closed"]

_FURTHER_ZONES: dict[Kind, int] = {"office": 3, "servers": 4, "plant": 2}
_USUAL_PART: dict[Kind, Part] = {"office": "desktop", "servers": "server", "plant": "controller"}
_LEAST_HOSTS: dict[Kind, int] = {"office": 2, "servers": 3, "plant": 1}
_MOST_HOSTS = 14  # as many as the smallest subnet has addresses for
_TARGET_FIREWALL: dict[Firewall, int] = {"open": 1, "guarded": 3}
_FIREWALLS: dict[Kind, dict[Firewall, int]] = {
    "office": {"open": 9, "closed": 1},
    "servers": {"open": 5, "guarded": 4, "closed": 1},
    "plant": {"open": 3, "guarded": 6, "closed": 1},
}
_THIRD = 2

LEAST_HOSTS = sum(_LEAST_HOSTS.values())


@dataclass(eq=False)
class Node:
    part: Part
    leads: list["Node"] = field(default_factory=list)  # the hosts whose addresses red finds here


@dataclass(eq=False)
class Zone:
    kind: Kind
    nodes: list[Node]
    firewall: Firewall = "open"  # towards the foothold, from which all of red's traffic comes

    @property
    def usual_nodes(self) -> list[Node]:
        return [node for node in self.nodes if node.part == _USUAL_PART[self.kind]]


def draw_zones(dice: Dice, hosts: int) -> list[Zone]:
    """Draw the zones of a network with this many hosts. The foothold's zone comes first."""
    zones = _filled_zones(dice, hosts)
    entry, plant, *others = zones
    servers = [zone for zone in others if zone.kind == "servers"]
    dice.choice(entry.nodes).part = "foothold"
    target = dice.choice(plant.nodes)
    target.part = "target"
    home = dice.choice(servers).nodes
    dice.choice(home[:_THIRD] + home[_THIRD + 1 :]).part = "console"
    plant.firewall = dice.weighted(_TARGET_FIREWALL)

    fronts = servers[: dice.between(1, min(3, len(servers), len(entry.usual_nodes)))]
    doors = _lead_into_fronts(dice, entry.usual_nodes, fronts)
    for zone in fronts:
        zone.nodes[_THIRD].leads.append(target)
    reached = [entry, *fronts]
    for zone in others:
        if zone not in fronts:
            _attach(dice, zone, reached)
    _add_shortcuts(dice, reached[1:], doors, target, plant)
    return zones


def _filled_zones(dice: Dice, hosts: int) -> list[Zone]:
    """Share the hosts among zones. These stay small, or Meander would spend a whole episode scanning the first."""
    least, most = (max(3, hosts // (size + hosts // 50)) for size in (7, 3))
    kinds: list[Kind] = ["office", "plant", "servers"]
    kinds += [dice.weighted(_FURTHER_ZONES) for _ in range(dice.between(least, most) - len(kinds))]
    zones = [Zone(kind, [Node(_USUAL_PART[kind]) for _ in range(_LEAST_HOSTS[kind])]) for kind in kinds]
    appeal = {zone: dice.between(1, 3) for zone in zones}
    appeal[zones[0]] += 1
    for _ in range(hosts - sum(len(zone.nodes) for zone in zones)):
        zone = dice.weighted(appeal)
        zone.nodes.append(Node(_USUAL_PART[zone.kind]))
        if len(zone.nodes) == _MOST_HOSTS:
            del appeal[zone]
    return zones


def _lead_into_fronts(dice: Dice, neighbours: list[Node], fronts: list[Zone]) -> list[Node]:
    """Lead each neighbour of the foothold to a server in a front zone. Return the doors: the servers chosen for it."""
    doors_by_zone = []
    for zone in fronts:
        takes_third = dice.percent(25)
        fit = [node for node in zone.usual_nodes if takes_third or node is not zone.nodes[_THIRD]]
        doors_by_zone.append(dice.shuffled(fit)[: dice.between(1, 3)])
    doors = [door for group in doors_by_zone for door in group]
    for turn, node in enumerate(dice.shuffled(neighbours)):
        node.leads.append(dice.choice(doors_by_zone[turn] if turn < len(fronts) else doors))
        if dice.percent(15):
            node.leads.append(dice.choice(doors))
    return doors


def _attach(dice: Dice, zone: Zone, reached: list[Zone]) -> None:
    """Let a zone that red can reach lead to this one. An office leads only to offices, apart from the doors."""
    zone.firewall = dice.weighted(_FIREWALLS[zone.kind])
    parent = dice.choice([other for other in reached if zone.kind == "office" or other.kind != "office"])
    dice.choice(parent.usual_nodes).leads.append(dice.choice(zone.usual_nodes))
    if zone.firewall != "closed":
        reached.append(zone)


def _add_shortcuts(dice: Dice, zones: list[Zone], doors: list[Node], target: Node, plant: Zone) -> None:
    """More routes than B_line's: back to a door, or on to the target or one of its neighbours."""
    for zone in zones:
        for node in zone.usual_nodes:
            if zone.kind == "office":
                if dice.percent(60):
                    node.leads.append(dice.choice(doors))
            elif dice.percent(15):
                node.leads.append(target if dice.percent(50) else dice.choice(plant.nodes))
