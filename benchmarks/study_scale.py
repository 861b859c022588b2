"""Time and memory of a million episodes, beside 100,000. It takes some minutes.

python benchmarks/study_scale.py
"""

import math

from study_speed import GAMES, run_study

if __name__ == "__main__":
    run_study(1)  # fills the caches of compiled code and of fonts
    costs = []
    for episodes in (100_000, 1_000_000):
        costs.append(run_study(math.ceil(episodes / len(GAMES))))
        print(f"{episodes:,} episodes: {costs[-1]}", flush=True)
    small, large = costs
    print(
        f"Ten times the episodes take {large.wall / small.wall:.1f} times as long ({large.cpu / small.cpu:.1f} in CPU)"
    )
