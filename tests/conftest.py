import gc
import os

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the test processes have the cores already
gc.set_threshold(50_000)  # as the command does: raes makes millions of objects


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that the tests have imported
