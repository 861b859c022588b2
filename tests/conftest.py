import gc

gc.set_threshold(50_000)  # as the command does: raes makes millions of objects


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks all that the tests have imported
