"""Compare our compiler with the reference on seeded random requests. Exits 1 on a difference.

python -m benchmarks.compiler_differential [--cases 1000] [--first-seed 0]
"""

import argparse
import io
import sys
from collections import Counter

from aces_compiler import Shard, combine_diagnostics, compile_part, merge_parts, verify_plan
from testkit.compiler.building import ours, outcome_of, reference
from testkit.compiler.random_requests import random_request


def in_shards(request, count):
    results = [compile_part(request, Shard(number, count)) for number in range(count, 0, -1)]
    faults = combine_diagnostics([found for each in results for found in each.diagnostics], limit=128)
    if faults:
        return [(found.code, found.address) for found in faults]
    return outcome_of(merge_parts(request, [each.part for each in results]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=1000)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()

    tally, different = Counter(), []
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.cases):
        request = random_request(seed)
        expected = reference(request)
        if not expected == ours(request) == in_shards(request, 3):
            different.append(seed)
            print(f"seed {seed} differs", flush=True)
        if isinstance(expected, bytes):
            verify_plan(io.BytesIO(expected))
        tally["a plan" if isinstance(expected, bytes) else expected[0][0]] += 1

    for outcome, count in tally.most_common():
        print(f"{count:6}  {outcome}")
    print(f"{len(different)} of {arguments.cases} requests differ from the reference")
    return 1 if different else 0


if __name__ == "__main__":
    sys.exit(main())
