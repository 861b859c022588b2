"""A batch over suite:train: its start, its memory and its speed, in one run on one core.

    python -m benchmarks.networks_speed

Speed is measured as in `benchmarks.speed`. A start is that of a new process, up to the end of its first step.
"""

import argparse
import subprocess
import sys

import gymnasium as gym

from benchmarks.speed import BATCH, ENV, batched, one_by_one, rates
from testkit.cyborg import challenge_wrapper

SUITE = "suite:train"
START = f"""
import resource, sys, time
start = time.perf_counter()
import gymnasium as gym, aces_gym
envs = gym.make_vec({ENV!r}, {BATCH}, scenario={SUITE!r}, observation=sys.argv[1], engine="fast")
envs.reset(seed=0), envs.step(envs.action_space.sample())
seconds = time.perf_counter() - start
for _ in range(1000):
    envs.step(envs.action_space.sample())
print(seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


def start(observation: str) -> tuple[float, float]:
    """Seconds, and the process's peak memory in bytes after ten episodes."""
    done = subprocess.run([sys.executable, "-c", START, observation], check=True, stdout=subprocess.PIPE, text=True)
    seconds, peak = map(float, done.stdout.split())
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    start("graph")  # so that all is compiled; and before this process grows, since a child inherits its peak
    for observation in ("challenge", "graph"):
        seconds, peak = start(observation)
        print(f"{SUITE}, {observation} observations: starts in {seconds:.1f} s, and takes {peak / 1e6:.0f} MB")

    for red in ("b_line", "meander"):
        keywords = {"num_envs": BATCH, "red": red, "engine": "fast"}
        contenders = {
            "ChallengeWrapper": one_by_one(challenge_wrapper(red), 3),
            "cage2": batched(gym.make_vec(ENV, **keywords), 5),
            SUITE: batched(gym.make_vec(ENV, scenario=SUITE, **keywords), 5),
            f"{SUITE}, graph": batched(gym.make_vec(ENV, scenario=SUITE, observation="graph", **keywords), 2),
        }
        results = rates(contenders, args.rounds)
        for name, rate in results.items():
            ratios = f"{rate / results['ChallengeWrapper']:8,.0f} x CybORG {rate / results['cage2']:6.2f} x cage2"
            print(f"{red:8} {name:19} {rate:12,.0f} steps/s {ratios}")


if __name__ == "__main__":
    main()
