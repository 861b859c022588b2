import base64
import hashlib
import json
import re
import shutil

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from aces_gym.envs import Cage2Env
from aces_gym.study import ResultFolder
from aces_gym.study.results import crosscheck, rows
from aces_gym.study.results.folder import episode_file
from aces_gym.study.run import plan_check, verifying
from tests.study.support import command, rows_of


@pytest.fixture
def out(study, tmp_path):
    return study.copy(tmp_path / "out")


@pytest.fixture
def trusted_request(monkeypatch):
    """Compiling the stored request takes seconds, so tests that leave the plan alone skip it."""
    monkeypatch.setattr(plan_check, "plan_problems", lambda folder: iter([]))


def edit_row(out, change, *, new_checksum):
    """Change the second row of a trial, and give that trial's file and the row's id."""
    folder = ResultFolder(out)
    path = out / episode_file(folder.trials[0])
    table = pq.read_table(path)
    content = table.to_pylist()
    episode_id = content[1]["episode_id"]
    content[1] |= change(content[1])
    edited = pa.Table.from_pylist(content, table.schema)
    if new_checksum:
        edited = edited.replace_schema_metadata({"aces_gym": json.dumps({"rows_sha256": rows.checksum(edited)})})
    pq.write_table(edited, path)
    return path, episode_id


def problems(out):
    result = command("verify", out, "--check", 0)
    assert result.exit_code == 1
    return result.stdout


def test_a_clean_folder_passes_with_no_agent_code_and_stays_as_it_is(out):
    before = {path: path.stat().st_mtime_ns for path in out.rglob("*")}
    result = command("verify", out, "--check", 2)
    assert result.exit_code == 0
    assert "28 scores" in result.stdout
    assert "Replayed 2 episodes (24 steps) on CybORG: no difference" in result.stdout
    assert not list(out.rglob("*.py"))
    assert before == {path: path.stat().st_mtime_ns for path in out.rglob("*")}


@pytest.mark.usefixtures("trusted_request")
@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda row: {"score": row["score"] + 0.1}, "its score is"),
        (lambda row: {"score": float("nan")}, "its score is nan"),
        (lambda row: {"score": None}, "its score is None"),
        (lambda row: {"availability": -5.0}, "its availability is -5.0"),
        (lambda row: {"actions": [133] * 12}, "its seed and actions give"),
        (lambda row: {"actions": row["actions"][:-1]}, "11 actions"),
        (lambda row: {"actions": None}, "0 actions"),
        (lambda row: {"actions": [145] * 12}, "not from 0 to 144"),
        (lambda row: {"seed": row["seed"] + 1}, "its seed is"),
        (lambda row: {"red": "sleep"}, "its red is 'sleep'"),
        (lambda row: {"episode": 0}, "its episode is 0"),
        (lambda row: {"status": "failed"}, "status 'failed'"),
    ],
)
def test_an_edited_row_is_named_even_under_a_new_checksum(out, change, message):
    path, episode_id = edit_row(out, change, new_checksum=True)
    line = problems(out).splitlines()[0]
    assert line.startswith(f"{path}: {episode_id} (agent a-random, red b_line, steps 12, episode 1)")
    assert message in line


@pytest.mark.usefixtures("trusted_request")
def test_an_edit_that_leaves_the_score_alone_fails_the_checksum(out):
    path, _ = edit_row(out, lambda row: {"counters": [("hits", 1)]}, new_checksum=False)
    assert f"{path}: its rows don't match their checksum" in problems(out)
    assert command("report", out).exit_code == 2


@pytest.mark.usefixtures("trusted_request")
@pytest.mark.parametrize(
    "pattern", ["episodes/*", "plan.json", "inputs/study.json", "inputs/scenario.json", "summary.json", "report.html"]
)
@pytest.mark.parametrize("damage", ["missing", "cut short"])
def test_a_missing_or_damaged_file_is_named(out, pattern, damage):
    path = next(out.glob(pattern))
    path.unlink() if damage == "missing" else path.write_bytes(path.read_bytes()[:-50])
    assert problems(out).startswith(f"{path}: ")


@pytest.mark.usefixtures("trusted_request")
@pytest.mark.parametrize("name", ["more.parquet", "copy.parquet.bak"])
def test_an_extra_file_of_episodes_is_named(out, name):
    shutil.copy(next(out.glob("episodes/*")), out / "episodes" / name)
    assert f"{name}: this file is no trial" in problems(out)


@pytest.mark.usefixtures("trusted_request")
def test_every_part_of_the_summary_and_the_proof_is_checked(out):
    summary = json.loads((out / "summary.json").read_text())
    summary["leaderboard"]["has_totals"] ^= True
    (out / "summary.json").write_text(json.dumps(summary | {"files": {}, "name": "other"}))
    (out / "proof.json").write_text(json.dumps({"episode_ids": ["invented"], "steps": 1, "differences": []}))
    found = problems(out)
    for part in ("name does not follow", "leaderboard.has_totals", "results.tex: it doesn't match", "'invented' is no"):
        assert part in found


@pytest.mark.usefixtures("trusted_request")
def test_an_edited_summary_is_named(out):
    summary = json.loads((out / "summary.json").read_text())
    summary["cells"][1]["score"]["mean"] += 0.01
    (out / "summary.json").write_text(json.dumps(summary))
    assert "summary.json: cells.1.score.mean does not follow" in problems(out)


def rewrite(out, name, edit):
    """As someone would who also mends the file's checksum."""
    text = edit((out / name).read_text())
    assert text != (out / name).read_text()
    (out / name).write_text(text)
    summary = json.loads((out / "summary.json").read_text())
    summary["files"][name] = hashlib.sha256(text.encode()).hexdigest()
    (out / "summary.json").write_text(json.dumps(summary))


@pytest.mark.usefixtures("trusted_request")
def test_an_edited_number_in_the_report_or_a_table_is_named_even_under_a_new_checksum(out):
    names = ["report.html", *(f"tables/{path.name}" for path in out.glob("tables/*"))]
    for name in names:
        rewrite(out, name, lambda text: re.sub(r"(?<=[-$,])(\d+\.\d\d)", r"1\1", text, count=1))
    found = problems(out)
    assert [name for name in names if not re.search(rf"{name}: line \d+ does not follow", found)] == []


@pytest.mark.usefixtures("trusted_request")
@pytest.mark.parametrize(("old", "new", "status"), [(" ± ", " ± 1", 1), ("stroke-width: 0.8", "stroke-width: 0.9", 0)])
def test_of_a_picture_the_numbers_count_and_not_the_drawing(out, old, new, status):
    def redraw(picture):
        return base64.b64encode(base64.b64decode(picture[0]).replace(old.encode(), new.encode())).decode()

    rewrite(out, "report.html", lambda text: re.sub(r'(?<=base64,)[^"]+', redraw, text))
    assert command("verify", out, "--check", 0).exit_code == status


@pytest.mark.usefixtures("trusted_request")
def test_the_proof_is_worked_out_again(out, monkeypatch):
    stored = json.loads((out / "proof.json").read_text())
    for change in ({"steps": 2400}, {"episode_ids": stored["episode_ids"] * 2}):
        (out / "proof.json").write_text(json.dumps(stored | change))
        assert "proof.json: its counts of episodes and steps don't follow" in problems(out)
    cited = [row["episode_id"] for row in rows_of(out)][:3]
    (out / "proof.json").write_text(json.dumps(stored | {"episode_ids": cited, "steps": 36}))
    monkeypatch.setattr(crosscheck, "SAMPLE", 1)
    assert sorted(verifying.verify_folder(out).checked.episode_ids) == sorted(cited)


@pytest.mark.parametrize(
    ("name", "old", "new", "named"),
    [
        ("plan.json", '"value":12', '"value":11', "plan.json: trial condition-"),
        ("inputs/study.json", '"seed": 7', '"seed": 8', "another agent, seed or size"),
        ("inputs/study.json", '"agent": "random"', '"agent": "sleep"', "another agent, seed or size"),
        ("inputs/scenario.json", '"medium"', '"low"', "scenario.json: this is not the scenario"),
        ("inputs/request.json", '"title": "', '"title": "x', "not the plan of inputs/request.json"),
    ],
)
def test_an_edited_plan_or_input_is_named(out, name, old, new, named):
    (out / name).write_text((out / name).read_text().replace(old, new, 1))
    assert named in problems(out)


def test_a_run_fails_if_the_fast_engine_differs_from_cyborg_and_stays_failed(study, out, monkeypatch):
    step = Cage2Env.step

    def wrong_step(env, action):
        observation, *rest = step(env, action)
        observation[0] ^= env.engine_name == "fast"
        return observation, *rest

    with monkeypatch.context() as patch:
        patch.setattr(Cage2Env, "step", wrong_step)
        result = command("run", study.file, "--out", out, "--check", 1)
    assert result.exit_code == 1
    assert "the engines differ at step 1" in result.stdout
    assert command("run", study.file, "--out", out, "--check", 1).exit_code == 1
    assert "1 DIFFER" in (out / "report.html").read_text()


def test_a_run_fails_if_a_stored_score_is_not_cyborgs(study, out):
    _, episode_id = edit_row(out, lambda row: {"score": 0.0}, new_checksum=True)
    for trial in ResultFolder(out).trials[1:]:
        (out / episode_file(trial)).unlink()
    result = command("run", study.file, "--out", out, "--shard", "1/12")
    assert result.exit_code == 1
    assert f"{episode_id} (agent a-random, red b_line, steps 12, episode 1): the row has [0.0," in result.stdout


def test_another_folder_is_bad_input(tmp_path):
    assert command("verify", tmp_path).exit_code == 2
