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

from aces_gym.agents import guardian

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
SERVERS, USERS = ("enterprise0", "enterprise1", "enterprise2", "op_server0"), ("user1", "user2", "user3", "user4")
OP_HOSTS = ("op_host0", "op_host1", "op_host2")
Weights = dict[str, float]

# A first guess and the values to try, for each weight. Weights with one value are not searched.
SPACE: dict[str, tuple[float, ...]] = {
    "decoy limit enterprise0": (3,),
    "decoy limit enterprise1": (1,),
    "decoy limit enterprise2": (1,),
    "decoy limit op_server0": (3,),
    "decoy limit user2": (3, 2, 4),
    "decoy limit user1": (0, 1),
    "decoy blind user2": (12, 7),
    "decoy blind user1": (11,),
    "decoy blind enterprise0": (8, 11),
    "decoy blind enterprise1": (6, 11),
    "decoy via_enterprise0 enterprise0": (30,),
    "decoy via_enterprise0 enterprise1": (1, 10),
    "decoy via_enterprise0 user2": (0, 20, 40),
    "decoy via_enterprise1 enterprise1": (30, 10),
    "decoy via_enterprise1 enterprise0": (1, 10),
    "decoy via_enterprise1 user2": (0, 20, 40),
    "decoy everywhere enterprise0": (10, 5),
    "decoy everywhere enterprise1": (8, 12),
    "decoy everywhere user2": (12, 20),
    "decoy unsure enterprise0": (25, 10),
    "decoy unsure enterprise1": (15, 24.5, 30),
    "decoy unsure user2": (10, 20),
    "decoy decline enterprise0": (1,),
    "decoy decline user2": (2, 0.5),
    **{f"decoy {route} {host}": (0.5,) for route in guardian.agent.ROUTES for host in SERVERS[2:]},
    "decoys to keep user2 a target": (9, 3, 2),
    "doubt after analysis": (0.25, 0.05, 0.5),
    "background doubt": (0.01, 0.002, 0.04),
    **{f"analyse {host}": (4, 1.5, 8) for host in SERVERS[:2]},
    **{f"analyse {host}": (4,) for host in SERVERS[2:]},
    **{f"analyse {host}": (1, 2.5) for host in USERS},
    **{f"analyse {host}": (1,) for host in OP_HOSTS},
    **{f"restore {host}": (6, 15) for host in USERS},
    **{f"restore {host}": (6,) for host in OP_HOSTS},
    "trap": (50, 20),
    "trap failures": (-1, -3, 0),
    "remove user2": (20, 0, 50),
}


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
