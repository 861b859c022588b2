"""Shared by the study tests. Compiling a plan takes seconds, so most tests begin from a copy of one."""

import io
import shutil
import time
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

import psutil
import pyarrow.parquet as pq
from typer.testing import CliRunner

from aces_gym.cli import app
from aces_gym.scenario import Settings
from aces_gym.study.results.agent_record import AgentRecord
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.worker import Job, Worker

AGENTS = Path(__file__).with_name("agents")
EXPERIMENT = """\
name: test
seed: 7
episodes: 7
block: 3
agent:
  - {agent: random, label: a-random}
  - {agent: "agents/noisy.py:Noisy", label: noisy, files: agents/*.txt}
red: [b_line, meander]
steps: 12
"""


@dataclass(frozen=True)
class Study:
    file: Path
    out: Path

    def unplayed(self, out):
        """A folder as a run leaves it just before its first trial."""
        shutil.copytree(self.out / "inputs", out / "inputs")
        shutil.copy(self.out / "plan.json", out)
        return out

    def copy(self, out):
        return shutil.copytree(self.out, out)


def write_experiment(folder, text):
    shutil.copytree(AGENTS, folder / "agents", dirs_exist_ok=True)
    (folder / "experiment.yaml").write_text(text)
    return folder / "experiment.yaml"


def command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def rows_of(folder):
    """Read as a user would, with none of our code."""
    order = [(column, "ascending") for column in ("agent", "red", "steps", "green", "rules", "red_delay", "episode")]
    return pq.read_table(folder / "episodes").sort_by(order).to_pylist()


def play(experiment, *blocks, settings=Settings(steps=6), time_limit=100):  # noqa: B008
    """The rows of each block of episodes, played one after the other by one worker. It needs no compiled plan."""
    (label,) = experiment.bundles
    levels = {name: (value,) for name, value in vars(settings).items()}
    job = Job(replace(experiment, inputs=experiment.inputs.model_copy(update=levels)), "fast", time_limit)
    trials = [Trial("entry", "run", 0, label, settings, block, 0, experiment.scenario.digest) for block in blocks]
    known = {label: AgentRecord()}
    with closing(Worker(job)) as worker:
        return [pq.read_table(io.BytesIO(worker.play(trial, known).table)).to_pylist() for trial in trials]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)


def has_ended(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
