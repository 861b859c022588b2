"""A study of agents that see CybORG."""

import shutil

import pytest

from aces_gym import InputError
from aces_gym.study import run_study
from aces_gym.study.experiment.reader import read_experiment
from aces_gym.study.run.verifying import verify_folder
from tests.study.support import command, play, rows_of, write_experiment
from tests.support import ROOT

EXPERIMENT = """
episodes: 2
steps: 6
agent: [{agent: "field.py:Restorer", label: peeker, sees: cyborg, wrap: "field.py:peeking"}, sleep]
red: {agent: "field.py:Dawdler", label: dawdler, sees: cyborg}
"""


def test_it_runs_through_aces_resumes_verifies_and_is_marked(tmp_path):
    shutil.copy(ROOT / "tests/agents/cyborg_code/field.py", tmp_path)
    file, out = write_experiment(tmp_path, EXPERIMENT), tmp_path / "out"
    assert run_study(file, out, via="aces", check=0, shard=(1, 2)).ok
    assert command("run", file, "--out", out, "--via", "aces", "--check", 0).exit_code == 0
    rows = rows_of(out)
    assert [dict(row["counters"]).get("true_state_reads") for row in rows] == [6, 6, None, None]
    assert rows[0]["red_actions"] != rows[1]["red_actions"]
    assert [row["red_actions"][0] for row in rows[:2]] == [row["red_actions"][0] for row in rows[2:]]
    assert verify_folder(out, check=0).problems == []


def test_a_copy_of_cyborg_gives_its_agents_but_not_its_simulator(tmp_path):
    for name, text in {
        "__init__.py": "raise ImportError",
        "Shared/__init__.py": "raise ImportError",
        "Agents/__init__.py": "",
        "Agents/Mine.py": """
import random
from CybORG.Shared.Actions import *
class Mine:
    def get_action(self, observation, action_space):
        return Restore(session=0, agent="Blue", hostname=random.choice(list(action_space["hostname"])))
""",
    }.items():
        (tmp_path / "CybORG" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "CybORG" / name).write_text(text)
    experiment = read_experiment(write_experiment(tmp_path, "agent: {agent: 'CybORG.Agents.Mine:Mine', sees: cyborg}"))
    both, alone = play(experiment, range(2), range(1, 2))
    assert [row["action_cost"] for row in both] == [-6, -6]
    assert both[0]["actions"] != both[1]["actions"] == alone[0]["actions"]


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("{agent: 'agents/noisy.py:Noisy', wrap: 'agents/noisy.py:wrap'}", "sees: cyborg"),
        ("{agent: 'agents/noisy.py:Noisy', sees: cyborgs}", "did you mean 'cyborg'"),
        ("{agent: guardian, sees: cyborg}", "only code that was written for CybORG"),
    ],
)
def test_a_wrong_entry_is_refused(tmp_path, entry, message):
    with pytest.raises(InputError, match=message):
        read_experiment(write_experiment(tmp_path, f"agent: {entry}"))
