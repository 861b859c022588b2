"""Where a trial sits in its design, and the canonical order of trials."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

MAX_REPLICATES = 999_999


class Coordinate(NamedTuple):
    """A trial's condition (None in a design without conditions) and its replicate, counted from 1.

    The coordinates of one plan sort in canonical order.
    """

    condition_id: str | None
    replicate: int

    @property
    def replicate_id(self) -> str:
        return f"replicate-{self.replicate:06d}"

    def __str__(self) -> str:
        return f"{self.condition_id}/{self.replicate_id}" if self.condition_id else self.replicate_id

    def hashed_form(self) -> bytes:
        """The canonical JSON that ids and stream addresses hold: absent keys are left out."""
        if self.condition_id is None:
            return b'{"replicate_id":"replicate-%06d"}' % self.replicate
        return b'{"condition_id":"%b","replicate_id":"replicate-%06d"}' % (self.condition_id.encode(), self.replicate)

    def written_form(self) -> bytes:
        """The canonical JSON that a plan holds: absent keys are null."""
        condition = b"null" if self.condition_id is None else b'"%b"' % self.condition_id.encode()
        return b'{"block_id":null,"condition_id":%b,"replicate_id":"replicate-%06d"}' % (condition, self.replicate)


@dataclass(frozen=True)
class Grid:
    """Every coordinate of a plan. A trial's position in this order is its number, from 0."""

    conditions: tuple[str | None, ...]
    replicates: int

    def __len__(self) -> int:
        return len(self.conditions) * self.replicates

    def __getitem__(self, trial: int) -> Coordinate:
        condition, replicate = divmod(trial, self.replicates)
        return Coordinate(self.conditions[condition], replicate + 1)

    def __iter__(self) -> Iterator[Coordinate]:
        for condition in self.conditions:
            for replicate in range(1, self.replicates + 1):
                yield Coordinate(condition, replicate)

    def __contains__(self, coordinate: Coordinate) -> bool:
        return coordinate.condition_id in self._condition_numbers and 1 <= coordinate.replicate <= self.replicates

    def index(self, coordinate: Coordinate) -> int:
        if coordinate not in self:
            raise ValueError(f"there is no trial {coordinate}")
        return self._condition_numbers[coordinate.condition_id] * self.replicates + coordinate.replicate - 1

    @cached_property
    def _condition_numbers(self) -> dict[str | None, int]:
        return {condition: number for number, condition in enumerate(self.conditions)}
