"""From a seed to a ``Scenario``. Published numbers depend on every draw in this package, so none may ever change."""

from functools import cache
from typing import NamedTuple

from aces_gym.scenario.builtin import CAGE2
from aces_gym.scenario.generate.dice import Dice
from aces_gym.scenario.generate.layout import LEAST_HOSTS, Node, Part, draw_zones
from aces_gym.scenario.images import CATALOGUE
from aces_gym.scenario.model import Blue, Green, Host, Red, Reveal, Role, Scenario, Session, Subnet, Value, known_valid
from aces_gym.scenario.settings import check_count

MOST_HOSTS = 256  # as many as the fast engine plays


class _Weights(NamedTuple):
    roles: tuple[Role, ...]
    images: dict[str, int]
    confidentiality: dict[Value, int]
    availability: dict[Value, int]


# Red can break into each of these. The weights centre on CAGE-2.
_DESKTOPS = ("windows_user_host1", "windows_user_host2", "linux_user_host1", "linux_user_host2")
_ANY = dict.fromkeys(("gateway", "internal", *_DESKTOPS), 1)
_OFFICE = _ANY | dict.fromkeys(_DESKTOPS, 3)
_WEIGHTS: dict[Part, _Weights] = {
    # No defender can take the foothold back, so a value there would only add a constant to every score.
    "foothold": _Weights((), _OFFICE, {"none": 1}, {"none": 1}),
    "desktop": _Weights((), _OFFICE, {"none": 1, "low": 7, "medium": 2}, {"none": 3, "low": 1}),
    "server": _Weights(
        ("enterprise",),
        _ANY | {"gateway": 4, "internal": 4},
        {"low": 4, "medium": 15, "high": 1},
        {"low": 3, "medium": 6, "high": 1},
    ),
    "controller": _Weights(
        ("operational",),
        _ANY | {"gateway": 8, "op_server": 2},
        {"none": 1, "low": 7, "medium": 2},
        {"low": 2, "medium": 1},
    ),
    "target": _Weights(
        ("operational",), {"op_server": 1}, {"low": 2, "medium": 7, "high": 1}, {"medium": 1, "high": 7}
    ),
    "console": _Weights((), {"velociraptor_server": 1}, {"low": 1}, {"low": 1}),
}

# A suite repeats the same few thousand of these, which would take most of its time and memory.
_reveal, _session = cache(Reveal), cache(Session)


def generate_scenario(seed: int, hosts: int = 13) -> Scenario:
    """Generate a random network. The same arguments give the same network in every release.

    Args:
        seed: Which network.
        hosts: Its size, from 6 to 256.
    """
    seed, hosts = check_count("seed", seed, 0), check_count("hosts", hosts, LEAST_HOSTS, MOST_HOSTS)
    return known_valid(draw_network(f"seed {seed:x}", hosts))


def draw_network(key: str, size: int) -> Scenario:
    dice = Dice(f"{key}, {size} hosts")
    zones = draw_zones(dice, size)
    # Hosts and subnets are named after their indices in a shuffled order, so neither tells a part.
    nodes = dice.shuffled(node for zone in zones for node in zone.nodes)
    names = {node: f"host{index}" for index, node in enumerate(nodes)}
    nets = {zone: f"net{index}" for index, zone in enumerate(dice.shuffled(zones))}
    hosts = [_host(dice, node, names) for node in nodes]

    def having(*parts: Part) -> list[Host]:
        return [host for host, node in zip(hosts, nodes, strict=True) if node.part in parts]

    def visited(part: Part, slots: int) -> list[str | None]:
        return [*dice.shuffled(host.name for host in having(part)), *[None] * slots][:slots]

    (foothold,), (target,), (console,) = having("foothold"), having("target"), having("console")
    return Scenario(
        hosts=tuple(hosts),
        subnets=tuple(
            Subnet(
                name=name,
                hosts=tuple(names[node] for node in zone.nodes),
                guarded_from=(nets[zones[0]],) if zone.firewall == "guarded" else (),
                closed_to=(nets[zones[0]],) if zone.firewall == "closed" else (),
            )
            for zone, name in nets.items()
        ),
        blue=Blue(
            verbs=CAGE2.blue.verbs,
            server=_login(console, "ubuntu"),
            sensors=tuple(_login(host, "ubuntu") for host in hosts),
        ),
        green=Green(
            sessions=tuple(host.name for host in having("foothold", "desktop")),
            targets=(foothold.name, *visited("desktop", 4), *visited("server", 3)),
        ),
        red=Red(
            foothold=_login(foothold, "root"),
            knows=(_reveal(host=foothold.name, subnet=True, name=True),),
            entry=foothold.name,
            target=target.name,
        ),
    )


def _host(dice: Dice, node: Node, names: dict[Node, str]) -> Host:
    weights = _WEIGHTS[node.part]
    image = CATALOGUE[dice.weighted(weights.images)]
    reveals = {lead: _reveal(host=names[lead]) for lead in node.leads}
    if node.part != "console":
        reveals[node] = _reveal(host=names[node], subnet=True, service=image.service_pid is not None)
    return Host(
        name=names[node],
        image=image,
        confidentiality=dice.weighted(weights.confidentiality),
        availability=dice.weighted(weights.availability),
        roles=weights.roles,
        reveals=tuple(reveals[other] for other in names if other in reveals),
    )


def _login(host: Host, on_linux: str) -> Session:
    return _session(host=host.name, user=on_linux if host.image.os == "linux" else "SYSTEM")
