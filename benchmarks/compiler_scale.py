"""Time and peak memory for large sampled plans on 13 hosts, and the time to refuse absurd ones.

    python -m benchmarks.compiler_scale [--trials 100000]

Each figure comes from a new process. Time is process CPU time, without imports; memory is the whole process's.
Exits 1 if a job passes 300 MB, a trial of the full size costs 1.5 times one of a quarter size, or a refusal takes 1 s.
"""

import argparse
import multiprocessing
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from aces_compiler import compile_plan, verify_plan

MAX_MEGABYTES = 300


def measure(job, trials, path):
    request = None
    if job != "verify alone":
        from testkit.compiler.building import scaled_sampled

        request = scaled_sampled(trials)
    start = time.process_time()
    with path.open("wb" if job == "compile" else "rb") as file:
        if job == "compile":
            compile_plan(request).plan.write(file)
        elif verify_plan(file, request).trial_count != trials:
            raise AssertionError("the plan has the wrong number of trials")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6


def time_refusal(name):
    from testkit.compiler.building import build, scaled_sampled
    from testkit.compiler.designs import runs, sample
    from testkit.compiler.families import interval, thirteen_hosts

    request = {
        "10^12 trials": lambda: build(thirteen_hosts(), runs(10**12)),
        "10^15 values": lambda: build(thirteen_hosts(n=("integer", interval(0, 10**15))), runs(2, sample("n", 2))),
        "3.5 GB of plan": lambda: scaled_sampled(999_999, limits={"max_coordinates": 10**6}),
    }[name]()
    start = time.process_time()
    (diagnostic,) = compile_plan(request).diagnostics
    return time.process_time() - start, diagnostic.code


def in_new_process(function, *arguments):
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100_000)
    largest = parser.parse_args().trials

    passed = True
    per_trial = {}
    with tempfile.TemporaryDirectory() as folder:
        for trials in (largest // 4, largest):
            for job in ("compile", "verify alone", "verify with request"):
                seconds, megabytes = in_new_process(measure, job, trials, Path(folder, "plan.json"))
                cost = 1e6 * seconds / trials
                print(f"{job:20}{trials:9,} trials {seconds:6.1f} s {cost:5.0f} us a trial {megabytes:5.0f} MB")
                passed &= megabytes < MAX_MEGABYTES and cost < 1.5 * per_trial.setdefault(job, cost)
    for name in ("10^12 trials", "10^15 values", "3.5 GB of plan"):
        seconds, code = in_new_process(time_refusal, name)
        print(f"{name:20}refused in {seconds:.2f} s: {code}")
        passed &= seconds < 1
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
