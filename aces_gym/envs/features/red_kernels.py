"""From red's observations on each game's own network to its masks and padded forms. They check nothing."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from aces_gym.engines.arrays import Records
from aces_gym.engines.jit import Unit, span
from aces_gym.engines.splitting import SplitKernel, split_kernel
from aces_gym.envs.red_layout import NOTHING, WAITING


def write_masks(first: int, last: int, bits: Records, networks: Records, needs: Records, out: Records) -> None:
    for game in span(first, last):
        own, needed, mask = bits[game], needs[networks[game]], out[game]
        mask[0] = True
        for action in range(1, len(needed)):
            mask[action] = needed[action] != NOTHING and own[np.uint64(needed[action])] > own[WAITING]


def write_bits(first: int, last: int, bits: Records, networks: Records, sources: Records, out: Records) -> None:
    for game in span(first, last):
        own, source, padded = bits[game], sources[networks[game]], out[game]
        for at in range(len(source)):
            padded[at] = 0 if source[at] == NOTHING else own[np.uint64(source[at])]


def write_graph(
    first: int, last: int, bits: Records, networks: Records, sources: Records, fixed: Records, out: Records
) -> None:
    """Write each slot's row of the graph into ``out``. A slot without a host gets zeros."""
    for game in span(first, last):
        for slot in range(out.shape[1]):
            source, facts, row = sources[networks[game], slot], fixed[networks[game], slot], out[game, slot]
            own = bits[game]
            if source[0] == NOTHING:
                row[:] = 0
                continue
            for column in range(len(source)):
                row[column] = own[np.uint64(source[column])]
            for column in range(len(facts)):
                row[np.uint64(len(source) + column)] = facts[column]


class Kernels(NamedTuple):
    write_masks: SplitKernel
    write_bits: SplitKernel
    write_graph: SplitKernel


def _compiled() -> Kernels:
    files = ("envs/features/red_kernels.py", "envs/red_layout.py", "engines/*.py", "scenario/observation.py")
    unit, networks = Unit("red's features", files), np.zeros(1, np.int64)
    bits, sources, rows = np.zeros((1, 1), np.int8), np.zeros((1, 1), np.int16), np.zeros((1, 1, 1), np.float32)
    examples: dict[Callable[..., None], list[object]] = {
        write_masks: [sources, np.zeros((1, 1), bool)],
        write_bits: [sources, bits],
        write_graph: [sources[None], rows, rows],
    }
    return Kernels(*(split_kernel(kernel, bits, networks, *more, unit=unit) for kernel, more in examples.items()))


KERNELS = _compiled()
