"""Models of one's own, recurrent policies, starting from a policy, and what a training shows of itself."""

import csv
import json
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import safetensors.torch
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from aces_gym import InputError
from aces_gym.agents import load_agent
from aces_gym.learn import Recipe, load_model, train
from aces_gym.learn.kernels import policy_gradient
from aces_gym.learn.model import BuiltIn
from aces_gym.study import run_study
from examples.lstm import Lstm
from tests.learn.support import stopped
from tests.study.support import command, rows_of
from tests.support import ROOT

RECIPE = Recipe(envs=32, width=16, minibatch=160)
SHORT = {"recipe": RECIPE, "episode_steps": 20, "steps": 32 * 20 * 12}
TINY = {"recipe": Recipe(envs=4, width=4, minibatch=20), "episode_steps": 10, "steps": 120}
LSTM = SHORT | {"model": "lstm.py:Lstm", "observation": "challenge"}
KILLABLE = f"""
import os, signal
from aces_gym.learn import Recipe, learner, train
learner._SAVE_SECONDS = 0
train("killed", **{LSTM!r}, progress=lambda point, share: share > 0.4 and os.kill(os.getpid(), signal.SIGKILL))
"""


class Plain(nn.Module):
    def __init__(self, observation_space, action_space):
        super().__init__()
        self.body = nn.Sequential(nn.Linear(observation_space.shape[0], 8), nn.BatchNorm1d(8), nn.Dropout(0.2))
        self.head = nn.Linear(8, int(action_space.n))

    def forward(self, observations):
        features = self.body(observations)
        return self.head(features), features


class ByHost(nn.Module):
    """For a graph or a shortlist of any size."""

    def __init__(self, observation_space, action_space):
        super().__init__()
        hosts, columns = observation_space["hosts"].shape
        self.verbs = nn.Linear(columns, (int(action_space.n) - 1) // hosts)

    def forward(self, observations):
        logits = self.verbs(observations["hosts"]).transpose(1, 2).flatten(1)
        return nn.functional.pad(logits, (1, 0)), observations["hosts"].amax(1)


def own_loop(forward, seeds, steps):
    """The scores of a recurrent policy on the plain bits."""
    envs = gym.make_vec("aces_gym/Cage2-v0", len(seeds), actions="compact", steps=steps)
    (observations, _), state = envs.reset(seed=seeds), None
    for _ in range(steps):
        logits, state = forward(
            torch.from_numpy(observations)[None], torch.from_numpy(envs.action_masks())[None], state
        )
        observations, *_ = envs.step(logits[0].argmax(1).numpy())
    return envs.scores[:, 0].tolist()


@pytest.mark.slow
def test_a_killed_recurrent_model_goes_on_to_the_same_bytes_and_scores_as_in_its_own_loop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "examples/lstm.py", tmp_path)
    whole, shares = train("whole", **LSTM), []
    assert subprocess.run([sys.executable, "-c", KILLABLE]).returncode == -signal.SIGKILL
    resumed = train("killed", **LSTM, progress=lambda _, share: shares.append(share))
    assert (resumed.policy.read_bytes(), shares[0] > 0.4) == (whole.policy.read_bytes(), True)

    Path("e.yaml").write_text(f"agent: {{agent: {whole.policy}, model: 'lstm.py:Lstm'}}\nepisodes: 130\nsteps: 20")
    assert run_study("e.yaml", "study", check=0).ok
    rows, module = rows_of(Path("study")), Lstm(gym.spaces.MultiBinary(52), gym.spaces.Discrete(53))
    module.load_state_dict(safetensors.torch.load_file(whole.policy))

    def forward(observations, masks, state):
        logits, _, state = module(observations.float(), state)
        return logits.masked_fill(~masks, -torch.inf), state

    scores = [row["score"] for row in rows]
    assert own_loop(forward, [row["seed"] for row in rows], 20) == scores
    assert len(set(scores)) > 3

    with Path("lstm.py").open("a") as file:
        file.write("# edited\n")
    with pytest.raises(InputError, match="the model has changed in its files"):
        train("whole", **LSTM)
    with pytest.raises(InputError, match=r"lstm\.py is edited"):
        run_study("e.yaml", "study", check=0)


def test_the_recurrent_form_plays_alike_in_numpy_and_in_torch_and_uses_its_state(tmp_path):
    done = train(tmp_path, form="recurrent", **SHORT)
    model, envs = load_model(done.policy), gym.make_vec("aces_gym/Cage2-v0", 20, steps=20)
    (bits, _), agent = envs.reset(seed=0), load_agent(str(done.policy)).build(envs.game, [None] * 20)
    for _ in range(20):
        bits, *_ = envs.step(agent.act_batch(bits))
    assert own_loop(lambda *given: model(*given)[::2], [*range(20)], 20) == envs.scores[:, 0].tolist()

    seen, masks = (torch.rand(5, 3, 52) < 0.2).to(torch.int8), torch.ones(5, 3, 53, dtype=torch.bool)
    at_once, (*_, state) = model(seen, masks)[0], model(seen[:4], masks[:4])
    torch.testing.assert_close(model(seen[4:], masks[4:], state)[0], at_once[4:])
    assert not torch.allclose(model(seen[4:], masks[4:])[0], at_once[4:])


def test_a_model_with_dropout_repeats_across_a_stop_and_leaves_the_users_generator_alone(tmp_path):
    before, options = torch.get_rng_state(), TINY | {"model": Plain, "side": "red"}
    whole = train(tmp_path / "whole", **options)
    assert torch.equal(before, torch.get_rng_state())
    torch.rand(1)
    assert train(stopped(tmp_path / "stopped", **options), **options).policy.read_bytes() == whole.policy.read_bytes()
    env = gym.make("aces_gym/Cage2-v0", red={"agent": whole.policy, "model": Plain})
    env.reset(seed=0)
    assert env.step(0)[1] <= 0
    with pytest.raises(InputError, match="holds no code, so its entry must name the class Plain"):
        gym.make("aces_gym/Cage2-v0", red=str(whole.policy))
    with pytest.raises(InputError, match="its weights don't fit this model on this network"):
        gym.make("aces_gym/Cage2-v0", red={"agent": whole.policy, "model": Plain}, scenario="suite:test/3")


@pytest.mark.parametrize("observation", ["graph", "shortlist"])
def test_a_model_that_shares_its_weights_plays_a_larger_network(tmp_path, observation):
    done = train(tmp_path, model=ByHost, observation=observation, **TINY)
    envs = gym.make_vec("aces_gym/Cage2-v0", 2, scenario="suite:large/0")
    rich = gym.make_vec("aces_gym/Cage2-v0", 2, scenario="suite:large/0", observation=observation, actions="compact")
    agent = load_agent(str(done.policy), model=ByHost).build(envs.game, [None] * 2)
    model = load_model(done.policy, ByHost(rich.single_observation_space, rich.single_action_space))
    (bits, _), (seen, _) = envs.reset(seed=0), rich.reset(seed=0)
    for _ in range(30):
        bits, *_ = envs.step(agent.act_batch(bits))
        logits, _ = model(
            {name: torch.from_numpy(part) for name, part in seen.items()}, torch.tensor(rich.action_masks())
        )
        seen, *_ = rich.step(logits.argmax(1).numpy())
    assert envs.scores.tolist() == rich.scores.tolist()


def test_a_folder_knows_a_model_by_its_arguments(tmp_path):
    first = train(tmp_path, model=partial(Lstm, width=4), **TINY)
    assert train(tmp_path, model=partial(Lstm, width=4), **TINY) == first
    with pytest.raises(InputError, match="the model has changed in its arguments"):
        train(tmp_path, model=partial(Lstm, width=8), **TINY)


PROJECTED = """
import torch
class Projected(torch.nn.Module):
    def __init__(self, observation_space, action_space):
        super().__init__()
        from projected_width import WIDTH
        self.projection, self.head = torch.randn(observation_space.shape[0], WIDTH), torch.nn.Linear(WIDTH, 53)
        print("drew", self.projection.sum().item())

    def forward(self, observations):
        features = observations @ self.projection
        return self.head(features).index_fill(1, torch.tensor([3]), -torch.inf), features
"""


def test_a_model_plays_with_the_random_tensors_that_it_was_trained_with(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("models").mkdir()
    Path("models/own.py").write_text(PROJECTED)
    Path("models/projected_width.py").write_text("WIDTH = 4")
    model = "models/own.py:Projected"
    first = train("first", model=model, seed=3, **TINY)
    assert train("first", model=f"{tmp_path}/{model}", seed=3, **TINY) == first
    second = train("second", model=model, init="first", **TINY)
    for policy in (first.policy, second.policy):
        gym.make("aces_gym/Cage2Red-v0", blue={"agent": policy, "model": model}).reset()
    draws = capsys.readouterr().out.splitlines()
    assert (len(draws) >= 5, len(set(draws))) == (True, 1)
    Path("models/projected_width.py").write_text("WIDTH = 2 + 2")
    with pytest.raises(InputError, match="the model has changed in its files"):
        train("first", model=model, seed=3, **TINY)


def test_a_loaded_policy_can_be_exported():
    model = load_model(Path(__file__).with_name("format-1-trainings") / "finished/policy.safetensors")
    given = (torch.rand(2, 208) < 0.2).to(torch.int8), torch.ones(2, 53, dtype=torch.bool)
    torch.testing.assert_close(torch.export.export(model, (given[0] * 0, given[1])).module()(*given), model(*given))


def broken(forward):
    return type("Broken", (Plain,), {"forward": lambda self, seen: forward(*Plain.forward(self, seen))})


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": broken(lambda logits, features: logits)}, "Broken.forward must return logits, features"),
        ({"model": broken(lambda logits, features: (logits[:, :5], features))}, r"shape \(6, 53\).*not \(6, 5\)"),
        ({"model": broken(lambda logits, features: (logits * torch.nan, features))}, "no longer finite"),
        ({"model": lambda *spaces: None}, "must be a torch.nn.Module"),
        ({"model": lambda *spaces, width: None}, r"built as Class\(observation_space, action_space\), but: missing"),
        ({"model": nn.Identity()}, "not an instance of Identity"),
        ({"model": "missing.py:Model"}, "there is no file"),
        ({"model": Plain, "form": "flat"}, "only one of form and model"),
        ({"form": "recurrent", "observation": "graph"}, "the observation of the form recurrent can't be 'graph'"),
        ({"device": "abacus"}, "torch can't use the device 'abacus'"),
        ({"init": "guardian"}, "the built-in agent guardian is none"),
        ({"init": "sentinel", "form": "flat"}, "init has the form shortlist"),
        ({"teacher": "b_line", "side": "red"}, "a teacher must be"),
    ],
)
def test_a_mistake_is_named(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        train(tmp_path, **TINY | options)
    assert not (tmp_path / "policy.safetensors").exists()


def test_a_training_starts_from_a_policy_to_which_a_finished_folder_points(tmp_path):
    first = train(tmp_path / "first", form="flat", **TINY)
    with pytest.raises(InputError, match=f"add --init {first.policy}"):
        train(tmp_path / "first", form="flat", **TINY | {"steps": 240})
    frozen = TINY | {"recipe": replace(RECIPE, learning_rate=0), "seed": 1}
    second = train(tmp_path / "second", init=tmp_path / "first", **frozen)
    torch.testing.assert_close(*(load_model(one.policy).state_dict() for one in (first, second)), rtol=0, atol=0)
    with pytest.raises(InputError, match="init was"):
        train(tmp_path / "second", form="flat", **frozen | {"recipe": replace(RECIPE, learning_rate=0, width=4)})
    with pytest.raises(InputError, match="init: its weights don't fit"):
        train(tmp_path / "third", init=first.policy, scenario="suite:test/3", **TINY)

    tuned, fresh = (train(tmp_path / str(one), init=one, form="shortlist", **SHORT) for one in ("sentinel", None))
    assert min(point.score for point in tuned.curve) > 0.5 * fresh.curve[0].score


@pytest.mark.parametrize("form", ["flat", "shortlist"])
def test_a_teacher_plays_the_first_tenth_and_is_imitated(tmp_path, form):
    options = {"side": "red", "against": "sleep", "form": form, "episode_steps": 20, "steps": 32 * 20 * 30}
    options["recipe"] = replace(RECIPE, minibatch=20, learning_rate=0.02)

    def stop(point, share):
        scores.append(point.score)
        if len(scores) == 6:
            raise KeyboardInterrupt

    runs = []
    for teacher in ("pathfinder", None):
        runs.append(scores := [])
        with pytest.raises(KeyboardInterrupt):
            train(tmp_path / str(teacher), teacher=teacher, progress=stop, **options)
    taught, alone = runs
    assert (min(taught[:4]) > 10 * alone[0], taught[5] > 2 * alone[5]) == (True, True), runs


def test_the_curve_has_diagnostics_and_tensorboard_has_each_round_once(tmp_path):
    done = train(stopped(tmp_path, **SHORT), **SHORT)
    rows, events = list(csv.DictReader((tmp_path / "curve.csv").open())), EventAccumulator(str(tmp_path)).Reload()
    for name in ("score", "entropy", "kl", "clipped_share", "value_loss", "explained_variance"):
        logged = events.Scalars(f"train/{name}")
        assert [event.step for event in logged] == [point.steps for point in done.curve]
        assert [event.value for event in logged] == pytest.approx([float(row[name]) for row in rows])
    first, last = done.curve[0], done.curve[-1]
    assert last.entropy < first.entropy <= np.log(53)
    assert first.explained_variance < last.explained_variance <= 1
    assert json.loads((tmp_path / "training.json").read_text())["finished"]


def test_the_kernels_gradient_and_diagnostics_are_those_of_ppos_loss():
    torch.manual_seed(0)
    logits, advantages = torch.randn(200, 7, requires_grad=True), torch.randn(200)
    masks, actions = (
        (torch.rand(200, 7) < 0.7).index_fill_(1, torch.tensor([2, 5]), True),
        torch.randint(2, (200,)) * 3 + 2,
    )
    old = torch.distributions.Categorical(logits=torch.randn(200, 7)).log_prob(actions).exp()
    policy = torch.distributions.Categorical(logits=(shown := logits - 1e4 * ~masks))
    ratios = policy.log_prob(actions).exp() / old
    gain = torch.min(ratios * advantages, ratios.clamp(0.7, 1.3) * advantages)
    (-gain - 0.1 * policy.entropy()).mean().backward()

    arrays = [one.detach().numpy().copy() for one in (shown, policy.probs, actions, old, advantages)]
    measured = policy_gradient(*arrays, 0.3, 0.1)
    torch.testing.assert_close(torch.from_numpy(arrays[1]), logits.grad, rtol=1e-4, atol=1e-7)
    expected = policy.entropy(), ratios - 1 - ratios.log(), ((ratios - 1).abs() > 0.3).float()
    assert measured == pytest.approx([one.mean().item() for one in expected], rel=1e-4)


@pytest.mark.parametrize("size", [1, 52, 208])
def test_a_layer_over_bits_gives_a_dense_layers_outputs_and_gradients(size):
    torch.manual_seed(size)
    form, bits = BuiltIn("flat", 5, 3, adds_bits=True), torch.rand(40, size) < torch.linspace(-0.1, 1.1, 40)[:, None]
    outputs = [form(bits.to(kind))[0] for kind in (torch.int8, torch.float32)]
    torch.testing.assert_close(*outputs)
    torch.testing.assert_close(
        *(torch.autograd.grad(100 * one.square().sum(), [*form.parameters()]) for one in outputs)
    )


def test_the_command_trains_a_model_and_its_rival(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    options = "--model", "examples/lstm.py:Lstm", "--device", "cpu", "--episode-steps", 3, "--steps", 6144
    result = command("train", "--out", tmp_path, *options, "--rivals", 1)
    assert (result.exit_code, "after stage 2, the worst case is" in result.output) == (0, True), result.output
