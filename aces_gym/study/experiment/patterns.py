"""An agent's path as a pattern, such as ``runs/ppo-*/model.zip``."""

import filecmp
import glob
import itertools
import os
import re
from pathlib import Path
from typing import NamedTuple

from aces_gym.agents.loading import parse_reference
from aces_gym.agents.process.files import typed_path
from aces_gym.agents.saved.training_folder import CHECKPOINTS, POLICY, RIVALS, is_of_a_rival, is_unfinished
from aces_gym.study.experiment.inputs import MAX_NETWORK_CELLS

_MOST = 2 * MAX_NETWORK_CELLS + 1  # files to look at, of which half may be copies
_WILDCARD = re.compile(r"((?<![^/])\*\*/|\*+|\?|\[!?+[^/][^/\]]*\])")


class Match(NamedTuple):
    agent: str  # as the user would type it without a pattern, so no other match changes it
    parts: tuple[str, ...] = ()  # what each wildcard stands for

    def fill(self, text: str) -> str:
        """Replace the stars in ``text`` with the parts, in turn."""
        if not self.parts:
            return text
        if text.count("*") > len(self.parts):
            raise ValueError(f"it has {text.count('*')} stars, and the agent's pattern fills only {len(self.parts)}")
        parts = iter(self.parts)
        return re.sub(r"\*", lambda _: next(parts), text)


def matches(text: str, root: Path) -> list[Match]:
    """The agents that ``text`` names. A path that exists is no pattern, whatever is in its name."""
    reference = parse_reference(text)
    pattern = typed_path(reference.place).as_posix()
    if not _WILDCARD.search(pattern) or os.path.isfile(root / pattern):  # noqa: PTH113 (any text)
        return [Match(text)]
    found = glob.iglob(pattern, root_dir=root, recursive=True)  # noqa: PTH207
    files = (name for name in found if not (root / name).is_dir())
    names = sorted(itertools.islice((name for name in files if not _is_unasked_rival(name, pattern, root)), _MOST))
    if reference.kind == "policy":
        names = _each_policy_once(names, root)
    if not names:
        hint = "; in a pattern, write a name's own [ as [[]" if "[" in pattern else ""
        raise ValueError(f"no file matches {reference.place!r:.200} in {root.resolve()}{hint}")
    if len(names) > MAX_NETWORK_CELLS:
        raise ValueError(f"{reference.place!r:.200} matches more than the limit of {MAX_NETWORK_CELLS:,} agents")
    pieces = enumerate(_WILDCARD.split(pattern))
    shape = re.compile("".join(_group(piece) if index % 2 else re.escape(piece) for index, piece in pieces), re.DOTALL)
    shaped = filter(None, map(shape.fullmatch, dict.fromkeys(names)))
    home = Path.home().as_posix() if reference.place.startswith("~/") else "~"  # which stays out of labels
    return [Match(str(reference._replace(place=one[0].replace(home, "~", 1))), one.groups("")) for one in shaped]


def passed_over(text: str, root: Path) -> tuple[list[str], list[str]]:
    """Of the folders that a pattern reaches: the unfinished trainings, and the others in which nothing matches."""
    reference = parse_reference(text)
    pattern = typed_path(reference.place)
    if not _WILDCARD.search(pattern.parent.as_posix()) or (root / pattern).is_file():
        return [], []
    homes = pattern.parents[1 if pattern.parent.name == CHECKPOINTS else 0].as_posix()
    reached = sorted(name.rstrip("/") for name in glob.iglob(f"{homes}/", root_dir=root, recursive=True))  # noqa: PTH207
    unfinished = [name for name in reached if is_unfinished(root / name) and not is_of_a_rival(root / name)]
    inner = pattern.relative_to(homes).as_posix()
    empty = [name for name in reached if "**" not in homes and not any((root / name).glob(inner))]
    return unfinished if reference.kind == "policy" else [], [name for name in empty if name not in unfinished]


def _is_unasked_rival(name: str, pattern: str, root: Path) -> bool:
    """Whether a wildcard has led into a training's folder of rivals."""
    return Path(name).parts.count(RIVALS) > Path(pattern).parts.count(RIVALS) and is_of_a_rival(root / name)


def _each_policy_once(names: list[str], root: Path) -> list[str]:
    """Drop a training's last checkpoint, where that is its final policy too."""
    finals = {(root / name).parent: root / name for name in names if Path(name).name == POLICY}

    def is_final(path: Path) -> bool:
        final = finals.get(path.parent.parent) if path.parent.name == CHECKPOINTS else None
        return final is not None and filecmp.cmp(path, final, shallow=False)

    return [name for name in names if not is_final(root / name)]


def _group(wildcard: str) -> str:
    return "(?:(.*)/)?" if wildcard == "**/" else "([^/]*)" if wildcard[0] == "*" else "([^/])"
