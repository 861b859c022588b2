"""What a shortlist knows of each host before an episode begins. All of it is in ``game.scenario``."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.arrays import Records, record
from aces_gym.envs.features import graph
from aces_gym.scenario import Rulebook, Scenario

NOTHING = -1
PLACES = 8
LEADS = 4  # of a host's links to others, the first so many count

_FROM_THE_GRAPH = (
    *(f"port_{port}" for port in (21, 22, 25, 80, 139)),
    *("windows", "weak_password", "enterprise", "target", "green_target"),
    *("foothold_subnet", "guarded", "from_foothold", "to_target"),
)
SHOWN = (*_FROM_THE_GRAPH, "low", "medium", "high", "outage", "traffic")
_STAKES = (0.1, 0.3, 1.0, 2.0)  # for the ranks of none, low, medium and high

FACTS = record(
    ("present", "?"),
    ("foothold", "?"),
    ("enterprise", "?"),
    ("target", "?"),
    ("entrance", "?"),  # a neighbour of the foothold
    ("cheap", "?"),  # of low value, and not the target
    ("row", "i2"),  # in blue's observation; NOTHING if it isn't watched
    ("subnet", "i2"),  # the slot of its subnet's first host
    ("leads", "i2", LEADS),  # the slots whose addresses red finds here, and then NOTHING
    ("ports", "i2"),  # how many of its image's red has an exploit for
    ("stake", "f4"),  # a rank for what losing it costs
    ("traffic", "f4"),  # the share of red's short routes to the target that pass it
    ("from_foothold", "f4"),
    ("to_target", "f4"),
    ("shown", "f4", len(SHOWN)),
)


def facts_of(scenarios: Sequence[Scenario], slots: int, rulebook: Rulebook) -> Records:
    """By network and slot."""
    facts = np.zeros((len(scenarios), slots), FACTS)
    for own, scenario in zip(facts, scenarios, strict=True):
        _describe(scenario, rulebook, own[: len(scenario.hosts)])
    return facts


def _describe(scenario: Scenario, rulebook: Rulebook, facts: Records) -> None:
    links = graph.links(scenario, rulebook)
    column = dict(zip(graph.FIXED, graph.fixed_features(scenario, rulebook, links).T, strict=True))
    foothold, neighbours = column["foothold"] > 0, links & graph.Link.SUBNET.value > 0
    routes = (links & (graph.Link.REVEALS | graph.Link.REVEALS_SUBNET).value > 0) & (column["closed"] == 0)
    column["traffic"] = _traffic(routes & ~foothold, foothold, column["to_target"])
    column |= {name: column["confidentiality"] > rank / 3 + 0.1 for rank, name in enumerate(("low", "medium", "high"))}
    column["outage"] = column["availability"] * column["service"]
    watched = np.array([host.watched for host in scenario.hosts])

    for name in ("foothold", "enterprise", "target", "traffic", "from_foothold", "to_target"):
        facts[name] = column[name]
    facts["present"], facts["entrance"] = True, (column["foothold_subnet"] > 0) & ~foothold
    facts["row"], facts["subnet"] = np.where(watched, watched.cumsum() - 1, NOTHING), neighbours.argmax(axis=1)
    facts["ports"] = sum(column[name] for name in column if name.startswith("port_"))
    ranks = [graph.rank(host.confidentiality) for host in scenario.hosts]
    facts["stake"] = np.interp(ranks, range(len(_STAKES)), _STAKES) + column["target"]
    facts["cheap"] = column["low"] & ~column["medium"] & ~facts["target"]
    facts["shown"] = np.transpose([column[name] for name in SHOWN])
    facts["leads"] = NOTHING
    for slot, reveals in enumerate(links & graph.Link.REVEALS.value > 0):
        leads = sorted({*np.flatnonzero(reveals).tolist()} - {slot}, key=lambda at: (-column["to_target"][at], at))
        facts["leads"][slot, : len(leads)] = leads[:LEADS]


def _traffic(routes: NDArray[np.bool_], foothold: NDArray[np.bool_], to_target: NDArray[np.float32]) -> Records:
    """Red takes any first step that can lead to the target, and then any that brings it nearer."""
    onward = routes & (to_target > np.where(foothold, 0, to_target)[:, None])
    transitions = onward / onward.sum(axis=1, keepdims=True).clip(min=1)
    traffic, arriving = np.zeros(len(routes)), foothold @ transitions
    while arriving.any():
        traffic, arriving = traffic + arriving, arriving @ transitions
    return traffic
