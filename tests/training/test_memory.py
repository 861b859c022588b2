import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

from aces_gym import InputError
from aces_gym.envs import Memory
from tests.support import ENGINES, SMALL_SCENARIO, make, make_vec, random_actions

DECOYS = ["apache", "femitter", "haraka", "smss", "sshd", "svchost", "tomcat", "vsftpd"]


def sections(observation):
    _, scanned, latest, decoys, verb, host = np.split(observation, np.cumsum([52, 13, 13, 104, 13]))
    return scanned, latest, decoys.reshape(13, 8), verb, host


@pytest.mark.parametrize("actions", ["challenge", "compact"])
def test_memory_and_masks_follow_from_blues_own_history_on_both_engines(actions):
    """A memory that is handed only a plain env's observations gives what the envs give."""
    envs = [make(engine=engine, red="meander", green=True, observation="memory", actions=actions) for engine in ENGINES]
    plain = make(red="meander", green=True)
    memory = Memory(plain.game, 1, "memory", actions)
    for env in (plain, *envs):
        env.reset(seed=3)
    for action in random_actions(100, choices=len(memory.action_names)):
        played = memory.translate(np.array([action]))
        seen, reward, *_ = plain.step(played[0])
        memory.record(played, seen[None])
        for env in envs:
            observation, same_reward, *_ = env.step(action)
            np.testing.assert_array_equal(observation, memory.observe(seen[None])[0], strict=True)
            np.testing.assert_array_equal(env.action_masks(), memory.masks()[0])
            assert same_reward == reward and env.project(observation) == plain.project(seen)


def test_the_memory_bits_mean_what_the_docs_say():
    env = make(red="meander", observation="memory")
    assert not env.reset(seed=1)[0].any()
    ever, latest, hosts = set(), set(), env.game.hosts
    for action in random_actions(100):
        observation, *_ = env.step(action)
        scans = {name for name, view in env.project(observation).hosts.items() if view.activity == "scan"}
        ever, latest = ever | scans, scans or latest
        scanned, last_scanned, _, verb, host = sections(observation)
        assert [{hosts[row] for row in np.flatnonzero(bits)} for bits in (scanned, last_scanned)] == [ever, latest]
        words = [env.game.scenario.blue.verbs[verb.argmax()], *(hosts[row] for row in np.flatnonzero(host))]
        assert " ".join(words) == env.game.actions[action]
    assert len(ever) > 5


@pytest.mark.parametrize("scenario", ["cage2", SMALL_SCENARIO])
def test_a_decoy_is_masked_exactly_if_it_would_fail(scenario):
    env, outcomes = make(scenario=scenario, red="sleep", steps=1500), set()
    env.reset(seed=0)
    for action in random_actions(1500, choices=env.action_space.n):
        allowed, before = env.action_masks()[action], env.truth().hosts
        env.step(action)
        verb, _, host = env.game.actions[action].partition(" ")
        assert allowed == (not verb.startswith("decoy") or env.truth().hosts[host].decoys > before[host].decoys)
        outcomes.add(allowed)
    assert outcomes == {True, False}


def test_next_decoy_opens_a_new_port_each_time_and_then_sleeps():
    env = make(actions="compact", observation="memory")
    env.reset(seed=0)
    decoy, restore = (env.action_names.index(f"{verb} enterprise0") for verb in ("decoy", "restore"))
    placed = []
    for _ in range(4):
        allowed = env.action_masks()[decoy]
        *_, decoys, verb, _ = sections(env.step(decoy)[0])
        placed.append((allowed, env.game.scenario.blue.verbs[verb.argmax()]))
    assert placed == [(True, "decoy_haraka"), (True, "decoy_tomcat"), (True, "decoy_apache"), (False, "sleep")]
    assert [DECOYS[bit] for bit in np.flatnonzero(decoys[1])] == ["apache", "haraka", "tomcat"]
    assert not sections(env.step(restore)[0])[2].any() and env.action_masks()[decoy]
    assert env.action_space.n == 53


def test_the_checker_passes_with_every_option():
    check_env(make(observation="memory", actions="compact", mixture={"red_delay": range(3)}), skip_render_check=True)


MIXTURE = {"red": {"b_line": 3, "meander": 1, "sleep": 0}, "red_delay": range(4), "green": [False, True]}


def test_a_mixture_draws_its_settings_by_their_weights_and_independently():
    envs = make_vec(4000, mixture=MIXTURE, steps=1)
    envs.reset(seed=0)
    for _ in range(2):
        drawn = [envs.episode(index).settings for index in range(4000)]
        assert {settings.red for settings in drawn} == {"b_line", "meander"}
        assert np.mean([settings.red == "b_line" for settings in drawn]) == pytest.approx(0.75, abs=0.03)
        assert np.mean([s.green and s.red_delay == 3 for s in drawn]) == pytest.approx(0.125, abs=0.02)
        envs.step(np.zeros(4000, int)), envs.step(np.zeros(4000, int))


def test_a_mixed_episode_is_the_plain_episode_of_its_seed_and_settings():
    envs, plain = make_vec(1, mixture=MIXTURE, steps=20), make(steps=20)
    envs.reset(seed=0)
    for _ in range(10):
        episode = envs.episode(0)
        plain.reset(seed=episode.seed, options={name: getattr(episode.settings, name) for name in MIXTURE})
        for action in random_actions(20):
            np.testing.assert_array_equal(envs.step([action])[0][0], plain.step(action)[0])
        envs.step([0])


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"mixture": {"steps": [30, 50]}}, "a mixed setting can't be 'steps'"),
        ({"mixture": {"red": "meander"}}, "must be a list"),
        ({"mixture": {"red": {"b_line", "meander"}}}, "must be a list"),
        ({"mixture": {"red": []}}, "needs a value"),
        ({"mixture": {"red": {"meander": -1}}}, "not negative"),
        ({"mixture": {"red": ["meandr"]}}, "did you mean 'meander'"),
        ({"mixture": {"red": ["b_line"]}, "red": "meander"}, "can't be set as well"),
        ({"observation": "memroy"}, "did you mean 'memory'"),
    ],
)
def test_bad_training_keywords_name_the_cause(keywords, message):
    with pytest.raises(InputError, match=message):
        make(**keywords)
