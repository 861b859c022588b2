"""Studies: from an experiment file to a plan, a folder of episodes, statistics and a report.

Nothing is imported here, since workers and agents' processes each need only a small part.
"""

from importlib import import_module
from typing import Any

_PUBLIC = {
    "experiment_request": "compiling",
    "from_plan": "plan_env",
    "merge_folders": "merging",
    "read_experiment": "experiment",
    "ResultFolder": "folder",
    "run_study": "runner",
    "verify_folder": "verifying",
}
__all__ = list(_PUBLIC)


def __getattr__(name: str) -> Any:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)
