"""What the backend declares. Trial plans pin this by digest, so it is the same on every engine."""

from functools import cache

from raes_backend_protocols.capabilities import BackendManifest

from aces_gym.backend.base.manifest import capture_offer, simulation_envelope, simulation_manifest

NAME = "aces-gym"
VERSION = "2"  # of this declaration, not of the package: a new release must not change a plan's bytes
SCORES = "scores"  # the evidence that a trial leaves
SCORE_FIELDS = ("/raw_content/content_checksum/value", "/raw_content/payload_summary")


@cache
def backend_manifest(
    scenario_name: str, realized: tuple[tuple[str, str], ...], roles: tuple[str, ...]
) -> BackendManifest:
    scores = capture_offer(
        SCORES,
        field_selectors=SCORE_FIELDS,
        capture_kind="artifact",
        scopes=frozenset({"run"}),
        window_kinds=frozenset({"run"}),
        channel_kinds=frozenset({"file-artifact"}),
        channel_refs=frozenset({SCORES}),
        integrity_modes=frozenset({"sha256-digest"}),
        sensitivity="public",
    )
    envelope = simulation_envelope(scenario_name, dict(realized))
    return simulation_manifest(NAME, VERSION, envelope, roles=roles, offers=[scores])
