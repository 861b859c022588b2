from dataclasses import fields
from typing import get_args

import pytest

import aces_gym
from aces_gym.envs import Cage2Env, Cage2RedEnv, Cage2RedVectorEnv, Cage2VectorEnv, ParallelBatch, config
from aces_gym.envs.parallel import Cage2ParallelEnv
from aces_gym.scenario.settings import SETTINGS

FACES = [Cage2Env, Cage2VectorEnv, Cage2RedEnv, Cage2RedVectorEnv, Cage2ParallelEnv, ParallelBatch]
ENTRY_POINTS = [aces_gym.parallel_env, aces_gym.parallel_batch, aces_gym.make_sb3_env]


def shown_keywords(function):
    [keywords] = get_args(function.__annotations__["keywords"])
    return keywords.__annotations__.keys()


@pytest.mark.parametrize("function", [*(face.__init__ for face in FACES), *ENTRY_POINTS], ids=lambda f: f.__qualname__)
def test_an_editor_is_shown_every_keyword(function):
    assert shown_keywords(function) >= {*SETTINGS, "engine", "space", "mixture", "render_mode"}


def test_the_keywords_are_the_configurations():
    configured = {field.name for field in fields(config.EnvConfig)} - {"sides", "scenario", "num_envs", "settings"}
    assert shown_keywords(Cage2RedVectorEnv.__init__) == configured | SETTINGS.keys()


@pytest.mark.parametrize("face", FACES)
def test_a_keyword_that_is_not_shown_is_refused(face):
    for name in {"blue", "zero_sum", "threads", "sides", "settings"} - shown_keywords(face.__init__):
        with pytest.raises(aces_gym.InputError, match=f"unexpected keyword argument '{name}'"):
            face(**{name: None})
