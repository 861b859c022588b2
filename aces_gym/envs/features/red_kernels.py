"""From red's observations on each game's own network to its masks and padded forms. They check nothing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aces_gym.engines.arrays import Records
from aces_gym.engines.jit import Unit, compile_kernel, is_enabled
from aces_gym.envs.red_layout import NOTHING, WAITING


def write_masks(bits: Records, networks: Records, needs: Records, out: Records) -> None:
    for game in range(len(bits)):
        own, needed, mask = bits[game], needs[networks[game]], out[game]
        mask[0] = True
        for action in range(1, len(needed)):
            mask[action] = needed[action] != NOTHING and own[np.uint64(needed[action])] > own[WAITING]


def write_bits(bits: Records, networks: Records, places: Records, out: Records) -> None:
    for game in range(len(bits)):
        own, place, padded = bits[game], places[networks[game]], out[game]
        for at in range(len(place)):
            padded[at] = 0 if place[at] == NOTHING else own[np.uint64(place[at])]


def write_graph(bits: Records, networks: Records, places: Records, fixed: Records, out: Records) -> None:
    """Onto zeros."""
    for game in range(len(bits)):
        for slot in range(out.shape[1]):
            place, facts, row = places[networks[game], slot], fixed[networks[game], slot], out[game, slot]
            if place[0] == NOTHING:
                break
            for column in range(len(place)):
                row[column] = bits[game, np.uint64(place[column])]
            for column in range(len(facts)):
                row[np.uint64(len(place) + column)] = facts[column]


class Kernels(NamedTuple):
    write_masks: Callable[..., None] = write_masks
    write_bits: Callable[..., None] = write_bits
    write_graph: Callable[..., None] = write_graph


def _compiled() -> Kernels:
    if not is_enabled():
        return Kernels()
    sources = ("envs/features/red_kernels.py", "envs/red_layout.py", "engines/jit.py", "scenario/observation.py")
    unit = Unit("red's features", sources)
    bits, places, rows = np.zeros((1, 1), np.int8), np.zeros((1, 1), np.int16), np.zeros((1, 1, 1), np.float32)
    others: tuple[list[object], ...] = ([places, np.zeros((1, 1), bool)], [places, bits], [places[None], rows, rows])
    pairs = zip(Kernels(), others, strict=True)
    return Kernels(*(compile_kernel(kernel, bits, np.zeros(1, np.int64), *more, unit=unit) for kernel, more in pairs))


KERNELS = _compiled()
