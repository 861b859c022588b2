"""Make guardian's weights: a coordinate search from a first guess.

    python -m benchmarks.tune_guardian

Every candidate meets the same episodes. Their seeds are above 2^53, where no study's seeds are, so nothing that
`aces-gym run` reports has played a part in the choice.
"""

import argparse
import json
from pathlib import Path

import gymnasium as gym
import numpy as np

from aces_gym.agents.builtin import guardian
from testkit.guardian_space import SPACE

FIRST_SEED = 1 << 60
HORIZONS = (30, 50, 100)
LEAST_GAIN = 0.05  # smaller gains are mostly noise
# Settings, episodes, and the weight of their scores. Release counts double: its record is the harder to beat.
TRIALS = [
    ({"red": "b_line", "rules": "leaderboard"}, 2000, 1.0),
    ({"red": "meander", "rules": "leaderboard"}, 2000, 1.0),
    ({"red": "b_line", "rules": "release"}, 2000, 2.0),
    ({"red": "meander", "rules": "release"}, 2000, 2.0),
    ({"red": "b_line", "rules": "release", "green": True}, 2000, 0.5),
    (
        {
            "rules": "leaderboard",
            "mixture": {"red": ["b_line", "meander"], "green": [False, True], "red_delay": range(6)},
        },
        2000,
        0.5,
    ),
]
Weights = dict[str, float]


def objective(batches: list[gym.vector.VectorEnv], weights: Weights) -> float:
    total = 0.0
    for envs, (_, episodes, importance) in zip(batches, TRIALS, strict=True):
        observations, _ = envs.reset(seed=FIRST_SEED)
        agent = guardian.Guardian(envs.game, [np.random.default_rng(0)] * episodes, weights)
        for step in range(1, max(HORIZONS) + 1):
            observations, *_ = envs.step(agent.act_batch(observations))
            if step in HORIZONS:  # guardian can't see the horizon, so a short episode is the start of a long one
                total += importance * envs.scores[:, 0].mean()
    return total


def search(passes: int) -> Weights:
    batches = [gym.make_vec("aces_gym/Cage2-v0", num_envs=episodes, **settings) for settings, episodes, _ in TRIALS]
    weights = {name: values[0] for name, values in SPACE.items()}
    best = objective(batches, weights)
    print(f"{best:8.2f}  first guess", flush=True)
    for _ in range(passes):
        for name, values in SPACE.items():
            for value in values:
                candidate = weights | {name: value}
                if value != weights[name] and (score := objective(batches, candidate)) > best + LEAST_GAIN:
                    weights, best = candidate, score
                    print(f"{best:8.2f}  {name} = {value}", flush=True)
    return weights


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--passes", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path(guardian.__file__).with_name("weights.json"))
    args = parser.parse_args()
    args.out.write_text(json.dumps(search(args.passes), indent=1, sort_keys=True) + "\n")


if __name__ == "__main__":
    main()
