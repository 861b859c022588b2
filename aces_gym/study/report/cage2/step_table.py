"""A trace as a table with a row for each step. ``docs/results.md`` describes the columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from aces_gym.engines.protocol import RedVerb
from aces_gym.scenario import action_table
from aces_gym.study.report.analysis import notes_by_step
from aces_gym.study.report.cage2.trace import PARTS, Array, BlueResult, Trace
from aces_gym.study.results.rows import NOTE_COLUMNS

_OF_THE_EPISODE = ("episode_id", "agent", "network", "red")
_NOTES = {"blue": "note", "red": "red_note"}
SCHEMA = pa.schema(
    {
        **dict.fromkeys(_OF_THE_EPISODE, pa.string()),
        "step": pa.int64(),
        **dict.fromkeys(("blue_action", "blue_result", "red_action"), pa.string()),
        "red_succeeded": pa.bool_(),
        **dict.fromkeys(("reward", *PARTS), pa.float64()),
        **dict.fromkeys(("held", "privileged", "shown_scan", "shown_exploit", *_NOTES.values()), pa.string()),
    }
)
_RESULTS = pa.array([result.name.lower().replace("_", " ") if result else None for result in BlueResult])


def step_table(trace: Trace) -> pa.Table:
    """Its rows must have the column ``network``."""
    episodes, steps = np.nonzero(trace.is_played.T)
    played, hosts = (steps, episodes), pa.array(trace.scenario.host_names)
    losses, access, bits = trace.losses[:, steps, episodes], trace.access[1:][played], trace.bits[played]
    columns = {
        **{name: trace.rows[name].take(episodes) for name in _OF_THE_EPISODE},
        "step": steps + 1,
        "blue_action": pa.array(action.name for action in action_table(trace.scenario)).take(
            trace.blue_actions[played]
        ),
        "blue_result": _RESULTS.take(trace.blue_results[played]),
        "red_action": pa.array(trace.red_names).take(trace.red_actions[played]),
        "red_succeeded": pa.array(
            trace.status["red_succeeded"][played], mask=trace.status["red_verb"][played] == RedVerb.SLEEP
        ),
        "reward": -losses.sum(axis=0) / 10,
        **dict(zip(PARTS, -losses / 10, strict=True)),
        "held": _names(hosts, access > 0),
        "privileged": _names(hosts, access > 1),
        "shown_scan": _names(hosts, bits[..., 0] > bits[..., 1]),
        "shown_exploit": _names(hosts, bits[..., 1] > 0),
        **{_NOTES[side]: notes_by_step(trace.rows, column, episodes, steps) for side, column in NOTE_COLUMNS.items()},
    }
    return pa.table(columns, SCHEMA)


def _names(hosts: pa.Array, chosen: Array) -> pa.Array:
    """For each row, its chosen hosts as one text. No host's name has a space."""
    offsets = np.concatenate([[0], chosen.sum(axis=1).cumsum()])
    return pc.binary_join(pa.ListArray.from_arrays(offsets, hosts.take(np.nonzero(chosen)[1])), " ")
