"""`aces-gym train`, its folder and its policies."""

import csv
import json
import signal
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import safetensors.numpy
import torch

from aces_gym import InputError
from aces_gym.agents import load_agent
from aces_gym.agents.choosing import each
from aces_gym.learn import Recipe, load_model, train
from aces_gym.study import run_study
from tests.study.support import command, rows_of
from tests.support import ROOT

SMALL = {"recipe": Recipe(envs=64, minibatch=320, learning_rate=4e-3), "episode_steps": 30, "steps": 64 * 30 * 40}
SMALL["form"] = "flat"
FORMAT_1 = Path(__file__).with_name("format-1")
KILLABLE = f"""
import os, signal, sys
from aces_gym.learn import Recipe, learner, train
learner._SAVE_SECONDS = 0
train(sys.argv[1], **{SMALL!r}, progress=lambda point, share: share > 0.3 and os.kill(os.getpid(), signal.SIGKILL))
"""


@pytest.fixture(scope="module")
def flat(tmp_path_factory):
    return train(tmp_path_factory.mktemp("flat"), **SMALL)


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    options = {"recipe": Recipe(envs=32, width=16, minibatch=160), "episode_steps": 30, "steps": 32 * 30 * 40}
    return train(
        tmp_path_factory.mktemp("shared"), scenario=["suite:test/3", "suite:test/21"], form="shared", **options
    )


LISTED = {
    "scenario": ["suite:train/3", "suite:train/21"],
    "against": ["b_line", "pathfinder"],
    "recipe": Recipe(envs=32, width=16, minibatch=160, balanced=True),
    "rivals": 2,
    "episode_steps": 30,
    "steps": 32 * 30 * 18,
}


@pytest.fixture(scope="module")
def listed(tmp_path_factory):
    return train(tmp_path_factory.mktemp("listed"), **LISTED)


@pytest.mark.slow
def test_each_rival_is_trained_against_the_policy_of_its_time_and_a_stop_changes_nothing(listed, tmp_path):
    folder = listed.policy.parent
    assert (folder / "rivals/rival-1/against.safetensors").read_bytes() == (
        (folder / "checkpoints/step-000000005760.safetensors").read_bytes()
    )
    assert gym.make("aces_gym/Cage2-v0", red=str(folder / "rivals/rival-2/policy.safetensors")).reset()

    def interrupt(point, share):
        if share in stops:
            stops.remove(share)
            raise KeyboardInterrupt

    stops = [1 / 3, 1 / 2]
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            train(tmp_path / "stopped", progress=interrupt, **LISTED)
    moved = (tmp_path / "stopped").rename(tmp_path / "moved")
    (moved / "rivals/rival-1/policy.safetensors").unlink()  # as after a kill in its last moment
    assert train(moved, **LISTED).policy.read_bytes() == listed.policy.read_bytes()
    assert not (train(tmp_path / "short", **LISTED | {"steps": 1}).policy.parent / "rivals").exists()
    alone = [point.score for point in train(tmp_path / "alone", **LISTED | {"rivals": 0}).curve]
    scores = [point.score for point in listed.curve]
    assert (alone[:6] == scores[:6], alone[6] == scores[6]) == (True, False)


@pytest.mark.slow
def test_each_stage_is_scored_against_each_opponent_and_rival(listed):
    folder = listed.policy.parent
    rows = list(csv.DictReader((folder / "stages.csv").read_text().splitlines()))
    opponents = ["b_line", "pathfinder", "rival-1", "rival-2", "rival-3"]
    assert list(rows[0]) == ["stage", "steps", "worst_case", "worst_opponent", *opponents]
    assert [int(row["steps"]) for row in rows] == [5760, 11520, 17280]
    assert all(
        row["worst_case"] == row[row["worst_opponent"]] == min(map(row.get, opponents), key=float) for row in rows
    )
    assert (folder / "stages.png").read_bytes().startswith(b"\x89PNG")

    envs = gym.make_vec("aces_gym/Cage2-v0", 256, scenario=LISTED["scenario"], steps=30, observation="shortlist")
    model, (seen, _) = load_model(listed.policy), envs.reset(seed=0)
    for _ in range(30):
        seen, *_ = envs.step(
            model(each(torch.from_numpy, seen), torch.tensor(envs.action_masks()))[0].argmax(1).numpy()
        )
    scores = envs.scores[:, 0]
    assert float(rows[-1]["b_line"]) == pytest.approx(scores.mean(), abs=scores.std() / 3)


def test_each_form_learns(flat, shared, tmp_path):
    shortlist = train(tmp_path, **LISTED | {"against": "b_line", "rivals": 0, "steps": 32 * 30 * 40})
    for training in (flat, shared, shortlist):
        scores = [point.score for point in training.curve]
        assert np.mean(scores[-3:]) > 0.5 * np.mean(scores[:2])


def test_the_folder_has_the_record_the_curve_and_checkpoints(flat):
    folder = flat.policy.parent
    record = json.loads((folder / "training.json").read_bytes())
    assert (record["steps"], record["finished"], record["seconds"] > 0) == (SMALL["steps"], True, True)
    assert len((folder / "curve.csv").read_text().splitlines()) == 41
    checkpoints = sorted((folder / "checkpoints").iterdir())
    assert len(checkpoints) == 10
    assert checkpoints[-1].read_bytes() == flat.policy.read_bytes()
    (folder / "state.pt").unlink()
    assert train(folder, **SMALL, threads=1) == flat


@pytest.mark.slow
def test_a_killed_training_goes_on_to_the_same_policy(flat, tmp_path):
    assert subprocess.run([sys.executable, "-c", KILLABLE, tmp_path]).returncode == -signal.SIGKILL
    shares = []
    assert train(tmp_path, **SMALL, progress=lambda _, share: shares.append(share)).policy.read_bytes() == (
        flat.policy.read_bytes()
    )
    assert shares[0] > 0.3


def test_ctrl_c_loses_no_round_and_another_seed_gives_another_policy(flat, tmp_path):
    def interrupt(point, share):
        if share == 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(tmp_path, seed=1, progress=interrupt, **SMALL)
    assert json.loads((tmp_path / "training.json").read_bytes())["steps"] == SMALL["steps"] // 2
    ours, theirs = (load_model(one.policy).layers["first"].weight for one in (flat, train(tmp_path, seed=1, **SMALL)))
    assert not torch.equal(ours, theirs)


@pytest.mark.slow
def test_a_policy_scores_the_same_in_a_study_in_numpy_and_in_torch(flat, shared, tmp_path):
    for training, scenario, observation in [(flat, "cage2", "memory"), (shared, "suite:test/7", "graph")]:
        (tmp_path / "study.yaml").write_text(f"agent: {training.policy}\nepisodes: 6\nsteps: 30\nscenario: {scenario}")
        assert run_study(tmp_path / "study.yaml", tmp_path / observation, check=0).ok
        rows, model = rows_of(tmp_path / observation), load_model(training.policy)
        keywords = {"scenario": scenario, "steps": 30}
        plain = gym.make_vec("aces_gym/Cage2-v0", 6, **keywords)
        rich = gym.make_vec("aces_gym/Cage2-v0", 6, observation=observation, actions="compact", **keywords)
        (bits, _), (features, _) = (envs.reset(seed=[row["seed"] for row in rows]) for envs in (plain, rich))
        agent = load_agent(str(training.policy)).build(plain.game, [None] * 6)
        for _ in range(30):
            bits, *_ = plain.step(agent.act_batch(bits))
            logits, _ = model(each(torch.from_numpy, features), torch.from_numpy(rich.action_masks()))
            features, *_ = rich.step(logits.argmax(1).numpy())
        assert plain.scores[:, 0].tolist() == rich.scores[:, 0].tolist() == [row["score"] for row in rows]


def test_stored_policies_of_format_1_play_as_they_did_and_without_torch():
    done = subprocess.run([sys.executable, FORMAT_1 / "play.py"], capture_output=True, text=True)
    assert done.stdout == (FORMAT_1 / "actions.txt").read_text(), done.stderr


def edited(content, old, new):
    assert old in content
    return content.replace(old, new)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda content: content[:-100], "is damaged, or no safetensors file"),
        (lambda content: b"", "is damaged, or no safetensors file"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "doesn't match its checksum"),
        (lambda content: edited(content, b'\\"format\\": 1', b'\\"format\\": 3'), "has format 3"),
        (lambda content: edited(content, b'\\"flat\\"', b'\\"tall\\"'), "is damaged: form"),
        (lambda content: safetensors.numpy.save({"w": np.zeros(3)}), "no policy that `aces-gym train` wrote"),
    ],
)
def test_a_damaged_or_foreign_file_is_named(flat, tmp_path, change, cause):
    (tmp_path / "x.safetensors").write_bytes(change(flat.policy.read_bytes()))
    with pytest.raises(InputError, match=cause):
        load_agent(str(tmp_path / "x.safetensors"))


def test_a_policy_is_refused_for_the_other_side_and_for_a_network_that_it_doesnt_fit(flat):
    with pytest.raises(InputError, match="was trained to play blue"):
        gym.make("aces_gym/Cage2-v0", red=str(flat.policy))
    with pytest.raises(InputError, match="--form shortlist"):
        gym.make("aces_gym/Cage2Red-v0", blue=str(flat.policy), scenario="suite:test/3")


def test_a_folder_of_anything_else_is_left_alone(flat, tmp_path):
    with pytest.raises(InputError, match="seed was 0 and is now 5"):
        train(flat.policy.parent, seed=5, **SMALL)
    tiny = {"side": "red", "steps": 1, "recipe": Recipe(envs=2), "episode_steps": 3, "mixture": {"red_delay": range(2)}}
    train(tmp_path / "red", against={"agent": "sleep", "label": "x"}, **tiny)
    with pytest.raises(InputError, match="against was"):
        train(tmp_path / "red", against={"agent": "random", "label": "x"}, **tiny)
    with pytest.raises(InputError, match="give opponents as against"):
        train(tmp_path / "mixed", mixture={"red": ["sleep"]})
    (tmp_path / "policy.safetensors").write_text("mine")
    with pytest.raises(InputError, match="would be overwritten"):
        train(tmp_path, **SMALL)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--minutes", 1, "--steps", 5], "only one of minutes and steps"),
        (["--minutes", 0], "above 0"),
        (["--against", "meandr"], "did you mean"),
        (["--side", "red", "--against", "pathfinder"], "blue"),
        (["--side", "green"], "side can't be 'green'"),
        (["--form", "flat", "--rules", "old"], "there is no rule set"),
    ],
)
def test_a_mistaken_option_is_named_and_leaves_no_folder(tmp_path, options, cause):
    result = command("train", "--out", tmp_path / "out", *options)
    assert (result.exit_code, cause in result.output) == (2, True), result.output
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
def test_attack_trains_attackers_against_a_users_defender_and_reports_the_worst(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("idle_helper.py").write_text("ACTION = 1")
    Path("idle.py").write_text(
        "from idle_helper import ACTION\nclass Idle:\n    def __init__(self, game, rngs): pass\n"
        "    def act_batch(self, observations): return [ACTION] * len(observations)\n"
    )
    options = ("--steps", "4e4", "--episode-steps", 20, "--attackers", 2, "--episodes", 5, "--check", 0)
    monkeypatch.setenv("HOME", str(tmp_path))
    idle = f"{tmp_path}/idle.py:Idle"
    result = command("attack", idle, "--out", "out", *options)
    assert result.exit_code == 0, result.output
    assert [path for path in Path("out").rglob("*.*") if str(tmp_path).encode() in path.read_bytes()] == []
    assert str(tmp_path) not in str(rows_of(Path("out/study")))
    rows = rows_of(Path("out/study"))
    names = ("attacker-1", "attacker-2", "attacker-1-sampled", "attacker-2-sampled", "b_line", "meander", "pathfinder")
    moves = {name: [row["red_actions"] for row in rows if row["red"] == name] for name in names}
    assert moves["attacker-1-sampled"] not in ([], moves["attacker-1"])
    reds = {row["red"] for row in rows}
    assert reds - set(names) == {
        f"siege-{host}" for host in ("enterprise0", "enterprise1", "enterprise2", "op_server0")
    }
    means = {red: np.mean([row["score"] for row in rows if row["red"] == red]) for red in reds}
    findings = Path("out/findings.txt").read_text().splitlines()
    assert findings[0].startswith("No trained attacker clearly beats the script")
    assert findings[1].startswith("The search had too few rounds to level off")
    assert f"Worst case: {min(means.values()):.2f} ±" in result.output
    assert "can't prove their absence" in result.output
    assert Path("out/worst.gif").read_bytes().startswith(b"GIF")
    assert Path("out/worst.png").read_bytes().startswith(b"\x89PNG")
    assert "not this attack's" in command("attack", idle, "--out", "out", *options, "--episodes", 6).output
    next(Path("out").glob(".sieges-*")).unlink()
    assert "began without sieges" in command("attack", idle, "--out", "out", *options).output
    assert len({Path(f"out/{name}/policy.safetensors").read_bytes() for name in names[:2]}) == 2


def test_a_network_file_trains_against_its_own_attacker_under_its_own_rules(tmp_path):
    plant, lines = ROOT / "examples/plant.yaml", []
    small = {"steps": 1, "episode_steps": 5, "recipe": Recipe(envs=4), "notify": lines.append}
    train(tmp_path / "own", scenario=plant, miss_rate=0.25, **small)
    options = json.loads((tmp_path / "own/training.json").read_text())["options"]
    assert (options["against"], options["env"]["rules"], options["env"]["miss_rate"]) == (
        ["pathfinder"],
        "repaired",
        0.25,
    )
    assert "decoy_cost" not in options["env"]
    assert lines == ["the shortlist is made for sensors that miss nothing and for free decoys, so try --form flat too"]
    lines.clear()
    with pytest.raises(InputError, match="holds another training"):
        train(tmp_path / "own", scenario=plant, **small)
    train(tmp_path / "release", scenario=plant, rules="release", **small)
    assert "red can never reach scada (the target)" in lines[0]
    with pytest.raises(InputError, match="b_line can't play this network: it lacks a third host"):
        train(tmp_path / "script", scenario=plant, against="b_line", **small)
    assert not (tmp_path / "script").exists()
