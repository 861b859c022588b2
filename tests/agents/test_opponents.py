"""Agents that an env runs: attackers in blue's envs, and defenders in red's."""

import copy
import importlib.util
import pickle
import random
import sys
import threading
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
import torch

from aces_gym import InputError, generate_scenario, parallel_env
from aces_gym.agents import AgentError, Policy, load_agent
from aces_gym.envs import Game
from aces_gym.scenario import CAGE2
from tests.support import ENV, RED_ENV, make, make_vec, play, random_actions


class Wanderer:
    """It has a state and draws in every step, so any slip shows."""

    def __init__(self, game, rng, stride=1):
        self.game, self.rng, self.stride, self.seen = game, rng, stride, 0

    def act(self, observation):
        self.seen += self.stride * int(observation.sum())
        valid = np.flatnonzero(self.game.red_mask(observation))
        return valid[(self.seen + self.rng.integers(100)) % len(valid)]


class Wanderers:
    built = 0

    def __init__(self, game, rngs):
        Wanderers.built += 1
        self.each = [Wanderer(game, rng) for rng in rngs]

    def act_batch(self, observations):
        return [one.act(row) for one, row in zip(self.each, observations, strict=True)]


def moves(env, steps):
    return [(env.step(0)[1], env.truth().red_action) for _ in range(steps)]


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        (ENV, {"red": Wanderers}),
        (ENV, {"mixture": {"red": ["b_line", Wanderer, Wanderers, "random"]}}),
        (ENV, {"mixture": {"red": {"random": 2, "meander": 1}}, "scenario": [CAGE2, generate_scenario(1, 9)]}),
        (ENV, {"red": "pathfinder", "scenario": [CAGE2, generate_scenario(1, 9), generate_scenario(2, 22)]}),
        (RED_ENV, {"blue": "random", "zero_sum": True}),
        (RED_ENV, {"mixture": {"blue": ["guardian", "random", "sleep"], "red_delay": [0, 2]}}),
        (RED_ENV, {"blue": "react-restore", "scenario": [CAGE2, generate_scenario(1, 9)]}),
    ],
)
def test_each_episode_of_a_batch_is_the_single_env_s(name, keywords):
    envs, rng = gym.make_vec(name, 4, steps=15, **keywords), np.random.default_rng(0)
    singles = gym.make_vec(name, 4, steps=15, vectorization_mode="sync", **keywords)
    envs.reset(seed=3), singles.reset(seed=3)
    for step in range(70):
        if step in (5, 9):  # from then on, the episodes are out of step
            for each in (envs, singles):
                each.reset(options={"reset_mask": np.arange(4) == step % 3})
        masks = envs.action_masks()
        assert np.array_equal(masks, singles.call("action_masks"))
        actions = (rng.random(masks.shape) * masks).argmax(axis=1)
        for ours, theirs in zip(envs.step(actions)[:4], singles.step(actions)[:4], strict=True):
            assert np.array_equal(ours, theirs)
        assert tuple(map(envs.truth, range(4))) == singles.call("truth")
    assert tuple(map(envs.episode, range(4))) == singles.call("episode")


def test_an_opponent_plays_the_two_player_game_and_takes_nothing_from_its_stream():
    env, both = make(red=Wanderer), parallel_env(red="Wanderer")
    env.reset(seed=6), both.reset(seed=6)
    for action in random_actions(100):
        observation, reward, *_ = env.step(action)
        seen, rewards, *_ = both.step({"blue": action, "red": both.game.red_action_index(env.truth().red_action)})
        assert np.array_equal(observation, seen["blue"]) and reward == rewards["blue"]
    assert env.episode == both.episode and env.score.confidentiality < 0


def test_a_defender_in_the_red_env_plays_as_in_the_parallel_env():
    env, both, rng = gym.make(RED_ENV, blue="guardian").unwrapped, parallel_env(), np.random.default_rng(0)
    guardian = Policy(load_agent("guardian"), both.game)
    guardian.begin([0]), env.reset(seed=2)
    seen, _ = both.reset(seed=2)
    while both.agents:
        action = rng.choice(np.flatnonzero(env.action_masks()))
        observation, reward, *_, info = env.step(action)
        seen, rewards, *_, infos = both.step({"blue": guardian.act(seen["blue"][None])[0], "red": action})
        assert np.array_equal(observation, seen["red"]) and reward == rewards["red"]
    assert info["score"] == infos["red"]["score"] == env.score._asdict() and both.score.action_cost < 0
    assert env.project(observation) == both.project(observation, "red") and env.action_names == env.game.red_actions


def test_a_mixture_draws_defenders_and_the_episode_is_the_plain_env_s():
    envs = gym.make_vec(RED_ENV, 200, mixture={"blue": {"random": 3, "guardian": 1}})
    envs.reset(seed=0)
    drawn = list(map(envs.defender_of, range(200)))
    assert 130 < drawn.count("random") < 170
    for seed in map(drawn.index, ("random", "guardian")):
        plain, fork = gym.make(RED_ENV, blue=drawn[seed]).unwrapped, envs.fork(indices=[seed])
        plain.reset(seed=seed)
        for _ in range(20):
            plain.step(0), fork.step([0])
        assert (plain.truth(), plain.defender) == (fork.truth(0), fork.defender_of(0))
    with pytest.raises(InputError, match="either as a keyword or in the mixture"):
        gym.make(RED_ENV, blue="sleep", mixture={"blue": ["random"]})


def test_one_batch_agent_plays_all_episodes_that_begin_together():
    envs, Wanderers.built = make_vec(8, red=Wanderers, steps=3), 0
    envs.reset(seed=0)
    for _ in range(11):
        envs.step([0] * 8)
    assert Wanderers.built == 3


@pytest.mark.parametrize("red", [Wanderer, Wanderers, f"{Path(__file__)}:Wanderer"])
def test_a_fork_copies_the_attacker(red):
    env = make(red=red)
    env.reset(seed=1), moves(env, 10)
    fresh, other = env.fork(seed=8), env.fork(seed=9)
    batch, same_batch = env.fork_batch(2, seed=8), env.fork_batch(2)
    copies = [env.fork(), copy.deepcopy(env), *([pickle.loads(pickle.dumps(env))] if isinstance(red, str) else [])]
    expected = moves(env, 10)
    assert all(moves(one, 10) == expected for one in copies)
    assert [(same_batch.step([0, 0])[1][1], same_batch.truth(1).red_action) for _ in range(10)] == expected
    drawn = moves(other, 10)
    assert [(batch.step([0, 0])[1][1], batch.truth(1).red_action) for _ in range(10)] == drawn
    assert expected != moves(fresh, 10) != drawn
    assert moves(other.fork(), 10) == moves(other, 10)


def test_an_entry_gives_arguments_and_a_label_and_a_reset_can_switch_attackers():
    env, plain = make(red={"agent": Wanderer, "args": {"stride": 2}, "label": "far"}), make(red=Wanderer)
    env.reset(seed=0), plain.reset(seed=0)
    first = moves(env, 20)
    assert env.episode.settings.red == "far" and first != moves(plain, 20)
    env.reset(seed=0, options={"red": "b_line"}), (plain := make()).reset(seed=0)
    assert play(env, [0] * 20) == play(plain, [0] * 20)
    env.reset(seed=0, options={"red": "far"})
    assert moves(env, 20) == first


def test_a_broken_opponent_is_named_and_leaves_the_step_unplayed():
    class Flaky(Wanderer):
        failures = 0

        def act(self, observation):
            action, Flaky.failures = super().act(observation), Flaky.failures - 1
            return 56 if Flaky.failures >= 0 else action

    env, twin = make(red=Flaky), make(red=Wanderer)
    env.reset(seed=0), twin.reset(seed=0)
    assert moves(env, 5) == moves(twin, 5)
    Flaky.failures = 1
    with pytest.raises(AgentError, match=r"red \(Flaky\): invalid action: .* 0 to 55"):
        env.step(0)
    assert moves(env, 10) == moves(twin, 10)


class Learner:
    """Restores one more host in each episode."""

    def __init__(self):
        self.episodes = self.steps = 0

    def get_action(self, observation, action_space):
        self.steps += 1
        return 132 + random.randrange(13) if self.steps <= self.episodes else 0

    def end_episode(self):
        self.episodes, self.steps = self.episodes + 1, 0


def restores(env, steps=5):
    return sum(env.step(np.zeros(env.action_space.shape, int))[1] for _ in range(steps))


def test_a_challenge_agent_is_built_once_for_each_sub_env_and_told_of_each_end():
    envs = gym.make_vec(RED_ENV, 3, blue=Learner, steps=5, zero_sum=True, autoreset_mode="SameStep")
    envs.reset(seed=0)
    assert [restores(envs).tolist() for _ in range(3)] == [[0] * 3, [1] * 3, [2] * 3]
    envs.step([0] * 3), envs.reset(seed=0, options={"reset_mask": np.array([True, False, False])})
    assert restores(envs, 4).tolist() == [4, 2, 2]


def test_a_copy_of_an_env_has_what_its_opponent_has_learnt():
    env = gym.make(RED_ENV, blue=f"{Path(__file__)}:Learner", steps=5, zero_sum=True).unwrapped
    for seed in range(3):
        env.reset(seed=seed), restores(env)
    env.reset(seed=3), env.step(0)
    copies = [env, env.fork(), env.fork(seed=1), copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    assert [(restores(one, 4), one.reset() and restores(one)) for one in copies] == [(2, 4)] * 5


def test_an_opponent_that_cannot_be_copied_plays_and_a_fork_says_so():
    locked = type(
        "Locked", (Learner,), {"__init__": lambda self: vars(self).update(vars(Learner()), lock=threading.Lock())}
    )
    env = gym.make(RED_ENV, blue=locked).unwrapped
    env.reset(seed=0), env.step(0)
    with pytest.raises(InputError, match="Locked is built once, and can't be copied"):
        env.fork()


HELPED = """
import random, numpy as np, torch
import config
from . import config as relative
random.seed(0), np.random.seed(0), torch.manual_seed(0)

class Helped:
    def __init__(self, game, rng): ...
    def act(self, observation):
        import late.plan
        random.random(), np.random.normal(), torch.rand(())
        assert config.ACTION == relative.ACTION == late.plan.ACTION
        return config.ACTION
"""


def helped(folder, action):
    (folder / "late").mkdir(parents=True)
    for name in ("config.py", "late/plan.py"):
        (folder / name).write_text(f"ACTION = {action}")
    (folder / "agent.py").write_text(HELPED)
    return {"agent": f"{folder}/agent.py:Helped", "label": folder.name}


def test_opponents_have_the_modules_beside_their_files_and_the_user_keeps_their_own(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "config", own := type(sys)("config"))
    own.__spec__, path = importlib.util.spec_from_file_location("config", tmp_path / "config.py"), list(sys.path)
    envs = make_vec(16, mixture={"red": [helped(tmp_path / "a", 1), helped(tmp_path / "b", 2)]})
    envs.reset(seed=0), envs.step([0] * 16), envs.step([0] * 16)
    played = {(envs.episode(game).settings.red, envs.truth(game).red_action) for game in range(16)}
    assert played == {("a", envs.game.red_actions[1]), ("b", envs.game.red_actions[2])}
    assert (sys.modules["config"], "late" in sys.modules, sys.path) == (own, False, path)


def test_an_opponent_leaves_the_users_generators_as_they_were(tmp_path):
    def draws(between):
        random.seed(5), np.random.seed(5), torch.manual_seed(5), np.random.normal()  # which leaves a spare number
        between()
        return random.random(), np.random.normal(), np.random.normal(), float(torch.rand(()))

    def play_a_step():
        env = make(red=helped(tmp_path / "a", 1))
        env.reset(seed=0), env.step(0)

    assert draws(play_a_step) == draws(int)


def test_red_s_random_takes_every_valid_action_and_no_other():
    game, policy = Game(CAGE2), Policy(load_agent("random", side="red"), Game(CAGE2), "red")
    first = parallel_env().reset(seed=0)[0]["red"]
    policy.begin(range(100))
    assert set(policy.act(np.tile(first, (100, 1)))) == set(np.flatnonzero(game.red_mask(first)))


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"red": "b-line"}, "did you mean 'b_line'"),
        ({"red": "guardian"}, "red can't be 'guardian'"),
        ({"red": "attacker.py"}, "names no class"),
        ({"red": dict}, "has no method act"),
        ({"red": {"agent": "random", "lable": "x"}}, "did you mean 'label'"),
        ({"red": {"agent": "random", "label": "meander"}}, "two attackers have the label"),
        ({"red": "random", "mixture": {"red": ["random"]}}, "drawn by the mixture"),
        ({"mixture": {"red": ["random", "meandr"]}}, "did you mean 'meander'"),
    ],
)
def test_a_bad_attacker_is_refused(keywords, cause):
    with pytest.raises(InputError, match=cause):
        make(**keywords)


def test_an_agent_of_the_other_side_is_refused():
    with pytest.raises(InputError, match="guardian does not play red"):
        load_agent("guardian", side="red")


def test_an_opponent_that_adds_a_folder_with_one_of_the_users_module_names_is_refused(tmp_path, monkeypatch):
    for name in ("mine", "theirs"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "clashing_helper.py").write_text(f"OWNER = {name!r}")
    (tmp_path / "red.py").write_text(
        f"import sys\nsys.path.insert(0, {str(tmp_path / 'theirs')!r})\nimport clashing_helper\n"
        "class Red:\n    def __init__(self, game, rng): ...\n    def act(self, observation): return 0\n"
    )
    monkeypatch.syspath_prepend(tmp_path / "mine")
    importlib.import_module("clashing_helper")
    with pytest.raises(InputError, match="a module clashing_helper"):
        make(red=f"{tmp_path}/red.py:Red")
    assert sys.modules.pop("clashing_helper").OWNER == "mine"
