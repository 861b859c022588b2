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

python .ci/check_sdl_traces.py
