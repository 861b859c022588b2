"""Patterns in agents' paths, and which of a method's agents are of one training."""

import json
import re
import zipfile

import numpy as np
import pytest

from aces_gym import InputError
from aces_gym.agents.saved.policy_file import Description, PolicyFile
from aces_gym.study import read_experiment
from aces_gym.study.experiment.patterns import matches
from aces_gym.study.report.page import experiment_text


@pytest.fixture
def read(tmp_path):
    def read(*agents, more=""):
        (tmp_path / "e.yaml").write_text(f"agent: [{', '.join(agents)}]\n{more}")
        inputs = read_experiment(tmp_path / "e.yaml").inputs
        (tmp_path / "again.yaml").write_text(experiment_text(inputs))
        assert read_experiment(tmp_path / "again.yaml").inputs == inputs
        return inputs

    return read


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"# {name}")


def labels(inputs):
    return [spec.label for spec in inputs.agents]


def trainings(inputs):
    return {spec.label: (spec.training, spec.trained_steps) for spec in inputs.agents}


def test_a_match_is_the_agent_that_its_path_names_whatever_else_matches(read, tmp_path):
    touch(tmp_path, "runs/a-1/m.zip", "runs/b-1/m.zip")
    (first,) = read("'runs/a-*/m.zip'").agents
    touch(tmp_path, "runs/a-0/m.zip", "runs/a-10/m.zip")
    assert read("runs/a-1/m.zip").agents == (first,) == read("'runs/a-*/m.zip'").agents[1:2]
    assert labels(read("'runs/a-?/m.zip'")) == ["runs/a-0/m.zip", "runs/a-1/m.zip"]
    assert labels(read("{agent: '[!a]-[01]/m.zip', root: runs, label: '*/*'}")) == ["b/1"]
    assert labels(read("{agent: '**/b*/m.zip', label: '* and *'}")) == ["runs and -1"]
    assert read("sleep", more="red: [b_line, 'runs/b*/m.zip']").red == ("b_line", "runs/b-1/m.zip")


def test_stars_in_other_keys_take_what_the_pattern_matched(read, tmp_path):
    touch(tmp_path, "1/m.zip", "1/stats.pkl", "2/m.zip", "2/stats.pkl", "x/a.py", "y/a.py")
    agents = read("{agent: '*/m.zip', normalize: '*/stats.pkl', label: ppo-*}").agents
    assert [(spec.label, spec.normalize) for spec in agents] == [("ppo-1", "1/stats.pkl"), ("ppo-2", "2/stats.pkl")]
    with pytest.warns(UserWarning, match="nothing matches in [12]; if that is a training"):
        assert [spec.method for spec in read("{agent: '*/a.py:A', method: m*}").agents] == ["mx", "my"]


def test_a_path_that_exists_is_no_pattern(read, tmp_path):
    touch(tmp_path, "m[1].zip", "m1.zip", "*.zip")
    assert labels(read("'m[1].zip'", "{agent: '*.zip', label: a*}")) == ["a*", "m[1].zip"]
    assert labels(read("'m*].zip'")) == labels(read("'m[[]?].zip'")) == ["m[1].zip"]


@pytest.mark.parametrize(
    ("agents", "message"),
    [
        ("'nothing/*.zip'", ":1: agent.0: no file matches 'nothing/*.zip' in "),
        ("{agent: '*.py:A', label: mine}", "a label needs a *"),
        ("{agent: '*.py:A', label: '*-*'}", "has 2 stars, and the agent's pattern fills only 1"),
        ("'*.py:A', 'a.py:A'", "two agents are called 'a.py:A'"),
        ("{agent: sleep, trained_steps: 5}", "only an agent with a 'method'"),
        ("{agent: sleep, method: random}, random", "both a method and an agent outside it"),
        ("{agent: m.zip, method: m}", "no model that Stable-Baselines3 saved"),
        ("{agent: '*.py:A', method: m, training: one}", "give each its 'trained_steps'"),
        ("{agent: '*.py:A', method: m, training: '*'}, {agent: sleep, method: m}", "for all of its agents"),
        (
            "{agent: 'a.py:A', method: m, trained_steps: 1}, {agent: 'b.py:A', method: m, trained_steps: 2}",
            "method m: a.py:A and b.py:A may be checkpoints of one training",
        ),
        (
            "{agent: 'a.py:A', method: m, training: 1, trained_steps: 1}, {agent: 'b.py:A', method: m, training: 1}",
            "don't show which came later; give each its 'trained_steps'",
        ),
    ],
)
def test_a_fault_is_named(read, tmp_path, agents, message):
    touch(tmp_path, "a.py", "b.py", "m.zip")
    with pytest.raises(InputError, match=re.escape(message)):
        read(agents)


def test_the_same_code_in_two_roots_is_two_trainings(read, tmp_path):
    """Each may read weights of its own there."""
    for root in "ab":
        touch(tmp_path / root, "agent.py")
    entries = ["{agent: 'agent.py:A', root: R, label: R, method: m}".replace("R", root) for root in "ab"]
    assert trainings(read(*entries)) == {"a": ("a", None), "b": ("b", None)}


def test_a_policy_file_shows_its_training_and_steps(read, tmp_path):
    def save(name, **training):
        facts = {"side": "blue", "form": "flat", "width": 1, "observation": "memory", "actions": "compact"}
        description = Description(**facts, slots=None, training=training)
        (tmp_path / f"{name}.safetensors").write_bytes(PolicyFile(description, {"w": np.zeros(1, "f4")}).to_bytes())

    for name, seed, steps in [("a-10", 0, 10), ("a-21", 0, 21), ("a-final", 0, 21), ("b-11", 1, 11)]:
        save(name, seed=seed, steps=steps)
    found = trainings(read("{agent: '*.safetensors', method: m, label: '*'}"))
    assert found == {"a-10": ("seed 0", 10), "a-21": ("seed 0", 21), "a-final": ("seed 0", 21), "b-11": ("seed 1", 11)}
    with pytest.raises(InputError, match="are of one training or seed"):
        read("{agent: '*.safetensors', method: m, training: '*'}")
    save("c", seed=1, steps=12, against=["meander"])
    with pytest.raises(InputError, match="b-11 and c have one seed, but neither goes on from the other"):
        read("{agent: '*.safetensors', method: m, label: '*'}")


def test_sb3_checkpoints_are_never_seeds(read, tmp_path):
    from stable_baselines3 import A2C
    from stable_baselines3.common.callbacks import CheckpointCallback

    for name, seed in [("a1", 1), ("a2", 2), ("b1", None), ("b2", None)]:
        model = A2C("MlpPolicy", "aces_gym/Cage2-v0", seed=seed, policy_kwargs={"net_arch": []})
        model.learn(10, CheckpointCallback(5, tmp_path / name, "c")).save(tmp_path / name / "final")
    seeded = read("{agent: 'a*/*.zip', method: m, label: '* *'}")
    steps = {"c_5_steps": 5, "c_10_steps": 10, "final": 10}
    assert trainings(seeded) == {f"{n} {name}": (f"seed {n}", steps[name]) for n in (1, 2) for name in steps}
    assert max(seeded.agents, key=lambda spec: spec.progress).label == "1 final"
    entry = "{agent: 'b*/*.zip', method: m, label: '* *'%s}"
    assert {training for training, _ in trainings(read(entry % "")).values()} == {"1 final", "2 final"}

    model.learn(10).save(tmp_path / "b2/more")  # which counts its steps from 0 again
    with pytest.raises(InputError, match="may be checkpoints of one training"):
        read(entry % "")
    assert {training for training, _ in trainings(read(entry % ", training: '*'")).values()} == {"1", "2"}


def test_one_seed_is_one_training_only_if_its_steps_go_on(read, tmp_path):
    from stable_baselines3 import A2C

    model = A2C("MlpPolicy", "aces_gym/Cage2-v0", seed=1, policy_kwargs={"net_arch": []})
    model.learn(10).save(tmp_path / "a")
    model.learn(5, reset_num_timesteps=False).save(tmp_path / "b")
    entry = "{agent: '*.zip', method: m, label: '*'%s}"
    assert trainings(read(entry % "")) == {"a": ("seed 1", 10), "b": ("seed 1", 15)}

    model.learn(5).save(tmp_path / "c")  # the last, though it has the fewest steps
    with pytest.raises(InputError, match="c and a have one seed, but neither goes on from the other"):
        read(entry % "")
    with pytest.raises(InputError, match="c and a have the training 'one', and their steps don't show which came"):
        read(entry % ", training: one")
    stated = "{agent: %s.zip, method: m, training: one, trained_steps: %d}"
    assert trainings(read(stated % ("a", 10), stated % ("c", 20))) == {"a.zip": ("one", 10), "c.zip": ("one", 20)}


def test_a_model_that_stopped_early_is_no_seed_unless_it_is_a_best_model(read, tmp_path):
    for seed, steps in enumerate((1024, 1024, 128)):
        (tmp_path / str(seed)).mkdir()
        for name in ("model.zip", "best_model.zip"):
            with zipfile.ZipFile(tmp_path / str(seed) / name, "w") as archive:
                archive.writestr("data", json.dumps({"seed": seed, "num_timesteps": steps, "_total_timesteps": 1000}))
    with pytest.raises(InputError, match=r"2/model\.zip ends after 128 of its 1,000 steps"):
        read("{agent: '*/model.zip', method: m}")
    assert len(read("{agent: '*/best_model.zip', method: m}").agents) == 3


def test_only_a_pattern_that_names_a_trainings_rivals_matches_them(tmp_path):
    touch(tmp_path, *(f"rivals/rivals-0/{name}" for name in ("training.json", "a.zip", "rivals/rival-1/a.zip")))
    assert [one.agent for one in matches("rivals/rivals-*/**/a.zip", tmp_path)] == ["rivals/rivals-0/a.zip"]
    assert [one.agent for one in matches("rivals/*/rivals/*/a.zip", tmp_path)] == [
        "rivals/rivals-0/rivals/rival-1/a.zip"
    ]
