"""A command gives part of its work to a helper process. The folder must be the one that it writes alone."""

import os
import subprocess
import sys

import psutil
import pytest

from aces_gym.study import run_study
from tests.study.support import has_ended, wait_for

pytestmark = [
    pytest.mark.slow,
    pytest.mark.figures,
    pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two cores"),
]
SHORT = "agent: [random, triage]\nred: [b_line, meander]\nepisodes: 30\nblock: 20\nsteps: 10\n"
LONG = "agent: sentinel\nred: [b_line, meander]\nepisodes: 1200\nsteps: 200\n"  # it outlasts the compiling


def start(*arguments):
    env = {name: value for name, value in os.environ.items() if name != "OMP_NUM_THREADS"}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    return psutil.Popen([sys.executable, "-m", "aces_gym", *map(str, arguments)], env=env, text=True, **pipes)


def helpers(run):
    wait_for(lambda: len(run.children(recursive=True)) == 2)  # a server, and its fork
    return run.children(recursive=True)


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


@pytest.mark.parametrize(("text", "fates"), [(SHORT, ["lives", "dies"]), (LONG, ["lives"])], ids=["short", "long"])
def test_the_folder_is_the_same_with_a_helper(tmp_path, text, fates):
    import raes_contracts  # noqa: F401  # with which this process takes no helper

    (file := tmp_path / "study.yaml").write_text(text)
    assert run_study(file, tmp_path / "alone").ok
    for fate in fates:
        run = start("run", file, "--out", tmp_path / fate)
        server, helper = helpers(run)
        if fate == "dies":
            helper.kill()
        printed = run.communicate()[0]
        assert run.returncode == 0 and "Going on" not in printed, printed
        assert files(tmp_path / fate) == files(tmp_path / "alone")
        wait_for(lambda: has_ended(server.pid) and has_ended(helper.pid))  # noqa: B023


def test_verify_hears_of_a_plans_fault_from_its_helper(study, tmp_path):
    request = study.copy(tmp_path / "out") / "inputs/request.json"
    request.write_text(request.read_text().replace("b_line", "sleep"))
    run = start("verify", tmp_path / "out", "--check", 0)
    helpers(run)
    printed = run.communicate()[0]
    assert run.returncode == 1 and "request.json" in printed and "Problems: 1." in printed


def test_a_slow_study_saves_its_trials_as_they_end(tmp_path):
    (file := tmp_path / "study.yaml").write_text("agent: sleep\nepisodes: 1000\nblock: 2\nsteps: 100")
    run = start("run", file, "--out", tmp_path / "out", "--engine", "cyborg")
    try:
        wait_for(lambda: list(tmp_path.glob("out/episodes/*.parquet")), seconds=60)
    finally:
        run.kill()
        run.communicate()
