"""The nine cells at 1,000 episodes, from command to report on one core, beside CybORG's own loop.

    python benchmarks/study_speed.py [AGENT]

CybORG plays a few episodes of each cell with sleeping blue, and its time is scaled to 1,000.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

GAMES = [(red, steps) for red in ("b_line", "meander", "sleep") for steps in (30, 50, 100)]
CYBORG_EPISODES = 3


class Cost(NamedTuple):
    wall: float
    cpu: float
    megabytes: float

    def __str__(self):
        return f"{self.wall:.1f} s ({self.cpu:.1f} s of CPU), at most {self.megabytes:.0f} MB"


def run_study(episodes, agent="react-restore"):
    """What `aces-gym run` costs on the nine cells, on one core."""
    return run_experiment(
        f"agent: '{agent}'\nepisodes: {episodes}\nred: [b_line, meander, sleep]\nsteps: [30, 50, 100]"
    )


def run_experiment(text):
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "study.yaml")
        file.write_text(text)
        command = [sys.executable, "-m", "aces_gym", "run", file, "--out", Path(folder, "out")]
        quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
        one_core = os.environ | {"OMP_NUM_THREADS": "1"}  # a helper process would go uncounted
        start = time.perf_counter()
        _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, one_core, file_actions=quiet), 0)
        if status:
            raise SystemExit("the run failed")
        peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
        return Cost(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak / 1e6)


def cyborg_seconds():
    from aces_gym.engines.cyborg.binding import ChallengeWrapper, Main, agents
    from aces_gym.engines.cyborg.native import native_scenario
    from aces_gym.scenario import CAGE2

    attackers = {"b_line": agents.B_lineAgent, "meander": agents.RedMeanderAgent, "sleep": agents.SleepAgent}
    seconds = 0.0
    for red, steps in GAMES:
        env = ChallengeWrapper("Blue", Main(native_scenario(CAGE2), "sim", agents={"Red": attackers[red]}))
        start = time.process_time()
        for _ in range(CYBORG_EPISODES):
            env.reset()
            for _ in range(steps):
                env.step(0)
        seconds += time.process_time() - start
    return seconds * 1000 / CYBORG_EPISODES


if __name__ == "__main__":
    agent = sys.argv[1] if len(sys.argv) > 1 else "react-restore"
    run_study(1)  # fills the caches of compiled code and of fonts
    ours, theirs = run_study(1000, agent if ".py:" not in agent else Path(agent).absolute()), cyborg_seconds()
    print(f"aces-gym run, {agent}: {ours}")
    print(f"CybORG's own loop: {theirs / 60:.0f} min of CPU, {theirs / ours.cpu:.0f} times as much")
