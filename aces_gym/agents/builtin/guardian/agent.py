"""Guardian's rules. Each bids for actions, and the highest bid is played."""

import json
from collections.abc import Mapping, Sequence
from importlib.resources import files

import numpy as np
from numpy.typing import NDArray

from aces_gym.agents.builtin.guardian.tracker import (
    ANALYSE,
    DECOY,
    ENTERPRISE,
    ENTERPRISE0,
    HOSTS,
    LONG_AGO,
    OP_SERVER,
    REMOVE,
    RESTORE,
    USER2,
    USER3,
    VIA_ENTERPRISE0,
    VIA_ENTERPRISE1,
    Tracker,
)
from aces_gym.envs import Game, Memory
from aces_gym.errors import InputError
from aces_gym.scenario import CAGE2

ROUTES = ("blind", "via_enterprise0", "via_enterprise1", "everywhere", "unsure")
URGENT = 100  # above every searched priority
Bids = NDArray[np.float32]  # by episode, verb and host


def shipped_weights() -> dict[str, float]:
    return dict(json.loads(files(__package__).joinpath("weights.json").read_bytes()))


class Guardian:
    """A batch agent for the CAGE-2 network. It is deterministic, and the same for all attackers and rule sets."""

    def __init__(
        self, game: Game, rngs: Sequence[np.random.Generator], weights: Mapping[str, float] | None = None
    ) -> None:
        if game.scenario != CAGE2:
            raise InputError("guardian defends the CAGE-2 network only")
        self._weights = shipped_weights() if weights is None else weights
        self._memory = Memory(game, len(rngs), actions="compact")
        self._seen = Tracker(len(rngs), self._weights["doubt after analysis"], self._weights["background doubt"])
        self._restores_slowly = game.rulebook.restore_steps > 1
        self._episodes = np.arange(len(rngs))
        self._decoy_priority = np.array([self._by_host(f"decoy {route}") for route in ROUTES])
        self._decoy_decline, self._decoy_limit = self._by_host("decoy decline"), self._by_host("decoy limit")
        self._analysis_priority, self._restore_priority = self._by_host("analyse"), self._by_host("restore")

    def act_batch(self, observations: NDArray[np.int8]) -> NDArray[np.int64]:
        self._seen.note_observation(observations)
        bids = np.zeros((len(observations), 4, len(HOSTS)), np.float32)
        route = self._seen.route()
        self._lay_decoys(bids, route)
        self._look_for_shells(bids)
        self._clean_servers(bids)
        self._clean_behind_meander(bids)
        self._trap_on_user3(bids, route)
        self._remove_from_user2(bids, route)

        flat = bids.reshape(len(bids), -1)
        best = flat.argmax(axis=1)
        acting = flat[self._episodes, best] > 0
        if self._restores_slowly:
            acting &= self._memory.masks()[:, 1:].any(axis=1)
        self._seen.note_action(self._episodes[acting], *np.divmod(best[acting], len(HOSTS)))
        actions = self._memory.translate((best + 1) * acting)  # the compact actions: sleep, then verb by verb
        self._memory.record(actions, observations)
        return actions

    def _by_host(self, name: str) -> NDArray[np.float32]:
        return np.array([self._weights.get(f"{name} {host}", 0) for host in HOSTS], np.float32)

    def _lay_decoys(self, bids: Bids, route: NDArray[np.intp]) -> None:
        """A decoy counts only if it is there when red scans. B_line scans a server again and again, Meander never."""
        seen = self._seen
        found = np.where(seen.green[:, None], seen.restores > 0, seen.quiet_for < LONG_AGO)
        # A decoy that is placed during an exploit adds to the traffic, and makes a failure look like a success.
        exploit_due = seen.scan | seen.just_restored
        wanted = (seen.decoys < self._decoy_limit) & ~(found & seen.meander[:, None]) & ~exploit_due
        wanted[:, USER2] &= seen.quiet_for[:, USER2] >= LONG_AGO
        bids[:, DECOY] = (self._decoy_priority[route] - self._decoy_decline * seen.decoys) * wanted

    def _look_for_shells(self, bids: Bids) -> None:
        """One exploit in twenty looks like a scan. Analysis is free, and finds its file."""
        bids[:, ANALYSE] = np.minimum(self._seen.doubt, 2) * self._analysis_priority * ~self._seen.breached

    def _clean_servers(self, bids: Bids) -> None:
        """Restore before red escalates. Remove would fail half of the time, and each late step costs as much."""
        seen = self._seen
        # With no decoy to hit and no scan to come, traffic on a server is an exploit that slipped through.
        bare = seen.scan & (seen.restores > 0) & (seen.decoys == 0) & (seen.meander & ~seen.green)[:, None]
        for servers in (ENTERPRISE, OP_SERVER):
            bids[:, RESTORE, servers] = (seen.breached | bare)[:, servers] * (URGENT + seen.exploit[:, servers])

    def _clean_behind_meander(self, bids: Bids) -> None:
        """Meander never returns to a user host on which it has escalated. So wait a step for that, then restore."""
        seen = self._seen
        due = seen.breached & ~seen.exploit & seen.meander[:, None]
        bids[:, RESTORE] = np.maximum(bids[:, RESTORE], due * self._restore_priority)
        # If its decoys make user2 a cheaper target than the servers, restore at once so that Meander keeps trying it.
        cheap = seen.decoys_when_found[:, USER2] >= self._weights["decoys to keep user2 a target"]
        bids[cheap & seen.meander & seen.exploit[:, USER2], RESTORE, USER2] = URGENT - 1

    def _trap_on_user3(self, bids: Bids, route: NDArray[np.intp]) -> None:
        """Under the leaderboard's rules, a restored user3 yields only shells that remove can kill.

        That holds B_line there almost for free. Guardian tries it once under any rules, and watches.
        """
        seen, priority = self._seen, self._weights["trap"]
        tried, exploited, b_line = seen.restores[:, USER3] > 0, seen.exploit[:, USER3], route == VIA_ENTERPRISE0
        # A shell went unnoticed if red is silent for a step and then turns to the server behind user3.
        slipped = seen.scan[:, ENTERPRISE0] & (seen.quiet_for[:, USER3] == 2) & (seen.user3_failures > 0)
        bids[b_line & np.where(tried, slipped, exploited), RESTORE, USER3] = priority
        bids[b_line & tried & exploited & (seen.user3_failures >= self._weights["trap failures"]), REMOVE, USER3] = (
            priority
        )

    def _remove_from_user2(self, bids: Bids, route: NDArray[np.intp]) -> None:
        """Half of the shells there are unprivileged, and removing one sets B_line back for free."""
        bids[(route == VIA_ENTERPRISE1) & self._seen.exploit[:, USER2], REMOVE, USER2] = self._weights["remove user2"]
