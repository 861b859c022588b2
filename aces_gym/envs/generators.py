"""The global random generators of ``random``, NumPy and torch, from which a user's agent may draw."""

import pickle
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.machinery import PathFinder
from typing import Any

import numpy as np

_lock = threading.RLock()
_numpy: Any = np.random  # its type hints lack the functions that swap its bit generator


def global_seeds(seed: int) -> list[int]:
    """The seeds of ``random``, NumPy and torch that follow from an agent's seed."""
    return np.random.SeedSequence(seed, spawn_key=[1]).generate_state(3).tolist()


def generator_states() -> tuple[Any, ...]:
    """A value that changes with any draw from them."""
    torch = sys.modules.get("torch")
    return random.getstate(), pickle.dumps(np.random.get_state()), torch and bytes(torch.get_rng_state().numpy())


class TorchSeeder:
    """An import hook that seeds torch, which would otherwise take a seed from the system."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = name == "torch" and PathFinder.find_spec(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: execute(module) or module.manual_seed(self.seed)
        return spec or None


@contextmanager
def callers_generators_kept() -> Iterator[None]:
    """Put the global generators back after a block in which agents' own have been active."""
    with _lock:
        python, numpy, numpy_state = random.getstate(), _numpy.get_bit_generator(), np.random.get_state(legacy=False)
        torch = sys.modules.get("torch")
        torch_state = torch and torch.get_rng_state()
        try:
            yield
        finally:
            random.setstate(python)
            _numpy.set_bit_generator(numpy)
            if numpy_state["has_gauss"]:  # a spare normal number, which is no part of the bit generator
                np.random.set_state(numpy_state)
            if torch:
                torch.set_rng_state(torch_state)
            elif "torch" in sys.modules:  # the agent has imported it, and seeded it
                sys.modules["torch"].seed()


class OwnGenerators:
    """The global generators as one agent sees them in the user's process."""

    def __init__(self, seed: int) -> None:
        python, numpy, torch = global_seeds(seed)
        self._seeder = TorchSeeder(torch)
        self._python = random.Random(python).getstate()
        self._torch: Any = None
        self._numpy = np.random.RandomState(numpy)._bit_generator

    @contextmanager
    def active(self) -> Iterator[None]:
        """Make them the global ones. Use it inside ``callers_generators_kept``, which costs more."""
        random.setstate(self._python)
        _numpy.set_bit_generator(self._numpy)
        if not (torch := sys.modules.get("torch")):
            sys.meta_path.insert(0, self._seeder)
        elif self._torch is None:
            torch.default_generator.manual_seed(self._seeder.seed)
        else:
            torch.set_rng_state(self._torch)
        try:
            yield
        finally:
            if not torch:
                sys.meta_path.remove(self._seeder)
            torch = sys.modules.get("torch")
            self._python, self._torch = random.getstate(), torch and torch.get_rng_state()


@contextmanager
def seeded_generators(seed: int) -> Iterator[None]:
    """Seed the global generators for one block, and then put the caller's back."""
    with callers_generators_kept(), OwnGenerators(seed).active():
        yield
