"""Our compiler beside the reference. `benchmarks/compiler_differential.py` runs many more requests."""

import hashlib
import io
import json

import pytest
from raes_contracts.admitted_trial_plan_ingress import parse_admitted_trial_plan_json

from aces_compiler import admission, read_trials
from testkit.compiler.building import SCALED_9000_SHA256, build, ours, reference, scaled
from testkit.compiler.designs import (
    SHUFFLED,
    arms,
    crossed,
    every,
    factorial,
    fixed,
    levels_of,
    member,
    runs,
    sample,
    scenario_binding,
    stratified,
    subset,
)
from testkit.compiler.families import RED, STEPS, enum, interval, structured, tiny, with_parameters, with_system
from testkit.compiler.random_requests import random_request

TEMPLATE_LIKE = ("%s", "%(entry)b", "100%", "{0}", '"entry_digest":"', "\U0001f600", "e\u0301", "\u00e9")
ORDER = {"kind": "order", "member_ids": ["breach", "recon", "loot"]}

ACCEPTED = {
    "one and one point zero": lambda: build(tiny(x=("number", enum(1, 1.0, 1e20, 1.5e-7))), runs(4, every("x", 4))),
    "text like a template": lambda: build(tiny(x=("string", enum(*TEMPLATE_LIKE))), runs(8, every("x", 8))),
    "a family named like a template": lambda: build({**tiny(), "description": "%(run)b"}, runs(1)),
    "rejections and a shuffle": lambda: build(
        tiny(n=("integer", interval(0, 128))), arms(["b", "a"], 4, sample("n", 8), **SHUFFLED)
    ),
    "a shuffle of one": lambda: build(tiny(), runs(1, **SHUFFLED)),
    "every kind of point": lambda: build(
        with_parameters(structured("drop-host", "login-ref", "tools", "acts", "start", "spare"), red=RED),
        runs(
            4,
            *crossed(every("drop-host", 2), every("login-ref", 2)),
            fixed("start", {"kind": "literal", "value": 5}),
            fixed("red", {"kind": "literal", "value": "sleep"}),
            fixed("tools", subset("scanner", "logger")),
            fixed("acts", ORDER),
            fixed("spare", member("absent")),
        ),
    ),
    "strata": lambda: build(
        structured("tools"), arms(["b", "a"], 2, stratified("tools", {"b": subset("logger"), "a": subset("decoy")}, 2))
    ),
}


@pytest.mark.parametrize("name", ACCEPTED)
def test_same_bytes(name):
    request = ACCEPTED[name]()
    expected = reference(request)
    assert isinstance(expected, bytes)
    assert ours(request) == expected


@pytest.mark.parametrize("seed", range(60))
def test_random_request_gives_the_same_bytes_or_codes(seed):
    request = random_request(seed)
    assert ours(request) == reference(request)


def test_nine_thousand_trials_have_the_references_digest():
    assert hashlib.sha256(ours(scaled(9000))).hexdigest() == SCALED_9000_SHA256


def test_raes_reads_our_plan():
    data = ours(scaled(18, family=tiny, **SHUFFLED))
    assert parse_admitted_trial_plan_json(data).plan_digest == json.loads(data)["plan_digest"]


@pytest.mark.parametrize("values", [(1, 1.0), (1.0, 1), (1, True)])
def test_values_equal_in_python_are_admitted_apart(values):
    """The domain holds only the integer, so its admission must not vouch for the other value."""
    document = tiny(x=("number", enum(1)))
    levels = levels_of(document, "x")
    (binding,) = levels["x"]["1"]
    levels["x"] = {
        f"level-{number}": [
            {
                **binding,
                "value_type": "boolean" if value is True else "number",
                "value": {"kind": "literal", "value": value},
            }
        ]
        for number, value in enumerate(values)
    }
    request = build(document, factorial(levels, 1))
    expected = reference(request)
    assert isinstance(expected, list)
    assert ours(request) == expected


@pytest.fixture
def judged(monkeypatch):
    """The selections that reach raes."""
    selections, select = [], admission.select_scenario_family

    def record(family, outcomes):
        selections.append({point: outcome.value for point, outcome in outcomes.items()})
        return select(family, outcomes)

    monkeypatch.setattr(admission, "select_scenario_family", record)
    return selections


def test_each_selection_that_changes_the_scenario_is_judged_once(judged):
    document = tiny(red=RED, steps=STEPS)
    document["nodes"]["box"]["description"] = "${red} for ${steps}"
    ours(build(document, factorial(levels_of(document, "red", "steps"), 5)))
    assert len(judged) == len({tuple(each.values()) for each in judged}) == 9


def test_every_value_of_a_label_is_judged_but_not_every_combination(judged):
    request = build(tiny(red=RED, steps=STEPS), runs(9, *crossed(every("red", 3), every("steps", 3))))
    assert len(list(read_trials(io.BytesIO(ours(request))))) == 9
    assert len(judged) == 5
    assert {value for each in judged for value in each.values()} == {*RED[1]["values"], *STEPS[1]["values"]}


def test_a_fault_in_one_combination_of_substituted_values_is_found():
    document = tiny(a=("string", enum("!", "$")), b=("string", enum("x", "{y}")))
    document["nodes"]["box"]["description"] = "${a}${b}"  # the last combination leaves a variable in the scenario
    request = build(document, runs(4, *crossed(every("a", 2), every("b", 2))))
    expected = [("trial-compiler.selected-scenario-rejected", "/entries/replicate-000004")]
    assert ours(request) == reference(request) == expected


def test_a_bad_label_is_found_beside_values_that_have_passed():
    document = with_parameters(with_system("linux", "windows"), label=("string", enum("good")))
    levels = levels_of(document, "label", "system")
    levels["label"]["bad"] = [scenario_binding("tiny", "label", "not in the domain")]
    request = build(document, factorial(levels, 1))
    expected = [("trial-compiler.selected-scenario-rejected", "/entries/replicate-000001")]
    assert ours(request) == reference(request) == expected
