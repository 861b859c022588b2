"""Our compiler beside the reference, from a request to the plan's bytes, in process CPU time.

    python -m benchmarks.compiler_speed

First on a real study: the challenge's nine cells for one agent. Then on the best case, a factorial whose 9,000 trials
need only five admissions; the reference's cost is the same for each trial, so there it gets fewer. Exits 1 if any bytes
are wrong.
"""

import hashlib
import sys
import tempfile
import time
from pathlib import Path

from aces_gym.study.compiling import experiment_request
from testkit.compiler.building import SCALED_9000_SHA256, ours, reference, scaled

TRIALS, REFERENCE_TRIALS = 9000, 450
SCENARIOS = 9


def timed(compiler, request):
    start = time.process_time()
    data = compiler(request)
    return data, time.process_time() - start


def study(text):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "study.yaml").write_text(text)
        return experiment_request(Path(folder, "study.yaml"))


def main():
    request = study("agent: react-restore\nred: [b_line, meander, sleep]\nsteps: [30, 50, 100]")
    # Ours goes first, so that it pays for everything that a process does once, as it does for a user.
    (data, our_seconds), (reference_data, reference_seconds) = timed(ours, request), timed(reference, request)
    right = data == reference_data
    print(f"nine cells, 90 trials: ours {our_seconds:.2f} s, the reference {reference_seconds:.2f} s")
    print(f"  {reference_seconds / our_seconds:.1f} times; {our_seconds / SCENARIOS:.2f} s for each distinct scenario")

    data, our_seconds = timed(ours, scaled(TRIALS))
    reference_data, reference_seconds = timed(reference, small := scaled(REFERENCE_TRIALS))
    right &= hashlib.sha256(data).hexdigest() == SCALED_9000_SHA256 and ours(small) == reference_data
    each, reference_each = our_seconds / TRIALS, reference_seconds / REFERENCE_TRIALS
    print(f"best case, a trial: ours {1000 * each:.3f} ms, the reference {1000 * reference_each:.1f} ms")
    print(f"  {reference_each / each:,.0f} times; all bytes are {'right' if right else 'WRONG'}")
    return 0 if right else 1


if __name__ == "__main__":
    sys.exit(main())
