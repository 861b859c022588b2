import pytest
from raes_contracts.participant_episode import ParticipantEpisodeTerminalReason as Reason

from tests.backend.driving import Direct, cage2_plan, document, message, plan_of

USERS = [f"nodes.user{number}" for number in range(1, 5)]
TAKEN = {"kind": "string", "property": "red_access", "operator": "in", "expected": ["user", "privileged"]}
COST = {"kind": "number", "property": "action_cost", "operator": "less_than", "expected": -0.5}
COST |= {"unit": "points", "unit_semantic_ref": "urn:aces-gym:points"}


def add_objective(sdl, name, subjects, predicate, role="postcondition", polarity="positive", **more):
    predicate = predicate | {"semantic_ref": "urn:aces-gym:test"}
    usual = sdl["propositions"]["service-runs"]
    sdl["propositions"][f"{name}-p"] = usual | {"subjects": subjects, "predicate": predicate, **more}
    sdl["assertions"][f"{name}-a"] = {"proposition": f"{name}-p", "role": role, "polarity": polarity}
    sdl["objectives"][name] = {"owner": "defenders", "success": {"assertions": [f"{name}-a"]}}


def test_objectives_and_workflows_follow_what_happened():
    """B_line takes one user host in step 3, and blue restores it in step 5."""
    sdl = document()
    add_objective(sdl, "clean-at-end", USERS, TAKEN, polarity="negative", quantifier="any")
    add_objective(sdl, "always-clean", USERS, TAKEN, "invariant", "negative", quantifier="any")
    add_objective(sdl, "never-two", USERS, TAKEN, "invariant", "negative", quantifier="at_least", threshold=2)
    add_objective(sdl, "paid", ["agents.blue"], COST)
    add_objective(sdl, "paid-twice", ["agents.blue"], COST | {"expected": -1.5})
    both = ["always-clean-a", "paid-a"]
    sdl["objectives"]["either"] = {"owner": "defenders", "success": {"mode": "any_of", "assertions": both}}
    sdl["objectives"]["both"] = {"owner": "defenders", "success": {"assertions": both}}
    steps = {
        "opening": {
            "type": "retry",
            "objective": "paid",
            "max_attempts": 2,
            "on_success": "end",
            "on_exhausted": "rest",
        },
        "rest": {"type": "objective", "objective": "paid", "on_success": "last"},
        "last": {"type": "objective", "objective": "both", "on_success": "end"},
        "end": {"type": "end"},
    }
    sdl["workflows"]["episode"] = {"start": "opening", "steps": steps}
    game = Direct(plan_of(sdl, steps=5))
    game.control("initialize")
    game.act("sleep", times=4)
    assert [step["lifecycle"] for _, step in sorted(game.workflow["steps"].items())] == [
        "pending",
        "completed",
        "running",
    ]
    (taken,) = (name for name, host in game.env.truth().hosts.items() if host.red_access != "none" and name != "user0")
    game.act(f"restore {taken}")

    passed = {address.split(".")[-1] for address, result in game.target.evaluator.results().items() if result["passed"]}
    assert passed == {"defend", "clean-at-end", "never-two", "paid", "either"}
    outcomes = {name: step["outcome"] for name, step in game.workflow["steps"].items()}
    assert outcomes == {"opening": "exhausted", "rest": "succeeded", "last": "failed"}
    assert game.workflow["workflow_status"] == "failed"


@pytest.mark.parametrize(("reason", "status"), [(Reason.COMPLETED, "cancelled"), (Reason.TIMED_OUT, "timed_out")])
def test_an_episode_cut_short_earns_no_result(reason, status):
    game = Direct(cage2_plan(steps=6))
    game.control("initialize")
    game.act("sleep", times=5)
    game.control("terminate", terminal_reason=reason)
    assert (game.objective["status"], game.objective["passed"]) == ("failed", None)
    assert {one["value_status"] for one in game.target.evaluator.status()["derived_measures"]} == {"missing"}
    assert game.workflow["workflow_status"] == status


@pytest.mark.parametrize(
    ("subjects", "predicate", "cause"),
    [
        (USERS, TAKEN | {"property": "red_acess"}, "did you mean 'red_access'"),
        (USERS, TAKEN | {"property": "decoys"}, "of the kind number"),
        (["agents.red"], COST, "the agent blue"),
    ],
)
def test_an_objective_that_cannot_be_decided_is_refused(subjects, predicate, cause):
    game, sdl = Direct(cage2_plan(steps=6)), document()
    add_objective(sdl, "odd", subjects, predicate)
    assert cause in message(game.target.evaluator.start(plan_of(sdl, game.snapshot).evaluation, game.snapshot))
    assert len(game.target.evaluator.results()) == 1
