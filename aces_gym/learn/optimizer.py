"""SOAP (arXiv 2409.11321) without momentum. Here it learns in a third of the steps that Adam needs."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

_DECAY = 0.99  # of the running means
_EPSILON = 1e-6
_NEW_BASES_EVERY = 40  # steps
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
        for parameter in group["params"]:
            if parameter.grad is not None:
                gradient = parameter.grad.flatten(1) if parameter.ndim > 1 else parameter.grad
                direction = _direction(gradient, self.state[parameter])
                parameter.sub_(direction.reshape(parameter.shape), alpha=group["lr"])


def _direction(gradient: Tensor, state: dict[str, Any]) -> Tensor:
    if not state:
        state.update(steps=0, squares=torch.zeros_like(gradient))
    state["steps"] += 1
    rotated = _rotated(gradient, state.get("row_basis"), state.get("column_basis"))
    squares = state["squares"].mul_(_DECAY).addcmul_(rotated, rotated, value=1 - _DECAY)
    scaled = rotated / squares.div(1 - _DECAY ** state["steps"]).sqrt_().add_(_EPSILON)
    direction = _rotated(scaled, state.get("row_basis"), state.get("column_basis"), back=True)
    if gradient.ndim == 2 and min(gradient.shape) > 1:
        _follow("row", gradient, squares, state)
        _follow("column", gradient.T, squares.T, state)
    return direction


def _rotated(matrix: Tensor, rows: Tensor | None, columns: Tensor | None, back: bool = False) -> Tensor:
    if rows is not None:
        matrix = (rows if back else rows.T) @ matrix
    if columns is not None:
        matrix = matrix @ (columns.T if back else columns)
    return matrix


def _follow(axis: str, gradient: Tensor, squares: Tensor, state: dict[str, Any]) -> None:
    """Update the covariance along the first axis, and now and then its basis, into which ``squares`` then moves."""
    if len(gradient) > _LONGEST_AXIS:
        return
    if f"{axis}_covariance" not in state:
        state[f"{axis}_covariance"] = gradient.new_zeros(len(gradient), len(gradient))
    covariance = state[f"{axis}_covariance"].addmm_(gradient, gradient.T, beta=_DECAY)
    if state["steps"] % _NEW_BASES_EVERY == 0:
        identity = torch.eye(len(gradient), dtype=gradient.dtype, device=gradient.device)
        # Bits that are never set give rows of zeros, on which `eigh` may not converge in single precision.
        basis = torch.linalg.eigh(covariance.double())[1].to(gradient.dtype).contiguous()
        squares.copy_((basis.T @ state.get(f"{axis}_basis", identity)).square_() @ squares)
        state[f"{axis}_basis"] = basis
