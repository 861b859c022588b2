"""Code that lives in, or beside, a fork of CybORG."""

import pytest

from aces_gym.study import read_experiment
from tests.study.support import play

IDLE = "class Idle:\n    def get_action(self, observation, action_space=None):\n        return 7\n"
FORK = {"CybORG/__init__.py": "", "CybORG/CybORG.py": "class CybORG: pass\n", "CybORG/Agents/__init__.py": ""}
EDITED = """
from CybORG.Shared.Actions import Restore
class B_lineAgent:
    def get_action(self, observation, action_space):
        return Restore(session=0, agent="Blue", hostname="User1")
"""
CASES = {
    "get_action takes the observation alone": ({"a.py": IDLE.replace(", action_space=None", "")}, "agent: 'a.py:Idle'"),
    "a function builds the agent": ({"a.py": IDLE + "def build():\n    return Idle()\n"}, "agent: 'a.py:build'"),
    "a file lies beside CybORG.py": (
        FORK | {"CybORG/a.py": "import CybORG.Agents\n" + IDLE},
        "agent: 'CybORG/a.py:Idle'",
    ),
    "the fork's wrappers import gym": (
        FORK | {"CybORG/Agents/w.py": "import gym\n", "a.py": "import CybORG.Agents.w\n" + IDLE},
        "agent: 'a.py:Idle'",
    ),
    "root is inside the fork": (
        FORK
        | {
            "CybORG/Agents/__init__.py": IDLE + "BlueMonitorAgent = Idle\n",
            "CybORG/Agents/mine/a.py": "from CybORG.Agents import BlueMonitorAgent as Mine\n",
        },
        "agent: 'a.py:Mine', root: CybORG/Agents/mine",
    ),
    "root is the top of the fork": (
        {f"fork/CybORG/{name}": text for name, text in (FORK | {"CybORG/Agents/__init__.py": EDITED}).items()},
        "agent: 'CybORG.Agents:B_lineAgent', root: fork, sees: cyborg",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_the_forks_own_code_plays_and_is_checksummed(tmp_path, case):
    files, entry = CASES[case]
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    (tmp_path / "e.yaml").write_text(f"agent: {{{entry}}}")
    experiment = read_experiment(tmp_path / "e.yaml")
    ((row,),) = play(experiment, range(1))
    assert (row["error"], row["actions"]) == (None, [141 if "sees" in entry else 7] * 6)
    assert any(name.endswith("__init__.py") for name in experiment.inputs.agents[0].files) == ("CybORG" in str(files))
