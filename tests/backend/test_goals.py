"""A user's own name and objectives, from their SDL file through a study's request to a run record."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from typer.testing import CliRunner

from aces_gym.backend import load_sdl
from aces_gym.backend.trials import record
from aces_gym.backend.trials.factors import Crossing
from aces_gym.backend.trials.family import read_family
from aces_gym.backend.trials.realizing import realization_inputs
from aces_gym.backend.trials.record_check import check_record, citation_problems
from aces_gym.backend.trials.request import build_request, cited_files
from aces_gym.backend.trials.running import RunningTrial
from aces_gym.cli import app
from aces_gym.scenario import CAGE2
from aces_gym.study.compiling import plan_for
from tests.backend.driving import document, save
from tests.backend.test_objectives import COST, TAKEN, add_objective

CROSSING = Crossing("x", ("sleep",), {"steps": [15]}, 0, 1, 1)


def own_sdl():
    sdl = document() | {"name": "plant"}
    sdl["variables"]["access"] = {"type": "string", "default": "privileged"}
    add_objective(sdl, "thrifty", ["agents.blue"], COST | {"operator": "greater_than", "expected": -0.5})
    add_objective(
        sdl, "quiet", ["op_host0"], TAKEN | {"operator": "equals", "expected": "${access}"}, "invariant", "negative"
    )
    return sdl


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    root = tmp_path_factory.mktemp("goals")
    scenario, _, goals = load_sdl(save(root, own_sdl()))
    return root, goals, build_request(scenario, CROSSING, goals)


def test_a_request_keeps_a_files_name_and_objectives(study):
    _, goals, request = study
    assert (request.family.name, request.task.scenario_ref.ref_id) == ("plant", "plant")
    assert set(request.family.objectives) == {"defend", "thrifty", "quiet"}
    assert request.family.propositions["quiet-p"].predicate.expected == "privileged"
    assert request.family.workflows["episode"].steps["play"].max_attempts == "${steps}"
    assert read_family(request.family) == (CAGE2, goals)


def importing_file(tmp_path):
    module = own_sdl()
    del module["objectives"]["defend"], module["workflows"]
    exports = {section: list(names) for section, names in module.items() if section not in ("name", "variables")}
    save(tmp_path, module | {"module": {"id": "my/plant", "version": "1.0.0", "exports": exports}})
    root = {"name": "site", "imports": [{"source": "local:edited.sdl.yaml", "namespace": "c"}]}
    (tmp_path / "root.sdl.yaml").write_text(yaml.safe_dump(root))
    return tmp_path / "root.sdl.yaml"


def test_convert_keeps_a_files_settings_name_and_objectives(tmp_path):
    sdl, out = own_sdl(), tmp_path / "out.sdl.yaml"
    sdl["variables"]["steps"]["default"], sdl["variables"]["red"]["default"] = 30, "meander"
    path = save(tmp_path, sdl)
    assert CliRunner().invoke(app, ["convert", str(path), "--out", str(out)]).exit_code == 0
    converted = load_sdl(out)
    assert converted == load_sdl(path)
    assert (converted.settings.changed(), converted.goals["name"]) == ({"red": "meander", "steps": 30}, "plant")
    assert set(converted.goals["objectives"]) == {"defend", "thrifty", "quiet"}


def test_convert_refuses_imported_objectives(tmp_path):
    out = tmp_path / "out.sdl.yaml"
    result = CliRunner().invoke(app, ["convert", str(importing_file(tmp_path)), "--out", str(out)])
    assert (result.exit_code, out.exists()) == (2, False)
    assert "one file can't hold these objectives" in result.output


def test_imported_objectives_replace_ours_under_their_own_names(tmp_path):
    scenario, _, goals = load_sdl(importing_file(tmp_path))
    request = build_request(scenario, CROSSING, goals)
    assert set(request.family.objectives) == {"c.thrifty", "c.quiet"}
    assert read_family(request.family) == (CAGE2, goals)


def test_every_file_that_a_request_cites_is_given_and_checked(study, tmp_path):
    request, files = study[2], cited_files(CAGE2)
    assert [problem.endswith("no file in this folder") for problem in citation_problems(request, tmp_path)] == [
        True
    ] * 2
    (tmp_path / "inputs").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
    assert citation_problems(request, tmp_path) == []
    for name, content in files.items():
        (tmp_path / name).write_bytes(content + b" ")
        assert f"{name} differs" in citation_problems(request, tmp_path)[-1]


@pytest.mark.slow
def test_a_record_has_each_objectives_result_and_a_false_one_is_noticed(study):
    """Against a sleeping blue, B_line stops the service in the 15th step of this seed."""
    root, _, request = study
    inputs = realization_inputs(request, b"".join(plan_for(request).chunks()))
    (entry_id,) = inputs.plan.entries
    trial = RunningTrial(inputs, entry_id)
    trial.begin("one", 1)
    for _ in range(15):
        trial.step({"blue": 0})
    result = trial.end()
    run = trial.finish()
    rows = [{"episode_id": "one", "seed": 1, "status": "completed", "actions": [0] * 15}]
    pq.write_table(pa.Table.from_pylist(rows), root / "rows.parquet")

    def archived(result):
        files = record.archive(run, [result], "rows.parquet", (root / "rows.parquet").read_bytes())
        for name, content in files.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
        return {name.rpartition("/")[2]: json.loads(content) for name, content in files.items()}

    files = archived(result)
    verdicts = json.loads(files["scores.json"]["raw_content"]["payload_summary"])["objectives"]
    assert verdicts == {"defend": [False], "quiet": [True], "thrifty": [True]}
    shares = {name: files["run.json"]["result_summaries"][f"objective.{name}"]["value"] for name in verdicts}
    assert shares == {"defend": 0, "quiet": 1, "thrifty": 1}
    assert files["run.json"]["scenario_snapshot_ref"]["ref_id"] == "plant"
    assert check_record(inputs, root, entry_id) == []

    archived(result._replace(objectives=result.objectives | {"defend": True}))  # with all checksums right
    (problem,) = check_record(inputs, root, entry_id)
    assert "don't follow from the episodes" in problem
