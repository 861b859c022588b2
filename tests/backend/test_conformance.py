import json
import runpy
from dataclasses import replace
from pathlib import Path

import pytest
from raes_conformance.realization import ExecutionBasis, RealizationProbeEvidence, run_realization_conformance
from typer.testing import CliRunner

from aces_gym.backend import conformance_harness, create_target
from aces_gym.cli import app
from aces_gym.engines.cyborg import engine


@pytest.mark.slow
def test_the_published_suite_passes_on_real_cyborg(tmp_path):
    out = tmp_path / "report.json"
    result = CliRunner().invoke(app, ["conformance", "--out", str(out)])
    report = json.loads(out.read_text())
    assert (result.exit_code, report["passed"], report["profile"]) == (0, True, "full-remote-control-plane")
    assert {case["outcome"] for case in report["cases"]} == {"passed"}
    names = {case["name"] for case in report["cases"]}
    assert {"target-provisioning", "participant-restart", "realization-positive-1", "realization-negative-1"} <= names
    assert CliRunner().invoke(app, ["conformance", "--out", str(tmp_path / "absent" / "x.json")]).exit_code == 2


@pytest.mark.slow
def test_the_harness_notices_when_the_simulator_is_not_what_was_planned(monkeypatch):
    honest = engine.native_scenario

    def careless(scenario):
        native = honest(scenario)
        native["Hosts"]["User3"]["Processes"].pop()
        native["Hosts"]["Op_Server0"]["User Info"][0]["Bruteforceable"] = True
        native["Subnets"]["Net1"]["NACLs"]["Net2"] = {"in": "all"}
        return native

    monkeypatch.setattr(engine, "native_scenario", careless)
    run = run_realization_conformance(
        create_target(), harness=conformance_harness(), execution_basis=ExecutionBasis.HERMETIC_LIVE
    )
    faulty = {found.address for case in run.cases for found in case.diagnostics}
    assert faulty == {"provision.node.user3", "provision.node.op_server0", "provision.network.operational"}


@pytest.mark.slow
def test_the_harness_binds_its_observations_only_to_the_envelope_that_it_provisioned():
    bound = set()

    class Misdirected:
        def execute(self, request):
            if request.negative:
                return RealizationProbeEvidence(accepted=False)
            evidence = conformance_harness().execute(replace(request, envelope_digest="sha256:" + "0" * 64))
            bound.update(observation.binding_verified for observation in evidence.observations)
            return evidence

    run_realization_conformance(create_target(), harness=Misdirected(), execution_basis=ExecutionBasis.HERMETIC_LIVE)
    assert bound == {False}


def test_frozen_lake_is_a_backend_too(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "frozen_lake.py"), run_name="__main__")
    assert capsys.readouterr().out.splitlines() == [
        "episode 0: squares 1 5, crossed: False",
        "episode 1: squares 4 8 9 13 14 15, crossed: True",
    ]
