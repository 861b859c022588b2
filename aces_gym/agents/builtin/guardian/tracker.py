"""What guardian makes of its observations and its own actions. Every array has a row for each episode."""

import numpy as np
from numpy.typing import NDArray

from aces_gym.scenario import CAGE2

HOSTS = CAGE2.host_names
DEFENDER, ENTERPRISE0, ENTERPRISE1, ENTERPRISE2, OP_SERVER, USER0, USER1, USER2, USER3, USER4 = (
    HOSTS.index(name)
    for name in ("defender", "enterprise0", "enterprise1", "enterprise2", "op_server0", *(f"user{n}" for n in range(5)))
)
ENTERPRISE, USERS = slice(ENTERPRISE0, ENTERPRISE2 + 1), slice(USER0, USER4 + 1)
ANALYSE, REMOVE, RESTORE, DECOY = range(4)
# Where red seems to be heading.
BLIND, VIA_ENTERPRISE0, VIA_ENTERPRISE1, EVERYWHERE, UNSURE = range(5)
LONG_AGO = 1000

Flags = NDArray[np.bool_]


class Tracker:
    def __init__(self, count: int, doubt_after_analysis: float, background_doubt: float) -> None:
        self._doubt_after_analysis, self._background_doubt = doubt_after_analysis, background_doubt
        shape = (count, len(HOSTS))
        self.scan: Flags = np.zeros(shape, bool)  # in the last step
        self.exploit: Flags = np.zeros(shape, bool)
        self.quiet_for = np.full(shape, LONG_AGO, np.int16)  # steps since any activity
        self.breached: Flags = np.zeros(shape, bool)  # an exploit or malware was seen since the last restore
        self.ever_breached: Flags = np.zeros(shape, bool)
        self.doubt = np.zeros(shape, np.float32)  # about a shell that left no trace in the traffic
        self.decoys = np.zeros(shape, np.int8)
        self.decoys_when_found = np.zeros(shape, np.int8)  # at the first scan, which is Meander's only one
        self.restores = np.zeros(shape, np.int16)
        self.just_restored: Flags = np.zeros(shape, bool)
        self.green: Flags = np.zeros(count, bool)
        self.meander: Flags = np.zeros(count, bool)
        # Scans less exploits on user3 since its first restore. Failed exploits show as scans.
        self.user3_failures = np.zeros(count, np.int16)

    def note_action(self, episodes: NDArray[np.intp], verbs: NDArray[np.intp], hosts: NDArray[np.intp]) -> None:
        analysed, restored, decoyed = ((episodes[verbs == v], hosts[verbs == v]) for v in (ANALYSE, RESTORE, DECOY))
        self.doubt[analysed] *= self._doubt_after_analysis
        self.decoys[decoyed] += 1
        self.breached[restored] = self.doubt[restored] = self.decoys[restored] = 0
        self.restores[restored] += 1
        self.just_restored[:] = False
        self.just_restored[restored] = True

    def note_observation(self, observations: NDArray[np.int8]) -> None:
        bits = observations.reshape(len(observations), len(HOSTS), 4).astype(bool)
        active, self.exploit, malware = bits[..., 0], bits[..., 1], bits[..., 2] & bits[..., 3]
        self.scan = active & ~self.exploit
        found = active & (self.quiet_for >= LONG_AGO)
        self.decoys_when_found[found] = self.decoys[found]
        self.quiet_for = (self.quiet_for + 1) * ~active

        # Red touches one host a step, so two at once mean ordinary users.
        self.green |= active.sum(axis=1) > 1
        # Meander scans all five user hosts in a row before its first exploit. B_line only ever attacks one of them.
        toured = (self.quiet_for[:, USERS] < 5).all(axis=1) & ~self.ever_breached.any(axis=1)
        self.breached |= self.exploit | malware
        self.ever_breached |= self.breached
        self.meander |= toured | (self.ever_breached[:, USERS].sum(axis=1) > 1)

        self.doubt += self.scan & ~found
        self.doubt += self._background_doubt * (self.quiet_for < LONG_AGO)
        # Only a red that has escalated on an enterprise host learns of the hosts behind it.
        self.doubt[:, ENTERPRISE] += active[:, [DEFENDER, OP_SERVER]].any(axis=1, keepdims=True)
        outcome = self.scan[:, USER3].astype(np.int16) - self.exploit[:, USER3]
        self.user3_failures += outcome * (self.restores[:, USER3] > 0)

    def route(self) -> NDArray[np.intp]:
        """B_line's first user host decides its whole route. An exploit tells which it is even among green's scans."""
        breached, touched = self.ever_breached[:, USERS], self.quiet_for[:, USERS] < LONG_AGO
        users = np.where(breached.any(axis=1, keepdims=True), breached, touched)
        count = users.sum(axis=1)
        by_user = np.array([EVERYWHERE, VIA_ENTERPRISE1, VIA_ENTERPRISE1, VIA_ENTERPRISE0, VIA_ENTERPRISE0])
        conditions = [self.meander, (count > 1) & self.green, count > 1, count == 1]
        return np.select(conditions, [EVERYWHERE, UNSURE, EVERYWHERE, by_user[users.argmax(axis=1)]], BLIND)
