"""Step both engines side by side, and stop at the first difference.

    python -m benchmarks.differential --steps 300000

After every step it compares the observation, the reward, red's action, the score's parts, the hidden state and the
whole state of the random stream, which is equal only if both engines have drawn the same number of words.
"""

import argparse
import secrets
import sys

from testkit.differential import EnginesDiffer, run


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=300_000)
    parser.add_argument("--first-case", type=int, default=secrets.randbits(40), help="a fresh one by default")
    args = parser.parse_args()
    print(f"first case: {args.first_case}", flush=True)
    try:
        for totals in run(args.first_case, args.steps):
            if totals["episodes"] % 200 == 0:
                print(f"{totals['steps']:,} steps", flush=True)
    except EnginesDiffer as difference:
        print(difference)
        return 1
    print(
        f"no difference in {totals['steps']:,} steps of {totals['episodes']:,} episodes; {totals['edited']:,} were on "
        f"edited networks, and in {totals['crashed']:,} both engines reported the same crash of CybORG"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
