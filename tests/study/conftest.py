import pytest

from aces_gym.study import run_study
from tests.study.support import EXPERIMENT, Study, write_experiment


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A finished serial run: 2 agents, 2 attackers, 12 trials. Tests must not change it."""
    folder = tmp_path_factory.mktemp("study")
    file = write_experiment(folder, EXPERIMENT)
    assert run_study(file, folder / "out", check=2).ok
    return Study(file, folder / "out")
