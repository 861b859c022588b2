"""The ids of a plan and of each trial's entry, run and cleanup plan."""

from hashlib import sha256
from typing import Any, NamedTuple

from aces_compiler.canonical import Slot, TextSlot, template
from aces_compiler.coordinates import Coordinate, Grid


def id_template(kind: str, projection: dict[str, Any]) -> bytes:
    """The template of the bytes whose SHA-256, after `kind` and a hyphen, is an id."""
    return template({"domain": "raes-trial-compiler-identity-v1", "kind": kind, "projection": projection})


def plan_id(*, profiles: Any, input_refs: Any, execution_authority: Any, apparatus: Any, grid: Grid) -> str:
    """Return the id of the plan with these JSON documents and coordinates."""
    projection = {
        "profiles": profiles,
        "input_refs": input_refs,
        "execution_authority": execution_authority,
        "apparatus": apparatus,
        "coordinates": [Slot("coordinates")],
    }
    # Canonical JSON never holds a raw zero byte, so it marks where the coordinates are streamed in.
    before, after = (id_template("trial-plan", projection) % {b"coordinates": b"\0"}).split(b"\0")
    hasher = sha256(before)
    separator = b""
    for coordinate in grid:
        hasher.update(separator + coordinate.hashed_form())
        separator = b","
    hasher.update(after)
    return "trial-plan-" + hasher.hexdigest()


class TrialIds(NamedTuple):
    entry: bytes
    run: bytes
    cleanup: bytes


class IdMaker:
    """Makes the ids of the trials of one plan."""

    def __init__(self, plan_id: str, cleanup_template: Any) -> None:
        trial = {"plan_id": plan_id, "coordinate": Slot("coordinate")}
        cleanup = {"plan_entry_id": TextSlot("entry"), "run_id": TextSlot("run"), "template": cleanup_template}
        self._entry = id_template("trial-entry", trial)
        self._run = id_template("archival-run", trial)
        self._cleanup = id_template("trial-cleanup", cleanup)

    def __call__(self, coordinate: Coordinate) -> TrialIds:
        trial = {b"coordinate": coordinate.hashed_form()}
        entry = b"trial-entry-" + _hex_digest(self._entry % trial)
        run = b"archival-run-" + _hex_digest(self._run % trial)
        return TrialIds(entry, run, b"trial-cleanup-" + _hex_digest(self._cleanup % {b"entry": entry, b"run": run}))


def _hex_digest(data: bytes) -> bytes:
    return sha256(data).hexdigest().encode()
