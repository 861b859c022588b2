"""What the CAGE-2 backend declares. Trial plans pin this by digest, so it is the same on either engine."""

from functools import cache

from raes_backend_protocols.capabilities import BackendManifest

from aces_gym.backend.base.manifest import capture_offer, simulation_envelope, simulation_manifest

NAME = "aces-gym"
VERSION = "2"  # of this declaration, not of the package: a new release must not change a plan's bytes
SCENARIO_NAME = "cage2"
ROLES = ("blue", "red")  # the simulator plays green, and a red that is a script
SCORES = "scores"  # the evidence that a trial leaves
SCORE_FIELDS = ("/raw_content/content_checksum/value", "/raw_content/payload_summary")

_REALIZED = {
    "topology": "simulated-hosts",
    "network": "simulated-subnets",
    "image": "simulated-images",
    "service": "simulated-processes",
    "account-placement": "simulated-accounts",
    "acl": "simulated-subnet-rules",
    "content-placement": "game-configuration",
}


@cache
def backend_manifest(scenario_name: str = SCENARIO_NAME) -> BackendManifest:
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
    envelope = simulation_envelope(scenario_name, _REALIZED)
    return simulation_manifest(NAME, VERSION, envelope, roles=ROLES, offers=[scores])
