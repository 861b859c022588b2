"""A study of agents that see CybORG."""

import csv
import json
import re
import shutil

import pytest

from aces_gym import InputError
from aces_gym.study.experiment.reader import read_experiment
from tests.study.support import command, play, rows_of, write_experiment
from tests.support import ROOT

pytestmark = pytest.mark.slow

EXPERIMENT = """
episodes: 2
steps: 6
agent: {agent: "field.py:Restorer", label: peeker, method: spy, sees: cyborg, wrap: "field.py:peeking"}
red: {agent: "field.py:Dawdler", label: peeker, sees: cyborg}
"""


def test_two_such_agents_meet_through_aces_and_the_one_that_peeks_is_marked(tmp_path):
    shutil.copy(ROOT / "tests/agents/cyborg_code/field.py", tmp_path)
    file, out = write_experiment(tmp_path, EXPERIMENT), tmp_path / "out"
    printed = command("run", file, "--out", out, "--via", "aces", "--check", 1).output
    assert "at CybORG's speed" in printed
    assert "on CybORG: no difference" in printed
    rows = rows_of(out)
    assert [dict(row["counters"])["true_state_reads"] for row in rows] == [6, 6]
    assert rows[0]["red_actions"] != rows[1]["red_actions"]
    assert "[true state]" in command("replay", out, rows[0]["episode_id"]).output

    for text in (
        printed,
        *((out / name).read_text() for name in ("report.html", "tables/results.md", "tables/results.tex")),
    ):
        plain = re.sub(r"[{}\\]", "", text)
        assert "peeker [true state]" in plain
        assert "spy [true state]" in plain
    assert '<td class="text">peeker</td><td class="text">6</td>' in (out / "report.html").read_text()  # the attacker
    assert json.loads((out / "summary.json").read_text())["reads_true_state"] == ["peeker"]
    for name, marked in (("results", "peeker"), ("methods", "spy")):
        with (out / f"tables/{name}.csv").open() as table:
            assert {row["reads_true_state"] for row in csv.DictReader(table)} == {marked}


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
    both, alone = play(experiment, range(2), range(1))
    assert [row["action_cost"] for row in both] == [-6, -6]
    assert both[1]["actions"] != both[0]["actions"] == alone[0]["actions"]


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
