"""The records of blue's memory. A slot is a host's index in its network's list, and a verb is an index in ``VERBS``."""

from typing import NamedTuple, get_args

import numpy as np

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
    ("row_count", "i4"),  # of watched hosts
    ("first_actions", "i4", len(VERBS)),  # the game's action for each verb on slot 0; NOTHING if blue lacks it
)

HOST_FACTS = record(
    ("row", "i2"),  # in the challenge's observation; NOTHING if it isn't watched
    ("verbs", "i2"),  # a bit for each that can work here
    ("new_ports", "u1"),  # the decoys among those, if the image leaves their port shut
    ("slot_in_row", "i2"),  # of the host whose row has this slot's number
)

# One for each set of decoys.
DECOY_SET = record(
    ("blocked", "u1"),  # if these are placed: the decoys that can't be
    ("useful", "u1"),  # and those that would open a new port
    ("best", "u1"),  # the verb of the one among these that "next decoy" places; sleep for the empty set
)

CHOICE = record(("verb", "i2"), ("slot", "i2"))


class Tables(NamedTuple):
    """An action is the game's, and a choice is what the agent picks: one of the compact or padded actions."""

    networks: Records
    facts: Records  # by network and slot
    verbs: Records  # by network and action
    choices: Records
    choice_of: Records  # by slot and verb; NOTHING if there is none
    decoy_sets: Records


# One for each episode. A step is counted from 1, so 0 is never.

EPISODE = record(
    ("network", "u4"),
    ("steps", "i4"),
    ("scan_step", "i4"),
    ("restore_steps", "i4"),
    ("restore_wait", "i2"),  # steps until the restore that has begun takes effect
    ("restoring", "u2"),  # its slot
    ("last_verb_bit", "u2"),  # the indices in `Notes.bits` that the last action has set
    ("last_host_bit", "u2"),
)

HOST = record(
    ("scans", "i4"),  # seen since its last restore
    *((f"{event}_step", "i4") for event in ("scan", "exploit", "analyse", "remove", "restore", "decoy")),
)


class Notes(NamedTuple):
    """Each array has a row for each episode. Masks and bits are kept up to date, since a step changes few of them."""

    episodes: Records
    decoys: Records  # by slot, the set that was placed since its last restore
    masks: Records
    bits: Records  # the observation "memory", with zeros for the game's own bits; no columns for the others
    hosts: Records  # by slot, for a graph; no columns for the others


def blank_notes(count: int, slots: int, choices: int, bits: int, for_graph: bool) -> Notes:
    return Notes(
        np.zeros(count, EPISODE),
        np.zeros((count, slots), np.uint8),
        np.zeros((count, choices), bool),
        np.zeros((count, bits), np.int8),
        np.zeros((count, slots * for_graph), HOST),
    )
