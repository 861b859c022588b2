"""The random generators that all the code in an agent's process shares."""

import importlib.util
import random
import sys
from importlib.machinery import ModuleSpec
from typing import Any

import numpy as np


class GlobalGenerators:
    """Seeds ``random``, NumPy and torch. As an import hook it also catches a torch that is imported mid-episode."""

    def __init__(self) -> None:
        sys.meta_path.insert(0, self)
        self._looking = False

    def seed(self, seed: int, stream: int = 0) -> None:
        python, numpy, self._torch_seed = np.random.SeedSequence(seed, spawn_key=[stream]).generate_state(3).tolist()
        random.seed(python)
        np.random.seed(numpy)
        if "torch" in sys.modules:
            sys.modules["torch"].manual_seed(self._torch_seed)
        self._seeded = _states(), _torch_states()

    def have_moved(self) -> bool:
        """Since they were seeded."""
        return self._seeded != (_states(), _torch_states())

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        if name != "torch" or self._looking:
            return None
        self._looking = True
        spec: Any = importlib.util.find_spec(name)
        self._looking = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_seed(module: Any) -> None:
                # The import may draw numbers itself, and later episodes don't repeat it.
                states = random.getstate(), np.random.get_state()
                execute(module)
                random.setstate(states[0])
                np.random.set_state(states[1])
                module.manual_seed(self._torch_seed)
                self._seeded = self._seeded[0], _torch_states()

            spec.loader.exec_module = execute_and_seed
        return spec


def _states() -> tuple[Any, ...]:
    _, key, *position = np.random.get_state()
    return random.getstate(), np.asarray(key).tobytes(), position


def _torch_states() -> list[bytes]:
    if not (torch := sys.modules.get("torch")):
        return []
    states = [torch.get_rng_state(), *(torch.cuda.get_rng_state_all() if torch.cuda.is_initialized() else [])]
    return [state.numpy().tobytes() for state in states]
