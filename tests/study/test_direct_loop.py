"""Each kind of agent plays in a study what it plays in a plain loop over ``gym.make``. Models: ``test_models.py``."""

import re
import runpy

import gymnasium as gym
import numpy as np
import pytest

from aces_gym.agents import BUILT_IN, load_agent
from aces_gym.scenario import Settings
from aces_gym.study import read_experiment
from tests.study.support import agent_seeds, play
from tests.support import ENV, ROOT

GAME = Settings("meander", 25)
CHALLENGER = """
from CybORG.Agents import BaseAgent

class Challenger(BaseAgent):
    def __init__(self):
        self.end_episode()
    def get_action(self, observation, action_space):
        self.seen += int(observation @ range(52))
        return self.seen % action_space
    def end_episode(self):
        self.seen = 0
"""


def from_the_docs(page, name):
    blocks = re.findall(r"^```python.*?\n(.*?)^```", (ROOT / "docs" / page).read_text(), re.MULTILINE | re.DOTALL)
    return next(block for block in blocks if f"class {name}" in block)


SOURCES = {
    "agent.py:MyAgent": from_the_docs("benchmarking.md", "MyAgent").replace("patience=0.0", "patience=0.5"),
    "agent.py:Restorer": from_the_docs("benchmarking.md", "Restorer"),
    "agent:RandomButSensible": from_the_docs("training.md", "RandomButSensible"),
    "agent.py:Heuristic": (ROOT / "examples/agents/heuristic.py").read_text(),
    "agent.py:Planner": (ROOT / "examples/agents/planner.py").read_text().replace("particles=200", "particles=20"),
    "agent.py:Challenger": CHALLENGER,
}


@pytest.mark.parametrize("name", [*(name for name in BUILT_IN if "blue" in BUILT_IN[name]), *SOURCES])
def test_a_study_plays_what_a_direct_loop_plays(tmp_path, name):
    (tmp_path / "agent.py").write_text(SOURCES.get(name, ""))
    (tmp_path / "study.yaml").write_text(f"agent: '{name}'")
    experiment = read_experiment(tmp_path / "study.yaml")
    (rows,) = play(experiment, range(3), settings=GAME)

    built_in = load_agent(name if name in BUILT_IN else "sleep")  # which also lets a file import CybORG
    build = built_in.build if name in BUILT_IN else runpy.run_path(tmp_path / "agent.py")[name.partition(":")[2]]
    env, challenger = gym.make(ENV, red=GAME.red, steps=GAME.steps), build() if "Challenger" in name else None
    for row, agent_seed in zip(rows, agent_seeds(experiment, range(3), GAME), strict=True):
        rng, actions = np.random.default_rng(agent_seed), []
        is_batched = name in BUILT_IN or hasattr(build, "act_batch")
        agent = challenger or build(env.unwrapped.game, [rng] if is_batched else rng)
        observation, _ = env.reset(seed=row["seed"])
        for _ in range(GAME.steps):
            if challenger:
                actions.append(agent.get_action(observation, 145))
            else:
                actions.append(agent.act_batch(observation[None])[0] if is_batched else agent.act(observation))
            observation, *_, info = env.step(actions[-1])
        if challenger:
            agent.end_episode()
        assert (row["actions"], row["score"]) == (actions, info["score"]["total"])
