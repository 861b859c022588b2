"""Stored rows are kept only if their agent still plays them."""

import json
import shutil
from dataclasses import replace

import pytest

from aces_gym import InputError
from aces_gym.agents.process.files import Bundle
from aces_gym.study import ResultFolder, run_study, verify_folder
from tests.study.support import Study, command, rows_of

pytestmark = pytest.mark.slow

AGENT = """
import os

class Agent:
    def __init__(self, game, rng, log):
        self.action = int(open(os.environ["WEIGHTS"]).read()) if os.path.exists(os.environ["WEIGHTS"]) else 0
        self.counted = self.count() if "COUNT_FROM" in os.environ else 0
        with open(log, "a") as file:
            print("episode", file=file)

    def count(self):
        with open("../count.txt", "a") as file:
            file.write(".")
        return max(os.path.getsize("../count.txt") - int(os.environ["COUNT_FROM"]), 0)

    def act(self, observation):
        import tuning

        if os.path.exists("../swap") and os.path.getsize("agent.log") > int(open("../swap").read()):
            os.replace("../new", os.environ["WEIGHTS"]) if os.path.exists("../new") else None
        return (self.action + tuning.OFFSET + self.counted) % 145
"""
EXPERIMENT = """
agent: {agent: "agent.py:Agent", label: mine, args: {log: agent.log}}
episodes: 4
block: 2
steps: 5
"""


@pytest.fixture(scope="module")
def begun(tmp_path_factory):
    """Half of a study, with all that its agent reads."""
    folder = tmp_path_factory.mktemp("checks")
    files = {"code/agent.py": AGENT, "code/study.yaml": EXPERIMENT, "lib/tuning.py": "OFFSET = 1", "weights": "7"}
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    with pytest.MonkeyPatch.context() as patch:
        enter(folder, patch)
        assert run_study(folder / "code/study.yaml", folder / "out", shard=(1, 2), check=0).played == 1
    return folder


def enter(folder, monkeypatch):
    monkeypatch.syspath_prepend(folder / "lib")
    monkeypatch.setenv("WEIGHTS", str(folder / "weights"))


@pytest.fixture
def half(begun, tmp_path, monkeypatch):
    shutil.copytree(begun, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("__pycache__"))
    enter(tmp_path, monkeypatch)
    return Study(tmp_path / "code/study.yaml", tmp_path / "out")


def test_the_same_agent_goes_on_although_it_has_written_its_log(half):
    result = command("run", half.file, "--out", half.out, "--check", 0)
    assert (result.exit_code, "repeat" in result.output) == (0, False)
    assert [row["actions"] for row in rows_of(half.out)] == [[8] * 5] * 4
    assert "Checked agent mine by playing 4 episodes again, in 20 unscored calls." in result.stderr
    summary = json.loads((half.out / "summary.json").read_text())
    assert summary["agents"]["mine"]["repeats"]
    # The log has a line for each episode, of which four were scored.
    assert summary["unscored_calls"] == {"mine": 5 * (len((half.file.parent / "agent.log").read_text().split()) - 4)}


def test_a_finished_folder_is_refused_once_unlisted_weights_have_changed(half, tmp_path):
    assert run_study(half.file, half.out, check=0).ok
    assert run_study(half.file, half.out, check=0).ok
    (tmp_path / "weights").write_text("9")
    with pytest.raises(InputError, match=r"agent mine is not the one.*plays otherwise in episode 0"):
        run_study(half.file, half.out, check=0)
    assert verify_folder(half.out, check=0).problems == []


def test_an_agent_that_now_fails_is_not_passed_as_checked(half, tmp_path):
    assert run_study(half.file, half.out, check=0).ok
    (tmp_path / "weights").write_text("damaged")
    result = command("run", half.file, "--out", half.out, "--check", 0)
    assert (result.exit_code, "Agent mine could not be checked" in result.stderr) == (1, True)


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("weights", "9", "it plays otherwise"),
        ("lib/tuning.py", "OFFSET = 2", "its module tuning is not the study's version"),
        ("lib/tuning.py", "OFFSET = 1\nRARE_CASE = 2", "its module tuning is not the study's version"),
    ],
)
def test_a_changed_agent_is_refused_before_any_row_is_added(half, tmp_path, name, text, cause):
    before = {path: path.read_bytes() for path in half.out.rglob("*.*")}
    (tmp_path / name).write_text(text)
    result = command("run", half.file, "--out", half.out, "--check", 0)
    assert result.exit_code == 2
    assert f"agent mine is not the one that this study began with: {cause}" in result.stderr
    assert before == {path: path.read_bytes() for path in half.out.rglob("*.*")}


def test_weights_that_are_replaced_during_a_trial_stop_the_run_without_its_rows(half, tmp_path):
    (tmp_path / "new").write_text("9")
    (tmp_path / "swap").write_text(str((tmp_path / "code/agent.log").stat().st_size + 3 * len("episode\n")))
    with pytest.raises(InputError, match=r"agent mine is not the one.*plays otherwise"):
        run_study(half.file, half.out, check=0)
    assert len(rows_of(half.out)) == 2 and ResultFolder(half.out).agents()["mine"].repeats
    assert len(list(half.out.glob("set-aside/*.parquet"))) == 1


def test_shards_of_different_agents_are_not_merged(half, tmp_path):
    (tmp_path / "weights").write_text("9")
    run_study(half.file, tmp_path / "other", shard=(2, 2), check=0)
    result = command("merge", half.out, tmp_path / "other", "--out", tmp_path / "merged")
    assert (result.exit_code, "agent mine is not the one" in result.stderr) == (2, True)
    assert not (tmp_path / "merged").exists()


@pytest.mark.parametrize("count_from", [0, 2 + 2], ids=["from the start", "only later"])
def test_an_agent_that_keeps_count_in_a_file_runs_and_the_report_says_so(half, monkeypatch, count_from):
    monkeypatch.setenv("COUNT_FROM", str(count_from))
    result = command("run", half.file, "--out", half.out, "--check", 0)
    assert result.exit_code == 0
    for text in (result.stdout, *((half.out / name).read_text() for name in ("report.html", "tables/results.md"))):
        assert "repeat itself" in text and "how the work is split" in text
    assert not json.loads((half.out / "summary.json").read_text())["agents"]["mine"]["repeats"]
    next(half.out.glob("episodes/*")).unlink()
    assert run_study(half.file, half.out, check=0).played == 1


def test_a_cluster_gets_a_copy_and_a_worker_that_lacks_the_weights_is_refused(half, tmp_path, monkeypatch):
    from distributed import LocalCluster

    packed, places = Bundle.packed, iter(["/no/such/folder", tmp_path / "lib"])
    monkeypatch.setattr(Bundle, "packed", lambda bundle: replace(packed(bundle), root=tmp_path / next(places)))
    with LocalCluster(n_workers=1, processes=False, dashboard_address=None) as cluster:
        assert run_study(half.file, shutil.copytree(half.out, tmp_path / "a"), cluster=cluster, check=0).ok
        assert [row["actions"] for row in rows_of(tmp_path / "a")] == [[8] * 5] * 4
        monkeypatch.setenv("WEIGHTS", "../weights")  # which only the original has
        shutil.rmtree(half.out / "episodes")
        with pytest.raises(InputError, match=r"agent mine is not the one.*listed under 'files:'"):
            run_study(half.file, half.out, cluster=cluster, check=0)
    assert not list(half.out.glob("episodes/*"))


def test_a_retry_gives_an_agent_that_learns_the_rows_of_an_unbroken_loop(tmp_path):
    (tmp_path / "a.py").write_text(
        "import os\n"
        "class A:\n"
        "    steps = 0\n"
        "    def get_action(self, *_):\n"
        "        self.steps += 1\n"
        "        return None if self.steps == 3 and os.path.exists('outage') else self.steps % 145\n"
    )
    (file := tmp_path / "e.yaml").write_text("{agent: 'a.py:A', episodes: 150, steps: 2}")
    (tmp_path / "outage").touch()
    assert run_study(file, tmp_path / "out", check=0).failed == 1
    (tmp_path / "outage").unlink()
    result = run_study(file, tmp_path / "out", check=0, retry_failed=True)
    assert (result.ok, len(result.folder.trials)) == (True, 1)  # the whole cell
    assert [action for row in rows_of(tmp_path / "out") for action in row["actions"]] == [
        n % 145 for n in range(1, 301)
    ]


def test_a_retry_with_a_changed_agent_replaces_no_row(half, tmp_path):
    (tmp_path / "weights").write_text("damaged")
    assert run_study(half.file, half.out, check=0).failed == 2
    before = rows_of(half.out)
    (tmp_path / "weights").write_text("9")
    with pytest.raises(InputError, match=r"agent mine is not the one.*plays otherwise"):
        run_study(half.file, half.out, check=0, retry_failed=True)
    assert rows_of(half.out) == before
