"""How far red can get on a network, if no defender is in its way."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from aces_gym.scenario.exploits import EXPLOITS, falls
from aces_gym.scenario.model import Image, Reveal, Scenario, Subnet

Flags = NDArray[np.bool_]
_ALL_PORTS = frozenset(EXPLOITS)


class Reach(NamedTuple):
    held: set[str]  # the hosts on which red can get a session
    known: set[str]  # those whose address it can learn
    sources: set[str]  # the subnets from which its traffic can come
    opens_guards: bool  # it holds an enterprise host, under rules in which that opens guarded subnets


def admitted(subnet: Subnet, source: str, is_guard_open: bool = False) -> frozenset[int] | None:
    """Give those of red's ports on which ``subnet`` admits traffic from ``source``, or None if not even a sweep."""
    if source in subnet.closed_to or (source in subnet.guarded_from and not is_guard_open):
        return None
    for rule in subnet.filters:
        if rule.source == source:
            return frozenset(port for port in EXPLOITS if any(low <= port <= high for low, high in rule.ranges))
    return _ALL_PORTS


def reach(scenario: Scenario, pivots: bool) -> Reach:
    """Follow every lead. Unless red ``pivots``, all its traffic comes from the foothold's subnets."""
    hosts, foothold = {host.name: host for host in scenario.hosts}, scenario.red.foothold.host
    homes: dict[str, list[Subnet]] = {name: [] for name in hosts}
    for subnet in scenario.subnets:
        for name in subnet.hosts:
            homes[name].append(subnet)
    found = Reach({foothold}, set(), set(), opens_guards=False)
    known_subnets, named, searched = set[str](), set[str](), set[str]()
    ports: dict[str, frozenset[int]] = {}  # for each subnet that a sweep gets into

    def learn(reveals: tuple[Reveal, ...]) -> None:
        found.known.update(reveal.host for reveal in reveals)
        named.update(reveal.host for reveal in reveals if reveal.name)
        known_subnets.update(subnet.name for reveal in reveals if reveal.subnet for subnet in homes[reveal.host])

    def can_search(name: str) -> bool:
        """To escalate, red needs a host's name. An exploit tells it that, but its first session doesn't."""
        if name == foothold and name in named:
            return True
        return _falls(hosts[name].image, frozenset().union(*(ports.get(one.name, ()) for one in homes[name])))

    learn(scenario.red.knows)
    taken = set[str]()
    while True:
        sources = {subnet.name for name in ([foothold, *taken] if pivots else [foothold]) for subnet in homes[name]}
        found.sources.update(sources)
        if not pivots and any("enterprise" in hosts[name].roles for name in (foothold, *taken)):
            found = found._replace(opens_guards=True)
        for subnet in scenario.subnets:
            for source in sources:
                if (more := admitted(subnet, source, found.opens_guards)) is not None:
                    ports[subnet.name] = ports.get(subnet.name, more) | more
            if subnet.name in ports and subnet.name in known_subnets:
                found.known.update(subnet.hosts)
        if not (taken := set(filter(can_search, found.known - searched))):
            return found
        found.held.update(taken)
        searched |= taken
        for name in taken:
            learn(hosts[name].reveals)


def entrances(scenario: Scenario) -> Flags:
    """By subnet and host: whether a red that pivots can break into that host from that subnet."""
    index = {name: number for number, name in enumerate(scenario.host_names)}
    enters = np.zeros((len(scenario.subnets), len(index)), bool)
    for subnet in scenario.subnets:
        members = [index[name] for name in subnet.hosts]
        by_ports: dict[frozenset[int], list[bool]] = {}
        for row, source in zip(enters, scenario.subnets, strict=True):
            if ports := admitted(subnet, source.name):
                if ports not in by_ports:
                    by_ports[ports] = [_falls(scenario.hosts[member].image, ports) for member in members]
                row[members] |= by_ports[ports]
    return enters


@lru_cache(maxsize=4096)
def _falls(image: Image, ports: frozenset[int]) -> bool:
    return falls(image, set(ports))
