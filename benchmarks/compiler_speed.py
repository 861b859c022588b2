"""Trials a second beside the reference compiler: a 3x3 factorial on 13 hosts, one run, process CPU time.

    python -m benchmarks.compiler_speed [--reference-trials 450]

Both sides go from a request to the plan's bytes. The reference's cost is the same for each trial, and 9,000 take it
over ten minutes, so by default it gets fewer. Exits 1 if the bytes are wrong or the ratio is under 300.
"""

import argparse
import hashlib
import sys
import time

from testkit.compiler.building import SCALED_9000_SHA256, ours, reference, scaled

TRIALS = 9000
TARGET = 300


def timed(compiler, request):
    start = time.process_time()
    data = compiler(request)
    return data, time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--reference-trials", type=int, default=450, help="a multiple of 9")
    reference_trials = parser.parse_args().reference_trials

    large, small = scaled(TRIALS), scaled(reference_trials)
    data, our_seconds = timed(ours, large)  # first, so that it pays for everything that is done once
    reference_data, reference_seconds = timed(reference, small)
    digest = hashlib.sha256(data).hexdigest()
    right = digest == SCALED_9000_SHA256 and ours(small) == reference_data
    ratio = (reference_seconds / reference_trials) / (our_seconds / TRIALS)

    for name, trials, seconds in (("reference", reference_trials, reference_seconds), ("ours", TRIALS, our_seconds)):
        print(f"{name:10}{trials:6,} trials {seconds:7.2f} s {1000 * seconds / trials:8.3f} ms a trial")
    print(f"ratio {ratio:,.0f} (target {TARGET}); SHA-256 {digest} is {'right' if right else 'WRONG'}")
    return 0 if right and ratio >= TARGET else 1


if __name__ == "__main__":
    sys.exit(main())
