"""Each agent's actions, in the challenge's order, and red's verbs."""

from typing import NamedTuple

from aces_gym.cage4.scenario import DEFENDED, HOSTS, SLOTS, SUBNET_POSITIONS, SUBNETS, ZONES

VERBS = ("sleep", "monitor", "analyse", "remove", "restore", "decoy", "allow", "block")
SLEEP, MONITOR, ANALYSE, REMOVE, RESTORE, DECOY, ALLOW, BLOCK = range(len(VERBS))
DURATIONS = (1, 1, 2, 3, 5, 2, 1, 1)  # by verb: the step in which an action takes effect
HOST_VERBS = (ANALYSE, REMOVE, RESTORE, DECOY)

RED_VERBS = ("sleep", "sweep", "scan", "stealth_scan", "exploit", "escalate", "degrade", "seek_decoys", "impact")
RED_SLEEP, SWEEP, SCAN, STEALTH_SCAN, EXPLOIT, ESCALATE, DEGRADE, SEEK_DECOYS, RED_IMPACT = range(len(RED_VERBS))
RED_DURATIONS = (1, 1, 1, 3, 4, 2, 2, 2, 2)


class Action(NamedTuple):
    """A ``verb`` with its ``target``: a host, or the zone to which traffic from ``source`` is allowed or blocked."""

    verb: int
    target: int = 0
    source: int = 0

    @property
    def name(self) -> str:
        if self.verb in (ALLOW, BLOCK):
            return f"{VERBS[self.verb]} {ZONES[self.target]} from {SUBNETS[SUBNET_POSITIONS[self.source]]}"
        return f"{VERBS[self.verb]} {HOSTS[self.target]}" if self.verb in HOST_VERBS else VERBS[self.verb]


def _actions(zones: tuple[int, ...]) -> tuple[Action, ...]:
    sources = [SUBNET_POSITIONS.index(position) for position in range(len(SUBNETS))]
    actions = []
    for verb in (ANALYSE, MONITOR, REMOVE, RESTORE, SLEEP, ALLOW, BLOCK, DECOY):
        if verb in HOST_VERBS:
            actions += [Action(verb, zone * SLOTS + slot) for zone in zones for slot in range(SLOTS)]
        elif verb in (ALLOW, BLOCK):
            actions += [Action(verb, zone, source) for zone in zones for source in sources if source != zone]
        else:
            actions.append(Action(verb))
    return tuple(actions)


ACTIONS = tuple(map(_actions, DEFENDED))  # by agent
MOST_ACTIONS = max(map(len, ACTIONS))


def red_action_name(verb: int, target: int) -> str:
    if verb == RED_SLEEP:
        return RED_VERBS[verb]
    return f"{RED_VERBS[verb]} {(ZONES if verb == SWEEP else HOSTS)[target]}"
