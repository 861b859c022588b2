"""Folders of format 2 that earlier releases wrote. Never write these fixtures anew."""

import hashlib
import json
import shutil
from pathlib import Path

import pytest

from aces_gym.study import ResultFolder, run_study, verify_folder
from aces_gym.study.report.tables import NO_VALUE
from aces_gym.study.run import report_check
from tests.study.support import command, rows_of


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(Path(__file__).with_name("format-2-released"), tmp_path / "out")


def edit(folder, name, old, new):
    """With a checksum that fits."""
    text = (folder / name).read_bytes()
    assert old.encode() in text
    (folder / name).write_bytes(text.replace(old.encode(), new.encode(), 1))
    summary = json.loads((folder / "summary.json").read_bytes())
    if name in summary["files"]:
        summary["files"][name] = hashlib.sha256((folder / name).read_bytes()).hexdigest()
    (folder / "summary.json").write_text(json.dumps(summary))


@pytest.mark.parametrize("name", ["format-2", "format-2-released"])
def test_a_released_folder_verifies(name):
    assert command("verify", Path(__file__).with_name(name), "--check", 1).exit_code == 0


def test_figures_are_checked_against_the_rows_and_another_releases_page_by_its_checksum(released):
    def problems():
        return "\n".join(report_check.report_problems(ResultFolder(released)))

    edit(released, "report.html", "<h2>", "<h2>Reworded: ")
    assert problems() == ""
    (released / "report.html").write_text("another page")
    edit(released, "tables/results.csv", "-2.233333334", "-1.233333334")
    edit(released, "summary.json", '"mean": -9.211111111', '"mean": -8.211111111')
    found = problems()
    assert "report.html: it doesn't match its checksum" in found
    assert "results.csv: line 2 does not follow from the rows" in found
    assert "methods.ours.mean does not follow from the rows" in found


def test_this_releases_page_must_follow_from_the_rows(released):
    assert command("report", released).exit_code == 0
    edit(released, "report.html", "-9.21", "-8.21")
    (problem,) = verify_folder(released, check=0).problems
    assert "report.html: line" in problem


def test_a_single_agent_keeps_its_interval_and_has_no_iqm_among_methods(released):
    result = command("report", released)
    (alone,) = (
        total
        for total in json.loads((released / "summary.json").read_bytes())["totals"]
        if total["agent"] == "restorer.py:Restorer"
    )
    mean, high = alone["score"]["mean"], alone["score"]["ci_high"]
    line = next(line for line in result.stdout.splitlines() if line.startswith("restorer.py:Restorer"))
    assert line.split()[-4:] == [f"{mean:.2f}", "±", f"{high - mean:.2f}", NO_VALUE]
    assert "0.50 (no interval)" in result.stdout


def test_an_unfinished_folder_goes_on_to_the_rows_of_a_fresh_one(tmp_path):
    out = shutil.copytree(Path(__file__).with_name("format-2-unfinished"), tmp_path / "out")
    (file := tmp_path / "study.yaml").write_text("episodes: 4\nblock: 2\nsteps: 5\nagent: random\n")
    assert run_study(file, out, check=0).played == 1
    resumed = rows_of(out)
    shutil.rmtree(out / "episodes")
    assert run_study(file, out, check=0).played == 2
    assert rows_of(out) == resumed
