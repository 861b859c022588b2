"""What a user waits for, from command to end, in this checkout and in another, such as a release's.

    python -m benchmarks.waits PATH [--rounds 3] [--only WORD]

The checkouts take turns, so that both meet the same load on the machine. Each figure is a median.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HERE = Path(__file__).parents[1]
NINE_CELLS = {"agent": "react-restore", "episodes": 1000, "red": ["b_line", "meander", "sleep"], "steps": [30, 50, 100]}
ON_A_SUITE = {"agent": "sentinel", "episodes": 100, "red": ["b_line", "meander"], "steps": 100}
STUDIES = {
    "one step": {"agent": "sleep", "episodes": 1, "red": "b_line", "steps": 1},
    "the nine cells": NINE_CELLS,
    "your own class in the nine cells": NINE_CELLS | {"agent": f"{HERE}/examples/agents/heuristic.py:Heuristic"},
    "sentinel on suite:test": ON_A_SUITE | {"scenario": "suite:test"},
    "triage on 200 hosts": ON_A_SUITE | {"agent": "triage", "scenario": "suite:large/17"},
}
OURS_ONLY = {
    "evaluate": "import aces_gym; aces_gym.evaluate(**{keys}).summary",
    "load_results, all steps": "import aces_gym; aces_gym.load_results({out!r}).steps()",
}
TIMELINE = "import aces_gym; print(aces_gym.load_results({out!r}).episodes['episode_id'][0])"
RAES = "import raes_processor.trial_compiler"


def python(checkout, *arguments):
    """The seconds that this takes, and what it prints."""
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(checkout), str(checkout / "compiler")])}
    start = time.perf_counter()
    ended = subprocess.run([sys.executable, *arguments], cwd=checkout, env=env, capture_output=True, text=True)
    if ended.returncode:
        raise SystemExit(ended.stderr)
    return time.perf_counter() - start, ended.stdout.strip()


def waits(checkout, keys):
    with tempfile.TemporaryDirectory() as folder:
        file, out, command = Path(folder, "study.yaml"), f"{folder}/out", ("-m", "aces_gym")
        file.write_text(str(keys))
        calls = {"run": (*command, "run", file, "--out", out), "verify": (*command, "verify", out)}
        seconds = {name: python(checkout, *call)[0] for name, call in calls.items()}
        calls = {"report": (*command, "report", out)}
        if checkout == HERE:
            calls |= {name: ("-c", code.format(keys=keys, out=out)) for name, code in OURS_ONLY.items()}
            episode = python(checkout, "-c", TIMELINE.format(out=out))[1]
            calls["replay --timeline"] = (*command, "replay", out, episode, "--timeline", f"{folder}/episode.png")
        return seconds | {name: python(checkout, *call)[0] for name, call in calls.items()}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("path", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="a word of the studies' names")
    options = parser.parse_args()
    checkouts = HERE, options.path.resolve()
    for checkout in checkouts:  # fills the caches of compiled code and of fonts
        waits(checkout, STUDIES["one step"] | {"agent": "sentinel"})
    print(f"importing raes: {statistics.median(python(HERE, '-c', RAES)[0] for _ in range(5)):.1f} s")
    for study, keys in STUDIES.items():
        if options.only in study:
            rounds = [[waits(checkout, keys) for checkout in checkouts] for _ in range(options.rounds)]
            for name in rounds[0][0]:
                line = f"{study}, {name}: {statistics.median(ours[name] for ours, _ in rounds):.1f} s"
                if name in rounds[0][1]:
                    other = statistics.median(theirs[name] for _, theirs in rounds)
                    ratio = statistics.median(ours[name] / theirs[name] for ours, theirs in rounds)
                    line += f" against {other:.1f} s; the median ratio is {ratio:.2f}"
                print(line, flush=True)
