"""Reading and verifying plans."""

import copy
import hashlib
import io
import json
import subprocess
import sys
from functools import cache

import pytest

from aces_compiler import Coordinate, PlanError, compile_plan, read_trials, verify_plan
from aces_compiler.canonical import canonical
from testkit.compiler.building import build, ours, scaled
from testkit.compiler.designs import (
    SHUFFLED,
    arms,
    described,
    every,
    fixed,
    literal,
    member,
    runs,
    sample,
    scenario_binding,
    subset,
)
from testkit.compiler.families import enum, interval, structured, tiny, with_parameters


@cache
def job():
    """Two trials, with a draw, a binding and a shuffle."""
    mode = fixed("mode", literal("\u00e9"), binding_descriptor_refs=["bind-a", "bind-b"])
    design = arms(["a", "b"], 1, sample("n", 2), mode, **SHUFFLED)
    described(design, lambda value: scenario_binding("tiny", "mode", value), dict.fromkeys("ab", "\u00e9"))
    return build(tiny(n=("integer", interval(0, 128)), mode=("string", enum("\u00e9"))), design)


@cache
def plan():
    return compile_plan(job()).plan


@cache
def data():
    return b"".join(plan().chunks())


class Trickle(io.RawIOBase):
    """A pipe that gives a few bytes at a time."""

    def __init__(self, content, step):
        self.source, self.step = io.BytesIO(content), step

    def read(self, size):
        return self.source.read(min(size, self.step))


def test_trials_and_summary_are_those_of_the_file():
    document = json.loads(data())
    trials = list(read_trials(io.BytesIO(data())))
    assert {trial.entry_id: trial.entry for trial in trials} == document["entries"]
    assert sorted(trial.coordinate for trial in trials) == [Coordinate("a", 1), Coordinate("b", 1)]
    assert all(trial.run_id == trial.entry["run_id"] for trial in trials)
    assert json.loads(plan().entry(1))["coordinate"]["condition_id"] == "b"

    header = {key: value for key, value in document.items() if key not in ("entries", "cleanup_plans")}
    for inputs in (None, job(), plan()):
        summary = verify_plan(io.BytesIO(data()), inputs)
        assert (summary.plan_id, summary.plan_digest) == (document["plan_id"], document["plan_digest"])
        assert (summary.trial_count, summary.header) == (2, header)


def test_values_of_each_kind_of_point():
    document = with_parameters(structured("drop-host", "login-ref", "tools"), x=("number", enum(1e20, 0.5, 1e-7)))
    reference = {"kind": "reference", "reference_id": "east"}
    policies = fixed("drop-host", member("west")), fixed("login-ref", reference), fixed("tools", subset("decoy"))
    trials = list(read_trials(io.BytesIO(ours(build(document, runs(3, every("x", 3), *policies))))))
    assert {trial.values.pop("x") for trial in trials} == {1e20, 0.5, 1e-7}
    assert trials[0].values == {"drop-host": "west", "login-ref": "east", "tools": ["decoy"]}


@pytest.mark.parametrize("step", [1, 7, 1000])
def test_a_plan_can_arrive_in_pieces_of_any_size(step):
    assert verify_plan(Trickle(data(), step), plan()).plan_digest == plan().digest


def test_a_large_plan_is_read_as_a_stream():
    file = io.BytesIO(ours(scaled(1800, family=tiny)))
    trials = read_trials(file)
    next(trials)
    assert file.tell() < len(file.getvalue()) / 2
    assert sum(1 for _ in trials) == 1799


def places(node, path=()):
    children = node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ()
    for step, child in children:
        yield (*path, step)
        yield from places(child, (*path, step))


def mutants(document):
    """The document with each field in turn changed, and removed."""
    for *parents, last in places(document):
        for remove in (False, True):
            holder = mutant = copy.deepcopy(document)
            for step in parents:
                holder = holder[step]
            if remove:
                del holder[last]
            else:
                holder[last] = changed(holder[last])
            yield (*parents, last), mutant


def changed(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, int):
        return value + 1
    if isinstance(value, str):
        return value[:-1] + ("1" if value.endswith("2") else "2")
    return {**value, "extra": 1} if isinstance(value, dict) else [*(value or []), "extra"]


def resealed(document):
    """The bytes of an edited plan, with new digests."""
    entries = document.get("entries", {})
    for holder, key in [*((entry, "entry_digest") for entry in entries.values()), (document, "plan_digest")]:
        if isinstance(holder, dict):
            holder.pop(key, None)
            holder[key] = "sha256:" + hashlib.sha256(canonical(holder)).hexdigest()
    return canonical(document)


def passes(content, inputs=None):
    try:
        verify_plan(io.BytesIO(content), inputs)
    except PlanError:
        return False
    return True


def test_changing_or_removing_any_field_fails_verification():
    results = [(path, passes(canonical(mutant))) for path, mutant in mutants(json.loads(data()))]
    assert len(results) > 600
    assert [path for path, passed in results if passed] == []


@pytest.mark.slow
def test_new_digests_hide_nothing_from_the_inputs_and_only_choices_from_the_plan_alone():
    unnoticed = set()
    for path, mutant in mutants(json.loads(data())):
        if (content := resealed(mutant)) != data():
            assert not passes(content, plan()), path
            if passes(content):
                unnoticed.add(path[2] if path[0] == "entries" else path[1] if path[0] == "allocation" else path[0])
    choices = {"selections", "bindings", "stochastic_draws", "stochastic_controls"}
    assert unnoticed == choices | {"policy", "admission", "isolation_proof"}


def test_an_invented_draw_is_named():
    document = json.loads(data())
    entry = next(iter(document["entries"].values()))
    entry["stochastic_draws"][0]["outcome"]["value"] = "999"
    with pytest.raises(PlanError, match=f"trial {entry['coordinate']['condition_id']}/.*stochastic_draws"):
        verify_plan(io.BytesIO(resealed(document)), job())


def test_a_trial_removed_with_its_cleanup_plan_is_missed():
    document = json.loads(ours(build(tiny(), runs(3))))
    for entry_id, entry in document["entries"].items():
        shorter = copy.deepcopy(document)
        del shorter["entries"][entry_id], shorter["cleanup_plans"][entry["execution_controls"]["cleanup_plan_ref"]]
        shorter["admission"]["entry_count"] = 2
        assert not passes(resealed(shorter))


def test_other_inputs_are_named_as_the_cause():
    with pytest.raises(PlanError, match="other inputs"):
        verify_plan(io.BytesIO(data()), build(tiny(), runs(2)))
    with pytest.raises(PlanError, match=r"give no plan.*coordinate-limit-exceeded"):
        verify_plan(io.BytesIO(data()), build(tiny(), runs(10**9)))


@pytest.mark.parametrize(
    "spoil",
    [
        lambda good: b"",
        lambda good: b"{}",
        lambda good: b"[]",
        lambda good: b"[" * 100_000,
        lambda good: b'{"a":' + b"[" * 100_000,
        lambda good: good[:-1],
        lambda good: good[: len(good) // 2],
        lambda good: good + b"\n",
        lambda good: good + good,
        lambda good: good.replace("\u00e9".encode(), b"\xe9"),
        lambda good: good.replace("\u00e9".encode(), b"\\u00e9"),
        lambda good: good.replace(b'"entry_count":2', b'"entry_count":2.0'),
        lambda good: good.replace(b'"entry_count":2', b'"entry_count":NaN'),
        lambda good: good.replace(b'"isolation_proof":null', b'"isolation_proof":null,"isolation_proof":null'),
        lambda good: json.dumps(json.loads(good), indent=1).encode(),
    ],
)
def test_bytes_that_are_not_the_canonical_plan_give_a_plan_error(spoil):
    assert not passes(spoil(data()))
    assert not passes(spoil(data()), plan())
    with pytest.raises(PlanError):
        list(read_trials(io.BytesIO(spoil(data()))))


def test_reading_does_not_import_raes():
    script = "import sys, aces_compiler as c; c.verify_plan(sys.stdin.buffer); print('raes' in str(list(sys.modules)))"
    assert subprocess.check_output([sys.executable, "-c", script], input=data()).strip() == b"False"
