"""CAGE-4's steps a second against the official BlueEnterpriseWrapper: one run, one core, resets and masks included.

    python -m benchmarks.cage4_speed CHECKOUT

CHECKOUT is as for `benchmarks.cage4_differential`. All play whole episodes of 500 steps against `finite_state`, with
random actions that were drawn beforehand, and every step's infos have the masks. The contenders take turns, and time
is process CPU time. Threads are timed on the wall clock, so they need a quiet machine.
"""

import argparse
import time
import tracemalloc
from pathlib import Path
from typing import Any

import gymnasium as gym

from aces_gym import cage4
from benchmarks.speed import BATCH, Play, rates, rng
from testkit.cage4 import official

LENGTH = 499
ACTION_COUNTS = {agent: len(names) for agent, names in cage4.Game().actions.items()}


def random_actions(games: int | None = None) -> list[dict[str, Any]]:
    return [{agent: rng.integers(count, size=games) for agent, count in ACTION_COUNTS.items()} for _ in range(LENGTH)]


def one_by_one(env: Any, episodes: int, as_team: bool = False) -> Play:
    steps = [list(actions.values()) if as_team else actions for actions in random_actions()]

    def play() -> int:
        for _ in range(episodes):
            env.reset(seed=int(rng.integers(2**50)))
            for actions in steps:
                env.step(actions)
        return episodes * LENGTH

    return play


def batched(count: int, threads: int = 1, talks: bool = False, **keywords: Any) -> Play:
    envs, steps = cage4.parallel_batch(count, threads=threads, **keywords), random_actions(count)
    messages = {agent: rng.integers(2, size=(count, 8), dtype="int8") for agent in cage4.AGENTS} if talks else None

    def play() -> int:
        envs.reset(seed=int(rng.integers(2**50)))
        for actions in steps:
            envs.step(actions, messages)
        return LENGTH * count

    return play


def report(results: dict[str, float]) -> None:
    for name, rate in results.items():
        print(f"{name:40} {rate:10,.0f} steps/s {rate / next(iter(results.values())):10,.2f} x")


def batch_megabytes() -> float:
    """The most that a batch has allocated during an episode."""
    tracemalloc.start()
    batched(BATCH, observation="hosts")()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    official.load(args.checkout)
    ours = {
        "parallel_env": one_by_one(cage4.parallel_env(), 30),
        "parallel_env, hosts": one_by_one(cage4.parallel_env(observation="hosts"), 30),
        "gym.make, flat infos": one_by_one(gym.make("aces_gym/Cage4-v0", info="flat"), 30, as_team=True),
        "batch of 128": batched(128),
        f"batch of {BATCH:,}": batched(BATCH),
        f"batch of {BATCH:,}, messages": batched(BATCH, talks=True),
        f"batch of {BATCH:,}, hosts": batched(BATCH, observation="hosts"),
    }
    rates(ours, 1)  # compiles what they need
    report(rates({"BlueEnterpriseWrapper": one_by_one(official.make_wrapper(), 1), **ours}, args.rounds))
    threads = {f"batch of {BATCH:,}, threads={count}": batched(BATCH, count) for count in (1, 2)}
    report(rates(threads, args.rounds, time.perf_counter))
    print(f"a batch of {BATCH:,} takes at most {batch_megabytes():.0f} MB")


if __name__ == "__main__":
    main()
