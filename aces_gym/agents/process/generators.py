"""The random generators in an agent's process: the global ones, and each one that its code has made."""

import gc
import inspect
import pickle
import random
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.machinery import PathFinder
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from aces_gym.agents.policy import is_library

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


def in_modules(roots: Sequence[Any]) -> list[Any]:
    """The generators that the modules of these classes or functions name, and so on through the user's own code."""
    found: dict[int, Any] = {}
    reached = [inspect.getmodule(root) for root in roots]
    for module in reached:
        if is_library(getattr(module, "__file__", None) or "<"):
            continue
        values = list(vars(module).values())
        for value in values + [each for one in values if inspect.isclass(one) for each in vars(one).values()]:
            if isinstance(value, np.random.Generator | np.random.RandomState):
                found[id(value._bit_generator)] = value._bit_generator  # type: ignore[union-attr]
            if isinstance(value, kinds()) and not isinstance(value, random.SystemRandom):
                found[id(value)] = value
            elif isinstance(value, ModuleType | FunctionType | type) and inspect.getmodule(value) not in reached:
                reached.append(inspect.getmodule(value))
    return list(found.values())


def _restorer(generator: Any) -> Callable[[], Any]:
    """Puts it back to where it is now."""
    if isinstance(generator, np.random.BitGenerator):
        return partial(setattr, generator, "state", generator.state)
    if hasattr(generator, "getstate"):
        return partial(generator.setstate, generator.getstate())
    return partial(generator.set_state, generator.get_state())


class OwnLuck:
    """Its own states of the global and the ``shared`` generators, for an agent that runs in the user's process."""

    _lock = threading.RLock()

    def __init__(self, shared: Sequence[Any] = ()) -> None:
        self._shared = shared
        self._own: list[Callable[[], Any]] = []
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
        seed_all([[], self._shared], seed, 0, on_gpus=False)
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
        seed_all([self._made, self._shared], seed, 1, on_gpus=False)

    def _swap(self, restorers: list[Callable[[], Any]]) -> list[Callable[[], Any]]:
        torchs = [torch.default_generator] if (torch := sys.modules.get("torch")) else []
        before = list(map(_restorer, [random, np.random, *torchs, *self._shared]))
        for restore in restorers:
            restore()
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
