import gc
import os

import pytest

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test processes have the cores already
gc.set_threshold(50_000)  # as the command does: raes makes millions of objects


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that the tests have imported


@pytest.fixture(scope="module", autouse=True)
def figures_only_where_marked(request):
    """A report's charts are always drawn. To draw them again for a paper, in every study, would take a minute."""
    with pytest.MonkeyPatch.context() as patch:
        if not request.node.get_closest_marker("figures"):
            patch.setattr("aces_gym.study.report.writing.paper_figures", lambda charts: {})
        yield
