"""Finds, reads and checksums an agent's files, without running any of them."""

import ast
import glob
import hashlib
import itertools
import os
import sys
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from aces_gym.agents.loading import Reference, parse_reference
from aces_gym.errors import InputError
from aces_gym.study.inputs import AgentSpec

MAX_FILES = 10_000
MAX_BYTES = 512 << 20
_MAX_NEIGHBOURS = 2_000
FILES_HINT = "list what the agent needs under 'files:' in the experiment file"


@dataclass(frozen=True)
class Bundle:
    """What a worker needs to run an agent. Paths are relative to a root, in which ``home`` is the working folder."""

    spec: AgentSpec
    home: str = "."
    contents: dict[str, bytes] = field(default_factory=dict)
    unlisted: tuple[str, ...] = ()  # data files nearby; opening one is an error, where missing it might be silent


def typed_path(text: str) -> Path:
    return Path(os.path.expanduser(text.replace("\\", "/")))  # noqa: PTH111 (it leaves an unknown ~name alone)


def gather(text: str, label: str, args: dict[str, Any], listed: Sequence[str], folder: Path) -> Bundle:
    """An agent with its own file, the local modules which that imports, and the files in ``listed`` or ``args``."""
    reference, folder = parse_reference(text), folder.resolve()
    if reference.kind == "built-in":
        if listed:
            raise InputError("a built-in agent takes no files")
        return Bundle(AgentSpec(label=label, agent=text, args=args))

    main, search, installed = _locate(reference, folder)
    needed = {path for pattern in listed for path in _matches(folder, pattern)}
    paths = _with_imports({*main, *needed, *_named_files(args, folder)}, search)
    if len(paths) > MAX_FILES or sum(path.stat().st_size for path in paths) > MAX_BYTES:
        raise InputError(f"an agent's files are limited to {MAX_FILES:,} files and {MAX_BYTES >> 20} MiB")
    home = search[-1]
    root = Path(os.path.commonpath([home, *(path.parent for path in paths)]))
    contents = {path: path.read_bytes() for path in sorted(paths)}
    if reference.kind != "module":
        reference = reference._replace(place=_relative(main[0], home))
    files = {_relative(path, home): hashlib.sha256(content).hexdigest() for path, content in contents.items()}
    nearby = _neighbours(search, root) if main else []
    return Bundle(
        AgentSpec(label=label, agent=str(reference), args=args, files=files, installed=installed),
        _relative(home, root),
        {_relative(path, root): content for path, content in contents.items()},
        tuple(_relative(path, root) for path in nearby if path not in paths),
    )


def installed_digest(module: str) -> str | None:
    """The SHA-256 of an installed module's own file, if there is one. No package is imported to find it."""
    package, *inner = module.split(".")
    spec = find_spec(package)
    if spec is None:
        return None
    folders = [Path(folder) for folder in spec.submodule_search_locations or []]
    found = _module_files(folders, inner) if inner else [Path(spec.origin or "")]
    return hashlib.sha256(found[-1].read_bytes()).hexdigest() if found and found[-1].is_file() else None


def _locate(reference: Reference, folder: Path) -> tuple[list[Path], list[Path], str | None]:
    """The agent's own files, the folders that its imports search, and its digest if it is installed instead."""
    if reference.kind == "module":
        for base in (folder, Path.cwd()):
            if found := _local_files([base], reference.place.split(".")):
                return found, [base], None
        if digest := installed_digest(reference.place):
            return [], [folder], digest
        raise InputError(f"there is no module {reference.place}, beside the experiment file or installed")
    path = _absolute(folder / typed_path(reference.place))
    if not path.is_file():
        raise InputError(f"there is no file {path}; paths are relative to the experiment file")
    return [path], [path.parent, folder], None


def _matches(folder: Path, pattern: str) -> list[Path]:
    typed = typed_path(pattern)
    names = [str(typed)] if (folder / typed).exists() else glob.glob(str(typed), root_dir=folder, recursive=True)  # noqa: PTH207
    files: list[Path] = []
    for path in (_absolute(folder / name) for name in names):
        files += itertools.islice(_visible_files([path]), MAX_FILES + 1) if path.is_dir() else [path]
    if not files:
        raise InputError(f"files: nothing matches {pattern!r} in {folder}")
    return files


def _named_files(argument: Any, folder: Path) -> Iterator[Path]:
    if isinstance(argument, dict | list):
        for item in argument.values() if isinstance(argument, dict) else argument:
            yield from _named_files(item, folder)
    elif isinstance(argument, str) and os.path.isfile(path := folder / typed_path(argument)):  # noqa: PTH113 (any text)
        if typed_path(argument).is_absolute():
            raise InputError(
                f"args: the agent would read {argument} itself, and not the checksummed copy that 'files:' gives it; "
                "write the path relative to the experiment file"
            )
        yield _absolute(path)


def _with_imports(paths: set[Path], search: list[Path]) -> set[Path]:
    pending = [path for path in paths if path.suffix == ".py"]
    while pending:
        for path in _imported_files(pending.pop(), search):
            if path not in paths:
                paths.add(path)
                pending.append(path)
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


def _local_files(search: list[Path], parts: list[str]) -> list[Path]:
    """An experiment may lie in a checkout of aces-gym, whose modules are no part of the agent."""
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


def _neighbours(search: list[Path], root: Path) -> list[Path]:
    """Data files in the agent's folders, and in the folder around them unless that is the whole file system."""
    groups = [search] if root in (*search, root.parent) else [search, [root]]
    data = ((path for path in _visible_files(folders) if path.suffix != ".py") for folders in groups)
    return sorted({path for paths in data for path in itertools.islice(paths, _MAX_NEIGHBOURS)})


def _visible_files(folders: list[Path]) -> Iterator[Path]:
    """The nearest files first, without hidden ones, caches, virtual environments and result folders."""
    pending, seen = deque(folders), set[Path]()
    while pending and len(seen) < MAX_FILES:
        folder = pending.popleft()
        if folder.resolve() in seen or not os.access(folder, os.R_OK | os.X_OK):
            continue
        seen.add(folder.resolve())
        marks = (folder / "pyvenv.cfg", folder / "inputs/study.json")
        if folder not in folders and any(map(os.path.exists, marks)):
            continue
        # os.walk and os.path pass over what is closed to us, or is removed meanwhile; pathlib raises.
        _, subfolders, files = next(os.walk(folder), ("", [], []))
        pending += (folder / name for name in sorted(subfolders) if not name.startswith(".") and name != "__pycache__")
        yield from filter(os.path.isfile, (folder / name for name in sorted(files) if not name.startswith(".")))


def _absolute(path: Path) -> Path:
    return Path(os.path.normpath(path))  # a link keeps its own name and place


def _relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder)).as_posix()
