"""Plays one study on the pinned, the newest and the lowest versions, and fails unless the three agree.

Run from the repository root, with uv on PATH: check_versions.py OLDEST_PYTHON NEWEST_PYTHON
"""

import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

WORK = Path("build/versions")
FIXTURES = ["tests/study/format-1", "tests/study/format-1-aces", "tests/study/format-2"]
EXPERIMENT = """
seed: 153
episodes: 50
agent: [guardian, agents/heuristic.py:Heuristic]
red: [b_line, meander]
steps: [30, 100]
"""
# What a study doesn't reach: the language-model example's client, and a picture.
OTHER_USES = """
import runpy, gymnasium
runpy.run_path("examples/agents/language_model.py")["connect"]("http://127.0.0.1:8000/v1", 1)  # sends nothing
env = gymnasium.make("aces_gym/Cage2-v0", engine="cyborg", render_mode="rgb_array")
env.reset(seed=0)
env.render()
"""
ROWS = """
import pathlib, sys, pyarrow.parquet as pq
for file in sorted(pathlib.Path(sys.argv[1]).glob("episodes/*.parquet")):
    print(*pq.read_table(file).to_pylist(), sep="\\n")
"""


def run(*command: str | Path, stdout: int | None = None) -> bytes:
    done = subprocess.run(command, stdout=stdout)
    if done.returncode:
        sys.exit(f"failed: {' '.join(map(str, command))}")
    return done.stdout


def main(oldest: str, newest: str) -> None:
    if not shutil.which("uv"):
        sys.exit("this check needs uv: pip install uv")
    shutil.rmtree(WORK, ignore_errors=True)
    shutil.copytree("examples/agents", WORK / "agents")
    (WORK / "study.yaml").write_text(EXPERIMENT)
    # Exact pins, since a resolver would pass over a lower bound that can't be installed.
    project = tomllib.loads(Path("pyproject.toml").read_text())["project"]
    bounds = project["dependencies"] + project["optional-dependencies"]["llm"]
    (WORK / "lowest.txt").write_text("\n".join(bounds).replace(">=", "=="))
    setups = {
        "pinned": (oldest, "--constraint=constraints.txt"),
        "newest": (newest, "--upgrade"),
        "lowest": (oldest, f"--constraint={WORK / 'lowest.txt'}"),
    }

    results = {}
    for name, (interpreter, versions) in setups.items():
        python, out = WORK / name / "bin/python", WORK / "results" / name
        run("uv", "venv", "--python", interpreter, WORK / name)
        run("uv", "pip", "install", "--quiet", "--python", python, "--compile-bytecode", versions, ".[llm]")
        run(python, "-I", "-c", OTHER_USES)
        run(WORK / name / "bin/aces-gym", "run", WORK / "study.yaml", "--out", out, "--workers", "2")
        rows = run(python, "-c", ROWS, out, stdout=subprocess.PIPE).splitlines()
        results[name] = {"plan.json": (out / "plan.json").read_bytes(), "rows": rows}
        for part, content in results[name].items():
            if not content or content != results["pinned"][part]:
                sys.exit(f"{part}: empty, or not the same in {out} as on the pinned versions")

    for name in setups:
        for folder in [*(WORK / "results" / other for other in setups), *FIXTURES]:
            print(f"{name} verifies {folder}", flush=True)
            run(WORK / name / "bin/aces-gym", "verify", folder, "--check", "2")
    print(f"The same plan.json and the same {len(rows)} rows on: {', '.join(setups)}")


if __name__ == "__main__":
    main(*sys.argv[1:])
