"""What a study has found out about an agent by running it."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Self

from pydantic import BaseModel, Field

from aces_gym.agents.spec import title
from aces_gym.errors import InputError

DOES_NOT_REPEAT = (
    "doesn't repeat itself: the same episode gave other actions. Its rows may differ from run to run and depend on "
    "how the work is split, and a change in it can't be noticed"
)


class AgentRecord(BaseModel, frozen=True, extra="forbid", validate_by_name=True):
    repeats: bool | None = None  # None until some of its episodes have been played again
    # Its actions in episodes that each shard plays, by which a merge compares the shards' agents.
    samples: dict[str, list[int]] = Field(default={}, validation_alias="probe", serialization_alias="probe")
    played_as: str = ""
    sources: dict[str, str] = {}  # the SHA-256 of its modules, wherever they were found
    outputs: list[str] = []  # files that the experiment names and the agent writes, which so have no checksum

    def joined(self, found: "AgentRecord") -> Self:
        known = [one for one in (self.repeats, found.repeats) if one is not None]
        update = {name: dict(sorted((vars(found)[name] | vars(self)[name]).items())) for name in ("samples", "sources")}
        return self.model_copy(update=update | {"repeats": all(known) if known else None})

    def remarks(self) -> list[str]:
        """What a reader of its scores must know. Each follows the agent's name."""
        remarks = [f"is played with {self.played_as}"] if self.played_as else []
        return [*remarks, DOES_NOT_REPEAT] if self.repeats is False else remarks

    def differences(self, new: "AgentRecord") -> Iterator[str]:
        for name in sorted(self.sources.keys() & new.sources.keys()):
            if self.sources[name] != new.sources[name]:
                yield f"its module {name.rpartition('.')[2]} is not the study's version"


def refuse(key: str, changes: Iterable[str]) -> None:
    """Raise InputError if there are any ``changes`` in this agent."""
    if causes := "; ".join(itertools.islice(changes, 5)):
        advice = "None of its new rows is kept. Undo the change and the same command goes on, or choose another folder"
        raise InputError(f"{title(key)} is not the one that this study began with: {causes}. {advice}")
