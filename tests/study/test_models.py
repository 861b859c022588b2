"""A saved model plays as in its own loop, or the run says what to state."""

import copy
import pickle
import re
import runpy
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch
from sb3_contrib import ARS, MaskablePPO, RecurrentPPO
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecFrameStack, VecNormalize

import aces_gym
from aces_gym.agents import Policy, load_agent
from aces_gym.study import run_study
from tests.study.agents import training
from tests.study.support import AGENTS, command, rows_of, write_experiment
from tests.support import ENV, ROOT, SMALL_SCENARIO, make

torch.set_num_threads(1)
RELEASED = Path(__file__).with_name("models-0.1.0")
RICH = {"observation": "memory", "actions": "compact"}
SMALL = {"n_steps": 32, "batch_size": 32, "n_epochs": 1, "seed": 0}
GRAPH = {"observation": "graph", "actions": "compact"}
STEPS = 20


def wrap(name):
    return f"{AGENTS}/training.py:{name}"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    normalized = VecNormalize(aces_gym.make_sb3_env(4, space="box"))
    shared = runpy.run_path(ROOT / "examples/agents/graph_ppo.py")["HostPolicy"]
    listed = {"scenario": ["cage2", SMALL_SCENARIO], "slots": 15}
    graphs = VecNormalize(aces_gym.make_sb3_env(4, observation="graph", **listed))
    models = {
        "shared": MaskablePPO(shared, VecNormalize(aces_gym.make_sb3_env(**listed, **GRAPH), norm_obs=False), **SMALL),
        "flat_graph": PPO("MultiInputPolicy", gym.make(ENV, observation="graph"), **SMALL),
        "normalized_graph": PPO("MultiInputPolicy", graphs, **SMALL),
        "padded": MaskablePPO("MlpPolicy", gym.make(ENV, **listed, **RICH), **SMALL),
        "normalized": PPO("MlpPolicy", normalized, **SMALL),
        "stacked": PPO("MlpPolicy", VecFrameStack(aces_gym.make_sb3_env(4, space="box"), 4), **SMALL),
        "own_mask": MaskablePPO("MlpPolicy", training.own_mask(gym.make(ENV)), **SMALL),
        "masked_space": PPO("MultiInputPolicy", gym.make(ENV, space="masked"), **SMALL),
        "our_mask": MaskablePPO("MlpPolicy", gym.make(ENV, **RICH), **SMALL),
        "timed": PPO("MlpPolicy", training.timed(gym.make(ENV, steps=STEPS, space="box")), **SMALL),
        "sde": PPO("MlpPolicy", training.continuous(gym.make(ENV, space="box")), use_sde=True, **SMALL),
        "recurrent": RecurrentPPO("MlpLstmPolicy", gym.make(ENV), policy_kwargs={"lstm_hidden_size": 8}, **SMALL),
        "ars": ARS("LinearPolicy", gym.make(ENV, steps=8), n_delta=2, zero_policy=False, seed=0),
        "ars_normalized": ARS("LinearPolicy", VecNormalize(aces_gym.make_sb3_env(space="box", steps=8)), n_delta=2),
    }
    for name, model in models.items():
        model.learn(32).save(folder / f"{name}.zip")
    PPO.load(folder / "normalized", env=normalized).save(folder / "saved_again")
    MaskablePPO("MlpPolicy", gym.make(ENV), **SMALL).learn(32).save(folder / "tuned")
    MaskablePPO.load(folder / "tuned", env=training.own_mask(gym.make(ENV))).learn(32).save(folder / "tuned")
    normalized.save(folder / "stats.pkl")
    graphs.save(folder / "graph_stats.pkl")
    shutil.copytree(RELEASED, folder, dirs_exist_ok=True)
    return folder


def own_loop(model, env, seed, prepare=lambda observation: observation):
    """The challenge's actions and the score, with none of the study's code."""
    (observation, _), state, actions = env.reset(seed=seed), None, []
    for _ in range(STEPS):
        masks = {"action_masks": env.get_wrapper_attr("action_masks")()} if isinstance(model, MaskablePPO) else {}
        action, state = model.predict(prepare(observation), state, deterministic=True, **masks)
        actions.append(action.tolist())
        observation, *_ = env.step(action)
    return actions, env.unwrapped.score.total


@pytest.mark.slow
def test_models_that_need_a_statement_score_in_a_study_as_in_their_own_loops(folder):
    entries = """
      - {agent: normalized.zip, label: normalized, normalize: stats.pkl}
      - {agent: stacked.zip, label: stacked, wrap: "agents/training.py:stack"}
      - {agent: shared.zip, label: shared}
      - {agent: own_mask.zip, label: own_mask, wrap: "agents/training.py:own_mask"}
    """
    file = write_experiment(folder, f"episodes: 3\nred: meander\nsteps: {STEPS}\nagent:{entries}")
    assert run_study(file, folder / "out", check=0).ok
    statistics = VecNormalize.load(folder / "stats.pkl", aces_gym.make_sb3_env(space="box"))
    loops = {
        "normalized": (PPO, lambda env: env, statistics.normalize_obs),
        "stacked": (PPO, training.stack, np.asarray),
        "own_mask": (MaskablePPO, training.own_mask, np.asarray),
        "shared": (MaskablePPO, lambda _: gym.make(ENV, red="meander", steps=STEPS, slots=15, **GRAPH), dict),
    }
    names = make().action_names
    for row in rows_of(folder / "out"):
        algorithm, wrapper, prepare = loops[row["agent"]]
        env = wrapper(gym.make(ENV, red="meander", steps=STEPS, space="box"))
        actions, score = own_loop(algorithm.load(folder / row["agent"]), env, row["seed"], prepare)
        played = [names[action] for action in row["actions"]]
        if row["agent"] == "shared":  # whose compact actions don't name the decoy
            played = [re.sub(r"^decoy_\w+", "decoy", name) for name in played]
        assert (played, row["score"]) == ([env.unwrapped.action_names[action] for action in actions], score)
        assert len(set(row["actions"])) > 1
    shown = command("report", folder / "out").stdout
    assert (
        "Agent normalized is played with observation challenge, actions challenge, unmasked, normalize stats" in shown
    )
    assert "masked, deterministic, wrap agents/training.py:own_mask" in (folder / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("name", "algorithm", "keywords", "wrapper", "stated"),
    [
        ("our_mask", MaskablePPO, RICH, None, {}),
        ("masked_space", PPO, {"space": "masked"}, None, {}),
        ("ars", ARS, {}, None, {}),
        ("recurrent", RecurrentPPO, {}, None, {}),
        ("timed", PPO, {"space": "box"}, training.timed, {"wrap": wrap("timed")}),
        ("sde", PPO, {"space": "box"}, training.continuous, {"wrap": wrap("continuous")}),
        ("plain", PPO, {}, None, {}),
        ("masked", MaskablePPO, RICH, None, {"env": RICH}),
    ],
)
def test_other_models_and_the_released_ones_play_as_in_their_own_loops(
    folder, name, algorithm, keywords, wrapper, stated
):
    env = make(red="meander", steps=STEPS)
    policy = Policy(load_agent(str(folder / f"{name}.zip"), **stated), env.game)
    policy.begin([0])
    observation, _ = env.reset(seed=3)
    for _ in range(STEPS):
        observation, *_ = env.step(policy.act(observation[None])[0])
    theirs = gym.make(ENV, red="meander", steps=STEPS, **keywords)
    assert own_loop(algorithm.load(folder / name), (wrapper or (lambda env: env))(theirs), 3)[1] == env.score.total
    assert theirs.unwrapped.truth() == env.truth()


@pytest.mark.parametrize(
    ("name", "stated", "advice"),
    [
        ("normalized", {}, "state 'normalize: FILE'"),
        ("normalized", {"normalize": False}, "trained on other values than bits"),
        ("normalized", {"wrap": "builtins:id"}, "state 'normalize: FILE'"),
        ("saved_again", {}, "state 'normalize: FILE'"),
        ("tuned", {}, "doesn't show which features and mask"),
        ("own_mask", {"wrap": "gymnasium:Wrapper"}, "doesn't show its mask, and wrap gives none"),
        ("ars_normalized", {}, "state 'normalize: FILE'"),
        ("plain", {"normalize": "stats.pkl"}, "stats.pkl is for other observations"),
        ("plain", {"normalize": "plain.zip"}, "not a file that VecNormalize.save wrote"),
        ("normalized_graph", {}, "other values than a graph's; state 'normalize: FILE'"),
        ("padded", {"env": {"slots": 13}}, "it was trained with slots 15"),
        ("stacked", {}, "state them as 'wrap: file.py:function'"),
        ("stacked", {"env": {"observation": "memory"}}, "it was trained with observation challenge"),
        ("own_mask", {}, "doesn't show which features and mask"),
        ("masked", {}, "add 'env: {observation: memory, actions: compact}' to its entry"),
        ("plain", {"wrap": wrap("stack")}, "and wrap gives"),
        ("plain", {"wrap": wrap("Hurt")}, "wrap puts rewards into the observation"),
        ("plain", {"wrap": "gymnasium.wrappers:NormalizeObservation"}, "would start from nothing"),
        ("plain", {"wrap": "builtins:id"}, "wrap must take a Gymnasium env and give one"),
    ],
)
def test_a_model_that_would_play_otherwise_is_refused_with_what_to_state(folder, monkeypatch, name, stated, advice):
    monkeypatch.chdir(folder)
    with pytest.raises(aces_gym.InputError, match=re.escape(advice)):
        Policy(load_agent(f"{name}.zip", **stated), make().game)


@pytest.mark.parametrize(
    ("name", "keywords", "hosts", "stated"),
    [
        ("shared", GRAPH | {"slots": 15}, 9, {}),
        ("shared", GRAPH, 60, {}),
        ("shared", GRAPH | {"slots": 15}, 9, {"wrap": "gymnasium:Wrapper"}),
        ("flat_graph", {"observation": "graph", "slots": 13}, 9, {}),
        ("normalized_graph", {"observation": "graph", "slots": 15}, 9, {"normalize": "graph_stats.pkl"}),
        ("padded", RICH | {"slots": 15}, 9, {}),
    ],
)
def test_a_model_with_slots_plays_another_network_as_in_its_own_loop(
    folder, monkeypatch, name, keywords, hosts, stated
):
    monkeypatch.chdir(folder)
    game = {"scenario": aces_gym.generate_scenario(0, hosts), "red": "meander", "steps": STEPS}
    env, theirs = make(**game), gym.make(ENV, **game, **keywords)
    policy = Policy(load_agent(f"{name}.zip", **stated), env.game)
    policy.begin([0])
    observation, _ = env.reset(seed=3)
    for _ in range(STEPS):
        observation, *_ = env.step(policy.act(observation[None])[0])
    spaces = {"observation_space": theirs.observation_space, "action_space": theirs.action_space}
    model = (PPO if "graph" in name else MaskablePPO).load(name, custom_objects=spaces)
    prepare = pickle.loads(Path(stated["normalize"]).read_bytes()).normalize_obs if "normalize" in stated else copy.copy
    actions, score = own_loop(model, theirs, 3, prepare)
    assert any(actions) and score == env.score.total
    assert theirs.unwrapped.engine.stream_state(0) == env.engine.stream_state(0)
    assert theirs.unwrapped.truth() == env.truth()


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("flat_graph", "13 slots, and this network has 16 hosts. To play more, its policy must share its weights"),
        ("padded", "15 slots, and this network has 16 hosts. Only a graph model"),
        ("our_mask", "must be trained with 'slots'"),
    ],
)
def test_a_model_is_refused_on_a_network_that_is_too_large_for_it(folder, name, advice):
    with pytest.raises(aces_gym.InputError, match=advice):
        Policy(load_agent(str(folder / f"{name}.zip")), make(scenario=aces_gym.generate_scenario(0, 16)).game)


def test_that_refusal_stops_a_run_before_anything_is_written(folder, tmp_path):
    (tmp_path / "study.yaml").write_text(f"agent: {{agent: masked.zip, root: {folder}}}")
    result = command("run", tmp_path / "study.yaml", "--out", tmp_path / "out")
    assert (result.exit_code, (tmp_path / "out").exists()) == (2, False)
    assert "agent masked.zip" in result.stderr and "env: {observation: memory, actions: compact}" in result.stderr


def test_a_wrapped_model_as_an_opponent_leaves_the_users_seeds(folder):
    np.random.seed(5), torch.manual_seed(5)
    env = gym.make("aces_gym/Cage2Red-v0", blue={"agent": folder / "stacked.zip", "wrap": wrap("stack")})
    env.reset(seed=0), env.step(0)
    assert np.random.rand() == np.random.RandomState(5).rand()
    assert torch.rand(()) == torch.rand((), generator=torch.Generator().manual_seed(5))
