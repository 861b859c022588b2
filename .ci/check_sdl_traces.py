"""Convert CybORG's scenario files to SDL, and replay the episodes recorded from the official CybORG on the result."""

import gzip
import json
import runpy
import sys
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import gymnasium as gym

from aces_gym import load_scenario
from aces_gym.cli import app

SHARED = Path("../shared/cage2")
first_difference = runpy.run_path(str(SHARED / "replay_traces.py"))["first_difference"]


@cache
def through_sdl(name):
    source = SHARED / "scenarios" / ("Scenario2.yaml" if name == "cage2" else name)
    with TemporaryDirectory() as folder:
        path = Path(folder, f"{source.stem}.sdl.yaml")
        app(["convert", str(source), "--out", str(path)], standalone_mode=False)
        scenario = load_scenario(path)
    if scenario != load_scenario(source):
        sys.exit(f"{source.name} is another scenario after its way through SDL")
    return scenario


def main():
    episodes = []
    for path in sorted(SHARED.glob("traces/*.jsonl.gz")):
        with gzip.open(path) as lines:
            episodes += map(json.loads, lines)
    different = 0
    for episode in episodes:
        env = gym.make(
            "aces_gym/Cage2-v0",
            scenario=through_sdl(episode["scenario"]),
            engine="cyborg" if episode["scenario"] == "Scenario1b.yaml" else "fast",
            steps=len(episode["actions"]) + ("raised" in episode),
            **{key: episode[key] for key in ("rules", "red", "green")},
        )
        if difference := first_difference(env, episode):
            different += 1
            print(f"{episode['scenario']} seed {episode['seed']}: {difference}")
    print(f"through SDL: {len(episodes) - different} of {len(episodes)} episodes equal the official CybORG")
    return 1 if different or not episodes else 0


if __name__ == "__main__":
    sys.exit(main())
