"""However the work is split or ordered, and whatever surrounds it, the bytes are the same."""

import dataclasses
import hashlib
import io
import os
import pickle
import random
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import cache, partial

import pytest

from aces_compiler import Part, Shard, combine_diagnostics, compile_part, compile_plan, merge_parts, read_trials
from aces_gym.study.planning import dump_request
from testkit.compiler.building import build, ours, outcome_of, scaled
from testkit.compiler.designs import (
    SHUFFLED,
    arms,
    crossed,
    every,
    factorial,
    levels_of,
    literal,
    runs,
    sample,
    stratified,
)
from testkit.compiler.families import RED, STEPS, enum, interval, tiny, with_system

TRIALS = 9
DESIGNS = {
    "factorial": lambda: scaled(TRIALS, family=tiny),
    "sample": lambda: build(tiny(red=RED), arms(["b", "a", "c"], 3, sample("red", TRIALS), **SHUFFLED)),
    "product": lambda: build(tiny(red=RED, steps=STEPS), runs(TRIALS, *crossed(every("red", 3), every("steps", 3)))),
}


@cache
def request_of(name):
    return DESIGNS[name]()


@pytest.fixture(params=DESIGNS)
def job(request):
    return request_of(request.param)


def merged(job, results):
    return outcome_of(merge_parts(job, [result.part for result in results]))


def test_any_order_and_any_partition(job):
    expected, trials = ours(job), list(range(TRIALS))
    assert merged(job, [compile_part(job, [trial]) for trial in reversed(trials)]) == expected
    random.Random(0).shuffle(trials)
    assert merged(job, [compile_part(job, some) for some in (trials[:2], [], trials[2:7], trials[7:])]) == expected


@pytest.mark.parametrize("count", [1, 4, TRIALS + 2])
def test_any_number_of_shards(count):
    job = request_of("sample")
    assert merged(job, [compile_part(job, Shard(number + 1, count)) for number in range(count)]) == ours(job)


@pytest.mark.parametrize("executor", [ThreadPoolExecutor, ProcessPoolExecutor])
def test_threads_and_processes(job, executor):
    with executor(2) as pool:
        results = list(pool.map(partial(compile_part, job), [Shard(number, 3) for number in (1, 2, 3)]))
    assert merged(job, results) == ours(job)


def test_resuming_compiles_only_what_is_missing(job):
    saved = Part.from_bytes(compile_part(job, [7, 0, 4]).part.to_bytes())
    rest = compile_part(job, Shard(1, 1), done=[saved]).part
    assert rest.trials == (1, 2, 3, 5, 6, 8)
    assert outcome_of(merge_parts(job, [rest, saved])) == ours(job)


@pytest.mark.slow
def test_hash_seed_changes_nothing(tmp_path):
    paths = [tmp_path / f"{name}.json" for name in DESIGNS]
    for path in paths:
        dump_request(request_of(path.stem), path)
    script = """
import hashlib, pathlib, sys
from aces_compiler import compile_plan
from aces_gym.study.planning import load_request
for name in sys.argv[1:]:
    print(hashlib.sha256(b"".join(compile_plan(load_request(pathlib.Path(name))).plan.chunks())).hexdigest())
"""
    for seed in ("1", "2"):
        environment = {**os.environ, "PYTHONHASHSEED": seed}
        printed = subprocess.check_output([sys.executable, "-c", script, *paths], env=environment, text=True)
        assert printed.split() == [hashlib.sha256(ours(request_of(name))).hexdigest() for name in DESIGNS]


def test_compiling_uses_no_clock_environment_randomness_file_or_network(job, monkeypatch):
    expected = ours(job)  # raes loads its own bundled vocabularies on first use
    before, touched = pickle.dumps(job), []

    class Watched(dict):
        def __getitem__(self, key):
            touched.append(key)

        get = __contains__ = __getitem__

    state = random.getstate()
    with monkeypatch.context() as patch:
        patch.setattr(os, "environ", Watched())
        for name in ("time.time", "time.monotonic", "os.urandom", "builtins.open", "io.open", "socket.socket"):
            patch.setattr(name, lambda *_, name=name, **__: touched.append(name))
        data = ours(job)
    assert (touched, data, random.getstate()) == ([], expected, state)
    assert pickle.loads(before) == job


def test_a_plan_outlives_changes_to_its_request():
    job = DESIGNS["sample"]()
    expected, plan = ours(job), compile_plan(job).plan
    job.experiment.run_plan.stochastic_controls.clear()
    job.apparatus.manifest_refs.clear()
    written = io.BytesIO()
    pickle.loads(pickle.dumps(plan)).write(written)
    assert written.getvalue() == expected


def test_shards_of_a_faulty_request_give_its_diagnostics():
    job = build(with_system("linux", "windows"), arms(["c", "d"], 6, sample("system", 12)), linux_only_host="box")
    found = [each for number in (3, 1, 2) for each in compile_part(job, Shard(number, 3)).diagnostics]
    assert len(found) > 1
    assert combine_diagnostics(found, limit=10) == compile_plan(job).diagnostics


@pytest.mark.parametrize(
    ("spoil", "code", "address"),
    [
        (lambda first, second: [first], "part-missing", "/parts"),
        (lambda first, second: [], "part-missing", "/parts"),
        (lambda first, second: [first, second, first], "part-repeated", "/parts/2"),
        (lambda first, second: [first, dataclasses.replace(second, digest=first.digest)], "part-altered", "/parts/1"),
        (lambda first, second: [dataclasses.replace(first, trials=tuple(range(TRIALS)))], "part-altered", "/parts/0"),
        (lambda first, second: [dataclasses.replace(first, trials=(-1, 0))], "part-altered", "/parts/0"),
        (
            lambda first, second: [first, compile_part(request_of("product"), second.trials).part],
            "part-foreign",
            "/parts/1",
        ),
    ],
)
def test_bad_parts_are_refused(spoil, code, address):
    job = request_of("sample")
    parts = spoil(*(compile_part(job, Shard(number, 2)).part for number in (1, 2)))
    assert outcome_of(merge_parts(job, parts)) == [(f"trial-compiler.{code}", address)]


@pytest.mark.parametrize("trials", [[0, 0], [-1], [TRIALS], range(10**15)])
def test_a_part_of_trials_that_do_not_exist_is_refused(trials):
    (found,) = compile_part(request_of("sample"), trials).diagnostics
    assert found.code == "trial-compiler.coordinate-partitions-invalid"


def selections_and_draws(job):
    trials = read_trials(io.BytesIO(ours(job)))
    return {trial.coordinate: (trial.entry["selections"], trial.entry["stochastic_draws"]) for trial in trials}


def growing_sample(names, replicates):
    return build(tiny(n=("integer", interval(0, 128))), arms(names, replicates, sample("n", len(names) * replicates)))


def growing_strata(names, replicates):
    policy = stratified("x", {name: literal(name) for name in names}, replicates)
    return build(tiny(x=("string", enum(*"amz"))), arms(names, replicates, policy))


def growing_factorial(names, replicates):
    document = tiny(x=("string", enum(*names)), steps=("integer", enum(30, 50)))
    return build(document, factorial(levels_of(document, "x", "steps"), replicates))


@pytest.mark.parametrize("make", [growing_sample, growing_strata, growing_factorial])
def test_adding_a_replicate_or_a_condition_keeps_existing_selections_and_draws(make):
    before = selections_and_draws(make(["m", "z"], 2))
    for grown in (make(["m", "z"], 3), make(["a", "m", "z"], 2)):
        after = selections_and_draws(grown)
        assert len(after) > len(before)
        assert {coordinate: after[coordinate] for coordinate in before} == before


def test_enumeration_goes_by_position():
    def values(*names):
        job = build(tiny(x=("string", enum(*names))), runs(len(names), every("x", len(names))))
        return [chosen[0]["outcome"]["value"] for _, (chosen, _) in sorted(selections_and_draws(job).items())]

    assert (values("z", "m"), values("z", "m", "a")) == (["m", "z"], ["a", "m", "z"])
