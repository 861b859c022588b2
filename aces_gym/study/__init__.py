"""Studies: from an experiment file to a plan, a folder of episodes, statistics and a report.

Nothing is imported here, since workers and agents' processes each need only a small part.
"""

from importlib import import_module
from typing import Any

_PUBLIC = {
    "experiment_request": "compiling",
    "experiment_requests": "compiling",
    "family_request": "compiling",
    "merge_folders": "run.merging",
    "read_experiment": "experiment.reader",
    "ResultFolder": "results.folder",
    "run_study": "run.runner",
    "verify_folder": "run.verifying",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)
