"""What is read of a study, whether its rows are in a folder or in memory."""

from collections import Counter
from typing import Any, Protocol

import pyarrow as pa

from aces_gym.study.experiment.inputs import Inputs
from aces_gym.study.results.agent_record import AgentRecord
from aces_gym.study.results.trials import Trial


class Study(Protocol):
    """``ResultFolder`` describes these."""

    inputs: Inputs

    @property
    def trials(self) -> list[Trial]: ...
    @property
    def origin(self) -> dict[str, int | str | None]: ...
    def scenario(self, digest: str) -> Any: ...
    def has(self, trial: Trial) -> bool: ...
    def rows(self, trial: Trial) -> pa.Table: ...
    def agents(self) -> dict[str, AgentRecord]: ...
    def unscored_calls(self) -> dict[str, Counter[str]]: ...
