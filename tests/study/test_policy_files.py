"""A policy file holds no code, so a worker plays it itself."""

import shutil
from contextlib import closing

import pytest

from aces_gym import InputError
from aces_gym.agents.process.files import Bundle
from aces_gym.scenario import Settings
from aces_gym.study.experiment.reader import read_experiment
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.hosted_agent import HostedAgent
from aces_gym.study.run.worker import Job, Worker
from tests.study.support import play, write_experiment
from tests.support import ROOT

POLICIES = ROOT / "tests/learn/format-1"


@pytest.fixture
def experiment(tmp_path, monkeypatch):
    monkeypatch.delattr(HostedAgent, "open")
    (home := tmp_path / "home").mkdir()
    shutil.copy(POLICIES / "flat.safetensors", home / "p.safetensors")
    return read_experiment(
        write_experiment(home, "agent: {agent: p.safetensors, label: p, args: {deterministic: false}}")
    )


def test_a_clusters_copy_gives_the_same_rows(experiment, tmp_path):
    both, alone = play(experiment, range(2), range(1, 2))
    assert both[0]["actions"] != both[1]["actions"] == alone[0]["actions"]
    packed = experiment.with_bundles(Bundle.packed)
    shutil.rmtree(tmp_path / "home")
    assert play(packed.with_bundles(lambda bundle: bundle.unpacked(tmp_path / "away")), range(2)) == [both]


def test_a_changed_or_damaged_file_is_refused(experiment, tmp_path):
    trial = Trial("entry", "run", 0, "p", Settings(steps=2), range(1), 0, experiment.scenario.digest)
    file = tmp_path / "home/p.safetensors"
    with closing(Worker(Job(experiment, "fast", 100))) as worker:
        known = {"p": worker.examine("p", None)}
        shutil.copy(POLICIES / "shared.safetensors", file)
        with pytest.raises(InputError, match=r"the file p\.safetensors has changed"):
            worker.play(trial, known)
    file.write_bytes(file.read_bytes()[:-1])
    with pytest.raises(InputError, match=r"agent p: .*p\.safetensors is damaged"):
        Worker(Job(experiment, "fast", 100)).examine("p", None)
