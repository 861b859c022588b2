"""The temporary copy of an agent's files, inside its process."""

import os
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from aces_gym.errors import InputError
from aces_gym.study.agent_files import FILES_HINT, Bundle

_STAMP = 1_000_000_000  # every file's time of change, so that even an immediate write shows


class AgentCopy:
    """``refusal`` is set once the agent has opened an unlisted file, even if it caught the error."""

    def __init__(self, root: Path, bundle: Bundle) -> None:
        self.root, self.home = root, root / bundle.home
        self._contents = {str(root / name): b"" for name in bundle.unlisted}
        self._unlisted = frozenset(self._contents)
        self._contents |= {str(root / name): content for name, content in bundle.contents.items()}
        places = {Path(path).parent for path in self._contents} | {self.home}
        self._folders = {str(folder) for place in places for folder in (place, *place.parents)}
        self._inodes: dict[str, int] = {}
        self._overwritten: set[str] = set()
        self.refusal: str | None = None
        sys.addaudithook(self._refuse_unlisted)

    def restore(self) -> None:
        """Lay out the files as they were at home, and undo whatever the agent wrote."""
        try:
            self.home.mkdir(parents=True, exist_ok=True)
            for name in self._contents.keys() - set(self._keep_untouched(str(self.root))):
                Path(name).parent.mkdir(parents=True, exist_ok=True)
                Path(name).write_bytes(self._contents[name])
                os.utime(name, (_STAMP, _STAMP))
                self._inodes[name] = Path(name).stat().st_ino
        except OSError as error:  # a full disk is no failure of the agent's
            raise InputError(f"cannot copy the agent's files to {self.root.parent}: {error.strerror}") from None
        self._overwritten, self.refusal = set(), None

    def _keep_untouched(self, folder: str) -> Iterator[str]:
        """Our files that are as we wrote them. Everything else is removed, apart from Python's compiled code."""
        for entry in list(os.scandir(folder)):
            if entry.is_dir(follow_symlinks=False):
                if entry.path in self._folders:
                    yield from self._keep_untouched(entry.path)
                elif entry.name != "__pycache__":
                    shutil.rmtree(entry.path)
            elif self._is_untouched(entry):
                yield entry.path
            else:
                Path(entry.path).unlink()

    def _is_untouched(self, entry: os.DirEntry[str]) -> bool:
        found = entry.stat(follow_symlinks=False)  # a file that was renamed to this place keeps the stamp
        return (found.st_mtime, found.st_ino) == (_STAMP, self._inodes.get(entry.path))

    def _refuse_unlisted(self, event: str, args: tuple[Any, ...]) -> None:
        """An agent that loads its weights only if it finds them would otherwise be scored without them."""
        if event == "open" and isinstance(args[0], str | os.PathLike):
            path = os.path.abspath(args[0])  # noqa: PTH100
            if path in self._unlisted and path not in self._overwritten:
                if args[2] & (os.O_WRONLY | os.O_TRUNC | os.O_APPEND):
                    self._overwritten.add(path)
                else:
                    self.refusal = f"{os.path.relpath(path, self.home)} is not among the agent's files; {FILES_HINT}"
                    raise InputError(self.refusal)
