"""`aces-gym compile` and the files that it reads and writes."""

import dataclasses
import json
from functools import cache

import pytest
from typer.testing import CliRunner

from aces_compiler import read_trials
from aces_gym.cli import app
from aces_gym.errors import InputError
from aces_gym.files.atomic import atomic_writer
from aces_gym.study.planning import dump_request, load_request
from testkit.compiler.building import build, ours
from testkit.compiler.designs import every, runs, sample
from testkit.compiler.families import enum, tiny, with_system


@cache
def job():
    return build(tiny(x=("number", enum(1, 1.0, 0.5))), runs(8, sample("x", 8)), participant=True, processor=True)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    dump_request(job(), tmp_path / "request.json")
    return tmp_path


def run(*options, status=0, out="plan.json"):
    result = CliRunner().invoke(app, ["compile", "request.json", "--out", out, *options], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def assert_only_the_plan_was_added(folder):
    assert names(folder) == ["plan.json", "request.json"]
    assert (folder / "plan.json").read_bytes() == ours(job())


@pytest.mark.parametrize("options", [(), pytest.param(("--workers", "2"), marks=pytest.mark.slow)])
def test_compile(folder, options):
    assert "8 trials" in run(*options)
    assert_only_the_plan_was_added(folder)


def test_an_experiment_file_compiles_too(tmp_path):
    experiment, plan = tmp_path / "study.yaml", tmp_path / "plan.json"
    experiment.write_text("name: small\nseed: 1\nepisodes: 200\nagent: sleep\nred: meander\nsteps: [30, 50]\n")
    result = CliRunner().invoke(app, ["compile", str(experiment), "--out", str(plan)])
    assert result.exit_code == 0, result.output
    with plan.open("rb") as file:
        assert sorted(trial.values["steps"] for trial in read_trials(file)) == [30, 30, 50, 50]


@pytest.mark.slow
def test_shards_merge_only_when_all_are_there(folder):
    assert "no parts" in run("--merge", status=2)
    run("--shard", "3/3")
    run("--shard", "1/3", "--workers", "2")
    assert "part-missing" in run("--merge", status=2)
    assert "3 new trials" in run("--shard", "2/3")
    assert "0 new trials" in run("--shard", "2/3")
    run("--merge")
    assert_only_the_plan_was_added(folder)


def test_compile_resumes_from_the_parts_that_exist(folder):
    run("--shard", "2/3")
    run()
    assert_only_the_plan_was_added(folder)


@pytest.mark.parametrize("fault", ["repeated", "altered", "damaged", "foreign"])
def test_a_bad_part_is_named_and_nothing_is_lost(folder, fault):
    run("--shard", "1/1")
    (part,) = (folder / "plan.json.parts").iterdir()
    content = part.read_bytes()
    if fault == "repeated":
        part = part.with_name("the-copy.part")
    elif fault == "foreign":
        dump_request(build(tiny(), runs(8)), folder / "request.json")
    else:
        content = content[:-9] if fault == "damaged" else content.replace(b"sha256:", b"sha256:0")
    part.write_bytes(content)
    for options in ((), ("--merge",)):
        output = run(*options, status=2)
        assert fault in output
        assert part.name in output
    assert part.exists()
    assert not (folder / "plan.json").exists()


def test_check(folder):
    assert "cannot read" in run("--check", status=2)
    run()
    assert "is the plan of" in run("--check")
    plan = folder / "plan.json"
    plan.write_bytes(edited := plan.read_bytes().replace(b'"value":0.5', b'"value":0.7', 1))
    assert "entry_digest" in run("--check", status=1)
    assert plan.read_bytes() == edited


@pytest.mark.slow
def test_a_refused_request_says_the_same_with_workers_and_keeps_the_old_plan(folder):
    run()
    refused = build(with_system("linux", "windows"), runs(2, every("system", 2)), linux_only_host="box")
    dump_request(refused, folder / "request.json")
    output = run(status=2)
    assert "realization-envelope-membership-rejected" in output
    assert run("--workers", "2", status=2) == output
    assert_only_the_plan_was_added(folder)


@pytest.mark.parametrize(
    ("options", "out", "words"),
    [
        (("--shard", "0/2"), "plan.json", "K from 1 to N"),
        (("--shard", "3/2"), "plan.json", "K from 1 to N"),
        (("--shard", "half"), "plan.json", "K from 1 to N"),
        (("--merge", "--check"), "plan.json", "only one of"),
        ((), "./request.json", "is no plan, so it is not overwritten"),
        ((), ".", "is a folder"),
        ((), "request.json/plan.json", "cannot write"),
    ],
)
def test_bad_options(folder, options, out, words):
    before = (folder / "request.json").read_bytes()
    assert words in run(*options, out=out, status=2)
    assert (names(folder), (folder / "request.json").read_bytes()) == (["request.json"], before)


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "plan.json"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_writer(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert (names(tmp_path), path.read_bytes()) == (["plan.json"], b"old")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_request_file_round_trips_however_it_was_saved(folder, encoding):
    path = folder / "request.json"
    original = path.read_bytes()
    path.write_bytes(original.decode().replace("\n", "\r\n").encode(encoding))
    loaded = load_request(path)
    assert ours(loaded) == ours(job())
    dump_request(loaded, path)
    assert path.read_bytes() == original


def test_a_request_with_no_file_form_is_not_written(tmp_path):
    with pytest.raises(InputError, match="mixed_profiles"):
        dump_request(dataclasses.replace(job(), mixed_profiles={"a": object()}), tmp_path / "request.json")
    assert names(tmp_path) == []


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda good: "", "not a JSON request file"),
        (lambda good: "[]", "one JSON object"),
        (lambda good: "[" * 100_000, "not a JSON request file"),
        (lambda good: ours(job()).decode(), "a plan, not a request"),
        (lambda good: '{"task": 1, "task": 2}', "'task' is given twice"),
        (lambda good: {key: value for key, value in good.items() if key != "task"}, "missing task"),
        (lambda good: {**good, "limit": {}}, "did you mean 'limits'"),
        (lambda good: {**good, "mixed_profiles": {}}, "mixed composition"),
        (lambda good: {**good, "limits": {"max_coordinates": "hunter2"}}, "limits.max_coordinates"),
        (lambda good: {**good, "family": 3}, "family"),
        (lambda good: {**good, "family": {"name": "x", "accounts": {"a": {"username": "a", "node": "gone"}}}}, "gone"),
        (lambda good: {**good, "apparatus_manifests": good["apparatus_manifests"][1:] * 2}, "key is given twice"),
        (lambda good: {**good, "apparatus_manifests": good["participant_manifests"]}, "'backend' or 'processor'"),
    ],
)
def test_a_bad_request_file_gets_a_clear_error(folder, spoil, words):
    path = folder / "request.json"
    spoiled = spoil(json.loads(path.read_bytes()))
    path.write_text(spoiled if isinstance(spoiled, str) else json.dumps(spoiled))
    output = run(status=2)
    assert words in output
    assert "request.json" in output
    assert "hunter2" not in output
