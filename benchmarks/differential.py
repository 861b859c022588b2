"""Step both engines side by side, and stop at the first difference.

    python -m benchmarks.differential --steps 300000
    python -m benchmarks.differential --generated 200
    python -m benchmarks.differential --free-red --steps 300000
    python -m benchmarks.differential --rulebooks --steps 200000

After every step it compares the observation, the reward, red's action, the score's parts, the hidden state and the
whole state of the random stream, which is equal only if both engines have drawn the same number of words.

With --generated it plays generated networks instead of edits of CAGE-2. It also converts each to a CybORG file, and
compares the fast engine, on the network and on that file, with what CybORG plays after loading the file itself.

With --free-red, random attackers take the scripts' place, on edited and on generated networks. It then also compares
red's reward, mask and observation, which the CybORG engine works out from what CybORG tells red.

With --rulebooks it draws every setting, port rules and hosts' values too, for the scripts and a free red, on edited,
generated and layered networks.
"""

import argparse
import secrets
import sys
from pathlib import Path

from testkit.differential import EnginesDiffer, run, run_duels, run_generated, run_rulebooks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=300_000)
    parser.add_argument("--first-case", type=int, default=secrets.randbits(40), help="a fresh one by default")
    parser.add_argument("--generated", type=int, metavar="NETWORKS")
    parser.add_argument("--free-red", action="store_true")
    parser.add_argument("--rulebooks", action="store_true")
    parser.add_argument("--images", type=Path, help="the challenge's images folder, in place of our catalogue")
    args = parser.parse_args()
    print(f"first case: {args.first_case}", flush=True)
    if args.generated:
        cases = run_generated(args.first_case, args.generated, args.images)
    else:
        cases = (run_rulebooks if args.rulebooks else run_duels if args.free_red else run)(args.first_case, args.steps)
    try:
        for totals in cases:
            if totals["episodes"] % 100 == 0:
                print(f"{totals['steps']:,} steps", flush=True)
    except EnginesDiffer as difference:
        print(difference)
        return 1
    networks = f"{totals['edited']:,} were on edited networks"
    if args.free_red:
        networks += f" and {totals['networks']:,} on generated ones"
    if args.rulebooks:
        networks += f", {totals['networks']:,} on generated and {totals['layered']:,} on layered ones"
        networks += f"; {totals['free']:,} had a free red"
    if args.generated:
        networks = f"they were on {totals['networks']:,} generated networks and their files"
    print(
        f"no difference in {totals['steps']:,} steps of {totals['episodes']:,} episodes; {networks}, "
        f"and in {totals['crashed']:,} both engines reported the same crash of CybORG"
    )
    return 0


if __name__ == "__main__":
    sys.exit(main())
