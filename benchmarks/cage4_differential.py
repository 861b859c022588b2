"""Play CAGE-4 on its official source, replay each episode here, and stop at the first difference.

    python -m benchmarks.cage4_differential CHECKOUT --steps 50000 --records FOLDER
    python -m benchmarks.cage4_differential --records FOLDER

CHECKOUT is a clone of cage-challenge/cage-challenge-4, which needs `gym` 0.26.2 to be installed.
Without it, the episodes that an earlier run has left in FOLDER are compared again. To record under another NumPy,
run `python -m testkit.cage4.official` in that environment.

After the reset and every step it compares both kinds of observation, the masks, rewards and score, red's actions,
the hosts' hidden state and the whole state of the random stream. The official side's `observation="hosts"` is worked
out from CybORG's raw observations.
"""

import argparse
import secrets
import sys
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import count
from pathlib import Path

import numpy as np

from testkit.cage4 import official
from testkit.cage4.differential import first_difference


def compare(paths: Iterator[Path], enough: float) -> int:
    steps, episodes, scores = 0, Counter[str](), defaultdict(list)
    for path in paths:
        episode = dict(np.load(path))
        case = f"case {episode['seed']} ({episode['style']} against {episode['red']})"
        if difference := first_difference(episode):
            print(f"{case}: {difference}")
            return 1
        steps += len(episode["actions"])
        episodes.update(
            ["in all", f"against {episode['red']}", f"by {episode['style']}", f"on NumPy {episode['numpy']}"]
        )
        if (episode["red"], episode["steps"]) == ("finite_state", 500):
            scores[str(episode["style"])].append(episode["rewards"][:-1, 0].sum())
        print(f"{steps:,} steps, after {case}", flush=True)
        if steps >= enough:
            break
    if not steps:
        print("there are no records to compare")
        return 1
    print(
        f"no difference in {steps:,} steps. Episodes: "
        + ", ".join(f"{n} {kind}" for kind, n in sorted(episodes.items()))
    )
    for style, own in sorted(scores.items()):
        print(f"{style}'s official mean in {len(own)} of the challenge's episodes: {np.mean(own):.0f}")
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path, nargs="?")
    parser.add_argument("--steps", type=int, default=50_000)
    parser.add_argument("--first-case", type=int, default=secrets.randbits(40), help="a fresh one by default")
    parser.add_argument("--records", type=Path, metavar="FOLDER", help="where the official episodes are kept")
    args = parser.parse_args()
    if args.checkout is None:
        if args.records is None:
            parser.error("give a checkout, or --records")
        return compare(iter(sorted(args.records.glob("*.npz"))), float("inf"))
    official.load(args.checkout)
    with tempfile.TemporaryDirectory() as scratch:
        return compare((official.save(args.records or scratch, case) for case in count(args.first_case)), args.steps)


if __name__ == "__main__":
    sys.exit(main())
