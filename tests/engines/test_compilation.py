"""The cache of compiled code. To stay quick, the tests compile at most the seeding kernel, in a copy of the package."""

import os
import random
import shutil
import subprocess
import sys

import numba
import pytest
from numba.core import event

from aces_gym.engines.jit import compile_kernel
from tests.support import ROOT, SMALL_SCENARIO, make

SEED_ONE_STREAM = """
import numpy as np
from aces_gym.engines import jit
from aces_gym.engines.fast.runtime import engine
from aces_gym.engines.fast.runtime import kernels
games = engine._allocate(engine.compile_networks([]), 1, 1, 1)
arguments = 0, 1, games, np.zeros(1, np.int64), np.ones(1, np.uint64)
jit.compile_kernel(kernels.seed, *arguments)(*arguments)
print(games.states["stream"]["words"][0, 5])
"""
RIGHT_WORD = str(random.Random(1).getstate()[1][5])
ANNOUNCEMENT = "compiling the fast engine"


def double(number):
    return 2 * number


def python(code, folder, **variables):
    environment = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"} | variables
    done = subprocess.run([sys.executable, "-c", code], cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip(), ANNOUNCEMENT in done.stderr


@pytest.fixture
def copy(tmp_path):
    shutil.copytree(ROOT / "aces_gym", tmp_path / "aces_gym", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


@pytest.mark.slow
def test_an_edit_in_a_file_that_the_kernel_only_calls_is_compiled(copy):
    assert python(SEED_ONE_STREAM, copy) == (RIGHT_WORD, True)
    assert python(SEED_ONE_STREAM, copy) == (RIGHT_WORD, False)
    rules = copy / "aces_gym/engines/fast/rules/stream.py"
    rules.write_text(rules.read_text().replace("1664525", "1664527"))
    word, compiled = python(SEED_ONE_STREAM, copy)
    assert compiled and word != RIGHT_WORD


@pytest.mark.parametrize("pattern", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda data: data[:100], lambda data: bytes(len(data))])
def test_a_damaged_cache_is_compiled_again_and_mended(tmp_path, monkeypatch, pattern, damage):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))

    def start():
        with event.install_recorder("numba:compile") as compilations:
            return compile_kernel(double, 1)(21), bool(compilations.buffer)

    assert start() == (42, True)
    (file,) = tmp_path.rglob(pattern)
    file.write_bytes(damage(file.read_bytes()))
    assert [start(), start()] == [(42, True), (42, False)]


def test_without_the_jit_the_fast_engine_says_why_and_auto_takes_cyborg():
    code = """
import pytest, aces_gym
with pytest.raises(aces_gym.UnsupportedError, match="NUMBA_DISABLE_JIT"):
    aces_gym.envs.Cage2Env(engine="fast")
with pytest.warns(UserWarning, match="NUMBA_DISABLE_JIT"):
    print(aces_gym.envs.Cage2Env().engine_name)
"""
    assert python(code, ROOT, NUMBA_DISABLE_JIT="1") == ("cyborg", False)


def test_it_runs_without_a_writable_cache_folder(copy):
    blocked = copy / "aces_gym/engines/fast/runtime/__pycache__"
    blocked.touch()  # a file in the folder's place stops root too
    assert python(SEED_ONE_STREAM, copy, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (RIGHT_WORD, True)
    assert not list(copy.rglob("*.nbi"))


def test_a_warm_start_on_a_new_topology_compiles_nothing_and_loads_nothing_heavy():
    make()
    code = f"""
import sys, gymnasium as gym, aces_gym
for scenario in ("cage2", {str(SMALL_SCENARIO)!r}):
    env = gym.make("aces_gym/Cage2-v0", scenario=scenario, engine="fast")
    env.reset(), env.step(0), gym.make_vec("aces_gym/Cage2-v0", 2, scenario=scenario).reset()
print([name for name in sys.modules if name.startswith(("raes", "torch", "matplotlib", "csle_cyborg", "pyarrow"))])
"""
    assert python(code, ROOT, **os.environ) == ("[]", False)
