"""SOAP (arXiv 2409.11321) without momentum. Here it needs far fewer steps than Adam."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_DECAY = 0.99  # of the running means
_EPSILON = 1e-6
_COVARIANCES_EVERY = 4  # steps
_BASES_EVERY = 40
_LONGEST_AXIS = 512  # a basis for a longer one would take more time than it saves


class Soap(torch.optim.Optimizer):
    """RMSprop, on each matrix's gradient in the eigenbases of its rows' and its columns' covariances.

    An observation's bits are correlated, and some are rare. In these bases, each direction gets a step of its own size.
    """

    def __init__(self, parameters: Iterable[Tensor]) -> None:
        super().__init__(parameters, {"lr": 0.0})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        parameters = [one for one in group["params"] if one.grad is not None]
        gradients, states = [one.grad for one in parameters], [self.state[one] for one in parameters]
        for gradient, state in zip(gradients, states, strict=True):
            if not state:
                state.update(steps=0, squares=torch.zeros_like(gradient))
            state["steps"] += 1
        rotated, squares = list(map(_rotated, gradients, states)), [state["squares"] for state in states]

        torch._foreach_lerp_(squares, torch._foreach_mul(rotated, rotated), 1 - _DECAY)
        sizes = torch._foreach_sqrt(squares)
        torch._foreach_add_(sizes, _EPSILON)
        scaled = torch._foreach_div(rotated, sizes)
        for parameter, direction, state in zip(parameters, scaled, states, strict=True):
            unbiased = (1 - _DECAY ** state["steps"]) ** 0.5
            parameter.sub_(_rotated(direction, state, back=True), alpha=group["lr"] * unbiased)
            if state["steps"] % _COVARIANCES_EVERY == 0 and parameter.ndim == 2 and min(parameter.shape) > 1:
                _follow("row", parameter.grad, state["squares"], state)
                _follow("column", parameter.grad.T, state["squares"].T, state)


def _rotated(matrix: Tensor, state: dict[str, Any], back: bool = False) -> Tensor:
    if (rows := state.get("row_basis")) is not None:
        matrix = (rows if back else rows.T) @ matrix
    if (columns := state.get("column_basis")) is not None:
        matrix = matrix @ (columns.T if back else columns)
    return matrix


def _follow(axis: str, gradient: Tensor, squares: Tensor, state: dict[str, Any]) -> None:
    """Update the covariance along the first axis, and now and then its basis, into which ``squares`` then moves."""
    if len(gradient) > _LONGEST_AXIS:
        return
    if f"{axis}_covariance" not in state:
        state[f"{axis}_covariance"] = gradient.new_zeros(len(gradient), len(gradient))
    covariance = state[f"{axis}_covariance"].addmm_(gradient, gradient.T, beta=_DECAY**_COVARIANCES_EVERY)
    if state["steps"] % _BASES_EVERY == 0:
        identity = torch.eye(len(gradient), dtype=gradient.dtype, device=gradient.device)
        # Bits that are never set give rows of zeros, on which `eigh` may not converge in single precision.
        basis = torch.linalg.eigh(covariance.cpu().double())[1].to(gradient).contiguous()
        squares.copy_((basis.T @ state.get(f"{axis}_basis", identity)).square_() @ squares)
        state[f"{axis}_basis"] = basis
