"""The random generators in an agent's process: the global ones, and each one that its code has made."""

import gc
import pickle
import random
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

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
    wanted = kinds()
    found = {id(each): each for each in objects if issubclass(type(each), wanted)}
    torchs = getattr(sys.modules.get("torch"), "default_generator", None)
    return [each for each in found.values() if each is not torchs and not isinstance(each, random.SystemRandom)]


def seed_all(held: Sequence[Sequence[Any]], seed: int, stream: int) -> None:
    """Each generator's seed follows from its place in ``held``."""
    python, numpy, torch = np.random.SeedSequence(seed, spawn_key=[stream]).generate_state(3).tolist()
    random.seed(python)
    np.random.seed(numpy)
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(torch)
    for group, generators in enumerate(held):
        for place, generator in enumerate(generators):
            own = int(np.random.SeedSequence(seed, spawn_key=[stream, group, place]).generate_state(1, np.uint64)[0])
            if isinstance(generator, np.random.BitGenerator):
                type(generator).__init__(generator, own)  # unlike a new state, this also changes what it spawns
            elif isinstance(generator, np.random.RandomState):  # its bit generator has a place of its own
                generator.set_state(generator.get_state(legacy=False) | {"has_gauss": 0})
            else:
                (generator.seed if isinstance(generator, random.Random) else generator.manual_seed)(own)


def states(held: Sequence[Sequence[Any]], torch: bool = True) -> list[Any]:
    """Of the held generators and, if asked, torch's global ones."""
    generators = [each for group in held for each in group]
    if torch and (module := sys.modules.get("torch")):
        generators += [module.default_generator, *module.cuda.default_generators]
    return list(map(_state, generators))


def global_states() -> list[Any]:
    return [random.getstate(), pickle.dumps(np.random.get_state())]


def globals_have_drawn() -> bool:
    """Since anyone last seeded them."""
    return {random.getstate()[1][-1], np.random.get_state()[2]} != {_JUST_SEEDED}  # type: ignore[index]


def _state(generator: Any) -> Any:
    if isinstance(generator, np.random.BitGenerator):
        return pickle.dumps(generator.state)
    if isinstance(generator, np.random.RandomState):
        return None
    return generator.getstate() if isinstance(generator, random.Random) else generator.get_state().numpy().tobytes()
