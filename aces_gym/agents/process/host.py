"""The inside of a user's agent's process. It gets observations and its own seeds. Only a twin gets the game's."""

import gc
import importlib
import io
import multiprocessing
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from aces_gym.agents.loading import FOLDER_VARIABLE, load_agent, package_folder, parse_reference
from aces_gym.agents.policy import AgentError, Counters, Policy, describe, is_library
from aces_gym.agents.process import generators, state
from aces_gym.agents.process.files import Bundle, checksum
from aces_gym.envs import Game
from aces_gym.envs.news import News
from aces_gym.errors import InputError
from aces_gym.files.redaction import printable, without_secrets
from aces_gym.scenario import Scenario


class SharedLuck(AgentError):
    """A batch drew from a generator that belongs to none of its episodes."""


class Loaded(NamedTuple):
    batched: bool
    takes_rng: bool
    played_as: str


class AgentHost:
    """``load``, ``build``, ``preload`` and ``settle`` do once what episodes would repeat, and say if it can be kept."""

    def __init__(self, bundle: Bundle, scenarios: Sequence[Scenario]) -> None:
        self._spec, self._root, self._scenarios = bundle.spec, bundle.root, scenarios
        self._game = Game(scenarios[0])
        self._reference = parse_reference(bundle.spec.agent)
        os.chdir(self._root)
        file = Path(self._reference.place).resolve() if self._reference.kind == "file" else None
        sys.path[:0] = map(str, [file.parent, self._root] if file else [self._root])
        sys.meta_path.insert(0, generators.LateTorch())
        os.environ[FOLDER_VARIABLE] = str(package_folder(file) if file else self._root)
        self._known_modules, self._inherited = set(sys.modules), state.descriptors()
        self._policy: Any = None
        self._built: Any = None
        self._held: list[list[Any]] = []
        self._files: list[Any] = []
        self._sources: dict[str, str] = {}
        self.settle([])

    def load(self) -> tuple[bool, Loaded]:
        forkable = self.settle(self._import())
        return forkable, Loaded(self._factory.batched, self._factory.takes_rng, self._factory.played_as)

    def build(self) -> bool:
        """The challenge built an agent once. So do we, unless its constructor draws on luck that it has not fixed."""
        if not self._import_has_seeded:
            generators.seed_all([], 0, 0)
        torch_before = generators.states()[2:]
        try:
            self._built, made = _with_new_objects(lambda: self._factory.build(self._game, None))
        except (Exception, SystemExit):
            return False  # each episode fails with the reason
        network = getattr(sys.modules.get("torch.nn"), "Module", ())
        has_network = any(issubclass(type(each), network) for each in made)  # whose first weights are no luck
        has_drawn = generators.globals_have_drawn() or (generators.states()[2:] != torch_before and not has_network)
        factory = replace(self._factory, build=lambda game, _: self._built.on(game))
        self._policy = Policy(factory, self._game, self._spec.side)
        return (self._import_has_seeded or not has_drawn) and self.settle(generators.among(made))

    def preload(self, libraries: Iterable[str]) -> bool:
        def import_all() -> None:
            for name in libraries:
                with suppress(Exception):
                    importlib.import_module(name)

        return self.settle(generators.among(_with_new_objects(import_all)[1]))

    def settle(self, new_generators: list[Any] | None = None) -> bool:
        """Make the present state the one that episodes start from."""
        self._held.append(self._survivors() if new_generators is None else new_generators)
        self._files += self._flush()
        gc.collect()
        forkable = state.can_fork(self._inherited)
        gc.freeze()  # so that the collector lists, and walks through, only what comes later
        self._positions, self._settled = state.read_positions(), set(sys.modules)
        self._watched = state.with_their_packages(self._own_modules(), self._settled - self._known_modules)
        state.fingerprint(self._watched, self._built)  # pickle leaves a note on each class that it first meets
        reusable = forkable and self._policy and (self._factory.takes_rng or self._built)
        self._clean = state.fingerprint(self._watched, self._built) if reusable else None
        return forkable

    def misfit(self) -> tuple[int, str] | None:
        """The first network that the agent is known not to play, and why."""
        for index, scenario in enumerate(self._scenarios if self._factory.check else ()):
            try:
                Policy(self._factory, Game(scenario), self._spec.side)
            except InputError as error:
                return index, str(error)
        return None

    def begin(self, network: int, seeds: list[int], show_traceback: bool, follows_one: bool) -> None:
        self._count, self._show_traceback = len(seeds), show_traceback
        for descriptor, position in self._positions.items():
            os.lseek(descriptor, position, os.SEEK_SET)
        if self._policy is None:
            self._held.append(self._import())
        if self._game.scenario is not self._scenarios[network]:
            self._game = Game(self._scenarios[network])
            self._policy.move_to(self._game)
        self._playing = self._held if self._factory.takes_rng else []  # a fixed draw in a constructor stays fixed
        self._seed(seeds[0], 0)
        _, made = _with_new_objects(lambda: self._call(self._policy.begin, seeds))
        known = {id(each) for group in self._held for each in group}
        new = (each for each in generators.among(made) if id(each) not in known)
        # An episode's own generator, and any that it spawns, have their luck already.
        entropies = ((each, getattr(getattr(each, "seed_seq", None), "entropy", None)) for each in new)
        self._playing = [*self._held, [each for each, seed in entropies if type(seed) is not int or seed not in seeds]]
        self._seed(seeds[0], 1)
        if follows_one and not self._factory.takes_rng:
            self.end()  # where the challenge's agents prepare their next episode

    def tell(self, news: News) -> None:
        self._call(self._policy.tell, news)

    def act(self, observations: bytes) -> bytes:
        given = np.frombuffer(bytearray(observations), np.int8).reshape(self._count, -1)
        return self._call(self._policy.act, given).tobytes()

    def end(self) -> list[Counters]:
        return self._call(self._policy.end)

    def end_rehearsal(self) -> tuple[bool, list[bytes]]:
        """Whether ending drew random numbers for the next episode, and the state of each generator that lasts."""
        before = generators.states(self._playing)
        self.end()
        has_drawn = not self._factory.takes_rng and generators.states(self._playing) != before
        return has_drawn, generators.states([*self._held, self._survivors()])

    def tidy(self) -> tuple[list[str], dict[str, str]] | None:
        """None if the episode left this process as it was. Else the libraries that it imported, and ``sources``."""
        self._drop()
        if self._clean and self._clean == state.fingerprint(self._watched, self._built):
            return None
        for process in multiprocessing.active_children():
            process.terminate()
        sources = self.sources()
        return [name for name in self._modules_since(self._settled) if name not in sources], sources

    def sources(self) -> dict[str, str]:
        """The SHA-256 of each module that is the agent's and no library, when this process first saw it."""
        new = {name: file for name, file in self._own_modules().items() if name not in self._sources}
        self._sources |= {name: checksum(file) for name, file in new.items()}
        return self._sources

    def _import(self) -> list[Any]:
        generators.seed_all([], 0, 0)
        seeded, spec = generators.states()[:2], self._spec
        try:
            self._factory, made = _with_new_objects(lambda: load_agent(spec.agent, **spec.options, side=spec.side))
            self._policy = Policy(replace(self._factory, check=None), self._game, spec.side)  # see ``misfit``
        except (Exception, SystemExit) as error:
            self._show_traceback = True
            raise self._failure(f"the agent can't be loaded: {describe(error)}", error) from None
        self._import_has_seeded = generators.states()[:2] != seeded and not generators.globals_have_drawn()
        self.sources()
        return generators.among(made)[::-1]  # its own come last, after whichever its libraries make

    def _drop(self) -> None:
        self._playing = []
        if self._policy:
            self._policy.drop()
        self._flush()  # first, since the collector may close a file before its buffer
        if gc.collect():
            self._flush()

    def _survivors(self) -> list[Any]:
        self._drop()
        return generators.among(gc.get_objects())

    def _flush(self) -> list[Any]:
        """A fork would write a buffer again, and its end would lose one."""
        opened = [each for each in gc.get_objects() if issubclass(type(each), _BUFFERED)]
        for file in (*self._files, *opened):
            with suppress(OSError, ValueError):
                file.flush()
        return opened

    def _modules_since(self, known: set[str]) -> dict[str, Path]:
        new = (name for name in list(sys.modules) if name not in known)
        files = {name: getattr(sys.modules[name], "__dict__", {}).get("__file__") for name in new}
        return {name: Path(file) for name, file in files.items() if isinstance(file, str) and Path(file).is_file()}

    def _own_modules(self) -> dict[str, Path]:
        package = self._reference.place.partition(".")[0] if self._reference.kind == "module" else None
        modules = self._modules_since(self._known_modules).items()
        return {name: file for name, file in modules if name.partition(".")[0] == package or not is_library(str(file))}

    def _seed(self, seed: int, stream: int) -> None:
        generators.seed_all(self._playing, seed, stream)
        self._seeded = self._luck()

    def _luck(self) -> Any:
        return self._count > 1 and generators.states(self._playing)

    def _call(self, method: Callable[..., Any], *args: Any) -> Any:
        try:
            result = method(*args)
        except AgentError as error:
            raise self._failure(str(error), error.__cause__) from None
        if self._luck() != self._seeded:
            raise SharedLuck
        return result

    def _failure(self, reason: str, cause: BaseException | None) -> AgentError:
        if cause and not isinstance(cause, InputError) and self._show_traceback:
            print(printable(without_secrets("".join(traceback.format_exception(cause)))), file=sys.stderr)
        holds_home = os.path.expanduser("~").startswith(str(self._root))  # noqa: PTH111 (that becomes "~" later)
        return AgentError(reason if holds_home else reason.replace(f"{self._root}/", ""))


_BUFFERED = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)


def _with_new_objects(call: Callable[[], Any]) -> tuple[Any, list[Any]]:
    """While the collector rests, it lists objects in the order in which they were made."""
    gc.disable()
    try:
        return call(), gc.get_objects()
    finally:
        gc.enable()
