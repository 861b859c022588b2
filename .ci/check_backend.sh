#!/usr/bin/env bash
# The checks of the ACES backend that need ../shared. Run from the repository root, with the project installed.
set -euo pipefail

report=$(mktemp)
trap 'rm -f "$report"' EXIT

python ../shared/aces/check_backend.py aces_gym.backend:create_target aces_gym/backend/sdl/cage2.sdl.yaml \
    --harness aces_gym.backend:conformance_harness --steps 14 \
    --forbid '\b10\.0\.\d+\.\d+\b(?!/)|Op_Server0|csle_cyborg|Velo[A-Z]|RedPhish|IPv4|\bPID\b' >"$report" ||
    { cat "$report"; exit 1; }
if grep '^SKIP' "$report"; then
    echo "check_backend.py skipped a check" >&2
    exit 1
fi
echo "check_backend.py: $(tail -n 1 "$report")"

# It expects each action's result at once, and a team's comes with the fifth action. So it takes none on CAGE-4.
PYTHONPATH="../shared/aces${PYTHONPATH:+:$PYTHONPATH}" python - <<'END'
from functools import partial

from check_backend import check_backend

from aces_gym.backend import conformance_harness, create_target, reference_scenario

factory, harness = partial(create_target, scenario="cage4"), conformance_harness("cage4")
rows = check_backend(factory, reference_scenario("cage4"), harness=harness, steps=0).rows
if others := [row for row in rows if row[0] != "PASS"]:
    raise SystemExit(f"check_backend.py on CAGE-4: {others}")
print(f"check_backend.py on CAGE-4: {len(rows)} passed")
END

python .ci/check_sdl_traces.py
