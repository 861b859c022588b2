#!/usr/bin/env bash
# The checks against recorded and published results in ../shared. Run from the repository root.
set -euo pipefail

python ../shared/cage2/replay_traces.py --engine fast
python ../shared/cage2/replay_traces.py --engine cyborg --every 5
python ../shared/cage2/replay_duels.py --engine fast
python ../shared/cage2/replay_duels.py --engine cyborg --every 10
python ../shared/cage4/replay_traces.py
python .ci/check_official_files.py
python .ci/check_compiler_cases.py
bash .ci/check_backend.sh
