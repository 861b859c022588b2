import pytest

from aces_gym import InputError, load_scenario, load_suite
from aces_gym.scenario import CAGE2, Rulebook
from aces_gym.scenario.diagnosis import (
    Verdict,
    b_line_obstacles,
    check_script,
    notices,
    out_of_reach,
    script_verdict,
    without_effect,
)
from aces_gym.scenario.reach import reach
from tests.scenario.playing import play, random_networks
from tests.support import ROOT, edited

RULE_SETS = ("release", "leaderboard", "repaired")
RELEASE, REPAIRED = Rulebook(), Rulebook("repaired")
PLANT = load_scenario(ROOT / "examples/plant.yaml")


def subnet_of(draft, name):
    return next(subnet for subnet in draft["subnets"] if subnet["name"] == name)


def nameless_foothold(draft, hosts):
    """Red can't escalate on its foothold, and so never learns what that reveals."""
    draft["red"]["knows"] = [{"host": "user0"}]
    hosts["user0"]["image"] = hosts["defender"]["image"]


def target_behind_an_early_sweep(draft, hosts):
    """Meander sweeps a subnet before its guard opens. It then attacks op_host0 in vain, and never crashes."""
    draft["red"]["knows"].append({"host": "op_host0", "subnet": True})
    hosts["defender"]["image"] = hosts["enterprise0"]["image"]
    for host in hosts.values():
        host["reveals"] = [
            one for one in host["reveals"] if one["host"] != "op_server0" or host["name"] == "op_server0"
        ]
    hosts["op_host0"]["reveals"] = []


def target_that_nothing_reveals(_, hosts):
    hosts["defender"]["image"] = hosts["enterprise0"]["image"]
    hosts["enterprise2"]["reveals"] = []


def server_that_shows_only_a_useless_port(draft, _):
    subnet_of(draft, "enterprise")["filters"] = [{"source": "user", "ranges": [[135, 135]]}]


def foothold_with_a_role(draft, _):
    draft["red"] |= {"foothold": {"host": "enterprise0", "user": "root"}}
    draft["red"]["knows"] = [{"host": "enterprise0", "subnet": True, "name": True}]


EDITS = [
    nameless_foothold,
    target_behind_an_early_sweep,
    target_that_nothing_reveals,
    server_that_shows_only_a_useless_port,
    foothold_with_a_role,
]


@pytest.fixture(scope="module")
def networks():
    return [PLANT, *map(edited, EDITS), *random_networks(seed=24, count=60)]


@pytest.mark.parametrize("rules", RULE_SETS)
def test_a_red_that_tries_everything_takes_exactly_the_hosts_in_reach(networks, rules):
    for network, (outcome,) in zip(networks, play(networks, rules, None, steps=4000), strict=True):
        found = reach(network, pivots=rules == "repaired")
        assert (outcome.held, outcome.known) == (found.held, found.known)


@pytest.mark.parametrize("script", ["b_line", "meander"])
@pytest.mark.parametrize("rules", RULE_SETS)
def test_a_verdict_holds_in_play(networks, rules, script):
    kinds = set()
    for network, outcomes in zip(networks, play(networks, rules, script, steps=300, episodes=4), strict=True):
        verdict = script_verdict(network, Rulebook(rules), script)
        kinds.add((verdict.can_play, bool(verdict.fault)))
        if verdict == Verdict(True):
            assert not any(outcome.crashed for outcome in outcomes)
        if not verdict.can_play:
            assert not any(outcome.stopped_the_target for outcome in outcomes)
    assert len(kinds) == 3


@pytest.mark.parametrize(
    ("edit", "fault"), [(target_that_nothing_reveals, "learn of the target"), (foothold_with_a_role, "without a role")]
)
def test_meander_crashes_for_the_fault_that_is_named(edit, fault):
    verdict = script_verdict(network := edited(edit), RELEASE, "meander")
    assert fault in verdict.fault
    assert any(outcome.crashed for outcome in play([network], "release", "meander", steps=200, episodes=8)[0])


@pytest.mark.parametrize("rules", RULE_SETS)
def test_the_scripts_play_the_challenge_and_the_test_suite(rules):
    for network in (CAGE2, *load_suite("suite:test")[:40]):
        assert {script_verdict(network, Rulebook(rules), script) for script in ("b_line", "meander")} == {Verdict(True)}


def test_a_script_is_refused_with_what_it_lacks():
    with pytest.raises(InputError, match="b_line can't play plant: it lacks a third host in subnet servers"):
        check_script(PLANT, REPAIRED, "b_line", "plant")
    check_script(PLANT, REPAIRED, "pathfinder")


def test_b_line_is_held_up_by_a_closed_target():
    closed = edited(lambda draft, _: subnet_of(draft, "operational").update(guarded_from=[], closed_to=["user"]))
    assert (b_line_obstacles(closed, RELEASE), b_line_obstacles(closed, REPAIRED)) == (["op_server0"], [])


def test_a_host_out_of_reach_is_named_with_the_cause():
    (line,) = out_of_reach(PLANT, RELEASE)
    assert all(part in line for part in ("scada (the target)", "subnet plant admits none", "rules: repaired"))
    assert out_of_reach(PLANT, REPAIRED) == out_of_reach(CAGE2, RELEASE) == []


def test_the_target_is_not_lost_in_a_long_list():
    lost = edited(
        lambda draft, _: draft["red"].update(knows=[{"host": "user0"}]) or draft["hosts"][8].update(reveals=[])
    )
    lines = notices([(f"net{number}", lost, REPAIRED) for number in range(5)])
    assert "on 5 networks" in lines[0] and "no target on net0" in lines[1]


def test_rules_without_effect():
    assert "the rule of subnet plant for servers: under release rules, red never pivots" in without_effect(
        PLANT, RELEASE
    )
    assert without_effect(PLANT, REPAIRED) == [
        "the rule of subnet servers for plant: it admits everything from office, where red starts"
    ]
