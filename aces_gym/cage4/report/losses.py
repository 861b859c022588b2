"""Where each defender's loss comes from, by zone and mission phase, and that in words."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from aces_gym.cage4.actions import RESTORE
from aces_gym.cage4.report.trace import ZONE_NAMES, Trace
from aces_gym.cage4.scenario import CONTRACTOR, PARTS, PHASES, SLOTS, ZONES
from aces_gym.scenario.settings import GameSettings
from aces_gym.study.report.analysis import Array
from aces_gym.study.report.explaining import LEAST_SHARE, costliest, percent, points
from aces_gym.study.report.tables import Table

PHASE_NAMES = ("preplanning", "mission A", "mission B")
_CAUSES = ("users' failed work on degraded hosts", "users' blocked calls on servers", "red's impacts", "its restores")


@dataclass
class Losses:
    """One defender's. Losses are in points, and add up as its total does. Counts are of all its ``episodes``."""

    by_place: Array = field(default_factory=lambda: np.zeros((len(PHASES), len(ZONES), len(PARTS))))
    by_step: dict[GameSettings, Array] = field(default_factory=dict)
    episodes: int = 0
    steps: int = 0
    held: int = 0  # defended hosts with a session of red's, summed over the steps
    privileged: int = 0
    restores: int = 0  # that took effect
    clean_restores: int = 0
    ignored_restores: int = 0  # that a busy agent paid for

    def add(self, trace: Trace, episodes: int) -> None:
        """The trace has some of a cell's ``episodes``, all completed."""
        by_step = trace.losses[:-1].sum(axis=1) / episodes  # the last step is not scored
        np.add.at(self.by_place, trace.phases[:-1], by_step)
        self.by_step[trace.settings] = self.by_step.get(trace.settings, 0) + by_step.sum(axis=(1, 2))
        defended, restored = trace.access[1:, :, : CONTRACTOR * SLOTS], trace.effects(trace.blue, RESTORE)
        self.episodes += len(trace.rows)
        self.steps += trace.is_played.size
        self.held += int(np.count_nonzero(defended))
        self.privileged += int(np.count_nonzero(defended > 1))
        self.restores += len(restored[0])
        self.clean_restores += int(np.count_nonzero(trace.access[restored] == 0))
        self.ignored_restores += int(np.count_nonzero(trace.restores_given & trace.was_busy))

    def table(self) -> Table:
        """The loss by zone and phase."""
        lost = self.by_place.sum(axis=2).T
        lines = zip((*ZONE_NAMES, "all zones"), (*lost, lost.sum(axis=0)), strict=True)
        rows = [[name, *(f"{round(loss, 9):,.1f}" for loss in (*line, line.sum()))] for name, line in lines]
        return Table("", ["zone", *PHASE_NAMES, "all phases"], rows, 1, ends_in_total=True)

    def sentences(self) -> list[str]:
        return [*self._causes(), *self._conduct()] if self.by_place.any() else ["It loses nothing."]

    def _causes(self) -> Iterator[str]:
        parts, total = self.by_place.sum(axis=(0, 1)), self.by_place.sum()
        for part in np.argsort(-parts.round(9), kind="stable"):
            if parts[part] >= LEAST_SHARE * total:
                zones = dict(zip(ZONE_NAMES, self.by_place[..., part].sum(axis=0), strict=True))
                yield f"{percent(parts[part], total)} of its loss is {_CAUSES[part]}: {costliest(zones, 'in')}."
        if undefended := self.by_place[:, CONTRACTOR].sum():
            yield f"The contractor network, which no agent defends, has {percent(undefended, total)} of its loss."
        defended = self.by_place[:, :CONTRACTOR].sum(axis=2).round(9)
        if defended.any():
            phase, zone = np.unravel_index(defended.argmax(), defended.shape)
            where = f"{ZONE_NAMES[zone]} during {PHASE_NAMES[phase]}"
            yield f"Of what it defends, it loses most in {where}: {points(defended[phase, zone])}."

    def _conduct(self) -> Iterator[str]:
        if self.held:
            held, share = points(self.held / self.steps), percent(self.privileged, self.held)
            yield f"In an average step red is on {held} of the defended hosts, and is root on {share} of those."
        if self.restores:
            count, clean = points(self.restores / self.episodes), percent(self.clean_restores, self.restores)
            yield f"It restores {count} hosts an episode. Of its restores, {clean} hit a clean host."
        elif self.held:
            yield "It never restores a host, and nothing else gets out a red that is root."
        if self.ignored_restores:
            count = points(self.ignored_restores / self.episodes)
            yield f"It orders {count} restores an episode from agents that are busy. Those cost 1 each and do nothing."
