import inspect

import pytest

from aces_gym.envs import Cage2Env, Cage2VectorEnv


@pytest.mark.parametrize("face", [Cage2Env, Cage2VectorEnv])
def test_the_constructors_name_their_keywords(face):
    parameters = inspect.signature(face).parameters
    assert {"scenario", "engine", "space", "mixture", "render_mode"} <= parameters.keys()
    assert (parameters["red"].default, parameters["steps"].default) == ("b_line", 100)
