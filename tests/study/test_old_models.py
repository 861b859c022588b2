"""Models that Stable-Baselines3 1.x saved, with the spaces of the old gym, which is not installed."""

import base64
import json
import pickle
import zipfile
from pathlib import Path
from types import CodeType

import numpy as np
import pytest

from aces_gym import InputError
from aces_gym.agents import load_agent
from tests.support import make

OLD = Path(__file__).with_name("models-sb3-1")
CHOSEN = json.loads((OLD / "actions.json").read_text())
SEEN = np.array([list(map(int, row)) for row in CHOSEN["observations"]], np.int8)


class OldBytecode:
    def __reduce__(self):
        """Python 3.8's code objects have other fields."""
        return new_code, (1, 0, 0, 1, 1, 19, b"\x88\x00S\x00", (None,), (), ("_",), "utils.py", "f", 1, b"", ("v",), ())


def new_code(*fields):
    return CodeType(*fields)


def with_old_bytecode(key, path):
    with zipfile.ZipFile(OLD / "ppo.zip") as source, zipfile.ZipFile(path, "w") as target:
        stored = {":serialized:": base64.b64encode(pickle.dumps(OldBytecode())).decode()}
        target.writestr("data", json.dumps(json.loads(source.read("data")) | {key: stored}))
        target.writestr("policy.pth", source.read("policy.pth"))
    return path


def actions(path, **keywords):
    factory, game = load_agent(str(path), **keywords), make().game
    factory.check(game)
    return factory.build(game, [np.random.default_rng(0)] * len(SEEN)).act_batch(SEEN).tolist()


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("name", ["ppo", "shared", "dqn", "normalized"])
def test_a_model_chooses_what_it_chose_on_its_own_stack(name):
    keywords = {"normalize": str(OLD / "stats.pkl")} if name == "normalized" else {}
    assert actions(OLD / f"{name}.zip", **keywords) == CHOSEN[name]


def test_a_normalised_model_needs_its_statistics():
    with pytest.raises(InputError, match="state 'normalize: FILE'"):
        actions(OLD / "normalized.zip")


@pytest.mark.filterwarnings("error::UserWarning")
def test_bytecode_of_another_python_matters_only_in_the_policy(tmp_path):
    assert actions(with_old_bytecode("lr_schedule", tmp_path / "schedule.zip")) == CHOSEN["ppo"]
    with pytest.raises(InputError, match=r"its policy_kwargs can't be loaded here .* move it to a module"):
        actions(with_old_bytecode("policy_kwargs", tmp_path / "own.zip"))
