"""What a process holds that an episode could change, or that a fork could not carry."""

import bz2
import fcntl
import functools
import gc
import gzip
import hashlib
import lzma
import os
import pickle
import stat
import sys
import threading
import types
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from aces_gym.agents.process import generators

_MAX_BYTES = 1 << 20  # beyond this, a new fork costs less than the comparison
_STATELESS = (types.ModuleType, types.GetSetDescriptorType, type(vars(Collection)["_abc_impl"]))
_MAX_MODULES = 50
_COMPRESSED = (gzip.GzipFile, bz2.BZ2File, lzma.LZMAFile)
_HOLDERS = (types.CellType, types.MappingProxyType, property, staticmethod, classmethod, type(functools.cache(id)))


def fingerprint(modules: Collection[str], *more: Any) -> bytes | None:
    """A digest of all that these modules hold, apart from generators. None if some of it can't be read quickly."""
    if len(modules) > _MAX_MODULES:
        return None
    held = [
        {key: value for key, value in vars(sys.modules[name]).items() if key[:2] != "__"} for name in sorted(modules)
    ]
    digest = _Digest()
    try:
        opened, variables = os.listdir("/dev/fd"), getattr(os.environ, "_data", None)  # noqa: PTH208 (both for speed)
        process = [len(sys.modules), sys.path, str(Path.cwd()), threading.active_count(), opened, variables]
        _Reader(digest, modules).dump([held, more, process])
    except Exception:
        return None
    return digest.hash.digest()


def with_their_packages(modules: Collection[str], installed: Collection[str]) -> set[str]:
    """These modules, and those of the ``installed`` packages that they take something from."""
    values = [value for name in modules for value in vars(sys.modules[name]).values()]
    names = [value.__name__ for value in values if isinstance(value, types.ModuleType)]
    names += [value.__module__ or "" for value in values if isinstance(value, type | types.FunctionType)]
    packages = {name.partition(".")[0] for name in names}.intersection(installed) - sys.stdlib_module_names
    return {*modules, *(name for name in installed if name.partition(".")[0] in packages)}


def descriptors() -> dict[int, os.stat_result]:
    opened = {}
    for descriptor in map(int, os.listdir("/dev/fd")):  # noqa: PTH208
        with suppress(OSError):  # that of the listing itself
            opened[descriptor] = os.fstat(descriptor)
    return opened


def read_positions() -> dict[int, int]:
    """Forks share these, so each must set them back."""
    files = (descriptor for descriptor, file in descriptors().items() if stat.S_ISREG(file.st_mode))
    read = (descriptor for descriptor in files if fcntl.fcntl(descriptor, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY)
    return {descriptor: os.lseek(descriptor, 0, os.SEEK_CUR) for descriptor in read}


def can_fork(inherited: Collection[int]) -> bool:
    """A fork has no threads, and can't share a connection, a GPU or a file that is being compressed."""
    if _threads() > 1:
        os.waitpid(os.fork() or os._exit(0), 0)  # OpenBLAS stops its own at a fork, and starts them when needed
    files = [file for descriptor, file in descriptors().items() if descriptor not in inherited]
    plain = all(stat.S_ISREG(file.st_mode) or os.path.samestat(file, Path(os.devnull).stat()) for file in files)
    streams = (each for each in gc.get_objects() if issubclass(type(each), _COMPRESSED))
    return _threads() == 1 and plain and not any(not stream.closed and stream.writable() for stream in streams)


def _threads() -> int:
    return psutil.Process().num_threads()


class _Digest:
    def __init__(self) -> None:
        self.hash, self._size = hashlib.sha256(), 0

    def write(self, data: Any) -> None:
        self._size += memoryview(data).nbytes
        if self._size > _MAX_BYTES:
            raise OverflowError
        self.hash.update(pickle.PickleBuffer(data).raw())


class _Reader(pickle.Pickler):
    """Pickle gives only the name of a function or a class. Those of the agent's own modules can hold state too."""

    def __init__(self, digest: _Digest, modules: Collection[str]) -> None:
        super().__init__(digest, protocol=5)
        self._modules = modules
        self._by_identity = (*_STATELESS, np.random.Generator, *generators.kinds())

    def reducer_override(self, thing: Any) -> Any:
        is_code = isinstance(thing, type | types.FunctionType) and thing is not int
        if isinstance(thing, self._by_identity) or (is_code and thing.__module__ not in self._modules):
            return int, (id(thing),)
        if isinstance(thing, types.FunctionType):
            return int, (), [thing.__defaults__, thing.__kwdefaults__, thing.__closure__, vars(thing)]
        if is_code:
            return int, (), [thing.__bases__, dict(vars(thing))]
        return (int, (), gc.get_referents(thing)) if isinstance(thing, _HOLDERS) else NotImplemented
