import pytest

from aces_gym.study import run_study
from aces_gym.study.report.writing import paper_figures
from tests.study.support import EXPERIMENT, Study, write_experiment


@pytest.fixture(scope="session")
def study(tmp_path_factory):
    """A finished serial run: 2 agents, 2 attackers, 12 trials. Tests must not change it."""
    folder = tmp_path_factory.mktemp("study")
    file = write_experiment(folder, EXPERIMENT)
    with pytest.MonkeyPatch.context() as patch:  # whichever module is the first to need it
        patch.setattr("aces_gym.study.report.writing.paper_figures", paper_figures)
        assert run_study(file, folder / "out", check=2).ok
    return Study(file, folder / "out")
