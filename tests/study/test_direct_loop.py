"""Each kind of agent plays in a study what it plays in a plain loop over ``gym.make``. Models: ``test_models.py``."""

import io
import json
import random
import re
import runpy
from contextlib import closing

import gymnasium as gym
import numpy as np
import pyarrow.parquet as pq
import pytest
import torch

from aces_gym.agents import built_in, load_agent
from aces_gym.agents.cyborg.imports import offer_cyborg_names
from aces_gym.envs.generators import global_seeds
from aces_gym.scenario import Settings
from aces_gym.study import read_experiment
from aces_gym.study.results.agent_record import AgentRecord
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.worker import Job, Worker
from tests.study.support import AGENTS
from tests.support import ENV, RED_ENV, ROOT

GAME = Settings("meander", 40)
EPISODES = range(5)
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
SEEDED = """
import random, numpy as np, torch

random.seed(4)
PLAN = random.sample(range(145), 9)

class Seeded:
    def __init__(self):
        np.random.seed(1), torch.manual_seed(0)
        self.net = torch.nn.Linear(52, 9)
    def get_action(self, observation, action_space):
        logits = self.net(torch.tensor(observation + np.random.normal(size=52)).float())
        return PLAN[(torch.distributions.Categorical(logits=logits).sample() + random.randrange(2)) % 9]
"""
SHARING = """
import numpy as np

RNG = np.random.default_rng(0)

class Sharing:
    def __init__(self, game, rng): ...
    def act(self, observation):
        return RNG.integers(145)
"""
STATEFUL = ("Decaying", "SeededByEpisode", "SplitsItsKey", "LateGenerator", "FixedCode")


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
    "agent.py:Seeded": SEEDED,
    "agent.py:Sharing": SHARING,
    **{f"agent.py:{name}": (AGENTS / "stateful.py").read_text() for name in STATEFUL},
}
CODELESS = [*built_in("blue"), str(ROOT / "tests/learn/format-1/flat.safetensors")]


@pytest.fixture(scope="module")
def worker(tmp_path_factory):
    """One for all agents, as in a study."""
    folder, entries = tmp_path_factory.mktemp("loops"), [{"agent": name} for name in CODELESS]
    for number, (name, source) in enumerate(SOURCES.items()):
        (folder / str(number)).mkdir()
        (folder / str(number) / "agent.py").write_text(source)
        entries.append({"agent": name, "root": str(number)})
    (folder / "study.yaml").write_text(json.dumps({"agent": entries, "red": ["meander", "pathfinder"]}))
    experiment = read_experiment(folder / "study.yaml")
    with closing(Worker(Job(experiment, "fast", 100))) as worker:
        yield experiment, worker


@pytest.mark.parametrize("name", [*CODELESS, *SOURCES])
def test_a_study_plays_what_a_plain_loop_plays(worker, tmp_path, name):
    experiment, worker = worker
    trial = Trial("entry", "run", 0, name, GAME, EPISODES, 0, experiment.scenario.digest)
    rows = pq.read_table(io.BytesIO(worker.play(trial, {name: AgentRecord()}).table)).to_pylist()

    codeless = load_agent(name if name in CODELESS else "sleep")
    offer_cyborg_names()
    for seed_with, seed in zip(
        (random.seed, np.random.seed, torch.manual_seed), global_seeds(trial.agent_seeds()[0]), strict=True
    ):
        seed_with(seed)
    (tmp_path / "agent.py").write_text(SOURCES.get(name, ""))
    build = codeless.build if name in CODELESS else runpy.run_path(tmp_path / "agent.py")[name.partition(":")[2]]
    env = gym.make(ENV, red=GAME.red, steps=GAME.steps)
    challenger = build() if hasattr(build, "get_action") else None
    for row, agent_seed in zip(rows, trial.agent_seeds(), strict=True):
        rng, actions = np.random.default_rng(agent_seed), []
        is_batched = name in CODELESS or hasattr(build, "act_batch")
        agent = challenger or build(env.unwrapped.game, [rng] if is_batched else rng)
        observation, _ = env.reset(seed=row["seed"])
        for _ in range(GAME.steps):
            if challenger:
                actions.append(agent.get_action(observation.astype(np.int64), 145))
            else:
                actions.append(agent.act_batch(observation[None])[0] if is_batched else agent.act(observation))
            observation, *_, info = env.step(actions[-1])
        if hasattr(challenger, "end_episode"):
            agent.end_episode()
        assert (row["actions"], row["score"]) == (actions, info["score"]["total"])


@pytest.mark.parametrize("name", ["Challenger", "SeededByEpisode", "SplitsItsKey", "LateGenerator", "FixedCode"])
def test_an_opponent_in_an_env_plays_what_it_plays_in_a_study(worker, name):
    experiment, worker = worker
    label, game = f"agent.py:{name}", Settings("pathfinder", GAME.steps)
    trial = Trial("entry", "run", 0, label, game, EPISODES, 0, experiment.scenario.digest)
    known = dict.fromkeys(trial.keys.values(), AgentRecord())
    env = gym.make(RED_ENV, blue=str(experiment.bundles[label].root / label), steps=game.steps, zero_sum=True)
    for row in pq.read_table(io.BytesIO(worker.play(trial, known).table)).to_pylist():
        env.reset(seed=row["seed"])
        assert sum(env.step(action)[1] for action in row["red_actions"]) == pytest.approx(-row["score"])
