"""The random generators in an agent's process: the global ones, and each one that its code has made."""

import gc
import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import PathFinder
from typing import Any

import numpy as np

Held = Sequence[Sequence[Any]]  # generators in groups; each one's seed follows from its place
_JUST_SEEDED = 624  # the position of a Mersenne Twister that has drawn nothing


def kinds() -> tuple[type, ...]:
    torch = sys.modules.get("torch")
    return random.Random, np.random.BitGenerator, np.random.RandomState, *([torch.Generator] if torch else [])


def among(objects: list[Any]) -> list[Any]:
    """The generators that are, or are held by, objects from the garbage collector. Their order stays."""
    if "torch" in sys.modules:  # the collector lists neither its generators nor a dict or tuple that has only those
        inner = objects
        while inner := [each for each in gc.get_referents(*inner) if not gc.is_tracked(each)]:
            objects = objects + inner
    wanted, torchs = kinds(), getattr(sys.modules.get("torch"), "default_generator", None)
    found = {id(each): each for each in objects if issubclass(type(each), wanted)}
    return [each for each in found.values() if each is not torchs and not isinstance(each, random.SystemRandom)]


def seed_all(held: Held, seed: int, stream: int, on_gpus: bool = True) -> None:
    python, numpy, LateTorch.seed = np.random.SeedSequence(seed, spawn_key=[stream]).generate_state(3).tolist()
    random.seed(python)
    np.random.seed(numpy)
    if torch := sys.modules.get("torch"):
        (torch if on_gpus else torch.default_generator).manual_seed(LateTorch.seed)
    for group, generators in enumerate(held):
        for place, generator in enumerate(generators):
            own = int(np.random.SeedSequence(seed, spawn_key=[stream, group, place]).generate_state(1, np.uint64)[0])
            if isinstance(generator, np.random.BitGenerator):
                type(generator).__init__(generator, own)  # unlike a new state, this also changes what it spawns
            elif isinstance(generator, np.random.RandomState):  # its bit generator has a place of its own
                generator.set_state(generator.get_state(legacy=False) | {"has_gauss": 0})
            else:
                (generator.seed if isinstance(generator, random.Random) else generator.manual_seed)(own)


def states(held: Held = ()) -> list[bytes]:
    """Of Python's and NumPy's global generators, then of torch's, and then of the held ones."""
    torch = sys.modules.get("torch")
    others = [torch.default_generator, *torch.cuda.default_generators] if torch else []
    others += [each for group in held for each in group if not isinstance(each, np.random.RandomState)]
    return [pickle.dumps(state) for state in (random.getstate(), np.random.get_state(), *map(_state, others))]


def globals_have_drawn() -> bool:
    """Python's or NumPy's, since anyone last seeded it."""
    return {random.getstate()[1][-1], np.random.get_state()[2]} != {_JUST_SEEDED}  # type: ignore[index]


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.BitGenerator):
        return generator.state
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state().numpy().tobytes()


class OwnLuck:
    """Global generators of its own, for an agent that runs in the user's process. They are seeded as in a study."""

    _lock = threading.RLock()

    def __init__(self) -> None:
        self._own: list[tuple[Callable[[Any], Any], Any]] = []
        self._made: list[Any] = []

    @contextmanager
    def active(self) -> Iterator[None]:
        with self._lock:
            outer = self._swap(self._own)
            try:
                yield
            finally:
                self._own = self._swap(outer)

    def build(self, call: Callable[[], None], seed: int) -> None:
        """Also seeds the generators that ``call`` makes."""
        seed_all([], seed, 0, on_gpus=False)
        was_enabled = gc.isenabled()
        gc.disable()
        try:
            gc.collect(0)  # so that the youngest generation has only what comes now
            call()
            self._made = among(gc.get_objects(0))
        finally:
            if was_enabled:
                gc.enable()
        self.seed(seed)

    def seed(self, seed: int) -> None:
        seed_all([self._made], seed, 1, on_gpus=False)

    @staticmethod
    def _swap(states: list[tuple[Callable[[Any], Any], Any]]) -> list[tuple[Callable[[Any], Any], Any]]:
        before: list[Any] = [(random.setstate, random.getstate()), (np.random.set_state, np.random.get_state())]
        if torch := sys.modules.get("torch"):
            before.append((torch.set_rng_state, torch.get_rng_state()))
        for restore, state in states:
            restore(state)
        return before


class LateTorch:
    """An import hook that seeds torch, which would otherwise take a seed from the system."""

    seed = 0

    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = name == "torch" and PathFinder.find_spec(name)
        if spec and spec.loader:
            execute = spec.loader.exec_module
            spec.loader.exec_module = lambda module: execute(module) or module.manual_seed(LateTorch.seed)
        return spec or None
