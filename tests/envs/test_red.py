"""The envs in which the caller plays red, or both sides."""

import pickle
import subprocess
import sys
from dataclasses import replace

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from pettingzoo.test import parallel_api_test, parallel_seed_test

from aces_gym import EpisodeError, InputError, SimulationError, generate_scenario, parallel_batch, parallel_env
from aces_gym.envs import RED_GRAPH_COLUMNS, Game
from aces_gym.envs.core import row_of
from aces_gym.scenario import CAGE2, Settings
from tests.support import ENGINES, RED_ENV, edited, make

NETWORKS = [generate_scenario(1, 8), CAGE2, generate_scenario(2, 17)]


def valid(masks, rng):
    return (rng.random(masks.shape) * masks).argmax(axis=-1)


def duel(env, seed, steps):
    """Red's observations in a game of valid random moves."""
    rng, (observations, infos) = np.random.default_rng(seed), env.reset(seed=seed)
    for _ in range(steps):
        yield observations["red"], infos["red"]["action_mask"]
        observations, *_, infos = env.step({"blue": 0, "red": valid(infos["red"]["action_mask"], rng)})


@pytest.mark.parametrize("keywords", [{}, {"scenario": NETWORKS, "observation": "graph"}])
def test_the_checks_of_pettingzoo_and_gymnasium_pass(keywords):
    parallel_api_test(parallel_env(steps=30, **keywords))
    parallel_seed_test(lambda: parallel_env(steps=30, **keywords))
    check_env(gym.make(RED_ENV, blue="random", **keywords).unwrapped, skip_render_check=True)


def test_only_the_parallel_env_loads_pettingzoo():
    code = "import sys, aces_gym; aces_gym.parallel_batch(2).reset(); sys.exit('pettingzoo' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_red_s_actions_have_names():
    game = Game(CAGE2)
    assert len(game.red_actions) == 56 and game.red_observation_size == 238
    assert game.red_actions[:5] == ("sleep", "sweep enterprise", "sweep operational", "sweep user", "scan defender")
    assert [game.red_action_index(name) for name in game.red_actions] == list(range(56))
    with pytest.raises(InputError, match="did you mean 'exploit user1'"):
        game.red_action_index("exploit User1")


@pytest.mark.parametrize("slots", [None, 20])
def test_the_projection_loses_nothing_and_the_mask_follows_from_the_observation(slots):
    env = parallel_env(slots=slots, steps=300, red_delay=1)
    observations, masks = map(np.array, zip(*duel(env, 0, 300), strict=True))
    assert np.array_equal(env.game.red_mask(observations), masks)
    views = list(map(env.game.project_red, observations))
    assert np.array_equal(list(map(env.game.red_observation, views)), observations)
    assert views[0].text == "waiting to start; subnet user: known; user0: not scanned, access privileged"
    assert {view.outcome for view in views} == {"none", "succeeded", "failed"}
    for bad in (observations[0][1:], observations[0] * 2, observations[:2], np.ones_like(observations[0])):
        with pytest.raises(InputError):
            env.game.project_red(bad)
    with pytest.raises(InputError, match="other hosts"):
        env.game.red_observation(replace(views[0], hosts={}))


@pytest.mark.parametrize("keywords", [{"slots": 20}, {"observation": "graph", "slots": 15}, {"space": "box"}])
def test_every_form_shows_the_same_game(keywords):
    plain, other, rng = parallel_env(), parallel_env(**keywords), np.random.default_rng(0)
    (seen, infos), (shown, other_infos) = plain.reset(seed=4), other.reset(seed=4)
    for _ in range(100):
        assert shown["red"] in other.observation_space("red")
        assert other.project(shown["red"], "red") == plain.project(seen["red"], "red")
        names = np.array(other.game.red_actions)[other_infos["red"]["action_mask"] == 1]
        assert set(names) == set(np.array(plain.game.red_actions)[infos["red"]["action_mask"] == 1])
        action = valid(other_infos["red"]["action_mask"], rng)
        shown, rewards, *_, other_infos = other.step({"blue": 0, "red": action})
        own = plain.game.red_action_index(other.game.red_actions[action])
        seen, expected, *_, infos = plain.step({"blue": 0, "red": own})
        assert rewards == expected


def test_red_s_graph_does_not_depend_on_the_order_of_hosts():
    rows = []
    for scenario in (CAGE2, edited(lambda draft, _: draft["hosts"].reverse())):
        env = parallel_env(scenario, observation="graph", slots=14)
        env.reset(seed=0)
        for name in ("sweep user", "scan user3"):
            observations, *_ = env.step({"blue": 0, "red": env.game.red_action_index(name)})
        rows.append(observations["red"]["hosts"])
    assert np.array_equal(rows[0][:13], rows[1][12::-1]) and not rows[0][13].any()
    user3 = dict(zip(RED_GRAPH_COLUMNS, rows[0][CAGE2.host_names.index("user3")], strict=True))
    assert [user3[name] for name in ("found_25", "swept", "scan", "last_host", "shell")] == [1, 1, 1, 1, 0]


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("keywords", [{}, {"scenario": NETWORKS, "observation": "graph", "actions": "compact"}])
def test_the_batch_plays_the_parallel_env_s_episodes(keywords, mode):
    keywords = keywords | {"steps": 12, "mixture": {"red_delay": [0, 2]}}
    envs, alone, rng = (
        parallel_batch(3, autoreset_mode=mode, **keywords),
        parallel_env(**keywords),
        np.random.default_rng(0),
    )
    (observations, infos), (seen, info) = envs.reset(seed=[7, 8, 9]), alone.reset(seed=9)
    for _ in range(40):
        for side in ("blue", "red"):
            assert data_equivalence(row_of(observations[side], 2), seen[side])
            assert np.array_equal(infos[side]["action_mask"][2], info[side]["action_mask"])
        actions = {side: valid(infos[side]["action_mask"], rng) for side in infos}
        observations, rewards, _, ended, infos = envs.step(actions)
        if alone.agents:
            seen, reward, _, over, info = alone.step({side: actions[side][2] for side in actions})
            assert [(rewards[side][2], ended[side][2]) for side in over] == [
                (reward[side], over[side]) for side in over
            ]
            assert not over["red"] or infos["red"]["score"]["total"][2] == info["red"]["score"]["total"]
            if mode == "NextStep" or alone.agents:
                continue
        seen, info = alone.reset()
    assert envs.episode(2) == alone.episode and envs.scores[2].tolist() == list(alone.score)


@pytest.mark.parametrize("engine", ENGINES)
def test_before_its_start_red_sleeps_and_can_tell(engine):
    env = parallel_env(red_delay=2, engine=engine)
    observations, infos = env.reset(seed=0)
    for name in ("sweep user", "impact op_server0"):
        assert env.game.project_red(observations["red"]).waiting and infos["red"]["action_mask"].sum() == 1
        observations, rewards, *_, infos = env.step({"blue": 0, "red": env.game.red_action_index(name)})
        assert rewards["red"] == 0 and env.truth().red_action == "sleep"
    assert not env.game.project_red(observations["red"]).waiting and infos["red"]["action_mask"].sum() == 6


@pytest.mark.parametrize("zero_sum", [False, True])
def test_red_s_score_is_the_sum_of_its_rewards(zero_sum):
    env, rng, sums = parallel_env(zero_sum=zero_sum, steps=400), np.random.default_rng(1), np.zeros(2)
    env.reset(seed=1)
    while env.agents:
        _, rewards, *_, infos = env.step({"blue": rng.integers(145), "red": rng.integers(56)})
        sums += rewards["blue"], rewards["red"]
    blue, red = infos["blue"]["score"], infos["red"]["score"]
    assert (
        sums == pytest.approx([blue["total"], red["total"]]) and red["confidentiality"] == -blue["confidentiality"] > 0
    )
    assert (red["total"] == -blue["total"]) == zero_sum and (red["action_cost"] < 0) != zero_sum


@pytest.mark.parametrize("engine", ENGINES)
def test_forks_and_snapshots_go_on_as_the_original(engine):
    env = parallel_env(engine=engine)
    list(duel(env, 2, 20))
    fork, batch, restored = env.fork(), env.fork_batch(2), parallel_env(engine=engine)
    restored.restore(pickle.loads(pickle.dumps(env.snapshot())))
    for name in ("scan user2", "exploit user2", "escalate user2"):
        actions = {"blue": 3, "red": env.game.red_action_index(name)}
        result = env.step(actions)
        assert data_equivalence(result, fork.step(actions)) and data_equivalence(result, restored.step(actions))
        assert np.array_equal(
            batch.step({side: [actions[side]] * 2 for side in actions})[0]["red"][1], result[0]["red"]
        )
    with pytest.raises(InputError, match="side"):
        make(engine=engine).restore(env.snapshot())


def test_a_label_names_the_attacker_and_changes_no_game():
    envs = [parallel_env(red=label, render_mode="ansi") for label in ("mine", "[b]" + "x" * 180 + "/red.zip")]
    assert data_equivalence(*(list(duel(env, 5, 50)) for env in envs))
    assert envs[0].episode.settings == Settings(red="mine") and "x/red.zip, green" in envs[1].render()
    envs[0].reset(seed=0, options={"red": "other", "episode_id": "one"})
    envs[0].terminate()
    assert (envs[0].episode.episode_id, envs[0].episode.settings.red, envs[0].agents) == ("one", "other", [])


def test_a_crash_of_cyborg_ends_only_its_own_game():
    """CybORG can't escalate a foothold, since red never learnt its operating system."""
    envs = parallel_batch(2, edited(lambda draft, _: draft["red"]["foothold"].update(user="guest")), engine="cyborg")
    envs.reset(seed=0)
    with pytest.raises(SimulationError, match=r"in sub-env 1, .* red \(player\) plays 'escalate user0'") as crash:
        envs.step({"blue": [0, 0], "red": list(map(envs.game.red_action_index, ["sweep user", "escalate user0"]))})
    observations, _, _, ended, infos = crash.value.result
    assert list(crash.value.crashes) == [1] and ended["red"].tolist() == [False, True] and "score" not in infos["red"]
    assert [envs.game.project_red(row).last_action for row in observations["red"]] == ["sweep user", "sleep"]
    assert envs.step({"blue": [0, 0], "red": [0, 0]})[4]["red"]["action_mask"].sum(axis=1).tolist() == [14, 6]


def test_red_s_envs_are_drawn_like_blue_s():
    envs = gym.make(RED_ENV, render_mode="rgb_array", red="x" * 200), make(render_mode="rgb_array")
    for env in envs:
        env.reset(seed=0)
    before = envs[0].render()
    envs[0].step(3)
    assert before.shape == envs[1].render().shape and not np.array_equal(before, envs[0].render())


def test_bad_input_is_refused_by_name():
    env, envs = parallel_env(), parallel_batch(2)
    with pytest.raises(EpisodeError):
        env.step({"blue": 0, "red": 0})
    env.reset(), envs.reset()
    for call, cause in [
        (lambda: env.step({"blue": 0}), "the keys 'blue' and 'red'"),
        (lambda: env.step({"blue": 0, "red": 56}), "from 0 to 55"),
        (lambda: envs.step({"blue": [0, 0], "red": [0, -1]}), "from 0 to 55"),
        (lambda: envs.step([0, 0]), "the keys"),
        (lambda: env.reset(options={"red": "meander"}), "only a label"),
        (lambda: parallel_env(red="b_line"), "only a label"),
        (lambda: parallel_env(red="two\nlines"), "one line"),
        (lambda: parallel_env(mixture={"red": ["a", "b"]}), "can't draw it"),
        (lambda: parallel_batch(2, zero_sun=True), "did you mean 'zero_sum'"),
        (lambda: parallel_env(zero_sum="no"), "True or False"),
        (lambda: gym.make(RED_ENV, blue="gardian"), "did you mean 'guardian'"),
    ]:
        with pytest.raises(InputError, match=cause):
            call()
