"""The learner's loops over single steps. In torch, each would be many passes over a minibatch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.jit import Unit, compile_kernel, is_enabled, span

Floats = NDArray[np.float32]
Actions = NDArray[np.int64]
_TINY = 1e-30
_BYTES = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1)
_ONES_FIRST, _COUNTS = np.argsort(1 - _BYTES, kind="stable").astype(np.int32), _BYTES.sum(axis=1, dtype=np.uint64)


def _sample(probs: Floats, draws: Floats, actions: Actions, chosen_probs: Floats) -> None:
    """Choose an action for each row by its draw, from 0 to 1. A row's rounding can't lead to a masked one."""
    for row in span(0, len(probs)):
        left, chosen = draws[row], 0
        for action in range(probs.shape[1]):
            if probs[row, action] > 0:
                left, chosen = left - probs[row, action], action
                if left < 0:
                    break
        actions[row], chosen_probs[row] = chosen, probs[row, chosen]


def _accumulate(values: Floats, factor: float) -> None:
    """Add to each step's values those of all later steps, each times ``factor`` for every step between."""
    for step in range(len(values) - 2, -1, -1):
        for episode in span(0, values.shape[1]):
            values[step, episode] += factor * values[step + 1, episode]


def _accumulate_errors(errors: Floats, decides: NDArray[np.bool_], discount: float, gae_lambda: float) -> None:
    """As ``accumulate`` with the ``discount``, and also with ``gae_lambda`` for every decision between."""
    for step in range(len(errors) - 2, -1, -1):
        for row in span(0, errors.shape[1]):
            factor = discount * gae_lambda if decides[step + 1, row] else discount
            errors[step, row] += factor * errors[step + 1, row]


def _policy_gradient(
    logits: Floats,
    probs: Floats,
    actions: Actions,
    old_probs: Floats,
    advantages: Floats,
    clip: float,
    entropy_weight: float,
) -> tuple[float, float, float]:
    """Overwrite ``probs`` with the gradient, by the logits, of the mean of PPO's clipped loss and its entropy bonus.

    Gives the mean entropy, the KL divergence from the policy that played, and the share of rows that were clipped.
    """
    count, entropy, kl, clipped = len(probs), 0.0, 0.0, 0
    for row in span(0, count):
        action, advantage, mean_logit = actions[row], advantages[row], np.float32(0)
        for other in span(0, probs.shape[1]):
            mean_logit += probs[row, other] * logits[row, other]
        prob = probs[row, action] + _TINY
        ratio = prob / old_probs[row]
        entropy += logits[row, action] - np.log(prob) - mean_logit
        kl += ratio - 1 - np.log(ratio)
        clipped += abs(ratio - 1) > clip
        is_flat = ratio > 1 + clip if advantage > 0 else ratio < 1 - clip
        gain, bonus = np.float32(0 if is_flat else ratio * advantage / count), np.float32(entropy_weight / count)
        for other in span(0, probs.shape[1]):
            probs[row, other] *= gain + bonus * (logits[row, other] - mean_logit)
        probs[row, action] -= gain
    return entropy / count, kl / count, clipped / count


def _list_ones(packed: NDArray[np.uint8], ones: NDArray[np.int32], starts: NDArray[np.int32]) -> None:
    """Write the columns whose bits are set, row after row. ``starts`` gets where each row begins, and the end."""
    count = np.uint64(0)
    for row in span(0, len(packed)):
        starts[row] = count
        for index in range(packed.shape[1]):
            byte = packed[row, index]
            for place in span(0, 8):  # writing all eight is faster than a branch; the next byte overwrites the spare
                ones[count + place] = 8 * index + _ONES_FIRST[byte, place]
            count += _COUNTS[byte]
    starts[len(packed)] = count


def _sum_by_column(ones: NDArray[np.int32], starts: NDArray[np.int32], rows: Floats, sums: Floats) -> None:
    """Add each of the ``rows`` to the sum of every column that is listed for it."""
    for row in range(len(rows)):
        for entry in span(starts[row], starts[row + 1]):
            column = np.uint64(ones[entry])
            for unit in span(0, rows.shape[1]):
                sums[column, unit] += rows[row, unit]


def _compiled(function: Any, *examples: Any) -> Any:
    unit = Unit("the learner", ("learn/kernels.py", "engines/jit.py"))
    return compile_kernel(function, *examples, unit=unit) if is_enabled() else function


_TABLE, _COLUMN, _ACTIONS, _LIST = np.zeros((1, 1), "f4"), np.zeros(1, "f4"), np.zeros(1, "i8"), np.zeros(1, "i4")
sample = _compiled(_sample, _TABLE, _COLUMN, _ACTIONS, _COLUMN)
accumulate = _compiled(_accumulate, _TABLE, 0.0)
accumulate_errors = _compiled(_accumulate_errors, _TABLE, np.zeros((1, 1), bool), 0.0, 0.0)
policy_gradient = _compiled(_policy_gradient, _TABLE, _TABLE, _ACTIONS, _COLUMN, _COLUMN, 0.0, 0.0)
list_ones = _compiled(_list_ones, np.zeros((1, 1), np.uint8), _LIST, _LIST)
sum_by_column = _compiled(_sum_by_column, _LIST, _LIST, _TABLE, _TABLE)
