"""What `aces-gym train` reaches with its default options, on the nine cells under the leaderboard's rules.

python -m benchmarks.learning --minutes 2 --seeds 0 1 2

Each policy is scored by `aces-gym run`. Its checkpoints give the time at which it first scored -70.
"""

import argparse
import tempfile
from pathlib import Path

from aces_gym.learn import train
from aces_gym.study import run_study
from testkit.nine_cells import GOAL, score_of_agent

STUDY = "agent: policy.safetensors\nred: [b_line, meander, sleep]\nsteps: [30, 50, 100]\nrules: leaderboard"

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=2)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    for seed in options.seeds:
        with tempfile.TemporaryDirectory() as name:
            done, folder = train(name, rules="leaderboard", minutes=options.minutes, seed=seed), Path(name)
            (folder / "study.yaml").write_text(STUDY)
            total = run_study(folder / "study.yaml", folder / "study", check=2).summary.totals[0].score
            seconds = {f"step-{point.steps:012d}": point.seconds for point in done.curve}
            reached = (path for path in sorted(folder.glob("checkpoints/*")) if score_of_agent(str(path)) >= GOAL)
            first = next((f"{seconds[path.stem]:.0f} s" for path in reached), "never")
            print(f"seed {seed}: {total.mean:.2f} ± {total.margin:.2f} after {done.steps:,} steps; {GOAL} by {first}")
