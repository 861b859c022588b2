"""A trace as a table with a row for each step. ``docs/cage4.md`` describes the columns."""

import numpy as np
import pyarrow as pa

from aces_gym.cage4.actions import RED_VERBS, SWEEP, red_action_name
from aces_gym.cage4.game import Game
from aces_gym.cage4.moves import ACTION, MESSAGE
from aces_gym.cage4.report.trace import Trace
from aces_gym.cage4.scenario import AGENTS, ATTACKERS, HOSTS, MESSAGE_BITS, PARTS, PHASES, ZONES
from aces_gym.study.report.analysis import notes_by_step

_OF_THE_EPISODE = ("episode_id", "agent", "network", "red")
SCHEMA = pa.schema(
    {
        **dict.fromkeys(_OF_THE_EPISODE, pa.string()),
        "step": pa.int64(),
        "phase": pa.string(),
        **{f"{name}_{index}": pa.string() for name in ("blue_action", "message") for index in range(len(AGENTS))},
        **{f"red_action_{index}": pa.string() for index in range(len(ATTACKERS))},
        **dict.fromkeys(("reward", *PARTS), pa.float64()),
        **dict.fromkeys(("hosts_held", "hosts_privileged"), pa.int64()),
        "note": pa.string(),
    }
)
_MESSAGES = pa.array(f"{number:0{MESSAGE_BITS}b}" for number in range(1 << MESSAGE_BITS))
_RED_ACTIONS = pa.array(
    red_action_name(verb, target % len(ZONES) if verb == SWEEP else target)
    for verb in range(len(RED_VERBS))
    for target in range(len(HOSTS))
)


def step_table(trace: Trace) -> pa.Table:
    episodes, steps = np.nonzero(trace.is_played.T)
    played = steps, episodes
    moves, losses, access = trace.moves[played], trace.losses[played].sum(axis=1), trace.access[1:][played]
    columns = {
        **{name: trace.rows[name].take(episodes) for name in _OF_THE_EPISODE},
        "step": steps + 1,
        "phase": pa.array(PHASES).take(trace.phases[steps]),
        "reward": 0.0 - losses.sum(axis=1),
        **dict(zip(PARTS, 0.0 - losses.T, strict=True)),
        "hosts_held": (access > 0).sum(axis=1),
        "hosts_privileged": (access > 1).sum(axis=1),
        "note": notes_by_step(trace.rows, "notes", episodes, steps),
    }
    for index, names in enumerate(Game().actions.values()):
        columns[f"blue_action_{index}"] = pa.array(names).take(moves[:, ACTION, index])
        columns[f"message_{index}"] = _MESSAGES.take(moves[:, MESSAGE, index])
    verbs, targets, steps_left = (values[played].astype(np.int64).T for values in trace.red.values())
    for index in range(len(ATTACKERS)):
        codes = pa.array(verbs[index] * len(HOSTS) + targets[index], mask=steps_left[index] > 0)
        columns[f"red_action_{index}"] = _RED_ACTIONS.take(codes)
    return pa.table(columns, SCHEMA)
