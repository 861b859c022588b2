"""An env whose episodes draw their networks from a list."""

import copy
import pickle
from collections import Counter

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import aces_gym
from aces_gym import EpisodeError, InputError, UnsupportedError, generate_scenario, load_scenario, load_suite
from aces_gym.envs.text import TextEnv
from aces_gym.scenario import CAGE2
from tests.support import ENGINES, HIDING, ROOT, SMALL_SCENARIO, edited, make, make_vec, play, random_actions

SMALL = load_scenario(SMALL_SCENARIO)  # blue lacks some verbs here
ODD = HIDING.model_copy(update={"blue": HIDING.blue.model_copy(update={"verbs": HIDING.blue.verbs[::-1]})})
NETWORKS = [CAGE2, SMALL, ODD, generate_scenario(1, hosts=9), generate_scenario(2, hosts=21)]
BY_DIGEST = {scenario.digest: scenario for scenario in NETWORKS}
MIXTURE = {"red": ["b_line", "meander"], "red_delay": [0, 1]}


def alone(episode, **keywords):
    """The plain env of that episode's network, at the start of that episode."""
    env = make(scenario=BY_DIGEST[episode.scenario], **vars(episode.settings), **keywords)
    env.reset(seed=episode.seed)
    return env


@pytest.mark.parametrize(
    ("engine", "count", "steps", "actions"),
    [("fast", 8, 25, "challenge"), ("fast", 8, 25, "compact"), ("cyborg", 2, 8, "challenge")],
)
def test_each_episode_of_a_mixed_batch_is_the_single_envs_on_that_network_and_seed(engine, count, steps, actions):
    envs = make_vec(count, scenario=NETWORKS, engine=engine, steps=steps, actions=actions, mixture=MIXTURE)
    envs.reset(seed=0)
    rng, met = np.random.default_rng(0), set()
    for _ in range(3):
        singles = [alone(envs.episode(index), actions=actions) for index in range(count)]
        met |= {single.game.scenario.digest for single in singles}
        for _ in range(steps):
            chosen, masks = rng.integers(envs.single_action_space.n, size=count), envs.action_masks()
            observations, rewards, *_ = envs.step(chosen)
            for index, single in enumerate(singles):
                names, own = (
                    envs.action_names_of(index),
                    dict(zip(single.action_names, single.action_masks(), strict=True)),
                )
                assert masks[index].tolist() == [own.get(name, False) for name in names]
                name = names[chosen[index]] if names[chosen[index]] in own else "sleep"
                seen, reward, *_ = single.step(single.action_names.index(name))
                assert observations[index].tolist() == [*seen, *[0] * (4 * envs.slots - len(seen))]
                assert (rewards[index], envs.truth(index)) == (reward, single.truth())
                assert envs.project(observations[index], index) == single.project(seen)
                assert envs.engine.stream_state(index) == single.engine.stream_state(0)
        envs.step(chosen)
    assert len(met) >= (5 if engine == "fast" else 3)


@pytest.mark.parametrize("observation", ["memory", "graph"])
@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_features_follow_the_episodes_network_when_sub_envs_end_at_different_steps(observation, mode):
    keywords = {"observation": observation, "actions": "compact", "slots": 30}
    envs = make_vec(3, scenario=NETWORKS, red="meander", steps=9, autoreset_mode=mode, **keywords)
    envs.reset(seed=0)
    envs.reset(seed=5, options={"steps": 4, "reset_mask": np.array([False, True, False])})
    singles = [alone(envs.episode(index), **keywords) for index in range(3)]

    def row(observations, index):
        return (
            {name: part[index] for name, part in observations.items()}
            if observation == "graph"
            else observations[index]
        )

    for chosen in np.random.default_rng(0).integers(envs.single_action_space.n, size=(40, 3)):
        observations, _, _, ended, infos = envs.step(chosen)
        for index, single in enumerate(singles):
            if single.episode.status == "running":
                expected = single.step(chosen[index])[0]
            if mode == "SameStep" and ended[index]:
                np.testing.assert_equal(infos["final_obs"][index], expected)
            if envs.steps_taken[index] == 0:
                single = singles[index] = alone(envs.episode(index), **keywords)
                expected = single.reset(seed=single.episode.seed)[0]
            np.testing.assert_equal(row(observations, index), expected)
            np.testing.assert_equal(envs.action_masks()[index], single.action_masks())


def test_the_draw_is_even_fixed_and_independent_of_the_mixture():
    envs = make_vec(3000, scenario=NETWORKS[:3], mixture={"red": ["b_line", "meander", "sleep"]}, steps=1)
    plain = make_vec(3000, scenario=NETWORKS[:3], steps=1)
    envs.reset(seed=0), plain.reset(seed=0)
    episodes = list(map(envs.episode, range(3000)))
    assert [episode.scenario for episode in episodes] == [plain.episode(index).scenario for index in range(3000)]
    pairs = Counter((episode.scenario, episode.settings.red) for episode in episodes)
    assert len(pairs) == 9 and all(270 < count < 400 for count in pairs.values())
    assert [list(BY_DIGEST).index(episode.scenario) for episode in episodes[:12]] == [
        0,
        1,
        2,
        0,
        2,
        0,
        1,
        1,
        1,
        2,
        1,
        0,
    ]


def test_a_single_env_draws_as_a_sub_env_does_and_has_the_plain_episodes_id():
    env, envs = make(scenario=NETWORKS, steps=1), make_vec(2, scenario=NETWORKS, steps=1)
    env.reset(seed=2**70 + 1), envs.reset(seed=2**70)
    assert env.episode == alone(env.episode).episode
    for _ in range(6):
        assert env.episode == envs.episode(1) and env.game.scenario.digest == env.episode.scenario
        env.step(0), env.reset(), envs.step([0, 0]), envs.step([0, 0])


def test_padded_actions_go_verb_by_verb_over_the_slots_and_an_empty_slot_sleeps():
    env = make(slots=20, red="sleep")
    env.reset(seed=0)
    assert (env.observation_space.n, env.action_space.n) == (80, 2 + 11 * 20)
    assert env.action_names == env.game.actions and env.game.action_index("restore enterprise0") == 2 + 10 * 20 + 1
    empty = env.game.action_index("restore slot 13")
    assert not env.action_masks()[empty] and env.action_masks()[empty - 1]
    assert [env.step(action)[1] for action in (empty - 1, empty)] == [-1, 0]


@pytest.mark.parametrize("engine", ENGINES)
def test_copies_keep_their_network_and_go_on_to_the_same_ones(engine):
    env = make(scenario=NETWORKS, engine=engine, steps=6, observation="memory")
    env.reset(seed=4)
    actions, first = random_actions(3, choices=env.action_space.n), env.episode.scenario
    play(env, actions)
    snapshot, fresh = env.snapshot(), env.fork(seed=4)
    assert fresh.episode.scenario == fresh.game.scenario.digest == first and fresh.truth() == env.truth()
    assert env.fork_batch(2, seed=0).game_of(1).scenario.digest == first

    def future(twin):
        return play(twin, actions), twin.reset()[1], play(twin, actions), twin.episode.scenario

    twins = [env.fork(), copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
    expected = future(env)
    assert env.episode.scenario != first
    env.restore(snapshot)
    assert all(future(twin) == expected for twin in (*twins, env))
    with pytest.raises(InputError, match="snapshot"):
        make(scenario=NETWORKS[::-1], engine=engine, observation="memory").restore(snapshot)


def test_pictures_and_text_show_the_episodes_network():
    env = make(scenario=NETWORKS[:2], render_mode="ansi")
    text = TextEnv(env)
    met = set()
    for seed in range(4):
        prompt, _ = text.reset(seed=seed)
        plain = TextEnv(alone(env.episode, render_mode="ansi"))
        assert (prompt, text.briefing, text.tool) == (plain.reset(seed=seed)[0], plain.briefing, plain.tool)
        for reply in ("restore user1", "decoy_apache user2", "sleep", "restore slot 12", "analyse user1"):
            assert text.step(reply) == plain.step(reply) and env.render() == plain.render()
        met.add(env.episode.scenario)
    assert len(met) == 2


def test_the_sb3_env_answers_for_each_sub_envs_network():
    env = aces_gym.make_sb3_env(6, seed=0, scenario=NETWORKS[:2], render_mode="rgb_array")
    env.reset()
    digests = [episode.scenario for episode in env.get_attr("episode")]
    assert [game.scenario.digest for game in env.get_attr("game")] == digests and len(set(digests)) == 2
    assert env.get_attr("action_names") == [game.actions for game in env.get_attr("game")]
    assert env.render().ndim == 3


def test_a_list_takes_names_paths_suites_and_scenarios():
    env = make(scenario=["cage2", SMALL_SCENARIO, "suite:test", "suite:large/0", ODD])
    assert list(env.scenarios) == [CAGE2, SMALL, *load_suite("suite:test"), *load_suite("suite:large/0"), ODD]
    assert env.slots == len(env.scenarios[-2].hosts)
    assert (make(scenario="suite:test").slots, make(scenario="suite:test/7").slots) == (40, None)
    check_env(make(scenario="suite:test"), skip_render_check=True)


def test_there_is_no_game_until_it_is_known_whose():
    with pytest.raises(EpisodeError, match="call reset first"):
        make(scenario=NETWORKS).game  # noqa: B018
    envs = make_vec(2, scenario=NETWORKS)
    with pytest.raises(InputError, match="game_of"):
        envs.game  # noqa: B018
    assert envs.action_names[2:4] == ("analyse slot 0", "analyse slot 1")


def test_files_whose_settings_differ_need_a_keyword(tmp_path):
    text, file = (ROOT / "aces_gym/backend/sdl/cage2.sdl.yaml").read_text(), tmp_path / "meander.sdl.yaml"
    file.write_text(text.replace("default: b_line", "default: meander"))
    with pytest.raises(InputError, match=r"red is 'meander' for .*meander.sdl.yaml and 'b_line' for cage2"):
        make(scenario=[file, "cage2"])
    for scenario, keywords, red in [([file], {}, "meander"), ([file, CAGE2], {"mixture": {"red": ["sleep"]}}, "sleep")]:
        env = make(scenario=scenario, **keywords)
        env.reset(seed=0)
        assert env.episode.settings.red == red


MISINFORMING = edited(lambda draft, _: draft["blue"]["verbs"].append("misinform"))
GREENLESS = edited(lambda draft, _: draft.update(green=None))


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"scenario": []}, "a list of one or more"),
        ({"scenario": [["cage2"]]}, "a scenario is"),
        ({"scenario": {"cage2"}}, "a scenario is"),
        ({"scenario": "suite:trian"}, "there is no suite"),
        ({"scenario": [CAGE2, CAGE2.model_copy(update={"subnets": ()})]}, "the scenario is invalid"),
        ({"slots": 12}, "13 hosts, which don't fit in 12 slots"),
        ({"slots": 10**9}, "slots must be a whole number from 1 to 512"),
        ({"scenario": [CAGE2, GREENLESS], "mixture": {"green": [False, True]}}, "network 1 of the list: green is on"),
        ({"scenario": [CAGE2, MISINFORMING]}, "misinform on all networks"),
        ({"scenario": [CAGE2, edited(lambda draft, _: draft["blue"]["verbs"].remove("sleep"))]}, "blue can sleep"),
    ],
)
def test_a_bad_list_is_refused_with_the_cause(keywords, message):
    with pytest.raises(InputError, match=message):
        make(**keywords)


def test_the_fast_engine_names_the_network_that_it_cannot_play():
    unprivileged = edited(lambda draft, _: draft["red"]["foothold"].update(user="vagrant"))
    with pytest.raises(UnsupportedError, match="nor SYSTEM, in network 1 of the list"):
        make(scenario=[CAGE2, unprivileged], engine="fast")
