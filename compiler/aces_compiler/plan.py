"""A compiled plan, held as templates and a few bytes for each trial, and written as a stream."""

import json
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, BinaryIO

from aces_compiler.canonical import members
from aces_compiler.coordinates import Grid
from aces_compiler.entries import ConditionText, EntryWriter
from aces_compiler.identity import IdMaker, TrialIds
from aces_compiler.stream import Draw

_CHUNK_BYTES = 1 << 16


@dataclass(frozen=True)
class Trials:
    """Everything needed to write a trial, by its number. `rows` and `rejections` have an item for each trial."""

    grid: Grid
    ids: IdMaker
    writer: EntryWriter
    conditions: dict[str | None, ConditionText]
    selections: dict[int, bytes]
    rows: "array[int]"
    rejections: "array[int]"

    def entry(self, trial: int, ids: TrialIds) -> bytes:
        coordinate, row = self.grid[trial], self.rows[trial]
        condition = self.conditions[coordinate.condition_id]
        return self.writer.entry(ids, coordinate, condition, self.selections[row], Draw(row, self.rejections[trial]))


class Plan:
    """An admitted trial plan (`admitted-trial-plan-v1`). It keeps no link to its request, and can be pickled.

    `len(plan)` is the number of trials, `plan.coordinates` their coordinates in canonical order, and `plan.size`
    the number of bytes that `write` writes. Only `compile_plan` and `merge_parts` make one.
    """

    def __init__(self, header: dict[str, Any], trials: Trials, records_size: int) -> None:
        self.plan_id: str = header["plan_id"]
        self.coordinates: Grid = trials.grid
        self._trials = trials
        self._digest = ""
        # In canonical order, `cleanup_plans`, `entries` and `plan_digest` fall between these runs of keys.
        self._opening = b'{%b,"cleanup_plans":{' % members({k: v for k, v in header.items() if k < "cleanup_plans"})
        self._middle = b"},%b," % members({k: v for k, v in header.items() if "entries" < k < "plan_digest"})
        self._closing = b"%b}" % members({k: v for k, v in header.items() if k > "plan_digest"})
        frame = self._opening + b'},"entries":{' + self._middle + _digest_member(sha256()) + self._closing
        self.size: int = len(frame) + records_size

    def __len__(self) -> int:
        return len(self._trials.grid)

    def __repr__(self) -> str:
        return f"<Plan {self.plan_id}: {len(self):,} trials, {self.size:,} bytes>"

    def write(self, file: BinaryIO) -> None:
        """Stream the plan's canonical bytes to a binary `file`."""
        for chunk in self.chunks():
            file.write(chunk)

    def chunks(self) -> Iterator[bytes]:
        """Yield the plan's canonical bytes, piece by piece."""
        hasher = sha256()
        for chunk in _batched(self._up_to_digest()):
            hasher.update(chunk)
            yield chunk
        hasher.update(self._closing)
        self._digest = "sha256:" + hasher.hexdigest()
        yield _digest_member(hasher) + self._closing

    @property
    def digest(self) -> str:
        """The plan's `plan_digest`. Until the plan has been written, this costs a pass over it."""
        if not self._digest:
            for _ in self.chunks():
                pass
        return self._digest

    def header(self) -> dict[str, Any]:
        """Return the plan's JSON without `entries`, `cleanup_plans` and `plan_digest`."""
        header = json.loads(self._opening + self._middle + self._closing)
        del header["cleanup_plans"]
        return header

    def entry(self, trial: int) -> bytes:
        """Return the canonical JSON of one entry, by the trial's index in canonical order, from 0."""
        trial = range(len(self))[trial]
        return self._trials.entry(trial, self._trials.ids(self._trials.grid[trial]))

    def _up_to_digest(self) -> Iterator[bytes]:
        trials = self._trials
        ids = _IdTable(map(trials.ids, trials.grid))
        yield self._opening
        separator = b""
        for _, each in ids.by_cleanup_id():
            yield b'%b"%b":%b' % (separator, each.cleanup, trials.writer.cleanup_plan(each))
            separator = b","
        yield b'},"entries":{'
        separator = b""
        for trial, each in ids.by_entry_id():
            yield b'%b"%b":%b' % (separator, each.entry, trials.entry(trial, each))
            separator = b","
        yield self._middle


class _IdTable:
    """The ids of all trials, packed, since a plan's maps are written in the order of their keys."""

    _ENTRY, _RUN, _CLEANUP = slice(0, 64), slice(64, 128), slice(128, 192)

    def __init__(self, ids: Iterable[TrialIds]) -> None:
        self._hashes = [
            bytes.fromhex((entry[-64:] + run[-64:] + cleanup[-64:]).decode()) for entry, run, cleanup in ids
        ]

    def by_entry_id(self) -> Iterator[tuple[int, TrialIds]]:
        return self._unpack(sorted(range(len(self._hashes)), key=self._hashes.__getitem__))

    def by_cleanup_id(self) -> Iterator[tuple[int, TrialIds]]:
        return self._unpack(sorted(range(len(self._hashes)), key=lambda trial: self._hashes[trial][-32:]))

    def _unpack(self, order: list[int]) -> Iterator[tuple[int, TrialIds]]:
        for trial in order:
            text = self._hashes[trial].hex().encode()
            entry, run, cleanup = text[self._ENTRY], text[self._RUN], text[self._CLEANUP]
            yield trial, TrialIds(b"trial-entry-" + entry, b"archival-run-" + run, b"trial-cleanup-" + cleanup)


def _digest_member(hasher: Any) -> bytes:
    return b'"plan_digest":"sha256:%b",' % hasher.hexdigest().encode()


def _batched(pieces: Iterable[bytes]) -> Iterator[bytes]:
    batch, size = [], 0
    for piece in pieces:
        batch.append(piece)
        size += len(piece)
        if size >= _CHUNK_BYTES:
            yield b"".join(batch)
            batch, size = [], 0
    yield b"".join(batch)
