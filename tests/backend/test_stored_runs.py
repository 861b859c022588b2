"""A run that a control plane has stored, and raes's registry."""

import pytest
from raes_runtime import RuntimeControlPlane
from raes_runtime.control_plane_store_local import LocalControlPlaneStore
from raes_runtime.registry import BackendRegistry

from aces_gym.backend import OperationError, Player, create_target, deploy, register, succeed
from tests.backend.driving import BLUE, OBJECTIVE, WORKFLOW, Direct, cage2_plan

PLAN = {"steps": 2}


@pytest.mark.slow
def test_a_stored_run_goes_on_only_as_the_same_game_and_has_its_results(tmp_path):
    def opened(**keywords):
        return (target := create_target("fast", **keywords)), RuntimeControlPlane(
            target, store=LocalControlPlaneStore(tmp_path / "store")
        )

    blue = Player(cage2_plan(**PLAN))
    with opened(seed=1)[1] as plane:
        deploy(plane, cage2_plan(**PLAN))
        succeed(plane, plane.initialize_participant_episode(BLUE))
        blue.act(plane, "sleep")
    with opened()[1] as plane, pytest.raises(OperationError, match="with another seed"):
        blue.act(plane, "sleep")
    with opened(seed=1)[1] as plane:
        blue.act(plane, "restore", host="nodes.user1")
        succeed(plane, plane.terminate_participant_episode(BLUE))
    target, plane = opened()
    with plane:
        assert target.evaluator.status()["score"] == {}
    target, plane = opened(seed=1)
    with plane:
        assert target.evaluator.results()[OBJECTIVE]["passed"]
        assert target.evaluator.status()["score"]["score"] == -1
        assert target.orchestrator.results()[WORKFLOW]["workflow_status"] == "succeeded"
        assert target.participant_runtime.results()[BLUE]["status"] == "terminated"


def test_an_evaluation_that_comes_after_the_episode_has_its_verdict_in_the_snapshot():
    plan, registry = cage2_plan(**PLAN), BackendRegistry()
    register(registry)
    with RuntimeControlPlane(registry.create("aces-gym", engine="fast", seed=1)) as plane:
        plane.register_planner_produced_plan(plan)
        succeed(plane, plane.submit_provisioning(plan.provisioning))
        succeed(plane, plane.initialize_participant_episode(BLUE))
        for _ in range(2):
            Player(plan).act(plane, "sleep")
        succeed(plane, plane.submit_evaluation(plan.evaluation))
        succeed(plane, plane.submit_orchestration(plan.orchestration))
        verdict, snapshot = plane.snapshot.evaluation_results[OBJECTIVE], plane.snapshot
    assert (verdict["status"], verdict["passed"]) == ("ready", True)
    assert snapshot.orchestration_results[WORKFLOW]["workflow_status"] == "succeeded"
    direct = Direct(plan, seed=1)
    direct.control("initialize")
    assert verdict["run_id"] == direct.episode["episode_id"]
