"""The example scripts, each copied away from the others and run briefly."""

import runpy
import shutil
import sys

import numpy as np
import pytest

from aces_gym.agents import load_agent
from tests.support import ROOT, make


def run(name, folder, monkeypatch, *arguments):
    script = shutil.copy(ROOT / "examples/agents" / name, folder)
    monkeypatch.setattr(sys, "argv", [script, *map(str, arguments)])
    return runpy.run_path(script, run_name="__main__")


def test_ppo_learns_and_writes_its_model_and_curve(tmp_path, monkeypatch):
    run("ppo.py", tmp_path, monkeypatch, "--out", tmp_path, "--steps", 60_000)
    scores = np.loadtxt(tmp_path / "curve.csv", delimiter=",", skiprows=1)[:, 1]
    assert scores[0] * 0.75 < scores[-1] < 0
    assert load_agent(str(tmp_path / "model.zip")).batched and (tmp_path / "curve.png").exists()
    with pytest.raises(SystemExit):  # it never overwrites a model
        run("ppo.py", tmp_path, monkeypatch, "--out", tmp_path)


def test_masked_ppo_saves_an_agent(tmp_path, monkeypatch, capsys):
    run("masked_ppo.py", tmp_path, monkeypatch, "--out", tmp_path / "masked.zip", "--steps", 1)
    assert "meander, 100 steps" in capsys.readouterr().out
    assert load_agent(str(tmp_path / "masked.zip")).batched


def test_graph_ppo_saves_an_agent_for_larger_networks(tmp_path, monkeypatch, capsys):
    run("graph_ppo.py", tmp_path, monkeypatch, "--out", tmp_path / "graph.zip", "--steps", 1)
    assert "suite:test, meander, 100 steps" in capsys.readouterr().out
    load_agent(str(tmp_path / "graph.zip")).check(make(scenario="suite:large/0").game)


@pytest.mark.parametrize("red", ["b_line", "meander"])
def test_the_planner_does_far_better_than_sleeping(red):
    env = make(red=red, steps=30)
    observation, _ = env.reset(seed=1)
    asleep = env.fork()
    agent = load_agent(f"{ROOT}/examples/agents/planner.py:Planner").build(env.game, np.random.default_rng(0))
    for _ in range(30):
        observation, *_ = env.step(agent.act(observation))
        asleep.step(0)
    assert env.score.total > asleep.score.total / 2
