"""A study and an env on a user's SDL file, which has its own settings, name and objectives."""

import json
import shutil

import gymnasium as gym
import pytest

from aces_gym import InputError
from aces_gym.scenario import Settings
from aces_gym.study import ResultFolder, run_study
from aces_gym.study.experiment.reader import read_experiment
from aces_gym.study.report.page import experiment_text
from aces_gym.study.run.merging import merge_folders
from aces_gym.study.run.verifying import verify_folder
from tests.backend.driving import save
from tests.backend.test_goals import own_sdl
from tests.study.support import rows_of

pytestmark = pytest.mark.slow

EXPERIMENT = "scenario: edited.sdl.yaml\nagent: sleep\nepisodes: 1\nsteps: 3\n"


def meander_sdl():
    sdl = own_sdl()
    sdl["variables"]["red"]["default"], sdl["variables"]["steps"]["default"] = "meander", 40
    return sdl


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("own")
    save(root, meander_sdl())
    (root / "own.yaml").write_text(EXPERIMENT)
    (root / "plain.yaml").write_text(EXPERIMENT.replace("scenario: edited.sdl.yaml", "red: meander"))
    run_study(root / "own.yaml", root / "own", via="aces", check=0)
    run_study(root / "plain.yaml", root / "plain", check=0)
    return root


def test_a_files_settings_are_defaults(root):
    env = gym.make("aces_gym/Cage2-v0", scenario=root / "edited.sdl.yaml", steps=7).unwrapped
    env.reset(seed=0)
    assert env.episode.settings == Settings("meander", 7)
    batch = gym.make_vec(
        "aces_gym/Cage2-v0", scenario=root / "edited.sdl.yaml", mixture={"red": ["sleep"]}, max_episode_steps=50
    )
    batch.reset(seed=0)
    assert batch.episode(0).settings == Settings("sleep", 40)
    assert ResultFolder(root / "own").inputs.games == [Settings("meander", 3)]


def test_goals_reach_the_record_and_change_no_row(root):
    (own,), (plain,) = rows_of(root / "own"), rows_of(root / "plain")
    assert own | {"plan_entry_id": None} == plain | {"plan_entry_id": None}
    run = json.loads(next(root.glob("own/runs/*/run.json")).read_text())
    assert run["scenario_snapshot_ref"]["ref_id"] == "plant"
    assert run["result_summaries"]["objective.thrifty"]["value"] == 1


def test_other_objectives_are_another_study(root, tmp_path):
    sdl = meander_sdl()
    sdl["variables"]["access"]["default"] = "user"
    save(tmp_path, sdl)
    with pytest.raises(InputError, match="name or objectives have changed"):
        run_study(shutil.copy(root / "own.yaml", tmp_path), root / "own", via="aces")
    with pytest.raises(InputError, match="name or objectives have changed"):
        merge_folders([root / "own", root / "plain"], tmp_path / "merged")


def test_the_reports_experiment_file_is_the_same_study(root):
    inputs = ResultFolder(root / "own").inputs
    (root / "again.yaml").write_text(experiment_text(inputs).replace("DIR", "own"))
    assert read_experiment(root / "again.yaml").inputs == inputs


def test_verify_needs_the_files_that_the_request_cites(root, tmp_path):
    merge_folders([root / "own"], tmp_path / "out", check=0)
    (tmp_path / "out/inputs/protocol.txt").unlink()
    (problem,) = verify_folder(tmp_path / "out", check=0).problems
    assert "cites inputs/protocol.txt" in problem
