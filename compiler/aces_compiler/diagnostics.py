"""Why a request was refused. No diagnostic holds a selected or secret value."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from aces_compiler.coordinates import Coordinate


@dataclass(frozen=True)
class Diagnostic:
    """One reason for a refusal: a stable `code`, the `address` of the input at fault, and a `message` for people.

    `policy_id` and `coordinate` name the selection policy and the first trial concerned, where there is one.
    """

    code: str
    address: str
    message: str
    policy_id: str | None = None
    coordinate: Coordinate | None = None

    def __str__(self) -> str:
        places = [
            self.address,
            f"policy {self.policy_id}" if self.policy_id else "",
            f"trial {self.coordinate}" if self.coordinate else "",
        ]
        where = ", ".join(filter(None, places))
        return f"{self.code} at {where}: {self.message}" if where else f"{self.code}: {self.message}"


class Refusal(Exception):
    """Carries diagnostics to the public functions, which return them."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics


def refusal(code: str, address: str, message: str, policy_id: str | None = None) -> Refusal:
    return Refusal(Diagnostic(f"trial-compiler.{code}", address, message, policy_id))


@contextmanager
def refusing(code: str, address: str, message: str) -> Iterator[None]:
    """For a call that judges input by raising. Keep our own logic outside it, or our bugs pass for refusals."""
    try:
        yield
    except (TypeError, ValueError):
        raise refusal(code, address, message) from None


def combine_diagnostics(diagnostics: Iterable[Diagnostic], limit: int) -> tuple[Diagnostic, ...]:
    """Reduce the diagnostics of many trials, or of many parts, to those of the whole plan, in canonical order.

    As in the reference compiler, that is every unmet capture requirement (at most `limit`), or else the first fault.
    """
    ordered = sorted(diagnostics, key=lambda found: (found.address, found.code, found.coordinate or (), found.message))
    unmet: dict[tuple[str, str], Diagnostic] = {}
    for found in ordered:
        if found.code.startswith("capture."):
            unmet.setdefault((found.address, found.code), found)
    return tuple(unmet.values())[:limit] or tuple(ordered[:1])
