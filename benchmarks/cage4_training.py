"""What trainings on CAGE-4 score on fresh episodes, how fast they ran, and when they reached the fifth place.

python -m benchmarks.cage4_training runs/seed1 runs/seed2 runs/seed3

A folder without a finished training is trained first, with its place in the list as its seed.
"""

import argparse
import json
import secrets
from pathlib import Path

import numpy as np
from scipy import stats

import aces_gym
from aces_gym.agents.saved.policy_file import PolicyFile
from aces_gym.agents.saved.training_folder import CHECKPOINTS, CURVE, POLICY, RECORD
from aces_gym.cage4.report.analysis import FIFTH_PLACE
from aces_gym.learn import train
from aces_gym.learn.curve import from_table


def scores_of(agent: Path | str, episodes: int, seed: int) -> np.ndarray:
    """All agents meet the same episodes."""
    return aces_gym.evaluate(agent, scenario="cage4", episodes=episodes, seed=seed).episodes["score"].to_numpy()


def interval(values: np.ndarray) -> str:
    return f"{np.mean(values):.1f} ± {stats.t.ppf(0.975, len(values) - 1) * stats.sem(values):.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--episodes", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=secrets.randbits(40), help="of the episodes; fresh by default")
    args = parser.parse_args()
    warden, means = scores_of("warden", args.episodes, args.seed), []
    print(f"seed {args.seed}; warden scores {interval(warden)}")
    for number, folder in enumerate(args.folders, 1):
        if not (folder / POLICY).exists():
            train(folder, scenario="cage4", minutes=args.minutes, seed=number)
        record, curve = json.loads((folder / RECORD).read_bytes()), from_table((folder / CURVE).read_text())
        rate, scores = record["steps"] / record["seconds"], scores_of(folder / POLICY, args.episodes, args.seed)
        means.append(scores.mean())
        print(f"{folder}: {interval(scores)}, which is {interval(scores - warden)} above warden")
        print(f"  {record['steps']:,} steps, {rate:,.0f} a second")
        first = next((point for point in curve if point.score >= FIFTH_PLACE), None)
        if first and "teacher" not in record["options"]:  # whose score the curve begins with
            print(f"  its training's episodes first reach {FIFTH_PLACE} after {first.seconds:.0f} s")
        seconds = {point.steps: point.seconds for point in curve}
        for path in sorted((folder / CHECKPOINTS).iterdir())[:-1]:
            steps = PolicyFile.read(path).description.training["steps"]
            print(f"  after {seconds[steps]:.0f} s: {interval(scores_of(path, args.episodes, args.seed))}", flush=True)
    if len(means) > 1:
        print(f"over {len(means)} trainings: {interval(np.array(means))}")


if __name__ == "__main__":
    main()
