"""A short heuristic for any network: it restores by a host's value, and lays decoys ahead of red."""

from collections.abc import Sequence

import numpy as np

from aces_gym.agents.choosing import FeatureAgent
from aces_gym.envs import GRAPH_COLUMNS, Game, Link, Memory
from aces_gym.envs.features.graph import links
from aces_gym.envs.features.protocol import Indices, Masks, Observations
from aces_gym.scenario.decoys import DECOYS

_ANALYSE, _REMOVE, _RESTORE, _DECOY = range(4)
_MEDIUM = 0.5  # of the graph's values. From here, a step under red's control costs as much as a restore
_URGENT = 100.0


class Triage(FeatureAgent):
    """Each rule bids for actions, and the highest bid is played."""

    def __init__(self, game: Game, rngs: Sequence[np.random.Generator]) -> None:
        super().__init__(Memory(game, len(rngs), "graph", "compact"), self._bid)
        self._restores = np.zeros((len(rngs), game.slots or len(game.scenario.hosts)))
        reveals = links(game.scenario, game.rulebook) & Link.REVEALS.value > 0
        self._leads = np.pad(reveals & ~np.eye(len(reveals), dtype=bool), (0, self._restores.shape[1] - len(reveals)))

    def _bid(self, graph: Observations, masks: Masks) -> Indices:
        host = dict(zip(GRAPH_COLUMNS, np.moveaxis(graph["hosts"], 2, 0), strict=True))
        value = np.maximum(host["confidentiality"], host["availability"] * host["service"]) * (1 - host["foothold"])
        breached = host["user"] + host["privileged"]
        bids = np.zeros((len(masks), 4, value.shape[1]))

        # A cheap host is restored once, after red has moved on. If red comes back, it is cheaper to leave it there.
        cheap = (value > 0) * (self._restores == 0) * (1 - host["exploit"])
        bids[:, _RESTORE] = breached * np.where(value > _MEDIUM, _URGENT * value, cheap)

        # A decoy counts only if it is there when red scans, and one placed during an exploit looks like a breach.
        ahead = (np.maximum(host["scan_recency"], host["exploit_recency"]) @ self._leads).clip(max=1)
        nearness = 6 * ahead + 0.5 * host["from_foothold"] + 2 * host["to_target"] * (host["to_target"] >= 0.5)
        decoys = sum(host[name] for name in DECOYS)
        bids[:, _DECOY] = value * nearness / (1 + 0.3 * decoys) * (1 - host["scan"]) / (1 + host["scanned"])

        # One exploit in twenty looks like a scan, and analysis is free.
        rescanned = (host["scans"] > 0.6 - host["restored"]) * (host["scan_recency"] > host["analyse_recency"])
        bids[:, _ANALYSE] = 2 * value * rescanned * (1 - breached)

        flat = bids.reshape(len(bids), -1) * masks[:, 1:]
        choices = (1 + flat.argmax(axis=1)) * (flat.max(axis=1) > 0)  # sleep, and then verb by verb
        self._restores += choices[:, None] == 1 + _RESTORE * value.shape[1] + np.arange(value.shape[1])
        return choices
