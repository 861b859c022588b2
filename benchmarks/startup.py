"""Seconds from starting Python to the first step, with an empty and with a warm cache.

python -m benchmarks.startup
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time

FIRST_STEP = """
import sys, gymnasium as gym, aces_gym
env = gym.make("aces_gym/Cage2-v0")
env.reset(seed=0)
env.step(0)
assert "raes" not in sys.modules and "torch" not in sys.modules
"""


def seconds(cache: str) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-c", FIRST_STEP], env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        print(f"empty cache: {seconds(folder):.1f} s")
        print(f"warm cache: {statistics.median(seconds(folder) for _ in range(5)):.2f} s")
