"""Tries ``siege`` on each valuable host, to find where a defender is weak before any attacker is trained."""

from typing import Any

import numpy as np

from aces_gym.agents.opponent import AgentOpponent
from aces_gym.envs.features.graph import rank
from aces_gym.learn.arena import NO_ADVICE
from aces_gym.learn.cage2.games import Cage2Games
from aces_gym.scenario import Rulebook, Scenario
from aces_gym.scenario.reach import reach

Ranking = dict[str, list[str]]  # for each network's digest, its hosts from the costliest siege down
_EPISODES = 64  # of a siege
_EPISODES_EACH = 8  # at least, for each of several networks on average
_SCORED = 8  # of the sieges on one network, in the study


def rank_sieges(games: Cage2Games, network_count: int, defender: AgentOpponent, seed: int) -> Ranking:
    """All sieges meet the same episodes. A network that none of those has drawn keeps its hosts' order by value."""
    arena = games.arena({defender: 1}, max(_EPISODES, _EPISODES_EACH * network_count))
    scenarios, rulebook = arena.envs.scenarios, arena.envs.episode(0).settings.rulebook
    hosts = {scenario.digest: _valuable_hosts(scenario, rulebook) for scenario in scenarios}
    damages = []  # by place in those lists, and by network
    for place in range(max(map(len, hosts.values()))):
        arena.teacher = AgentOpponent(siege_entry(hosts, place), "red")
        _, masks = arena.reset(seed, taught=True)
        for _ in range(arena.length):
            advice = arena.advice(masks)
            (_, masks), _ = arena.step(np.where(advice == NO_ADVICE, 0, advice))
        damages.append(np.bincount(arena.envs.draws()[0], arena.envs.scores[:, 0], len(scenarios)))
    return {
        one.digest: [hosts[one.digest][place] for place in np.argsort(-own[: len(hosts[one.digest])], kind="stable")]
        for one, own in zip(scenarios, np.transpose(damages), strict=True)
    }


def siege_entry(ranking: Ranking, place: int) -> dict[str, Any]:
    """The siege of the host at this place in each network's list, or else of its last."""
    chosen = {digest: hosts[min(place, len(hosts) - 1)] for digest, hosts in ranking.items()}
    if len(chosen) > 1:
        return {"agent": "siege", "label": "siege", "args": {"host": chosen}}
    (host,) = chosen.values()
    return {"agent": "siege", "label": f"siege-{host}", "args": {"host": host}}


def scored_sieges(ranking: Ranking) -> list[dict[str, Any]]:
    """The entries for the study. On several networks, that is the costliest siege of each."""
    hosts, *others = ranking.values()
    return [siege_entry(ranking, place) for place in range(1 if others else min(len(hosts), _SCORED))]


def _valuable_hosts(scenario: Scenario, rulebook: Rulebook) -> list[str]:
    """The target and the hosts of more than low value that red can take, or else the best that there is."""
    held = reach(scenario, rulebook.is_repaired).held - {scenario.red.foothold.host}
    hosts = sorted(scenario.hosts, key=lambda host: (host.name not in held, -rank(host.confidentiality)))
    valuable = [host.name for host in hosts if rank(host.confidentiality) > 1 or host.name == scenario.red.target]
    return [name for name in valuable if name in held] or [hosts[0].name]
