import copy
import json
import pickle
import re
import subprocess
import sys
from dataclasses import asdict

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env, data_equivalence
from pettingzoo.test import parallel_api_test, parallel_seed_test

import aces_gym
from aces_gym import EpisodeError, InputError, cage4
from aces_gym.engines.seeds import episode_seed
from tests.cage4.support import AGENTS, named, play, random_actions, row, started

ENV = "aces_gym/Cage4-v0"
FORMS = [
    {},
    {"pad": True, "space": "box", "info": "flat"},
    {"space": "masked"},
    {"observation": "hosts"},
    {"observation": "hosts", "pad": True, "space": "box"},
]
forms = pytest.mark.parametrize("form", FORMS, ids=lambda form: "-".join(map(str, form.values())) or "default")


@forms
def test_pettingzoos_checks_pass(form):
    parallel_api_test(cage4.parallel_env(steps=20, **form), num_cycles=30)
    parallel_seed_test(lambda: cage4.parallel_env(steps=20, **form))


@forms
def test_gymnasiums_check_passes(form):
    check_env(gym.make(ENV, steps=20, **form).unwrapped, skip_render_check=bool(form))


@forms
def test_observations_and_states_lie_in_their_spaces(form):
    env = started(steps=60, **form)
    for observations, *_ in play(env, 59):
        assert all(observations[agent] in env.observation_space(agent) for agent in AGENTS)
    assert env.state() in env.state_space
    assert env.project(observations[AGENTS[0]], AGENTS[0]).phase == "mission_b"


def test_the_spaces_are_the_challenges():
    for pad, numbers, actions in ((False, 92, 82), (True, 210, 242)):
        env = cage4.parallel_env(pad=pad)
        assert [env.observation_space(agent).shape[0] for agent in AGENTS] == [numbers] * 4 + [210]
        assert [env.action_space(agent).n for agent in AGENTS] == [actions] * 4 + [242]
    assert gym.make(ENV).spec.max_episode_steps == 499


@forms
def test_each_game_of_a_batch_is_the_single_envs_also_after_restarts(form):
    envs, rng = cage4.parallel_batch(3, steps=25, **form), np.random.default_rng(0)
    singles = [cage4.parallel_env(steps=25, **form) for _ in range(3)]
    first = envs.reset(seed=7)[0]
    for index, env in enumerate(singles):
        assert data_equivalence(row(first, index), env.reset(seed=7 + index)[0])
    for _ in range(60):
        actions, messages = random_actions(envs, rng, 3), {AGENTS[1]: rng.integers(2, size=(3, 8))}
        observations, rewards, _, truncated, infos = envs.step(actions, messages)
        for index, env in enumerate(singles):
            if env.agents:
                own, paid, _, ended, told = env.step(row(actions, index), row(messages, index))
            else:
                (own, told), paid, ended = env.reset(), dict.fromkeys(AGENTS, 0), dict.fromkeys(AGENTS, False)
            assert data_equivalence(row(observations, index), own, exact=True)
            assert (row(rewards, index), row(truncated, index)) == (paid, ended)
            assert all((infos[agent]["action_mask"][index] == told[agent]["action_mask"]).all() for agent in AGENTS)
            assert (envs.episode(index), tuple(envs.scores[index])) == (env.episode, env.score)
    assert [envs.truth(index) for index in range(3)] == [env.truth() for env in singles]
    assert (envs.state() == [env.state() for env in singles]).all()


@forms
def test_the_team_plays_the_agents_game(form):
    team, agents = gym.make(ENV, **form).unwrapped, started(2, **form)
    team.reset(seed=2)
    team.action_space.seed(0)
    for _ in range(60):
        action = team.action_space.sample()
        observation, reward, *_ = team.step(action)
        observations, rewards, *_ = agents.step(dict(zip(AGENTS, action, strict=True)))
        assert data_equivalence(team.split(observation), observations, exact=True)
        assert reward == rewards[AGENTS[0]]
    assert team.project(observation) == {agent: agents.project(observations[agent], agent) for agent in AGENTS}
    assert (team.action_masks() == np.concatenate(list(agents.action_masks().values()))).all()


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("form", [{}, {"observation": "hosts", "info": "flat"}], ids=["default", "hosts-flat"])
def test_the_native_batch_is_gymnasiums_own(mode, form):
    native = gym.make_vec(ENV, 3, steps=12, autoreset_mode=mode, **form)
    plain = gym.make_vec(ENV, 3, "sync", {"autoreset_mode": mode}, steps=12, **form)
    assert data_equivalence(native.reset(seed=1)[0], plain.reset(seed=1)[0])
    native.action_space.seed(0)
    for _ in range(30):
        actions = native.action_space.sample()
        ours, theirs = native.step(actions), plain.step(actions)
        assert ours[0] in native.observation_space
        assert data_equivalence(ours[:4], theirs[:4])
        for name in theirs[4].keys() - {"aces", "_aces"}:
            assert data_equivalence(ours[4][name], theirs[4][name]), name


def test_a_parallel_batch_restarts_in_the_same_step_or_waits():
    at_once, waiting = (cage4.parallel_batch(2, steps=3, autoreset_mode=mode) for mode in ("SameStep", "Disabled"))
    actions = random_actions(at_once, np.random.default_rng(0), 2)
    for envs in (at_once, waiting):
        envs.reset(seed=0), envs.step(actions)
    (first, *_, infos), (last, *_, told) = at_once.step(actions), waiting.step(actions)
    assert (infos[AGENTS[0]]["final_obs"][1] == last[AGENTS[0]][1]).all()
    assert (infos[AGENTS[0]]["final_info"]["score"]["total"] == told[AGENTS[0]]["score"]["total"]).all()
    with pytest.raises(EpisodeError, match="reset_mask"):
        waiting.step(actions)
    waiting.reset(options={"reset_mask": np.array([True, False])})
    assert waiting.steps_taken.tolist() == [0, 2]
    observations, told = waiting.reset(options={"reset_mask": np.array([False, True])})
    assert data_equivalence(observations, first)
    assert (infos[AGENTS[4]]["action_mask"] == told[AGENTS[4]]["action_mask"]).all()


def test_threads_change_nothing():
    results = []
    for threads in (1, 3):
        envs, rng = cage4.parallel_batch(200, steps=20, observation="hosts", threads=threads), np.random.default_rng(0)
        envs.reset(seed=0)
        results.append([envs.step(random_actions(envs, rng, 200))[:2] for _ in range(25)] + [envs.state()])
    assert data_equivalence(*results, exact=True)


def test_an_episode_does_not_depend_on_the_one_before():
    used = started(9, red="discovery", steps=300, observation="hosts")
    play(used, 290)
    used.reset(seed=1, options={"red": "finite_state", "steps": 200})
    fresh = started(1, steps=200, observation="hosts")
    assert data_equivalence(play(used, 199), play(fresh, 199), exact=True)
    assert (used.state() == fresh.state()).all()


def test_episodes_have_an_identity():
    env = cage4.parallel_env(steps=3)
    first = env.reset(seed=2**70)[1][AGENTS[0]]["aces"]
    assert (first["seed"], first["control"], first["sequence_number"]) == (str(2**70), "initialize", 0)
    assert first["episode_id"] == started(2**70, steps=3).episode.episode_id != started(2**70).episode.episode_id
    play(env, 2)
    assert (env.episode.status, env.episode.terminal_reason) == ("terminated", "truncated")
    env.reset()
    assert (env.episode.previous_episode_id, env.episode.control) == (first["episode_id"], "restart")
    assert (env.episode.seed, env.episode.settings) == (episode_seed(2**70, 1), cage4.Settings(steps=3))
    assert env.truth() == started(env.episode.seed).truth()
    env.terminate("timed_out")
    assert (env.agents, env.episode.terminal_reason) == ([], "timed_out")
    env.reset(options={"episode_id": "mine", "continue_stream": True})
    play(env, 2)
    assert (env.episode.episode_id, env.episode.seed, env.episode.terminal_reason) == ("mine", None, "truncated")


@pytest.mark.parametrize("copied", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env)), lambda env: env.fork()])
def test_a_copy_goes_on_as_the_original_does(copied):
    env = started(observation="hosts", steps=100)
    play(env, 50)
    twin = copied(env)
    assert data_equivalence(play(twin, 49), play(env, 49), exact=True)
    assert data_equivalence(twin.reset(), env.reset(), exact=True)


def test_snapshots_and_seeded_forks():
    env = started()
    play(env, 100)
    snapshot, state = env.snapshot(), env.state()
    forks, fork = env.fork_batch(2, seed=5), env.fork(seed=6)
    future = play(env, 50)
    assert (forks.state() == state).all()
    for _ in range(50):
        actions = named(fork)
        fork.step(actions), forks.step({agent: [action] * 2 for agent, action in actions.items()})
    assert forks.truth(0) != forks.truth(1) == fork.truth() == forks.fork(indices=[1, 1]).truth(0)
    assert fork.episode.seed is None
    env.restore(snapshot)
    assert data_equivalence(play(env, 50), future)
    for other in (started(pad=True), aces_gym.parallel_env()):
        with pytest.raises(InputError, match="snapshot"):
            other.restore(snapshot)


def test_flat_infos_have_the_same_keys_throughout():
    env = cage4.parallel_env(info="flat", steps=30)
    infos = [env.reset(seed=1)[1], *(step[4] for step in play(env, 29))]
    assert {tuple(info[AGENTS[0]]) for info in infos} == {("action_mask", "score", *cage4.PARTS, "challenge_score")}
    assert list(infos[-1][AGENTS[3]].values())[1:] == list(env.score)


def test_the_projection_is_plain_data():
    env = started(observation="hosts")
    host = "admin_network_subnet_server_host_0"
    observations = env.step(named(env, a4=f"restore {host}"), {AGENTS[0]: [1] * 8})[0]
    view = env.project(observations[AGENTS[4]], AGENTS[4])
    assert json.loads(json.dumps(asdict(view)))["hosts"].keys() == env.truth().hosts.keys() & env.game.hosts[AGENTS[4]]
    assert re.match(f"phase preplanning; busy with restore for 4 more steps; {host}: .*says 11111111$", view.text)
    with pytest.raises(InputError, match=r"shape \(16, 20\), not \(48, 20\)"):
        env.project(observations[AGENTS[4]], AGENTS[0])


def test_frames_show_the_game():
    text, picture = (started(render_mode=mode) for mode in ("ansi", "rgb_array"))
    first = picture.render()
    play(text, 200), play(picture, 200)
    lines = re.sub("\x1b.*?m", "", text.render()).splitlines()
    assert lines[0].startswith("Step 200 of 499, mission_a") and lines[1].startswith(f"Score {text.score.total:.0f} ")
    assert len(set(map(len, lines))) == 1
    held = [host.red_access for host in text.truth().hosts.values()].count("privileged")
    assert sum(line[20:].count("R") for line in lines[3:19:2]) == held > 0
    assert picture.render().shape == first.shape and (picture.render() != first).any()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"red": "b_line"}, "red can't be 'b_line'"),
        ({"steps": 1}, "steps must be a whole number from 2 to 2,000"),
        ({"steps": 2001}, "steps must be a whole number from 2 to 2,000"),
        ({"observation": "host"}, "did you mean 'hosts'"),
        ({"observation": "hosts", "space": "masked"}, "needs a flat observation"),
        ({"pad": "yes"}, "pad must be True or False"),
        ({"pad_spaces": True}, "unexpected keyword argument 'pad_spaces'"),
        ({"render_mode": "human"}, "render_mode can't be"),
        ({"threads": 0}, "threads must be"),
        ({"max_episode_steps": 100}, "set the length with steps"),
    ],
)
def test_bad_keywords_are_refused(keywords, message):
    with pytest.raises(InputError, match=message):
        gym.make_vec(ENV, 2, **keywords)


def test_bad_calls_are_refused_and_change_nothing():
    env, team, envs = cage4.parallel_env(), gym.make(ENV).unwrapped, cage4.parallel_batch(2)
    sleep, rows = named(env), random_actions(envs, np.random.default_rng(0), 2)
    for call in (lambda: env.step(sleep), env.truth, env.state, lambda: envs.step(rows)):
        with pytest.raises(EpisodeError, match="call reset first"):
            call()
    env.reset(seed=1), team.reset(seed=1), envs.reset(seed=1)
    before = [one.engine.games.tobytes() for one in (env, team, envs)], env.episode
    for call, message in [
        (lambda: env.step(sleep | {AGENTS[3]: 82}), "for blue_agent_3, an action is a whole number from 0 to 81"),
        (lambda: env.step(sleep | {AGENTS[0]: 1.0}), "for blue_agent_0"),
        (lambda: env.step({AGENTS[0]: 0}), "dict with the keys"),
        (lambda: env.step(sleep, {"red_agent_0": [0] * 8}), "some of the keys"),
        (lambda: env.step(sleep, {AGENTS[0]: [1] * 7}), r"bits of shape \(8,\)"),
        (lambda: env.step(sleep, {AGENTS[0]: [1] * 8, AGENTS[1]: [256] * 8}), "only 0 and 1, not 256"),
        (lambda: env.step(sleep, {AGENTS[0]: [np.nan] * 8}), "only 0 and 1, not nan"),
        (lambda: env.reset(seed=-1), "seed must be"),
        (lambda: env.reset(options={"steps": 5000}), "steps must be"),
        (lambda: env.reset(options={"green": True}), "unknown reset option"),
        (lambda: env.game.action_index(AGENTS[0], "restore admin_network_subnet_server_host_0"), "has no action"),
        (lambda: team.step([0, 0, 0, 0, 242]), "for blue_agent_4"),
        (lambda: team.step([0, 0, [0, 0], 0, 0]), r"of shape \(5,\)"),
        (lambda: envs.step(rows | {AGENTS[1]: [0, -1]}), r"for blue_agent_1, .* \(sub-env 1\)"),
        (lambda: envs.step(rows, {AGENTS[0]: [0] * 8}), r"bits of shape \(2, 8\)"),
    ]:
        with pytest.raises(InputError, match=message):
            call()
    assert ([one.engine.games.tobytes() for one in (env, team, envs)], env.episode) == before


@pytest.mark.slow
def test_it_is_loaded_only_when_asked_for_and_loads_nothing_heavy():
    script = f"""
import sys, gymnasium, aces_gym
assert "aces_gym.cage4" not in sys.modules
gymnasium.make({ENV!r}).reset()
assert not {{"torch", "raes", "pettingzoo", "PIL"}} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", script], check=True)


@pytest.mark.slow
def test_sb3_trains_the_team_on_the_default_env():
    from sb3_contrib import MaskablePPO

    model = MaskablePPO("MlpPolicy", gym.make(ENV, steps=5), n_steps=8, batch_size=8, n_epochs=1).learn(8)
    assert (model.policy.features_dim, model.num_timesteps) == (5 * 3 + 2 * (4 * 91 + 209), 8)


def test_the_agents_share_no_info_and_truth_takes_one_index():
    _, infos = started().reset(seed=1)
    assert infos[AGENTS[0]]["aces"] is not infos[AGENTS[1]]["aces"]
    envs = cage4.parallel_batch(2, info="flat")
    _, infos = envs.reset(seed=1)
    assert not np.shares_memory(infos[AGENTS[0]]["score"], infos[AGENTS[1]]["score"])
    assert envs.truth(-1) == envs.truth(1) != envs.truth(0)
    with pytest.raises(TypeError, match="integer"):
        envs.truth([0, 1])
