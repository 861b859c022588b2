"""Play the challenge's attackers on every network of the suites, and fail if one crashes or can't reach a target.

    python -m benchmarks.suites --episodes 1000000

Episodes have 100 steps, and are spread evenly over the networks, both attackers, both rule sets, green on and off,
and four defenders. To see whether an attacker can reach the target, blue sleeps for up to 2,000 steps.
"""

import argparse
import itertools
import math
import secrets
import sys
from collections import Counter

import numpy as np

from aces_gym.scenario.generate import named_networks
from testkit.attacks import DEFENDERS, RULES, VARIANTS, count_crashes, steps_to_target


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--episodes", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=secrets.randbits(40), help="a fresh one by default")
    args = parser.parse_args()
    print(f"seed: {args.seed}", flush=True)
    suites = {suite: named_networks(suite) for suite in ("suite:train", "suite:test", "suite:large")}
    each = math.ceil(args.episodes / (sum(map(len, suites.values())) * len(RULES) * len(VARIANTS) * len(DEFENDERS)))
    seeds = itertools.count(args.seed << 32, 1 << 20)
    totals: Counter[str] = Counter()
    for suite, networks in suites.items():
        needed = []
        for (name, network), rules in itertools.product(networks.items(), RULES):
            counts = count_crashes(network, rules, each, next(seeds))
            needed.append(steps_to_target(network, rules, next(seeds)))
            counts["missed"] = int(np.isinf(needed[-1]).sum())
            if counts["attacker"] or counts["missed"]:
                print(f"{name}, {rules} rules: {dict(counts)}", flush=True)
            totals.update(counts)
        for red in ("b_line", "meander"):
            steps = np.array(needed)[:, [variant["red"] == red for variant in VARIANTS]]
            print(
                f"{suite}, {red}: stops the service after a median of {np.median(steps):.0f} steps, at most "
                f"{steps.max():.0f}, and within 100 in {(steps <= 100).mean():.0%} of episodes",
                flush=True,
            )
    print(
        f"{totals['episodes']:,} episodes: {totals['attacker']} crashes of an attacker, {totals['blue']} of blue's "
        f"action; {totals['missed']} targets not reached"
    )
    return int(totals["attacker"] + totals["missed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
