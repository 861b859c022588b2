"""What a user's agent adds to a built-in agent's study of the nine cells, beside its own plain loop.

python -m benchmarks.agent_speed
"""

import runpy
import tempfile
import time
from pathlib import Path

import gymnasium as gym
import numpy as np

import aces_gym  # noqa: F401
from benchmarks.study_speed import GAMES, run_study

EPISODES = 1000
HEURISTIC = Path(__file__).parents[1] / "examples/agents/heuristic.py"
LIGHT = """
class Light:
    steps = 0

    def get_action(self, observation, action_space):
        self.steps += 1
        return 133 if observation[7] else self.steps % 2

    def end_episode(self):
        self.steps = 0
"""


def plain_loop(agent_class):
    """Seconds, as its author would play it. The clock starts once the engine is loaded."""
    challenger = agent_class() if hasattr(agent_class, "get_action") else None
    gym.make("aces_gym/Cage2-v0")
    start = time.perf_counter()
    for red, steps in GAMES:
        env = gym.make("aces_gym/Cage2-v0", red=red, steps=steps)
        for seed in range(EPISODES):
            agent = challenger or agent_class(env.unwrapped.game, np.random.default_rng(seed))
            observation, _ = env.reset(seed=seed)
            for _ in range(steps):
                observation, *_ = env.step(agent.get_action(observation, 145) if challenger else agent.act(observation))
            if challenger:
                agent.end_episode()
    return time.perf_counter() - start


if __name__ == "__main__":
    run_study(1)  # fills the caches of compiled code and of fonts
    built_in = run_study(EPISODES).wall
    print(f"react-restore's study: {built_in:.1f} s")
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "light.py").write_text(LIGHT)
        for file, name in [(Path(folder, "light.py"), "Light"), (HEURISTIC, "Heuristic")]:
            loop, study = plain_loop(runpy.run_path(str(file))[name]), run_study(EPISODES, f"{file}:{name}").wall
            added = (study - built_in) / loop
            print(f"{name}: plain loop {loop:.1f} s; study {study:.1f} s, which adds {added:.2f} times the loop")
