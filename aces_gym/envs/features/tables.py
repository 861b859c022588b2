"""From networks and a choice of spaces to the tables that blue's memory reads."""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache

import numpy as np

from aces_gym.engines.arrays import Records
from aces_gym.envs.features import records
from aces_gym.envs.features.records import NOTHING, SLEEP, VERBS, Tables
from aces_gym.envs.game import padded_verbs
from aces_gym.scenario import Image, Rulebook, Scenario
from aces_gym.scenario.actions import HOSTLESS_VERBS
from aces_gym.scenario.decoys import Decoy, decoys_under

COMPACT_VERBS = ("sleep", "analyse", "remove", "restore", "decoy")
_PORT_ORDER = (21, 25, 443, 80, 139, 3389, 22)  # by how much red prefers the exploit that a decoy there draws


def build_tables(
    scenarios: Sequence[Scenario], compact: bool, slots: int | None, game_slots: int | None, rulebook: Rulebook
) -> Tables:
    """Choices are padded to ``slots``, and the game's actions to ``game_slots``. Several networks need slots."""
    decoys, width = tuple(decoys_under(rulebook).values()), slots or len(scenarios[0].hosts)
    networks = np.zeros(len(scenarios), records.NETWORK)
    facts = np.full((len(scenarios), width), np.array((NOTHING, 0, 0, 0), records.HOST_FACTS))
    verbs = np.full((len(scenarios), len(VERBS) * (game_slots or width)), SLEEP, np.int8)
    for number, scenario in enumerate(scenarios):
        hosts, first_actions = len(scenario.hosts), [NOTHING] * len(VERBS)
        first = 0
        for verb in padded_verbs(scenario) if game_slots else scenario.blue.verbs:
            is_hostless = verb in HOSTLESS_VERBS
            if verb in scenario.blue.verbs:
                first_actions[VERBS.index(verb)] = first
                verbs[number, first : first + (1 if is_hostless else hosts)] = VERBS.index(verb)
            first += 1 if is_hostless else game_slots or hosts
        watched = [slot for slot, host in enumerate(scenario.hosts) if host.watched]
        networks[number] = hosts, len(watched), first_actions
        facts[number, :hosts] = [(*own, 0) for own in _host_facts(scenario, decoys)]
        facts["slot_in_row"][number, : len(watched)] = watched

    choices = np.array(list(_choices(scenarios[0], compact, slots)), records.CHOICE)
    choice_of = np.full((width, len(VERBS)), NOTHING, np.int32)
    choice_of[choices["slot"], choices["verb"]] = range(len(choices))
    return Tables(networks, facts, verbs, choices, choice_of, _decoy_sets(decoys))


@cache
def _decoy_sets(decoys: tuple[Decoy, ...]) -> Records:
    sets = np.zeros(1 << len(decoys), records.DECOY_SET)
    for number in range(len(sets)):
        members = [bit for bit in range(len(decoys)) if number >> bit & 1]
        taken = {decoys[bit].port for bit in members}
        blocked = sum(1 << bit for bit, decoy in enumerate(decoys) if decoy.needs_free in taken)
        useful = sum(1 << bit for bit, decoy in enumerate(decoys) if not {decoy.needs_free, decoy.port} & taken)
        best = min(members, key=lambda bit: _PORT_ORDER.index(decoys[bit].port), default=None)
        sets[number] = blocked, useful, SLEEP if best is None else records.FIRST_DECOY + best
    return sets


def _choices(scenario: Scenario, compact: bool, slots: int | None) -> Iterator[tuple[int, int]]:
    """Verb by verb, and within a verb slot by slot."""
    verbs: Sequence[str] = COMPACT_VERBS if compact else padded_verbs(scenario) if slots else scenario.blue.verbs
    offered: Sequence[int] = range(slots or len(scenario.hosts))
    if compact and not slots:
        verbs = [verb for verb in verbs if verb in (*scenario.blue.verbs, "decoy")]
        offered = [slot for slot, name in enumerate(scenario.host_names) if name in _sessions(scenario)]
    for verb in verbs:
        yield from ((VERBS.index(verb), slot) for slot in ([0] if verb in HOSTLESS_VERBS else offered))


def _host_facts(scenario: Scenario, decoys: tuple[Decoy, ...]) -> Iterator[tuple[int, int, int]]:
    sessions, rows = _sessions(scenario), iter(range(len(scenario.hosts)))
    own, hostless = (sum(1 << VERBS.index(verb) for verb in verbs) for verbs in (scenario.blue.verbs, HOSTLESS_VERBS))
    images = {host.image.name: host.image for host in scenario.hosts}
    by_image = {name: _decoy_facts(image, decoys) for name, image in images.items()}
    for host in scenario.hosts:
        unfit, new_ports = by_image[host.image.name]
        verbs = own & ~(unfit << records.FIRST_DECOY) if host.name in sessions else own & hostless
        yield next(rows) if host.watched else NOTHING, verbs, new_ports & (verbs >> records.FIRST_DECOY)


@lru_cache(maxsize=256)
def _decoy_facts(image: Image, decoys: tuple[Decoy, ...]) -> tuple[int, int]:
    """The decoys that don't fit it, and those whose port it leaves shut."""
    ports = {port for process in image.processes for port in process.ports}
    unfit = sum(1 << bit for bit, decoy in enumerate(decoys) if not decoy.fits(image))
    return unfit, sum(1 << bit for bit, decoy in enumerate(decoys) if decoy.port not in ports)


def _sessions(scenario: Scenario) -> set[str]:
    return {session.host for session in (scenario.blue.server, *scenario.blue.sensors)}
