"""Episodes that `testkit.cage4.official` recorded on the official source, and some from the project's reference set."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from aces_gym import cage4
from testkit.cage4.differential import first_difference

FOLDER = Path(__file__).parent / "official"
RECORDS = sorted(FOLDER.glob("*.npz"))
TRACES = [json.loads(line) for line in gzip.decompress((FOLDER / "traces.jsonl.gz").read_bytes()).splitlines()]


def digits(arrays):
    return ["".join(map(str, array)) for array in arrays]


@pytest.mark.parametrize("trace", TRACES, ids=lambda trace: f"{trace['blue']}-{trace['red']}")
def test_a_trace_replays(trace):
    env = cage4.parallel_env(red=trace["red"], steps=trace["steps"])
    observations, infos = env.reset(seed=trace["seed"])
    assert digits(info["action_mask"] for info in infos.values()) == trace["masks"]
    seen, paid = [digits(observations.values())], []
    for actions, messages in zip(trace["actions"], trace["messages"], strict=True):
        sent = {agent: list(map(int, bits)) for agent, bits in zip(cage4.AGENTS, messages, strict=True)}
        observations, rewards, *_ = env.step(dict(zip(cage4.AGENTS, actions, strict=True)), sent)
        seen.append(digits(observations.values()))
        paid.append(set(rewards.values()))
    assert seen == trace["observations"]
    assert paid == [{reward} for reward in trace["rewards"]]
    assert env.agents == []


@pytest.mark.parametrize("path", RECORDS, ids=lambda path: path.stem)
def test_a_record_replays_with_its_hosts_red_and_stream(path):
    assert first_difference(dict(np.load(path))) is None


@pytest.mark.parametrize(
    "part", ["vectors", "hosts", "subnets", "inbox", "status", "masks", "rewards", "truths", "stream", "red_actions"]
)
def test_the_comparison_finds_a_change(part):
    episode = dict(np.load(min(RECORDS, key=lambda path: path.stat().st_size)))
    values = episode[part]
    if values.dtype.kind == "U":
        values[3] = "other"
    else:
        values[3] = ~values[3] if values.dtype == bool else values[3] + 1
    assert (first_difference(episode) or "").startswith(("step 3: ", "step 4: "))
