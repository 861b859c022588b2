"""`aces-gym train --scenario cage4`, and its policies."""

import json
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from safetensors.numpy import load_file
from torch import nn

import aces_gym
from aces_gym import InputError, cage4
from aces_gym.agents.choosing import each
from aces_gym.cage4.policy import HOST_FEATURES, WHOLE_FEATURES, HostFeatures
from aces_gym.challenge import challenge_of
from aces_gym.learn import Recipe, load_model, train
from aces_gym.learn.kernels import accumulate_errors
from examples.attention import Attention
from tests.learn.support import stopped
from tests.study.support import command

STORED = Path(__file__).with_name("format-2")
POLICY, OF_CAGE2 = STORED / "finished/policy.safetensors", Path(__file__).with_name("format-1") / "flat.safetensors"
TINY = {"scenario": "cage4", "recipe": Recipe(envs=4, width=4, minibatch=100), "episode_steps": 16, "steps": 4 * 15 * 4}
SMALL = {
    "scenario": "cage4",
    "recipe": Recipe(envs=16, width=8, minibatch=600),
    "episode_steps": 61,
    "steps": 16 * 60 * 12,
}


class Remembering(nn.Module):
    recurrent = True

    def __init__(self, observation_space, action_space):
        super().__init__()
        self.gru = nn.GRU(observation_space["whole"].shape[0], 8)
        self.head = nn.Linear(8, int(action_space.n))

    def forward(self, observations, state):
        features, state = self.gru(observations["whole"], state)
        return self.head(features), features, state


def team_of(envs):
    return [cage4.AgentGame(envs.game, name) for name in cage4.AGENTS]


def played(policy, seeds, steps=40, **options):
    """The actions of a policy file, by episode, step and agent."""
    factory = challenge_of("cage4").load_agent(str(policy), **options)
    envs = cage4.parallel_batch(len(seeds), steps=steps, **factory.shown)
    agents = {
        game.agent: factory.build(game, [np.random.default_rng(seed) for seed in seeds]) for game in team_of(envs)
    }
    (observations, _), history = envs.reset(seed=seeds), []
    for _ in range(steps - 1):
        actions = {name: agent.act_batch(observations[name]) for name, agent in agents.items()}
        observations, *_ = envs.step(actions)
        history.append(list(actions.values()))
    return np.transpose(history, (2, 0, 1))


def played_in_torch(model, observation, seeds, steps=40):
    """The same for a module from `load_model`."""
    envs = cage4.parallel_batch(len(seeds), steps=steps, observation="hosts")
    features, state, history = HostFeatures(team_of(envs), len(seeds), observation), [], []
    observations, _ = envs.reset(seed=seeds)
    rows = None if model.layers.recurrent else slice(None)
    for _ in range(steps - 1):
        seen = features.observe(list(observations.values()))
        logits, _, *state = model(*(each(lambda array: torch.from_numpy(array[rows]), part) for part in seen), *state)
        history.append(features.translate(logits.argmax(-1).numpy().ravel()).reshape(len(seeds), -1))
        observations, *_ = envs.step(dict(zip(cage4.AGENTS, history[-1].T, strict=True)))
    return np.transpose(history, (1, 0, 2))


def test_it_learns_and_a_study_plays_the_policy(tmp_path):
    learnt = train(tmp_path, **SMALL)
    checkpoints = sorted((tmp_path / "checkpoints").iterdir())
    assert (learnt.steps, len(checkpoints)) == (SMALL["steps"], 10)
    entries = ({"agent": policy, "args": {"deterministic": False}} for policy in (checkpoints[0], learnt.policy))
    before, after = (aces_gym.evaluate(one, scenario="cage4", steps=61, episodes=128).score for one in entries)
    assert 0.75 * before < after < 0


def test_a_stop_changes_nothing_and_other_games_are_another_training(tmp_path):
    options = TINY | {"against": ["finite_state", "discovery"], "teacher": "warden"}
    whole = train(tmp_path / "whole", **options)
    assert train(stopped(tmp_path / "stopped", **options), **options).policy.read_bytes() == whole.policy.read_bytes()
    for change, cause in [({"episode_steps": 17}, "env was"), ({"against": "sleep"}, "against was")]:
        with pytest.raises(InputError, match=cause):
            train(tmp_path / "whole", **options | change)


def test_a_teacher_plays_first_and_the_opponents_are_the_named_ones(tmp_path):
    def first_score(name, **options):
        return train(tmp_path / name, **SMALL | {"steps": 1} | options).curve[0].score

    assert first_score("peace", teacher="warden", against="sleep") == 0
    pool = first_score("pool", teacher="warden", against=["sleep", "finite_state"])
    assert 0 > pool > first_score("warden", teacher="warden") > first_score("alone")


def test_a_policy_is_a_start(tmp_path):
    done = train(tmp_path, init=POLICY, **TINY | {"recipe": replace(TINY["recipe"], learning_rate=0.0)})
    np.testing.assert_equal(load_file(done.policy), load_file(POLICY))


def test_a_policy_as_teacher_plays_the_first_round_whatever_the_pupil(tmp_path):
    def first_score(width, teacher):
        options = SMALL | {"steps": 1, "recipe": replace(SMALL["recipe"], width=width)}
        return train(tmp_path / f"{width}-{bool(teacher)}", teacher=teacher, **options).curve[0].score

    assert first_score(4, POLICY) == first_score(8, POLICY) > first_score(8, None)


def test_a_policy_plays_alike_in_torch_and_in_any_batch():
    seeds = [*range(6)]
    likeliest, sampled = played(POLICY, seeds), played(POLICY, seeds, args={"deterministic": False})
    assert np.array_equal(likeliest, played_in_torch(load_model(POLICY), "shortlist", seeds))
    assert np.array_equal(likeliest[4], played(POLICY, [4])[0])
    assert np.array_equal(sampled[4], played(POLICY, [4], args={"deterministic": False})[0])
    assert not np.array_equal(likeliest, sampled)


def test_a_users_model_trains_and_plays(tmp_path):
    done = train(tmp_path, model=Attention, **TINY)
    assert np.array_equal(*(played(done.policy, seeds, 12, model=Attention)[-1] for seeds in ([0, 1, 2], [2])))
    with pytest.raises(InputError, match="weights don't fit"):
        played(done.policy, [0], model=Remembering)


def test_a_recurrent_model_sees_the_busy_steps_too(tmp_path):
    done = train(tmp_path, model=Remembering, observation="hosts", **TINY)
    module = Remembering({"whole": gym.spaces.Box(0, 1, (len(WHOLE_FEATURES),))}, gym.spaces.Discrete(1 + 4 * 48))
    expected = played_in_torch(load_model(done.policy, module), "hosts", [0, 1])
    assert np.array_equal(played(done.policy, [0, 1], model=Remembering), expected)


@pytest.mark.parametrize("pad", [False, True])
def test_the_features_say_what_the_observation_does_and_a_choice_acts_on_its_host(pad):
    envs, rng = cage4.parallel_batch(4, observation="hosts", pad=pad), np.random.default_rng(0)
    observations, _ = envs.reset(seed=0)
    for _ in range(250):
        actions = {name: (rng.random(mask.shape) * mask).argmax(1) for name, mask in envs.action_masks().items()}
        observations, *_ = envs.step(actions)
    for game in team_of(envs):
        features, own = HostFeatures([game], 4, "shortlist"), observations[game.agent]
        seen, masks = features.observe([own])
        for index, actions in enumerate(features.actions()):
            view = game.project(each(lambda part: part[index], own))  # noqa: B023
            whole = dict(zip(WHOLE_FEATURES, seen["whole"][index], strict=True))
            assert (whole[game.agent], whole[view.phase], whole["busy"]) == (1, 1, view.status["busy_steps"] > 0)
            assert 16 * (whole["servers"] + whole["users"]) == len(view.hosts)
            places = np.flatnonzero(seen["hosts"][index, :, 0])
            allowed = [] if whole["busy"] else [1 + 16 * verb + place for verb in range(4) for place in places]
            assert np.flatnonzero(masks[index]).tolist() == [0, *allowed]
            listed = [game.actions[actions[1 + place]].removeprefix("analyse ") for place in places]
            assert len(set(listed)) == min(len(view.hosts), 16)
            assert {name for name, host in view.hosts.items() if host["escalation_file"]} <= set(listed)
            for place, name in zip(places, listed, strict=True):
                row, host = dict(zip(HOST_FEATURES, seen["hosts"][index, place], strict=True)), view.hosts[name]
                assert game.actions[features.translate(np.full(4, 33 + place))[index]] == f"restore {name}"
                assert (row["server"], row["first_server"]) == (host["server"], name.endswith("server_host_0"))
                assert row["escalation_file"] == host["escalation_file"]
                assert row["probe_recency"] == pytest.approx(1 - np.log(1 + host["probe_age"]) / np.log(256))
                assert row["source_since_restore"] == (host["source_age"] <= min(host["restore_age"], 254))


def test_a_policy_refuses_other_observations():
    envs = cage4.parallel_batch(2)
    agent = challenge_of("cage4").load_agent(str(POLICY)).build(team_of(envs)[0], [None] * 2)
    with pytest.raises(InputError, match="observation='hosts'"):
        agent.act_batch(envs.reset(seed=0)[0]["blue_agent_0"])
    with pytest.raises(InputError, match=r"have the shape \(2, 16, 20\), not \(2, 48, 20\)"):
        agent.act_batch(cage4.parallel_batch(2, observation="hosts").reset(seed=0)[0]["blue_agent_4"])


def test_an_advantage_fades_with_each_step_and_again_with_each_decision():
    errors, decides = np.float32([[0], [0], [0], [64]]), np.array([[True], [False], [True], [True]])
    accumulate_errors(errors, decides, 0.5, 0.25)
    assert errors.ravel().tolist() == [0.5, 1, 8, 64]


def test_a_stored_policy_of_format_2_plays_as_it_did_and_without_torch():
    """Never write these fixtures anew."""
    done = subprocess.run([sys.executable, STORED / "play.py"], capture_output=True, text=True)
    assert done.stdout == (STORED / "actions.txt").read_text(), done.stderr


def test_stored_trainings_of_format_2_open_and_go_on(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "stored")
    stored = json.loads((folder / "stopped/training.json").read_bytes())["steps"]
    finished, resumed = train(folder / "finished", **SMALL | {"steps": 96_000}), train(folder / "stopped", **TINY)
    assert finished.policy.read_bytes() == POLICY.read_bytes()
    assert (stored, [point.steps for point in resumed.curve]) == (120, [60, 120, 180, 240])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--side", "red"], "side can't be red on cage4"),
        (["--rivals", 1], "no rivals on cage4"),
        (["--rules", "repaired"], "takes no rules"),
        (["--miss-rate", 0.1], "takes no miss_rate"),
        (["--green"], "takes no green"),
        (["--form", "flat"], "form can't be 'flat'"),
        (["--observation", "memory"], "observation can't be 'memory'"),
        (["--against", "b_line"], "against can't be 'b_line'"),
        (["--against", "discovry"], "did you mean"),
        (["--teacher", "guardian"], "a teacher is warden or"),
        (["--teacher", OF_CAGE2], "the teacher was trained on cage2"),
        (["--init", "sentinel"], "init was trained on cage2"),
        (["--init", "warden"], "the built-in agent warden is none"),
        (["--episode-steps", 2001], "episode_steps must be a whole number from 2 to 2,000"),
        (["--scenario", "cage2"], "can't be listed with other scenarios"),
    ],
)
def test_what_cage4_lacks_is_named_and_leaves_no_folder(tmp_path, options, cause):
    result = command("train", "--out", tmp_path / "out", "--scenario", "cage4", *options)
    assert (result.exit_code, cause in result.output, (tmp_path / "out").exists()) == (2, True, False), result.output


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["attack", "warden", "--scenario", "cage4"], "no attack on cage4"),
        (["attack", "warden"], "warden plays only cage4"),
        (["attack", POLICY], "was trained on cage4"),
        (["train", "--init", POLICY], "init was trained on cage4"),
        (["train", "--teacher", POLICY], "was trained on cage4"),
        (["train", "--side", "red", "--against", POLICY], "was trained on cage4"),
    ],
)
def test_cage2s_commands_refuse_what_is_cage4s(tmp_path, words, cause):
    result = command(*words, "--out", tmp_path / "out")
    assert (result.exit_code, cause in result.output, (tmp_path / "out").exists()) == (2, True, False), result.output
