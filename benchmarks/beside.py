"""This checkout's env and batch beside another's, such as a release's, and with every setting on beside none.

    python -m benchmarks.beside PATH

Each checkout has a process of its own. They take turns, so that both meet the same load on the machine.
"""

import argparse
import os
import statistics
import subprocess
import sys
from pathlib import Path

ROUNDS = 25
ALL_ON = {
    "rules": "repaired",
    "miss_rate": 0.1,
    "false_alarm_rate": 0.02,
    "restore_steps": 3,
    "restore_cost": 2,
    "decoy_cost": 0.1,
}
CASES = {"one env": (0, {}), "1,024 games": (1024, {}), "4,096 games": (4096, {})}
TIMER = """
import sys, time, gymnasium as gym, numpy as np, aces_gym
made = {}
for line in sys.stdin:
    count, keywords = eval(line)
    if line not in made:
        make = gym.make_vec if count else lambda name, _, **keywords: gym.make(name, **keywords)
        made[line] = make("aces_gym/Cage2-v0", count, **keywords)
        made[line].reset(seed=0)
    env, actions = made[line], np.random.default_rng(0).integers(145, size=(202, count) if count else (50, 100))
    start = time.perf_counter()
    for row in actions if count else actions.tolist():
        if count:
            env.step(row)
        else:
            env.reset()
            for action in row:
                env.step(action)
    print(actions.size / (time.perf_counter() - start), flush=True)
"""


def start(checkout: Path) -> subprocess.Popen[str]:
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout), str(checkout / "compiler")])}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    return subprocess.Popen([sys.executable, "-c", TIMER], cwd=checkout, env=env, text=True, **pipes)


def speed(timer: subprocess.Popen[str], case: tuple) -> float:
    print(case, file=timer.stdin, flush=True)
    return float(timer.stdout.readline())


def compare(name: str, ours: tuple, theirs: tuple) -> None:
    pairs = [(speed(*ours), speed(*theirs)) for _ in range(ROUNDS)]
    first, second = (statistics.median(speeds) for speeds in zip(*pairs, strict=True))
    ratio = statistics.median(one / other for one, other in pairs)
    print(f"{name}: {first:,.0f} against {second:,.0f} steps a second; the median ratio is {ratio:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    with start(Path(__file__).parents[1]) as here, start(parser.parse_args().path.resolve()) as there:
        for name, case in CASES.items():
            compare(name, (here, case), (there, case))
        compare("1,024 games with every setting on", (here, (1024, ALL_ON)), (there, (1024, {})))
