"""However a study is run, and whatever is killed on the way, it has the same rows."""

import errno
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from aces_gym.study import ResultFolder, run_study
from aces_gym.study.results.folder import episode_file
from tests.study.support import EXPERIMENT, command, has_ended, rows_of, wait_for, write_experiment

pytestmark = [pytest.mark.slow, pytest.mark.figures]


class Bait:
    """Makes one episode of the agent `Noisy` wait, and tells which processes are playing it."""

    def __init__(self, path):
        self.path, self.taken = path, Path(f"{path}.taken")
        self.set()

    def set(self):
        self.taken.unlink(missing_ok=True)
        self.path.touch()

    def caught(self):
        wait_for(self.taken.exists)
        agent = psutil.Process(int(self.taken.read_text()))
        worker = next(parent for parent in agent.parents() if os.getsid(parent.pid) != os.getsid(agent.pid))
        return agent.pid, worker.pid


@pytest.fixture
def bait(tmp_path, monkeypatch):
    monkeypatch.setenv("NOISY_BAIT", str(tmp_path / "bait"))
    return Bait(tmp_path / "bait")


@pytest.fixture
def out(study, tmp_path):
    return study.unplayed(tmp_path / "out")


def test_two_workers_of_which_one_is_killed(study, out, bait):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_study, study.file, out, workers=2, check=2)
        agent, worker = bait.caught()
        assert worker != os.getpid()
        os.kill(worker, signal.SIGKILL)
        assert running.result().ok
    assert rows_of(out) == rows_of(study.out)
    for name in ("summary.json", "report.html", "tables/results.csv"):
        assert (out / name).read_bytes() == (study.out / name).read_bytes()
    wait_for(lambda: has_ended(agent))


def test_an_agent_process_that_is_killed_from_outside_costs_nothing(study, out, bait):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_study, study.file, out, shard=(7, 12), check=0)
        os.kill(bait.caught()[0], signal.SIGKILL)
        assert running.result().ok
    assert len(rows_of(out)) == 3
    assert all(row in rows_of(study.out) for row in rows_of(out))


def test_a_trial_that_keeps_killing_workers_is_given_up_and_left_for_the_next_run(study, out, bait):
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_study, study.file, out, workers=2, shard=(7, 12), check=0)
        for attempt in range(3):
            _, worker = bait.caught()
            if attempt < 2:
                bait.set()
            os.kill(worker, signal.SIGKILL)
        result = running.result()
    assert not result.ok
    assert "died 3 times" in result.lost[0]
    assert not list(out.glob("episodes/*"))


def dask_worker_of(pid, cluster):
    (worker,) = {parent.pid for parent in psutil.Process(pid).parents()} & {
        each.pid for each in cluster.workers.values()
    }
    return worker


def test_a_trial_that_kills_dask_workers_does_not_cost_the_others_their_tries(study, out, bait):
    import dask
    from distributed import LocalCluster

    options = {"n_workers": 1, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    for trial in ResultFolder(out).trials[:-2]:
        ResultFolder(out).save(trial, ResultFolder(study.out).read(episode_file(trial)), {})
    options["env"] = {"NOISY_BAIT": os.environ.pop("NOISY_BAIT")}  # the stored trials are checked here, and not there
    tries = dask.config.set({"distributed.scheduler.allowed-failures": 0})
    with tries, LocalCluster(**options) as cluster, ThreadPoolExecutor() as pool:
        running = pool.submit(run_study, study.file, out, cluster=cluster.scheduler_address, check=0)
        for attempt in range(2):
            worker = dask_worker_of(bait.caught()[1], cluster)
            if attempt == 0:
                bait.set()
            os.kill(worker, signal.SIGKILL)
        result = running.result()
    assert (len(result.lost), result.played) == (1, 1)


def test_dask_workers_of_which_one_is_killed(study, out, bait):
    from distributed import LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 2, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(**options) as cluster, ThreadPoolExecutor() as pool:
        running = pool.submit(run_study, study.file, out, cluster=cluster.scheduler_address, check=0)
        agent, worker = bait.caught()
        os.kill(dask_worker_of(worker, cluster), signal.SIGKILL)
        assert running.result().ok
        assert not any(psutil.Process(nanny.pid).children() for nanny in cluster.workers.values() if nanny.pid)
    assert rows_of(out) == rows_of(study.out)
    wait_for(lambda: has_ended(agent))


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGKILL, -signal.SIGKILL), (signal.SIGINT, 130)])
def test_a_stopped_run_goes_on(study, out, bait, stop, status):
    # A test run in the background inherits an ignored Ctrl-C.
    program = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler); import aces_gym.__main__"
    with subprocess.Popen([sys.executable, "-c", program, "run", study.file, "--out", out]) as process:
        agent, _ = bait.caught()
        process.send_signal(stop)
        assert process.wait() == status
    wait_for(lambda: has_ended(agent))
    kept = {path: path.stat().st_mtime_ns for path in out.glob("episodes/*.parquet")}
    assert len(kept) == 6
    assert run_study(study.file, out, check=0).played == 6
    assert rows_of(out) == rows_of(study.out)
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_a_full_disk_loses_nothing(study, out, monkeypatch):
    syncs = iter(range(2))

    def fsync(descriptor):
        if next(syncs, None) is None:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fsync)
        result = command("run", study.file, "--out", out)
    assert result.exit_code != 0
    assert "No space left" in result.stderr
    assert [path.suffix for path in (out / "episodes").iterdir()] == [".parquet"] * 2
    assert run_study(study.file, out, check=0).played == 10
    assert rows_of(out) == rows_of(study.out)


def test_two_runs_at_once_on_one_folder(study, tmp_path):
    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(run_study, study.file, tmp_path / "out", check=0, shard=(1, 3)) for _ in range(2)]
        assert all(run.result().ok for run in runs)
    assert (tmp_path / "out/plan.json").read_bytes() == (study.out / "plan.json").read_bytes()
    assert rows_of(tmp_path / "out") == [row for row in rows_of(study.out) if row["episode"] < 3]
    assert not list(tmp_path.rglob("*.unfinished"))


def test_shards_into_one_folder_and_into_another_that_is_merged(study, out, tmp_path):
    other = study.unplayed(tmp_path / "other")
    for shard, folder in [("3/3", out), ("1/3", out), ("2/3", other)]:
        result = command("run", study.file, "--out", folder, "--shard", shard, "--check", 0)
        assert result.exit_code == 0
    assert "4 of 12 trials" in result.stdout
    assert not (out / "report.html").exists()
    partial = command("merge", out, "--out", tmp_path / "merged", "--check", 0)
    assert partial.exit_code == 1
    assert re.findall(r"^  (\d+): agent", partial.stdout, re.MULTILINE) == ["2", "5", "8", "11"]
    assert "2: agent a-random, red b_line, steps 12, episodes 3 to 5" in partial.stdout
    assert command("merge", out, other, "--out", tmp_path / "merged", "--check", 0).exit_code == 0
    assert rows_of(tmp_path / "merged") == rows_of(study.out)


def test_real_cyborg_gives_the_same_rows(study, out):
    assert run_study(study.file, out, engine="cyborg", shard=(2, 6), check=0).played == 2
    assert all(row in rows_of(study.out) for row in rows_of(out))


def test_more_agents_levels_and_episodes_change_no_row(study, tmp_path):
    larger = EXPERIMENT.replace("episodes: 7", "episodes: 9").replace("agent:\n", "agent:\n  - sleep\n")
    file = write_experiment(tmp_path, larger + "rules: [leaderboard, release]\n")
    run_study(file, tmp_path / "out", check=0)
    rows = {row["episode_id"]: row | {"plan_entry_id": None} for row in rows_of(tmp_path / "out")}
    assert len(rows) == 3 * 4 * 9
    for row in rows_of(study.out):
        assert rows[row["episode_id"]] == row | {"plan_entry_id": None}
    assert len({row["seed"] for row in rows.values()}) == 4 * 9

    merged = command("merge", study.out, tmp_path / "out", "--out", tmp_path / "merged")
    assert merged.exit_code == 2
    assert "episodes was 7 and is now 9" in merged.stderr
    assert not (tmp_path / "merged").exists()
