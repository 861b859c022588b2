"""The records of blue's memory. A slot is a host's place in its network's list, and a verb is a place in ``VERBS``."""

from typing import NamedTuple, get_args

from aces_gym.engines.arrays import Records, record
from aces_gym.scenario.decoys import DECOYS
from aces_gym.scenario.model import Verb

NOTHING = -1
VERBS: tuple[str, ...] = (*get_args(Verb), "decoy")  # the last is the compact actions' "next decoy"
SLEEP, ANALYSE, REMOVE, RESTORE, NEXT_DECOY = map(VERBS.index, ("sleep", "analyse", "remove", "restore", "decoy"))
FIRST_DECOY, DECOY_COUNT = VERBS.index(next(iter(DECOYS))), len(DECOYS)


# Fixed by the networks and the spaces. A set of decoys has a bit for each of `DECOYS`, from the lowest up.

NETWORK = record(
    ("host_count", "i4"),
    ("first_actions", "i4", len(VERBS)),  # the game's action for each verb on slot 0; NOTHING if blue lacks it
)

HOST_FACTS = record(
    ("row", "i2"),  # in the challenge's observation; NOTHING if it isn't watched
    ("verbs", "i2"),  # a bit for each that can work here
    ("new_ports", "i2"),  # the decoys whose port the image leaves shut
)

CHOICE = record(("verb", "i2"), ("slot", "i2"))


class Tables(NamedTuple):
    """An action is the game's, and a choice is what the agent picks: one of the compact or padded actions."""

    networks: Records
    facts: Records  # by network and slot
    verbs: Records  # by network and action
    choices: Records
    choice_of: Records  # by slot and verb; NOTHING if there is none


# One for each episode. A step is counted from 1, so 0 is never.

EPISODE = record(("network", "u4"), ("steps", "i4"), ("scan_step", "i4"), ("last_verb", "i2"), ("last_slot", "i2"))

HOST = record(
    ("decoys", "i4"),  # placed since its last restore
    ("scans", "i4"),  # seen since then
    *((f"{event}_step", "i4") for event in ("scan", "exploit", "analyse", "remove", "restore", "decoy")),
)


class Notes(NamedTuple):
    """Each array has a row for each episode."""

    episodes: Records
    hosts: Records
    masks: Records  # kept up to date, since a step changes few of them
