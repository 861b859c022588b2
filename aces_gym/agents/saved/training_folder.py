"""The layout of a training's folder, which a study reads without torch."""

import json
from contextlib import suppress
from pathlib import Path

POLICY, RECORD, STATE = "policy.safetensors", "training.json", "state.pt"
CURVE, CHART, CHECKPOINTS, RIVALS = "curve.csv", "curve.png", "checkpoints", "rivals"
STAGES, STAGES_CHART, EVENTS = "stages.csv", "stages.png", "events.out.tfevents.0"


def is_unfinished(folder: Path) -> bool:
    """Whether it holds a training that was stopped, or is still running."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        return json.loads((folder / RECORD).read_bytes())["finished"] is False
    return False


def is_of_a_rival(path: Path) -> bool:
    return any(folder.name == RIVALS and (folder.parent / RECORD).exists() for folder in path.parents)
