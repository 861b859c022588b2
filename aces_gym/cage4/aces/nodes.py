"""The network as SDL's nodes: a switch for each subnet, and one node with a count for each zone's servers or users."""

from collections.abc import Iterable
from typing import NamedTuple

from aces_gym.backend.base.resources import copy_names
from aces_gym.cage4.scenario import HOSTS, INTERNET, MAX_SERVERS, SLOTS, SUBNET_POSITIONS, SUBNETS, UPLINKS, ZONES

SWITCHES = tuple(SUBNETS[position] for position in SUBNET_POSITIONS)  # by zone, and then the internet
SWITCH_LINKS = {name: [] if subnet == INTERNET else [SWITCHES[UPLINKS[subnet]]] for subnet, name in enumerate(SWITCHES)}


class Group(NamedTuple):
    """The hosts of one kind that an episode may draw in a zone."""

    zone: int
    hosts: tuple[str, ...]


# The challenge's own names for its hosts are longer than SDL allows.
GROUPS = {
    f"{name.removesuffix('_subnet')}_{kind}": Group(zone, HOSTS[zone * SLOTS :][slots])
    for zone, name in enumerate(ZONES)
    for kind, slots in (("server", slice(MAX_SERVERS)), ("user", slice(MAX_SERVERS, SLOTS)))
}
NODE_OF = {
    host: node
    for name, group in GROUPS.items()
    for host, node in zip(group.hosts, copy_names(name, len(group.hosts)), strict=True)
}


def groups_in(zones: Iterable[int]) -> list[str]:
    return [name for zone in zones for name, group in GROUPS.items() if group.zone == zone]
