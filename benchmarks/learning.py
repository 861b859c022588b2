"""What `aces-gym train` reaches on the nine cells, under the leaderboard's rules.

python -m benchmarks.learning --minutes 1 --beside PATH
python -m benchmarks.learning --steps 5e6 --form recurrent --seeds 0 1 2

Other options go to `train`. With --beside, another checkout, such as a release's, takes turns with this one. One
study scores all the policies, and their checkpoints give the time at which each first scored -70.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from aces_gym.study import run_study
from testkit.nine_cells import GOAL, score_of_agent

STUDY = {"red": ["b_line", "meander", "sleep"], "steps": [30, 50, 100], "rules": "leaderboard"}


def train(checkout: Path, out: Path, options: list[str]) -> None:
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout), str(checkout / "compiler")])}
    command = [sys.executable, "-m", "aces_gym", "train", "--out", out, "--rules", "leaderboard", *options]
    subprocess.run(command, cwd=checkout, env=env, check=True, stdout=subprocess.DEVNULL)


def pace(out: Path) -> str:
    points = csv.DictReader((out / "curve.csv").read_text().splitlines())
    seconds = {int(point["steps"]): float(point["seconds"]) for point in points}
    good = (path for path in sorted(out.glob("checkpoints/*")) if score_of_agent(str(path)) >= GOAL)
    first = next((f"{seconds[int(path.stem.removeprefix('step-'))]:.0f} s" for path in good), "never")
    steps = max(seconds)
    return f"{steps:,} steps, {steps / seconds[steps]:,.0f} a second; {GOAL} by {first}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", nargs="+", default=list("01234"))
    parser.add_argument("--beside", type=Path)
    own, options = parser.parse_known_args()
    checkouts = {"here": Path(__file__).parents[1]} | ({"beside": own.beside.resolve()} if own.beside else {})
    with tempfile.TemporaryDirectory() as name:
        folder, agents = Path(name), []
        for seed in own.seeds:
            for side, checkout in checkouts.items():
                train(checkout, folder / f"{side}-{seed}", [*options, "--seed", seed])
                agents.append({"agent": f"{side}-{seed}/policy.safetensors", "label": f"{side}-{seed}"})
        (folder / "study.yaml").write_text(json.dumps(STUDY | {"agent": agents}))
        totals = run_study(folder / "study.yaml", folder / "study", check=2).summary.totals
        scores = {total.agent: total.score for total in totals}
        for side in checkouts:
            labels = [f"{side}-{seed}" for seed in own.seeds]
            for label in labels:
                print(f"{label}: {scores[label].mean:.2f} ± {scores[label].margin:.2f} after {pace(folder / label)}")
            print(f"{side}: the mean is {np.mean([scores[label].mean for label in labels]):.2f}")
