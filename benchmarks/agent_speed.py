"""What a user's agent costs beside a built-in one, and how often one with a slow import pays for it.

python -m benchmarks.agent_speed
"""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.study_speed import run_study

HEURISTIC = Path(__file__).parents[1] / "examples/agents/heuristic.py"
SLOW = """
import time

time.sleep(2)
with open("imports", "a") as file:
    file.write(".")


class Slow:
    steps = 0

    def get_action(self, observation, action_space):
        Slow.steps += 1
        return Slow.steps % action_space
"""


def imports(workers):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "slow.py").write_text(SLOW)
        Path(folder, "study.yaml").write_text("{agent: 'slow.py:Slow', red: [b_line, meander], episodes: 400}")
        command = [sys.executable, "-m", "aces_gym", "run", "study.yaml", "--out", "out", "--workers", str(workers)]
        subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
        return len(Path(folder, "imports").read_text())


if __name__ == "__main__":
    run_study(1)  # fills the caches of compiled code and of fonts
    built_in, own = run_study(1000), run_study(1000, f"{HEURISTIC}:Heuristic")
    print(
        f"react-restore: {built_in.wall:.1f} s; the heuristic: {own.wall:.1f} s, {own.wall / built_in.wall:.2f} times"
    )
    for workers in (1, 2):
        print(f"An agent that needs 2 s to import, 800 episodes, --workers {workers}: {imports(workers)} imports")
