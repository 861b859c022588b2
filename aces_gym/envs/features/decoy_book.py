"""What blue can work out about its decoys from its own images and actions, as lookup tables.

A set of placed decoys is a byte, with a bit for each of ``DECOYS`` from the lowest up.
"""

from functools import lru_cache

import numpy as np

from aces_gym.scenario import Image, Scenario, action_table
from aces_gym.scenario.decoys import DECOYS

# By how much red prefers the exploit that each one draws.
NEXT_DECOY_ORDER = tuple(
    f"decoy_{name}" for name in ("femitter", "haraka", "tomcat", "apache", "vsftpd", "smss", "svchost", "sshd")
)
COMPACT_VERBS = ("analyse", "remove", "restore", "decoy")
_BITS: dict[str, int] = {verb: 1 << position for position, verb in enumerate(DECOYS)}
_SETS = np.arange(1 << len(DECOYS), dtype=np.uint8)


class DecoyBook:
    """Tables by challenge action and, where their names say so, by compact action.

    A second index is the set of decoys on the action's host.
    """

    def __init__(self, scenario: Scenario) -> None:
        self.scenario = scenario
        actions = action_table(scenario)
        images = {host.name: host.image for host in scenario.hosts}
        rows = {host.name: row for row, host in enumerate(host for host in scenario.hosts if host.watched)}
        reachable = {session.host for session in (scenario.blue.server, *scenario.blue.sensors)}

        self.host = np.array([rows.get(action.host or "", 0) for action in actions])
        self.placed_after = np.tile(_SETS, (len(actions), 1))
        self.possible = np.ones(len(actions), bool)
        self.blocked_by = np.zeros(len(actions), np.uint8)
        for index, (verb, host) in enumerate(actions):
            if host is not None and host not in reachable:
                self.possible[index] = False
            elif host is not None and verb in DECOYS:
                self.possible[index] = DECOYS[verb].fits(images[host])
                self.blocked_by[index] = _on_port(DECOYS[verb].needs_free)
                self.placed_after[index, self._works(index)] |= _BITS[verb]
            elif verb == "restore":
                self.placed_after[index] = 0

        self.decoys = np.flatnonzero(self.possible & (self.blocked_by != 0))  # the actions that place one

        indices = {action.name: index for index, action in enumerate(actions)}
        self.sleep = indices.get("sleep")
        compact = {"sleep": (0, np.full(len(_SETS), self.sleep or 0))}
        for compact_verb in COMPACT_VERBS:
            for name in filter(reachable.__contains__, rows):
                if compact_verb == "decoy":
                    compact[f"decoy {name}"] = rows[name], self._next_decoys(indices, name, images[name])
                elif (action := f"{compact_verb} {name}") in indices:
                    compact[action] = rows[name], np.full(len(_SETS), indices[action])
        self.compact_names = tuple(compact)
        self.compact_host = np.array([row for row, _ in compact.values()])
        self.compact_meaning = np.array([meaning for _, meaning in compact.values()], np.int64)
        self.compact_works = self.compact_meaning != self.sleep
        self.compact_works[0] = True

    def __reduce__(self) -> tuple[object, tuple[Scenario]]:
        return decoy_book, (self.scenario,)

    def _works(self, action: int) -> np.ndarray:
        return self.possible[action] & (_SETS & self.blocked_by[action] == 0)

    def _next_decoys(self, indices: dict[str, int], host: str, image: Image) -> np.ndarray:
        """For each set of decoys, the first one that would open a new port; else sleep."""
        meaning = np.full(len(_SETS), self.sleep or 0)
        open_ports = {port for process in image.processes for port in process.ports}
        for verb, decoy in sorted(DECOYS.items(), key=lambda item: -NEXT_DECOY_ORDER.index(item[0])):
            index = indices.get(f"{verb} {host}")
            if index is not None and decoy.port not in open_ports:
                meaning[self._works(index) & (_SETS & _on_port(decoy.port) == 0)] = index
        return meaning


def _on_port(port: int) -> int:
    return sum(_BITS[verb] for verb, decoy in DECOYS.items() if decoy.port == port)


@lru_cache(maxsize=16)
def decoy_book(scenario: Scenario) -> DecoyBook:
    return DecoyBook(scenario)
