import numpy as np
import pytest

from aces_gym import EpisodeError
from tests.support import ENGINES, HIDING, SMALL_SCENARIO, make_vec

ACCESS = {"none": 0, "user": 1, "privileged": 2}


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("keywords", [{}, {"scenario": [HIDING, SMALL_SCENARIO], "slots": 16}])
def test_truths_are_each_sub_envs_truth_and_then_zeros(engine, keywords):
    count, rng = 12 if engine == "fast" else 2, np.random.default_rng(0)
    envs, largest = make_vec(count, engine=engine, steps=20, red="b_line", **keywords), np.zeros(4, int)
    with pytest.raises(EpisodeError, match="call reset first"):
        envs.truths()
    envs.reset(seed=0)
    for _ in range(45 if engine == "fast" else 25):
        envs.step(rng.integers(envs.single_action_space.n, size=count))
        expected = np.zeros((count, envs.slots or 13, 4), int)
        for game in range(count):
            hosts = envs.truth(game).hosts.values()
            expected[game, : len(hosts)] = [(ACCESS[access], *others) for access, *others in hosts]
        truths = envs.truths()
        assert truths._fields == next(iter(hosts))._fields
        assert np.array_equal(np.stack(truths, axis=2), expected)
        largest = np.maximum(largest, expected.max(axis=(0, 1)))
    assert largest[0] == 2 and (engine == "cyborg" or largest.all())
