"""What other libraries expect: flat infos, the masked space, a state, and SB3's `set_attr`."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from pettingzoo.test import parallel_api_test
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback

import aces_gym
from aces_gym import InputError
from aces_gym.scenario import Settings
from tests.support import ENV, RED_ENV, make, random_actions

FLAT = {"action_mask", "score", "confidentiality", "availability", "action_cost"}


@pytest.mark.parametrize(("name", "keys"), [(ENV, FLAT), (RED_ENV, FLAT | {"succeeded"})])
def test_flat_infos_have_the_same_numbers_at_a_reset_and_at_each_step(name, keys):
    env, rng = gym.make(name, info="flat", steps=12).unwrapped, np.random.default_rng(0)
    info, total = env.reset(seed=1)[1], 0
    for _ in range(12):
        assert info.keys() == keys
        assert (info["action_mask"].dtype, info["action_mask"].tolist()) == (np.int8, env.action_masks().tolist())
        _, reward, *_, info = env.step(rng.choice(np.flatnonzero(info["action_mask"])))
        total += reward
        assert info["score"] == pytest.approx(total)
        assert [info[part] for part in ("score", "confidentiality", "availability", "action_cost")] == list(env.score)
    assert info.keys() == keys


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_batch_has_the_flat_infos_and_masked_observations_of_its_single_envs(mode):
    keywords = {"info": "flat", "space": "masked", "steps": 4}
    ours = gym.make_vec(ENV, 3, autoreset_mode=mode, **keywords)
    theirs = gym.make_vec(ENV, 3, "sync", vector_kwargs={"autoreset_mode": mode}, **keywords)
    assert data_equivalence(ours.reset(seed=2), theirs.reset(seed=2), exact=True)
    for action in random_actions(10):
        assert data_equivalence(ours.step([action] * 3), theirs.step([action] * 3), exact=True)


def test_the_masked_space_holds_the_box_observation_and_the_mask():
    masked, box = (aces_gym.parallel_env(space=space, observation="memory", steps=9) for space in ("masked", "box"))
    seen, (plain, infos) = masked.reset(seed=0)[0], box.reset(seed=0)
    while box.agents:
        for side in box.agents:
            assert masked.observation_space(side).contains(seen[side])
            assert data_equivalence(seen[side], {"observation": plain[side], "action_mask": infos[side]["action_mask"]})
            assert masked.project(seen[side], side) == box.project(plain[side], side)
        actions = {side: box.action_space(side).sample(infos[side]["action_mask"]) for side in box.agents}
        seen, (plain, *_, infos) = masked.step(actions)[0], box.step(actions)
    parallel_api_test(aces_gym.parallel_env(space="masked", info="flat", steps=5), num_cycles=12)
    check_env(make(space="masked", info="flat"), skip_render_check=True)
    with pytest.raises(InputError, match="needs a flat observation"):
        make(space="masked", observation="graph")


@pytest.mark.parametrize("scenario", ["cage2", ["cage2", "suite:test/3"]])
def test_the_state_has_what_blue_cannot_see(scenario):
    env, batch = aces_gym.parallel_env(scenario, steps=8), aces_gym.parallel_batch(2, scenario, steps=8, info="flat")
    env.reset(seed=5), batch.reset(seed=[4, 5])
    foothold, width = env.game.scenario.red.foothold.host, env.slots or 13
    hosts = env.game.scenario.host_names
    privileged = env.state()[-1 - 4 * width :][:width]
    assert np.flatnonzero(privileged).tolist() == [hosts.index(foothold)]
    for step in range(1, 9):
        seen = env.step({"blue": 0, "red": 1})[0]
        infos = batch.step({"blue": [0, 0], "red": [1, 1]})[-1]
        assert env.state_space.contains(state := env.state()) and batch.single_state_space == env.state_space
        assert np.array_equal(state, batch.state()[1]) and state[-1] == step / 8
        assert np.array_equal(state[: len(seen["blue"]) + len(seen["red"])], [*seen["blue"], *seen["red"]])
        assert (infos["blue"].keys(), infos["red"].keys()) == (FLAT, FLAT | {"succeeded"})


def episodes_of(env, count):
    """The settings, seed and score of sub-env 1's next episodes."""
    found = []
    while len(found) < count:
        episode = env.get_attr("episode")[1]
        if (step := env.step(np.full(env.num_envs, 133)))[2][1]:
            found.append((episode, step[3][1]["score"]["total"]))
    return found


@pytest.mark.parametrize(
    ("name", "value", "changed"),
    [
        ("red", "meander", {"red": "meander"}),
        ("red", "pathfinder", {"red": "pathfinder"}),
        ("steps", 14, {"steps": 14}),
        ("rules", "leaderboard", {"rules": "leaderboard"}),
        ("mixture", {"red": ["random"], "red_delay": [2]}, {"red": "random", "red_delay": 2}),
    ],
)
def test_set_attr_holds_from_a_sub_envs_next_episode(name, value, changed):
    env = aces_gym.make_sb3_env(3, seed=0, steps=10, mixture={"red": ["b_line"]})
    env.reset(), env.step(np.full(3, 133))
    env.set_attr(name, value, indices=[1, 2])
    for number, (episode, score) in enumerate(episodes_of(env, 3)):
        plain = make(**{"steps": 10} | (changed if number else {}))
        plain.reset(seed=episode.seed)
        for _ in range(episode.settings.steps):
            plain.step(133)
        assert (episode.settings, episode.sequence_number, score) == (plain.episode.settings, number, plain.score.total)
    assert env.get_attr("episode")[0].settings == Settings(steps=10)


def test_a_callback_changes_the_opponent_during_learn():
    class Harder(BaseCallback):
        def _on_step(self):
            self.training_env.set_attr("blue", "react-restore")
            return True

    env = aces_gym.make_sb3_env(2, steps=5, blue="sleep", info="flat")
    PPO("MlpPolicy", env, n_steps=10, batch_size=20, n_epochs=1).learn(20, callback=Harder())
    assert env.batch.defender_of(0) == "react-restore"
    assert env.reset_infos[0].keys() == FLAT | {"succeeded"}


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("red", "meandr", "did you mean 'meander'"),
        ("stepz", 3, "did you mean 'steps'"),
        ("mixture", [1], "maps settings"),
    ],
)
def test_a_bad_attribute_is_refused_at_once(name, value, cause):
    with pytest.raises(InputError, match=cause):
        aces_gym.make_sb3_env(2).set_attr(name, value)


def test_a_set_value_outlasts_a_mixture_that_does_not_name_it_and_gives_way_to_a_reset_option():
    env = aces_gym.make_sb3_env(2)
    env.set_attr("red", "meander")
    env.set_attr("mixture", {"red_delay": [2]})
    env.reset()
    assert env.get_attr("episode")[1].settings == Settings(red="meander", red_delay=2)
    env.set_options({"red": "sleep"})
    env.reset()
    assert env.get_attr("episode")[1].settings == Settings(red="sleep", red_delay=2)


def test_a_model_that_is_saved_anew_is_loaded_anew(tmp_path):
    env, path, costs = aces_gym.make_sb3_env(1, blue="sleep", zero_sum=True), tmp_path / "latest.zip", []
    model = PPO("MlpPolicy", make())
    for action in (0, 140, 0):  # sleep, a restore, and sleep
        model.policy.action_net.bias.data.zero_()[action] = 100
        model.save(path)
        for _ in range(2):
            env.set_attr("blue", str(path))
        env.reset()
        costs.append(env.step(np.zeros(1, int))[1].item())
    assert (costs, env.batch.defender_of(0)) == ([0, 1, 0], f"{path} #3")
