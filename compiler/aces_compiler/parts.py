"""A share of a plan's trials, and the record that they were compiled."""

import json
from dataclasses import dataclass

from aces_compiler.canonical import canonical

_FORMAT = "aces-compiler-part/1"


@dataclass(frozen=True)
class Shard:
    """Share `number`, from 1, of `count` nearly equal shares. Trials with the same selection stay together."""

    number: int
    count: int

    def __post_init__(self) -> None:
        if not 1 <= self.number <= self.count:
            raise ValueError(f"there is no shard {self.number} of {self.count}: shards count from 1")


@dataclass(frozen=True)
class Part:
    """Records that some `trials` of the plan `plan_id` were admitted, with the `digest` of their entries.

    It does not carry the entries: filling them in again costs less than reading them back and checking them would.
    """

    plan_id: str
    trials: tuple[int, ...]
    digest: str

    def to_bytes(self) -> bytes:
        """Return the part as canonical JSON."""
        return canonical({"format": _FORMAT, "plan_id": self.plan_id, "trials": [*self.trials], "digest": self.digest})

    @classmethod
    def from_bytes(cls, data: bytes) -> "Part":
        """Read a part from `data`. Raises ValueError for anything that `to_bytes` could not have written."""
        try:
            document = json.loads(data)
            part = cls(str(document["plan_id"]), tuple(map(int, document["trials"])), str(document["digest"]))
            if part.to_bytes() == data:
                return part
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError):
            pass
        raise ValueError("not a part of a trial plan, or a damaged one")
