"""Finds and checksums an agent's files, without running any of them. Only a cluster gets a copy."""

import ast
import glob
import hashlib
import itertools
import os
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from aces_gym.agents.cyborg.imports import cyborg_homes
from aces_gym.agents.loading import parse_reference
from aces_gym.agents.spec import AgentSpec
from aces_gym.errors import InputError
from aces_gym.files.redaction import public_path

MAX_FILES = 10_000
MAX_BYTES = 512 << 20
CODE_KEYS = ("agent", "wrap", "model")  # those of an entry that may name a file or a module
Stamp = tuple[int, int, int]


@dataclass(frozen=True)
class Bundle:
    """An agent's entry and its files on this machine, which go by their names in ``spec.files``."""

    spec: AgentSpec
    root: Path = Path()
    stamps: dict[str, Stamp] = field(default_factory=dict)  # of those that it may write, such as logs
    named: frozenset[str] = frozenset()  # those that only ``args`` name
    contents: dict[str, bytes] = field(default_factory=dict)  # of all, on their way to a cluster
    objects: dict[str, Any] = field(default_factory=dict)  # classes and functions that stand for its names, by key

    @property
    def public(self) -> AgentSpec:
        """Its entry as a study stores it, with no path that spells out the home folder."""
        spec, paths = self.spec, {}
        for key in CODE_KEYS:
            if (text := getattr(spec, key)) and (reference := parse_reference(text)).place in spec.files:
                paths[key] = str(reference._replace(place=self.shown(reference.place)))
        if isinstance(spec.normalize, str):
            paths["normalize"] = self.shown(spec.normalize)
        return spec.model_copy(update=paths | {"files": {self.shown(name): one for name, one in spec.files.items()}})

    def shown(self, name: str) -> str:
        return public_path(self.root / name, self.root) if name.startswith("..") else name

    def changed(self) -> list[str]:
        files = ((name, self.root / name, digest) for name, digest in self.spec.files.items())
        return [name for name, path, digest in files if not path.is_file() or checksum(path) != digest]

    def written_since(self, earlier: "Bundle") -> list[str]:
        return [self.shown(name) for name, stamp in self.stamps.items() if stamp != earlier.stamps.get(name)]

    def without(self, names: Collection[str]) -> Self:
        """Drop the checksums of these files, whose names are as ``shown`` gives them."""
        files = {name: digest for name, digest in self.spec.files.items() if self.shown(name) not in names}
        return replace(self, spec=self.spec.model_copy(update={"files": files}))

    def packed(self) -> Self:
        return replace(
            self, contents={name: (self.root / name).read_bytes() for name in {*self.spec.files, *self.stamps}}
        )

    def unpacked(self, scratch: Path) -> Self:
        """Write its files under ``scratch``, laid out as they were, unless this machine has them already."""
        if self.root.is_dir() and not self.changed():
            return replace(self, contents={})
        root = scratch.joinpath(*self.root.parts[1:])
        root.mkdir(parents=True, exist_ok=True)
        for name, content in self.contents.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(content)
        return replace(self, root=root, contents={})


def typed_path(text: str) -> Path:
    return Path(os.path.expanduser(text.replace("\\", "/")))  # noqa: PTH111 (it leaves an unknown ~name alone)


def checksum(path: Path) -> str:
    return _checksum(path, _stamp(path))


def gather(
    spec: AgentSpec, listed: Sequence[str], root: Path, *others: Path, objects: Mapping[str, Any] | None = None
) -> Bundle:
    """An agent with its own files, the local modules which those import, and the files in ``listed`` or ``args``.

    A module that is not in ``root`` may be in one of the ``others``, which is then the root. A name that is among
    the ``objects`` stands for that class or function.
    """
    if parse_reference(spec.agent).kind == "built-in":
        return Bundle(spec)
    root, paths = root.resolve(), set[Path]()
    search, found = [root], dict[str, Any]()
    given = {key: objects[getattr(spec, key)] for key in CODE_KEYS if objects and getattr(spec, key) in objects}
    for key in CODE_KEYS:
        if (text := getattr(spec, key)) is None or key in given:
            continue
        reference = parse_reference(text)
        if reference.kind != "module":
            paths.add(path := _existing(root, reference.place))
            search.insert(0, path.parent)
            found[key] = str(reference._replace(place=_relative(path, root)))
        elif home := next((base for base in (root, *others) if _module_in(base, reference.place)), None):
            paths.update(_module_in(home, reference.place))
            search = search if key == "wrap" else [home]
        else:
            found["installed"] = _installed_digest(reference.place)
    if isinstance(spec.normalize, str):
        paths.add(path := _existing(root, spec.normalize))
        found["normalize"] = _relative(path, root)
    paths.update(*(_matches(root, pattern) for pattern in listed))
    named = set(_named_files(spec.args, root)) - paths
    paths, root = _with_imports(paths | named, [*search, *cyborg_homes(search)]), search[-1]
    if len(paths) > MAX_FILES or sum(path.stat().st_size for path in paths) > MAX_BYTES:
        raise InputError(f"an agent's files are limited to {MAX_FILES:,} files and {MAX_BYTES >> 20} MiB")
    names = {_relative(path, root): path for path in sorted(paths)}
    found["files"] = {name: checksum(path) for name, path in names.items()}
    loaded = (found.get("agent"), found.get("normalize"))
    stamps = {name: _stamp(path) for name, path in names.items() if not name.endswith(".py") and name not in loaded}
    named_names = frozenset(_relative(path, root) for path in named)
    return Bundle(spec.model_copy(update=found), root, stamps, named_names, objects=given)


def _stamp(path: Path) -> Stamp:
    found = path.stat()
    return found.st_ctime_ns, found.st_size, found.st_ino


@cache
def _checksum(path: Path, stamp: Stamp) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _existing(root: Path, text: str) -> Path:
    if not (path := _absolute(root / typed_path(text))).is_file():
        raise InputError(f"there is no file {path}; paths are relative to the experiment file, or to the agent's root")
    return path


def _installed_digest(module: str) -> str:
    """The SHA-256 of an installed module's own file. No package is imported to find it."""
    package, *inner = module.split(".")
    if package == "CybORG" and not getattr(find_spec(package), "origin", None):
        package, inner = "csle_cyborg", ["main"]  # which stands in for it
    if spec := find_spec(package):
        folders = [Path(folder) for folder in spec.submodule_search_locations or []]
        found = _module_files(folders, inner) if inner else [Path(spec.origin or "")]
        if found and found[-1].is_file():
            return checksum(found[-1])
    raise InputError(f"there is no module {module}, beside the experiment file or installed")


def _matches(folder: Path, pattern: str) -> list[Path]:
    typed = typed_path(pattern)
    names = [str(typed)] if (folder / typed).exists() else glob.glob(str(typed), root_dir=folder, recursive=True)  # noqa: PTH207
    files: list[Path] = []
    for path in (_absolute(folder / name) for name in names):
        files += itertools.islice(_visible_files(path), MAX_FILES + 1) if path.is_dir() else [path]
    if not files:
        raise InputError(f"files: nothing matches {pattern!r} in {folder}")
    return files


def _visible_files(top: Path) -> Iterator[Path]:
    """The files in a folder, without hidden ones, caches, virtual environments and result folders."""
    seen = set[Path]()
    for name, subfolders, files in os.walk(top, followlinks=True):
        folder = Path(name)
        foreign = folder != top and ("pyvenv.cfg" in files or (folder / "inputs/study.json").exists())
        if foreign or folder.resolve() in seen:
            subfolders.clear()
            continue
        seen.add(folder.resolve())
        subfolders[:] = sorted(name for name in subfolders if not name.startswith(".") and name != "__pycache__")
        yield from filter(Path.is_file, (folder / name for name in files if not name.startswith(".")))


def _named_files(argument: Any, folder: Path) -> Iterator[Path]:
    if isinstance(argument, dict | list):
        for item in argument.values() if isinstance(argument, dict) else argument:
            yield from _named_files(item, folder)
    elif isinstance(argument, str) and os.path.isfile(path := folder / typed_path(argument)):  # noqa: PTH113 (any text)
        yield _absolute(path)


def _with_imports(paths: set[Path], search: list[Path]) -> set[Path]:
    pending = [path for path in paths if path.suffix == ".py"]
    while pending:
        new = set(_imported_files(pending.pop(), search)) - paths
        paths |= new
        pending += new
    return paths


def _imported_files(path: Path, search: list[Path]) -> Iterator[Path]:
    try:
        tree = ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        return  # loading the agent reports it, if the file is used at all
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            for alias in node.names:
                yield from _local_files(search, alias.name.split("."))
        elif isinstance(node, ast.ImportFrom):
            module = node.module.split(".") if node.module else []
            for parts in (module, *([*module, alias.name] for alias in node.names)):
                if node.level:
                    yield from _module_files(path.parents[node.level - 1 : node.level], parts)
                else:
                    yield from _local_files(search, parts)


def _module_in(folder: Path, module: str) -> list[Path]:
    return _local_files([folder, *cyborg_homes([folder])], module.split("."))


def _local_files(search: list[Path], parts: list[str]) -> list[Path]:
    """A module's files, unless it is built in or ours: an experiment may lie in a checkout of aces-gym."""
    ours = parts[0] in ("aces_gym", "aces_compiler") or parts[0] in sys.builtin_module_names
    return [] if ours else _module_files(search, parts)


def _module_files(folders: Sequence[Path], parts: list[str]) -> list[Path]:
    """A module's file, after the ``__init__.py`` of each package around it."""
    for folder in folders:
        base = folder.joinpath(*parts)
        for file in (base / "__init__.py", *([base.with_name(base.name + ".py")] if parts else [])):
            if file.is_file():
                packages = (folder.joinpath(*parts[:depth], "__init__.py") for depth in range(1, len(parts)))
                return [*filter(Path.is_file, packages), file]
    return []


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path))  # a link keeps its own name and folder


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()
