"""The canonical bytes of each trial's entry and cleanup plan, filled into templates."""

from dataclasses import dataclass
from hashlib import sha256
from typing import Any

from aces_compiler.canonical import Slot, TextSlot, canonical, members, template
from aces_compiler.coordinates import Coordinate
from aces_compiler.identity import TrialIds
from aces_compiler.stream import Draw


@dataclass(frozen=True)
class ConditionText:
    """The canonical JSON that all entries of a condition share."""

    bindings: bytes = b"[]"
    configurations_member: bytes = b""

    @classmethod
    def of(cls, bindings: list[Any], configurations: list[Any]) -> "ConditionText":
        member = members({"participant_configurations": configurations}) + b"," if configurations else b""
        return cls(canonical(bindings), member)


def cleanup_plan_template(cleanup: Any) -> bytes:
    """The template of every cleanup plan, from the JSON of the execution authority's `cleanup`."""
    ids = {"plan_entry_id": TextSlot("entry"), "run_id": TextSlot("run"), "plan_id": TextSlot("cleanup")}
    return template({**cleanup, **ids, "schema_version": "trial-cleanup-plan/v1"})


class EntryWriter:
    """Writes the entries and cleanup plans of one plan, from the JSON of what they have in common.

    An entry is written in three runs of keys, split where the two members go that are not always there:
    `entry_digest`, which is left out of its own digest, and `participant_configurations`.
    """

    def __init__(self, *, plan_id: str, family_id: str, apparatus: Any, authority: Any, draws: list[Any]) -> None:
        trial = {"plan_entry_id": TextSlot("entry"), "run_id": TextSlot("run")}
        controls = {key: value for key, value in authority.items() if key != "cleanup"}
        self._cleanup = cleanup_plan_template(authority["cleanup"])
        first = template({"apparatus": apparatus, "bindings": Slot("bindings"), "coordinate": Slot("coordinate")})
        second = template(
            {
                "execution_controls": {**controls, "cleanup_plan_ref": TextSlot("cleanup")},
                "instantiation_provenance": {**trial, "plan_id": plan_id, "scenario_family_id": family_id},
            }
        )
        third = template({**trial, "selections": Slot("selections"), "stochastic_draws": draws})
        self._first = first[:-1] + b","
        self._rest = second[1:-1] + b",%(configurations)b" + third[1:]

    def cleanup_plan(self, ids: TrialIds) -> bytes:
        return self._cleanup % {b"entry": ids.entry, b"run": ids.run, b"cleanup": ids.cleanup}

    def entry(
        self, ids: TrialIds, coordinate: Coordinate, condition: ConditionText, selections: bytes, draw: Draw
    ) -> bytes:
        slots = {
            b"entry": ids.entry,
            b"run": ids.run,
            b"cleanup": ids.cleanup,
            b"coordinate": coordinate.written_form(),
            b"bindings": condition.bindings,
            b"configurations": condition.configurations_member,
            b"selections": selections,
            b"row": b"%d" % draw.value,
            b"rejections": b"%d" % draw.rejections,
        }
        first, rest = self._first % slots, self._rest % slots
        return b'%b"entry_digest":"sha256:%b",%b' % (first, sha256(first + rest).hexdigest().encode(), rest)
