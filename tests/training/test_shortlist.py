import pickle
from importlib.resources import files

import gymnasium as gym
import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env, data_equivalence
from sb3_contrib import MaskablePPO

import aces_gym
from aces_gym.agents import load_agent
from aces_gym.agents.choosing import each
from aces_gym.envs import Memory, RedMemory
from aces_gym.learn import load_model
from tests.support import RED_ENV, make, make_vec

NETWORKS = ["suite:test/0", "suite:test/1", "cage2"]


def test_a_policy_plays_on_the_envs_shortlist_as_its_agent_does_on_plain_bits():
    policy = load_model(files("aces_gym.agents.builtin") / "sentinel.safetensors").double()
    listed, plain = (
        make_vec(8, scenario="suite:test/3", red="meander", observation=one) for one in ("shortlist", "challenge")
    )
    agent = load_agent("sentinel").build(plain.game, [np.random.default_rng(0)] * 8)
    observations, bits = listed.reset(seed=4)[0], plain.reset(seed=4)[0]
    for _ in range(100):
        logits, _ = policy(
            each(lambda part: torch.tensor(part).double(), observations), torch.tensor(listed.action_masks())
        )
        choices, actions = logits.detach().numpy().round(8).argmax(1), agent.act_batch(bits)
        assert listed.action_names_of(2)[choices[2]].split()[1:] == plain.game.actions[actions[2]].split()[1:]
        observations, bits = listed.step(choices)[0], plain.step(actions)[0]
    assert listed.scores.tolist() == plain.scores.tolist()
    assert listed.scores[:, 3].any()


@pytest.mark.parametrize("name", ["aces_gym/Cage2-v0", RED_ENV])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_each_game_of_a_batch_has_the_single_envs_list(name, mode):
    keywords = {"scenario": NETWORKS, "observation": "shortlist", "steps": 9}
    batch = gym.make_vec(name, 3, autoreset_mode=mode, **keywords)
    singles = gym.vector.SyncVectorEnv([lambda: gym.make(name, **keywords).unwrapped] * 3, autoreset_mode=mode)
    assert data_equivalence(batch.reset(seed=2)[0], singles.reset(seed=2)[0], exact=True)
    rng = np.random.default_rng(0)
    for step in range(40):
        if step == 4:  # so that the episodes are out of step
            for envs in (batch, singles):
                envs.reset(options={"reset_mask": np.array([False, True, False])})
            batch = pickle.loads(pickle.dumps(batch.fork()))
        masks = batch.action_masks()
        assert masks.tolist() == np.array(singles.call("action_masks")).tolist()
        choices = (rng.random(masks.shape) + 0.5 * masks).argmax(1)
        ours = batch.step(choices)[:4]
        assert data_equivalence(ours, singles.step(choices)[:4], exact=True)
        assert ours[0] in batch.observation_space


@pytest.mark.parametrize(("name", "kind"), [("aces_gym/Cage2-v0", Memory), (RED_ENV, RedMemory)])
def test_a_memory_makes_the_same_list(name, kind):
    listed, plain = gym.make_vec(name, 2, observation="shortlist"), gym.make_vec(name, 2)
    observations, bits = listed.reset(seed=1)[0], plain.reset(seed=1)[0]
    memory, rng = kind(plain.game, 2, "shortlist"), np.random.default_rng(0)
    for _ in range(40):
        assert data_equivalence(memory.observe(bits), observations, exact=True)
        choices = (rng.random(memory.masks().shape) * memory.masks()).argmax(1)
        observations, bits = listed.step(choices)[0], plain.step(actions := memory.translate(choices))[0]
        memory.record(actions, bits)
    with pytest.raises(aces_gym.InputError, match="what translate last gave"):
        memory.record((actions == 0).astype(int), bits)


def test_it_passes_gymnasiums_check_and_refuses_what_it_cannot_give():
    env = make(observation="shortlist")
    check_env(env, skip_render_check=True)
    with pytest.raises(aces_gym.InputError, match="action_names"):
        env.project(env.reset()[0])
    with pytest.raises(aces_gym.InputError, match="needs a flat observation"):
        make(observation="shortlist", space="masked")


def test_an_sb3_model_trains_on_it_and_plays_a_larger_network(tmp_path):
    envs = aces_gym.make_sb3_env(2, 0, scenario=["cage2"], observation="shortlist", steps=16)
    model = MaskablePPO("MultiInputPolicy", envs, n_steps=16, batch_size=32, n_epochs=1, seed=0).learn(32)
    model.save(tmp_path / "model.zip")
    large = aces_gym.generate_scenario(1, hosts=30)
    listed, plain = make(scenario=large, observation="shortlist"), make(scenario=large)
    factory = load_agent(str(tmp_path / "model.zip"))
    factory.check(plain.game)
    agent = factory.build(plain.game, [np.random.default_rng(0)])
    observation, bits = listed.reset(seed=3)[0], plain.reset(seed=3)[0]
    for _ in range(30):
        observation = listed.step(
            model.predict(observation, deterministic=True, action_masks=listed.action_masks())[0]
        )[0]
        bits = plain.step(agent.act_batch(bits[None])[0])[0]
        assert listed.truth() == plain.truth()


def test_a_wrapper_in_a_study_sees_the_names_of_the_hosts_on_the_list(tmp_path):
    envs = aces_gym.make_sb3_env(1, observation="shortlist")
    MaskablePPO("MultiInputPolicy", envs).save(tmp_path / "model.zip")
    plain, listed = make(), make(observation="shortlist")
    factory = load_agent(str(tmp_path / "model.zip"), wrap=lambda env: env)
    (agent := factory.build(plain.game, np.random.default_rng(0))).act(plain.reset(seed=3)[0])
    listed.reset(seed=3)
    assert agent.env.action_names == listed.action_names and "analyse enterprise0" in listed.action_names
