import copy
import dataclasses
import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from aces_gym import EpisodeError, InputError, SimulationError
from aces_gym.engines.seeds import episode_seed
from aces_gym.envs import Cage2Env
from aces_gym.scenario import CAGE2
from tests.support import DEAD_END, ENGINES, ENV, edited, make, make_vec, play, random_actions

both_engines = pytest.mark.parametrize("engine", ENGINES)


@both_engines
@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker_passes(engine):
    env = make(engine=engine)
    check_env(env)
    assert (env.action_space, env.observation_space) == (gym.spaces.Discrete(145), gym.spaces.MultiBinary(52))
    assert env.engine_name == engine


def test_action_names_round_trip_in_the_challenges_order():
    game = make().game
    assert [game.action_index(name) for name in game.actions] == list(range(145))
    assert game.actions[:3] == ("sleep", "monitor", "analyse defender")
    assert game.action_index("restore enterprise0") == 133
    with pytest.raises(InputError, match="did you mean 'restore user1'"):
        game.action_index("Restore User1")


def test_the_portable_observation_names_the_bits():
    env, bits = make(), np.zeros(52, np.int8)
    assert env.project(bits).text == "no activity, no known compromise"
    bits[4:12] = [1, 1, 0, 1, 1, 0, 1, 0]
    view = env.project(bits)
    assert (view.hosts["enterprise0"], view.hosts["enterprise1"]) == (("exploit", "user"), ("scan", "unknown"))
    assert str(view) == "enterprise0: activity exploit, compromise user; enterprise1: activity scan, compromise unknown"
    for wrong in (bits[1:], bits * 2, np.roll(bits, 1)):
        with pytest.raises(InputError):
            env.project(wrong)


def test_an_episode_is_truncated_at_its_length_and_its_score_is_exact():
    env = make(steps=40)
    env.reset(seed=1)
    steps = [env.step(action) for action in random_actions(40)]
    assert [step[2:4] for step in steps] == [(False, False)] * 39 + [(False, True)]
    assert env.score.total == round(sum(step[1] for step in steps), 1) == round(sum(env.score[1:]), 1)
    assert env.score.action_cost == -sum(action >= 132 for action in random_actions(40)) < 0
    assert [step[4] for step in steps] == [{}] * 39 + [{"score": env.score._asdict()}]
    assert list(steps[-1][4]["score"]) == ["total", "confidentiality", "availability", "action_cost"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("observation", "size"), [("challenge", 52), ("memory", 208)])
def test_a_box_holds_the_same_bits_as_float32(observation, size):
    box, bits, actions = make(space="box", observation=observation), make(observation=observation), random_actions(30)
    check_env(box, skip_render_check=True)
    assert box.observation_space == gym.spaces.Box(-1, 1, (size,), np.float32)
    box.reset(seed=1), bits.reset(seed=1)
    assert play(box, actions) == play(bits, actions)
    seen = box.fork().step(0)[0]
    assert seen.dtype == box.fork_batch(2).step([0, 0])[0].dtype == np.float32
    assert box.project(seen) == bits.project(bits.step(0)[0])
    with pytest.raises(InputError, match="spaces"):
        bits.restore(box.snapshot())


def test_the_spec_tells_the_length():
    assert gym.make(ENV).spec.max_episode_steps == 100
    timed = gym.wrappers.TimeAwareObservation(gym.make(ENV, steps=200), normalize_time=True)
    for env in (timed, gym.make(timed.spec)):
        env.reset(seed=0)
        steps = [env.step(0) for _ in range(200)]
        assert [step[3] for step in steps] == [False] * 199 + [True]
        assert (steps[99][0][-1], steps[199][0][-1]) == (0.5, 1)


@pytest.mark.parametrize("build", [Cage2Env, make, lambda **keywords: make_vec(2, **keywords)])
def test_an_unknown_keyword_is_pythons_type_error_too(build):
    with pytest.raises(TypeError, match=r"__init__\(\) got an unexpected keyword argument 'frameskip'") as error:
        build(frameskip=1)
    assert isinstance(error.value, InputError)


def test_derived_seeds_are_fixed_and_replay_alone():
    assert [episode_seed(0, count) for count in range(3)] == [0, 5876733520225071, 6315957190297641]
    assert episode_seed(2**70 + 1, 1000) == 7780045235636061
    env, alone, actions = make(), make(), random_actions(30)
    env.reset(seed=2**70 + 1)
    for count in range(1, 4):
        env.reset()
        assert env.episode.seed == episode_seed(2**70 + 1, count) < 2**53
        alone.reset(seed=env.episode.seed)
        assert play(env, actions) == play(alone, actions)


def test_an_env_that_was_never_seeded_records_its_seed():
    envs, actions = [make(), make()], random_actions(30)
    seeds = [int(env.reset()[1]["aces"]["seed"]) for env in envs]
    assert seeds[0] != seeds[1]
    envs[1].reset(seed=seeds[0])
    assert play(envs[0], actions) == play(envs[1], actions)


def life(env):
    env.reset(seed=7)
    yield env.episode
    env.reset(options={"steps": 1, "episode_id": "mine"})
    yield env.episode
    env.step(0)
    yield env.episode
    env.reset(options={"continue_stream": True, "minari_autoseed": False})
    env.terminate("timed_out")
    yield env.episode


def test_identity_follows_the_aces_lifecycle_and_no_clock():
    first, second, ended, last = episodes = list(life(make()))
    assert [(e.sequence_number, e.control, e.status, e.terminal_reason) for e in episodes] == [
        (0, "initialize", "running", None),
        (1, "reset", "running", None),
        (1, "reset", "terminated", "truncated"),
        (2, "restart", "terminated", "timed_out"),
    ]
    assert [e.previous_episode_id for e in episodes] == [None, first.episode_id, first.episode_id, "mine"]
    assert (first.seed, second.episode_id, last.seed, last.settings.steps) == (7, "mine", None, 1)
    assert list(life(make(engine="cyborg"))) == episodes
    assert next(life(make(red="meander"))).episode_id != first.episode_id
    with pytest.raises(dataclasses.FrozenInstanceError):
        ended.seed = 1


@both_engines
def test_reset_options_give_the_episode_of_an_env_made_that_way(engine):
    options, actions = {"red": "meander", "green": True, "red_delay": 2, "steps": 20}, random_actions(20)
    env, made = make(engine=engine), make(**options)
    env.reset(seed=0, options=options)
    env.reset(seed=3), made.reset(seed=3)
    assert play(env, actions) == play(made, actions)
    assert env.episode.settings == made.episode.settings and env.episode.status == "terminated"


@both_engines
def test_a_delayed_red_plays_the_same_episode_later(engine):
    late, prompt = make(engine=engine, red_delay=3), make()
    late.reset(seed=2), prompt.reset(seed=2)
    assert play(late, [0] * 23) == [([0] * 52, 0)] * 3 + play(prompt, [0] * 20)


@both_engines
def test_bad_calls_change_nothing(engine):
    env, twin, actions = make(engine=engine, steps=12), make(steps=12), random_actions(12)
    with pytest.raises(EpisodeError, match="call reset first"):
        env.step(0)
    env.reset(seed=4), twin.reset(seed=4)
    assert play(env, actions[:6]) == play(twin, actions[:6])
    for action in (145, -1, 1.0, True, None, "sleep", [1], 2**64):
        with pytest.raises(InputError, match="from 0 to 144"):
            env.step(action)
    for options in ({"rde": "sleep"}, {"red": "sleep", "steps": 0}, {"rules": "leaderboard"}, {"episode_id": 5}):
        with pytest.raises(InputError):
            env.reset(options=options)
    for keywords in ({"seed": -1}, {"seed": 1.5}, {"seed": 1, "options": {"continue_stream": True}}):
        with pytest.raises(InputError):
            env.reset(**keywords)
    assert play(env, actions[6:]) == play(twin, actions[6:])
    for call in (lambda: env.step(0), env.terminate):
        with pytest.raises(EpisodeError):
            call()
    assert (env.episode, env.score) == (twin.episode, twin.score)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"red": "bline"}, "did you mean 'b_line'"),
        ({"steps": 16_001}, "from 1 to 16,000"),
        ({"step": 30}, "did you mean 'steps'"),
        ({"scenario": CAGE2.model_copy(update={"hosts": CAGE2.hosts[1:]})}, "defender, which does not exist"),
        ({"space": "Box"}, "did you mean 'box'"),
        ({"green": "no"}, "True or False"),
        ({"engine": "numba"}, "choose from auto, fast, cyborg"),
        ({"green": True, "scenario": edited(lambda draft, _: draft.update(green=None))}, "no green agent"),
    ],
)
def test_a_bad_keyword_names_the_cause(keywords, message):
    with pytest.raises(InputError, match=message):
        make(**keywords)


@both_engines
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_an_env_can_be_copied_in_mid_episode(engine, clone):
    env, actions = gym.make(ENV, engine=engine, red="meander", green=True, rules="leaderboard"), random_actions(30)
    env.reset(seed=9)
    play(env, actions[:15])
    twin = clone(env)
    assert play(twin, actions[15:]) == play(env, actions[15:])
    assert twin.reset()[1] == env.reset()[1]
    assert play(twin, actions[:8]) == play(env, actions[:8])


@both_engines
def test_where_cyborg_crashes_we_say_what_red_was_doing(engine):
    env = make(engine=engine, scenario=DEAD_END)
    env.reset(seed=0)
    with pytest.raises(
        SimulationError, match=r"red \(b_line\) finds no next move after 'escalate enterprise2'"
    ) as crash:
        play(env, [0] * 100)
    assert pickle.loads(pickle.dumps(crash.value)).crashes == {0: str(crash.value)}
    assert env.episode.terminal_reason == "interrupted"
    env.reset(seed=0)
    assert len(play(env, [0] * 5)) == 5
