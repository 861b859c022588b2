"""Reads and verifies a plan of any size in one pass, without raes."""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING, Any, BinaryIO

from aces_compiler import identity
from aces_compiler.canonical import canonical, digest_of
from aces_compiler.compiler import compile_plan
from aces_compiler.coordinates import Coordinate, Grid
from aces_compiler.entries import cleanup_plan_template
from aces_compiler.plan import Plan
from aces_compiler.scanner import PlanError, Scanner
from aces_compiler.shuffle import shuffled_allocation
from aces_compiler.stream import is_portable_id

if TYPE_CHECKING:
    from raes_processor.trial_compiler import TrialCompilationRequest

_REPLICATE_ID = re.compile(r"replicate-(?!000000)([0-9]{6})")
_ENTRY_KEYS = {"apparatus", "bindings", "coordinate", "entry_digest", "execution_controls", "instantiation_provenance"}
_ENTRY_KEYS |= {"plan_entry_id", "run_id", "selections", "stochastic_draws"}
_OUTCOME_FIELDS = {
    "literal": "value",
    "reference": "reference_id",
    "member": "member_id",
    "subset": "member_ids",
    "order": "member_ids",
}


@dataclass(frozen=True)
class PlanEntry:
    """One entry of a plan, with its `entry_id`, its `run_id` and the trial's `coordinate`.

    `values` maps each variation point to what was selected: a scalar, a reference, a member id or a list of member
    ids. A plan writes 1.0 as 1, so a whole float comes back as an int. `entry` is the entry's whole JSON document.
    """

    entry_id: str
    run_id: str
    coordinate: Coordinate
    values: dict[str, Any]
    entry: dict[str, Any]


@dataclass(frozen=True)
class PlanSummary:
    """A verified plan without its trials. `header` has every top-level key but `entries` and `cleanup_plans`."""

    plan_id: str
    plan_digest: str
    trial_count: int
    header: dict[str, Any]


def read_trials(file: BinaryIO) -> Iterator[PlanEntry]:
    """Yield the trials of a plan in file order, which is that of their ids. Sort by `coordinate` for canonical order.

    Raises PlanError for whatever `verify_plan(file)` would. The plan's own id and digest follow its trials,
    so read to the end before acting on any of them.

    Args:
        file: A plan, open in binary mode.
    """
    return _Reading(file).trials()


def verify_plan(file: BinaryIO, inputs: TrialCompilationRequest | Plan | None = None) -> PlanSummary:
    """Check a plan file, and raise PlanError at the first fault.

    Alone, this recomputes every id and digest and the shuffled order, which finds any damage. Given the request, or
    the `Plan` compiled from it, it also recomputes selections, draws and bindings, which finds a plan that was
    edited and then given new digests.

    Args:
        file: A plan, open in binary mode.
        inputs: Its request, or the `Plan` compiled from that.
    """
    expected = inputs if inputs is None or isinstance(inputs, Plan) else _compiled(inputs)
    if expected is not None and file.seekable() and _has_bytes_of(file, expected):
        header = {**expected.header(), "plan_digest": expected.digest}
        return PlanSummary(expected.plan_id, expected.digest, len(expected), header)
    reading = _Reading(file)
    for trial in reading.trials():
        if expected is not None:
            _compare(trial, expected)
    header = reading.header
    if expected is not None and header["plan_digest"] != expected.digest:
        raise PlanError("the plan's trials are those of its inputs, but its other fields are not")
    return PlanSummary(header["plan_id"], header["plan_digest"], header["admission"]["entry_count"], header)


def _compiled(request: TrialCompilationRequest) -> Plan:
    result = compile_plan(request)
    if result.plan is None:
        raise PlanError(f"the inputs give no plan: {result.diagnostics[0]}")
    return result.plan


def _has_bytes_of(file: BinaryIO, plan: Plan) -> bool:
    """Much faster than reading the plan, but it cannot say what differs, so it then rewinds the file."""
    start = file.tell()
    if all(file.read(len(chunk)) == chunk for chunk in plan.chunks()) and not file.read(1):
        return True
    file.seek(start)
    return False


def _compare(trial: PlanEntry, expected: Plan) -> None:
    if trial.entry["instantiation_provenance"]["plan_id"] != expected.plan_id:
        raise PlanError("the plan was compiled from other inputs")
    if trial.coordinate not in expected.coordinates:
        raise PlanError(f"the inputs have no trial {trial.coordinate}")
    data = expected.entry(expected.coordinates.index(trial.coordinate))
    if b'"entry_digest":"%b"' % trial.entry["entry_digest"].encode() not in data:
        entry = json.loads(data)
        keys = sorted((entry.keys() | trial.entry.keys()) - {"entry_digest"})
        different = [key for key in keys if repr(entry.get(key)) != repr(trial.entry.get(key))]
        raise PlanError(f"trial {trial.coordinate} does not follow from the inputs: see its {', '.join(different)}")


class _Reading:
    """One pass over a plan. It keeps one hash for each trial, and no entries."""

    def __init__(self, file: BinaryIO) -> None:
        self.header: dict[str, Any] = {}
        self._scanner = Scanner(file)
        self._hasher = sha256()
        self._cleanup_template: dict[str, Any] | None = None
        self._unclaimed_cleanups: set[bytes] = set()
        self._shared: dict[str, Any] | None = None
        self._trial_counts: Counter[str | None] = Counter()
        self._last_replicate = 0

    def trials(self) -> Iterator[PlanEntry]:
        try:
            yield from self._read()
            self._check_whole()
        except PlanError:
            raise
        except (LookupError, TypeError, AttributeError, ValueError) as error:
            raise PlanError(f"not a trial plan: a field is missing or of the wrong type ({error!r:.80})") from None

    def _read(self) -> Iterator[PlanEntry]:
        separator = b"{"
        for key in self._scanner.object_keys():
            if key == "plan_digest":
                self.header[key], _ = self._scanner.value()
                continue
            self._hasher.update(separator + canonical(key) + b":")
            separator = b","
            if key == "cleanup_plans":
                for name, cleanup_plan, data in self._records():
                    self._note_cleanup_plan(name, cleanup_plan, data)
            elif key == "entries":
                for name, entry, data in self._records():
                    yield self._check_entry(name, entry, data)
            else:
                self.header[key], data = self._scanner.value()
                self._hasher.update(data)
        self._hasher.update(b"}")
        self._scanner.end()

    def _records(self) -> Iterator[tuple[str, Any, bytes]]:
        self._hasher.update(b"{")
        separator = b""
        for name in self._scanner.object_keys():
            record, data = self._scanner.value()
            self._hasher.update(b"%b%b:%b" % (separator, canonical(name), data))
            separator = b","
            yield name, record, data
        self._hasher.update(b"}")

    def _note_cleanup_plan(self, name: str, cleanup_plan: dict[str, Any], data: bytes) -> None:
        ids = {b"entry": cleanup_plan["plan_entry_id"], b"run": cleanup_plan["run_id"], b"cleanup": name}
        ids = {slot: text.encode() for slot, text in ids.items()}
        if self._cleanup_template is None:
            bound = ("plan_entry_id", "run_id", "plan_id", "schema_version")
            self._cleanup_template = {key: value for key, value in cleanup_plan.items() if key not in bound}
            self._cleanup_text = cleanup_plan_template(self._cleanup_template)
        if data != self._cleanup_text % ids:
            raise PlanError(f"cleanup plan {name[:80]!r} differs from the others, or has another id or version")
        self._unclaimed_cleanups.add(_fingerprint(*ids.values()))

    def _check_entry(self, name: str, entry: dict[str, Any], data: bytes) -> PlanEntry:
        coordinate = _coordinate_of(entry)
        digest = entry["entry_digest"]
        if digest != digest_of(data.replace(b'"entry_digest":"%b",' % digest.encode(), b"", 1)):
            raise PlanError(f"trial {coordinate} does not match its entry_digest")

        if entry.keys() - {"participant_configurations"} != _ENTRY_KEYS or len(entry["instantiation_provenance"]) != 4:
            raise PlanError(f"trial {coordinate} does not have the fields of an entry")

        provenance, controls = entry["instantiation_provenance"], dict(entry["execution_controls"])
        cleanup_id = controls.pop("cleanup_plan_ref")
        shared = {
            "plan_id": provenance["plan_id"],
            "family_id": provenance["scenario_family_id"],
            "apparatus": entry["apparatus"],
            "controls": controls,
        }
        if self._shared is None:
            self._shared = shared
            self._ids = identity.IdMaker(shared["plan_id"], self._cleanup_template)
        if shared != self._shared:
            raise PlanError(f"trial {coordinate} has another plan id, family, apparatus or controls than the others")

        ids = self._ids(coordinate)
        entry_id, run_id = ids.entry.decode(), ids.run.decode()
        if not (
            entry_id == name == entry["plan_entry_id"] == provenance["plan_entry_id"]
            and run_id == entry["run_id"] == provenance["run_id"]
            and cleanup_id == ids.cleanup.decode()
        ):
            raise PlanError(f"the ids of trial {coordinate} do not follow from its coordinate and cleanup plan")
        if (cleanup := _fingerprint(*ids)) not in self._unclaimed_cleanups:
            raise PlanError(f"trial {coordinate} has no cleanup plan")
        self._unclaimed_cleanups.remove(cleanup)

        self._trial_counts[coordinate.condition_id] += 1
        self._last_replicate = max(self._last_replicate, coordinate.replicate)
        values = {
            each["variation_point_id"]: each["outcome"][_OUTCOME_FIELDS[each["outcome"]["kind"]]]
            for each in entry["selections"]
        }
        return PlanEntry(entry_id, run_id, coordinate, values, entry)

    def _check_whole(self) -> None:
        header, shared = self.header, self._shared
        if header["schema_version"] != "admitted-trial-plan/v1" or shared is None:
            raise PlanError("not a trial plan: it has another schema_version, or no entries")
        if header["plan_digest"] != "sha256:" + self._hasher.hexdigest():
            raise PlanError("the plan does not match its plan_digest")

        # Keys ascend and follow from coordinates, so no coordinate repeats, and the right count means a full grid.
        grid = Grid(tuple(sorted(self._trial_counts, key=str)), self._last_replicate)
        if (
            self._unclaimed_cleanups
            or not len(grid) == self._trial_counts.total() == header["admission"]["entry_count"]
        ):
            raise PlanError("the plan's trials, cleanup plans and entry_count do not add up")
        plan_id = identity.plan_id(
            profiles=header["profiles"],
            input_refs=header["input_refs"],
            execution_authority={**shared["controls"], "cleanup": self._cleanup_template},
            apparatus=shared["apparatus"],
            grid=grid,
        )
        if not plan_id == header["plan_id"] == shared["plan_id"]:
            raise PlanError("the plan_id does not follow from the plan's inputs, apparatus, controls and coordinates")
        if shared["family_id"] != header["input_refs"]["scenario_family_ref"]["ref_id"]:
            raise PlanError("the trials name another scenario family than the plan")

        if "allocation" in header or "allocation_profile" in header["profiles"]:
            policy = header["allocation"]["policy"]
            control = header["stochastic_controls"][policy["stochastic_control_ref"]]
            entry_ids = (self._ids(coordinate).entry.decode() for coordinate in grid)
            if canonical(header["allocation"]) != canonical(shuffled_allocation(policy, control, entry_ids)):
                raise PlanError("the shuffled order does not follow from the plan's seed")


def _coordinate_of(entry: dict[str, Any]) -> Coordinate:
    written = entry["coordinate"]
    condition, replicate = written["condition_id"], _REPLICATE_ID.fullmatch(written["replicate_id"])
    has_no_more = len(written) == 3 and written["block_id"] is None
    if not (replicate and has_no_more and (condition is None or is_portable_id(condition))):
        raise PlanError("an entry's coordinate is not a condition id and a replicate")
    return Coordinate(condition, int(replicate[1]))


def _fingerprint(entry_id: bytes, run_id: bytes, cleanup_id: bytes) -> bytes:
    return sha256(b" ".join((entry_id, run_id, cleanup_id))).digest()
