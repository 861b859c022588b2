import gymnasium as gym
import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.utils import get_action_masks
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.callbacks import EvalCallback
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecMonitor, VecNormalize

import aces_gym
from aces_gym.agents import Policy, load_agent
from aces_gym.study import run_study
from testkit.cyborg import challenge_wrapper
from tests.support import ENV, SMALL_SCENARIO, make, make_vec

torch.set_num_threads(1)
RICH = {"observation": "memory", "actions": "compact"}
SEEDS_OF_ONE = [4117112474581694, 1973965755700615, 623034932427892]


@pytest.mark.parametrize("keywords", [{}, {"space": "box"}, {**RICH, "mixture": {"red": ["b_line", "meander"]}}])
def test_our_vec_env_equals_dummy_vec_env_across_episode_ends(keywords):
    ours = aces_gym.make_sb3_env(5, steps=12, **keywords)
    theirs = DummyVecEnv([lambda: Monitor(gym.make(ENV, steps=12, **keywords))] * 5)
    theirs._seeds = ours.seed(8)  # SB3 has no public way to give each sub-env its own
    for env in (ours, theirs):
        env.set_options([{}, {"steps": 7}, {}, {"steps": 7, "green": True}, {}])
    for _ in range(2):
        np.testing.assert_array_equal(ours.reset(), theirs.reset(), strict=True)
        for actions in np.random.default_rng(0).integers(ours.action_space.n, size=(40, 5)):
            (*arrays, infos), (*expected_arrays, expected_infos) = ours.step(actions), theirs.step(actions)
            for array, expected in zip(arrays, expected_arrays, strict=True):
                np.testing.assert_array_equal(array, expected, strict=True)
            for info in (*infos, *expected_infos):
                if "episode" in info:
                    assert 0 <= info["episode"].pop("t") < 600
            np.testing.assert_equal(infos, expected_infos)
            np.testing.assert_array_equal(get_action_masks(ours), get_action_masks(theirs))
        for name in ("episode", "score", "engine_name"):
            assert ours.get_attr(name, [1, 4]) == theirs.get_attr(name, [1, 4])
        assert ours.env_method("truth", indices=2) == theirs.env_method("truth", indices=2)


def test_runs_with_neighbouring_seeds_share_no_game():
    def games(seed):
        env = aces_gym.make_sb3_env(64, steps=1)
        PPO("MlpPolicy", env, seed=seed)
        env.reset()
        first = env.get_attr("episode")
        env.step(np.zeros(64, int))
        return [episode.seed for episode in first + env.get_attr("episode")]

    assert len({*games(0), *games(1), *games(2)}) == 3 * 128
    assert games(1)[:3] == aces_gym.make_sb3_env(3).seed(1) == SEEDS_OF_ONE


def test_seed_gives_the_seeds_that_are_played():
    env, made = aces_gym.make_sb3_env(3), aces_gym.make_sb3_env(3, seed=1)
    drawn = env.seed()
    env.reset(), made.reset()
    assert [episode.seed for episode in env.get_attr("episode")] == drawn != env.seed()
    assert [episode.seed for episode in made.get_attr("episode")] == SEEDS_OF_ONE
    with pytest.raises(aces_gym.InputError, match="seed must be a whole number"):
        env.seed(-1)


@pytest.mark.filterwarnings("error")
def test_sb3_reports_true_scores_without_a_monitor_even_if_rewards_are_scaled():
    env = VecNormalize(VecFrameStack(aces_gym.make_sb3_env(4, steps=10, space="box"), 2))
    model = PPO("MlpPolicy", env, n_steps=10, batch_size=40, n_epochs=1, seed=0, device="cpu").learn(40)
    assert [episode["l"] for episode in model.ep_info_buffer] == [10] * 4
    totals = []

    def note(variables, _):
        if variables["done"]:
            totals.append(variables["info"]["score"]["total"])

    assert evaluate_policy(model, env, 4, callback=note, return_episode_rewards=True) == (totals, [10] * 4)
    assert min(totals) < 0


def test_a_model_with_the_spaces_of_cyborgs_wrapper_trains_on_in_a_box(tmp_path):
    declared = challenge_wrapper("b_line").observation_space
    PPO("MlpPolicy", gym.wrappers.TransformObservation(make(), np.float32, declared), n_steps=64).save(tmp_path / "m")
    model = PPO.load(tmp_path / "m", env=aces_gym.make_sb3_env(2, space="box"), n_epochs=1)
    assert model.learn(128).num_timesteps == 128


def test_our_vec_env_takes_no_autoreset_mode():
    with pytest.raises(aces_gym.InputError, match="leave autoreset_mode out"):
        aces_gym.make_sb3_env(2, autoreset_mode="SameStep")


def test_ppo_trains_on_the_plain_env():
    """Against a sleeping red, all there is to learn is not to restore."""
    model = PPO("MlpPolicy", gym.make(ENV, red="sleep", steps=20), n_steps=512, learning_rate=3e-3, gamma=0.5, seed=0)

    def odds_of_a_restore():
        return model.policy.get_distribution(torch.zeros(1, 52)).distribution.probs[0, 132:].sum().item()

    before = odds_of_a_restore()
    model.learn(1536)
    assert odds_of_a_restore() < before / 2


@pytest.mark.filterwarnings("ignore:The environment is already wrapped with a `Monitor`")
def test_sb3s_wrappers_and_callbacks_work(tmp_path):
    env, evaluation = (VecNormalize(VecMonitor(aces_gym.make_sb3_env(8, steps=10)), norm_obs=False) for _ in range(2))
    callback = EvalCallback(evaluation, eval_freq=20, n_eval_episodes=8, best_model_save_path=tmp_path, verbose=0)
    model = PPO("MlpPolicy", env, n_steps=20, batch_size=80, n_epochs=1, seed=0).learn(320, callback=callback)
    assert {episode["l"] for episode in model.ep_info_buffer} == {10}
    assert -100 < callback.best_mean_reward < 0 and (tmp_path / "best_model.zip").exists()


def test_sb3s_own_make_vec_env_works():
    env = make_vec_env(ENV, n_envs=2, seed=0, env_kwargs={"steps": 5})
    model = MaskablePPO("MlpPolicy", env, n_steps=10, batch_size=20, n_epochs=1).learn(20)
    assert evaluate_policy(model, env, n_eval_episodes=2, return_episode_rewards=True)[1] == [5, 5]
    assert env.render().shape[2] == 3


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    saved = {
        "plain.zip": (PPO("MlpPolicy", aces_gym.make_sb3_env(4), n_steps=16, n_epochs=1, seed=0), {}),
        "masked.zip": (
            MaskablePPO("MlpPolicy", aces_gym.make_sb3_env(4, **RICH), n_steps=16, n_epochs=1, seed=0),
            RICH,
        ),
    }
    for name, (model, _) in saved.items():
        model.learn(64).save(folder / name)
    return folder, saved


@pytest.mark.slow
def test_a_saved_model_scores_the_same_in_a_study_as_when_stepped_by_hand(models):
    folder, saved = models
    (folder / "study.yaml").write_text(
        "name: models\nseed: 1\nepisodes: 5\nagent: [plain.zip, masked.zip]\nsteps: 30\n"
    )
    run_study(folder / "study.yaml", folder / "out", check=0)
    rows = pq.read_table(folder / "out/episodes").to_pylist()
    assert len(rows) == 10
    for row in rows:
        model, keywords = saved[row["agent"]]
        env = make(steps=30, **keywords)
        observation, _ = env.reset(seed=row["seed"])
        for _ in range(30):
            masks = {"action_masks": env.action_masks()} if keywords else {}
            observation, *_ = env.step(model.predict(observation, deterministic=True, **masks)[0])
        assert (row["status"], row["score"]) == ("completed", env.score.total)
        assert len(set(row["actions"])) > 1


def actions_of(path, seeds, **args):
    envs = make_vec(len(seeds))
    observations, _ = envs.reset(seed=seeds)
    policy = Policy(load_agent(str(path), args), envs.game)
    policy.begin(seeds)
    played = []
    for _ in range(10):
        played.append(policy.act(observations))
        assert envs.action_masks()[range(len(seeds)), played[-1]].all() or path.name != "masked.zip"
        observations, *_ = envs.step(played[-1])
    return np.transpose(played).tolist()


def test_a_sampled_model_draws_from_its_episodes_own_generator(models):
    path = models[0] / "masked.zip"
    many = actions_of(path, list(range(140)), deterministic=False)
    assert actions_of(path, [135, 2], deterministic=False) == [many[135], many[2]] != actions_of(path, [135, 2])


def test_a_model_of_another_algorithm_trained_on_cyborgs_own_spaces_loads_too(tmp_path):
    env = gym.wrappers.TransformObservation(make(), np.float32, gym.spaces.Box(-1, 1, (52,)))
    DQN("MlpPolicy", env, buffer_size=10, seed=0).save(tmp_path / "dqn.zip")
    first = DQN.load(tmp_path / "dqn.zip").predict(np.zeros(52), deterministic=True)[0]
    assert actions_of(tmp_path / "dqn.zip", [0])[0][0] == first


def test_our_vec_env_renders():
    pictures, texts = (aces_gym.make_sb3_env(2, render_mode=mode) for mode in ("rgb_array", "ansi"))
    pictures.reset(), texts.reset()
    assert pictures.render().shape[2] == 3 and texts.render().count("op_server0") == 2


def test_a_file_that_is_no_model_for_this_game_is_refused(tmp_path, models):
    (tmp_path / "text.zip").write_text("hello")
    with pytest.raises(aces_gym.InputError, match="not a model that Stable-Baselines3 saved"):
        load_agent(str(tmp_path / "text.zip"))
    with pytest.raises(aces_gym.InputError, match="fit none of this scenario's"):
        Policy(load_agent(str(models[0] / "plain.zip")), make(scenario=SMALL_SCENARIO).game).begin([0])
