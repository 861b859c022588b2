"""Stored rows are kept only if their agent still plays them. Its first episodes in a cell are played again."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from aces_gym.agents.process.workers import Lost, Workers
from aces_gym.agents.spec import title
from aces_gym.study.results.agent_record import DOES_NOT_REPEAT, AgentRecord, refuse
from aces_gym.study.results.folder import ResultFolder, episode_file
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.worker import Finding, Worker

Case = tuple[str, Trial, ResultFolder, Trial]  # an agent and a trial of this study, and where its episodes are stored


class Checker:
    """Makes the checks of one run, and counts their unscored calls."""

    def __init__(self, folder: ResultFolder, pool: Worker | Workers, shard: str, say: Callable[[str], None]) -> None:
        self._folder, self.pool, self._shard, self._say = folder, pool, shard, say
        self._episodes, self._calls = Counter[str](), Counter[str]()
        self._cells: set[tuple[str, Any]] = set()  # that this run has played or checked, with the agent
        self._first: dict[str, Trial] = {}  # of each agent's, the earliest that this run has seen
        self._was_whole = all(map(folder.has, folder.trials))
        self.unchecked: dict[str, str] = {}  # why, by agent

    def before(self, mine: Sequence[Trial], pending: Sequence[Trial]) -> None:
        """Check this shard's stored cells, and one of each agent that is to play. Raises InputError for a change."""
        stored, own = self._cases(filter(self._folder.has, self._folder.trials)), {one.cell_key for one in mine}
        playing = {key for trial in pending for key in trial.keys.values()}
        first = {case[0]: case for case in reversed(stored) if case[0] in playing}
        cases = [case for case in stored if case[1].cell_key in own or case is first.get(case[0])]
        for key, change in self.changes(cases):
            refuse(key, [change])
        self._first = {key: trial for key, trial, *_ in first.values()}

    def after(self, played: Sequence[Trial], on_cluster: bool) -> None:
        """Check each agent that has played, and before a report any cell that other runs have played meanwhile.

        A cluster's copies of an agent may differ, so there each cell is checked.
        """
        folder, new = self._folder, self._cases(played)
        first = {key: self._first.get(key, trial) for key, trial, *_ in reversed(new)}
        cases = new if on_cluster else [(key, trial, folder, trial) for key, trial in sorted(first.items())]
        self._cells.update((key, trial.cell_key) for trial in played for key in trial.keys.values())
        is_whole = all(map(folder.has, folder.trials))
        if is_whole and not self._was_whole:
            cases += [case for case in self._cases(folder.trials) if (case[0], case[1].cell_key) not in self._cells]
        for key, change in self.changes(cases):
            folder.set_aside([trial for trial in played if key in trial.keys.values()])
            refuse(key, [change + ("; a cluster gets only what is listed under 'files:'" if on_cluster else "")])
        if not is_whole and self._shard != "1/1":
            self._take_samples(sorted({key for key, *_ in self._cases(filter(folder.has, folder.trials))}))
        if called := {key: calls for key, calls in self._calls.items() if calls}:
            folder.count_calls(self._shard, self._calls)
        for key, calls in sorted(called.items()):
            again = f"{self._episodes[key]:,} episode{'' if self._episodes[key] == 1 else 's'}"
            self._say(f"Checked {title(key)} by playing {again} again, in {calls:,} unscored calls.")
        for reason in self.unchecked.values():
            self._say(reason)

    def changes(self, cases: Iterable[Case]) -> Iterator[tuple[str, str]]:
        """Give each agent that now plays otherwise, and where. One that doesn't repeat itself is marked instead."""
        known = self._folder.agents()
        calls = (
            (key, replace(trial, numbers=stored.numbers), source.read(episode_file(stored)), {key: known[key]})
            for key, trial, source, stored in cases
            if known[key].repeats is not False
        )
        for (key, trial, *_), found in self.pool.map("check", calls):
            found = self._counted(key, found)
            self._cells.add((key, trial.cell_key))
            if found.error:
                self.unchecked[key] = f"{title(key, capital=True)} could not be checked ({trial.cell}): {found.error}"
            elif found.changed is not None:
                known[key] = known[key].model_copy(update={"repeats": False})  # which ends its checks
                yield key, f"it plays otherwise in episode {found.changed} ({trial.cell}), so what it reads has changed"
            elif known[key].repeats is not False:
                known[key] = self._folder.note(key, AgentRecord(repeats=found.repeats))
                if not found.repeats:
                    self._say(f"{title(key, capital=True)} {DOES_NOT_REPEAT}.")

    def _take_samples(self, keys: Iterable[str]) -> None:
        """Have each agent play episodes that all shards play, since a merge compares the agents and runs none."""
        known, trials = self._folder.agents(), sorted(self._folder.trials, key=lambda one: -one.settings.steps)
        steady = [one for one in trials if all(known[key].repeats is not False for key in one.keys.values())]
        chosen = {key: trial for trial in sorted(steady, key=is_unattacked)[::-1] for key in trial.keys.values()}
        calls = [(key, chosen[key], known) for key in keys if key in chosen and not known[key].samples]
        for (key, trial, _), found in self.pool.map("sample", calls):
            if not (found := self._counted(key, found)).error:
                self._folder.note(key, AgentRecord(samples={trial.entry_id: found.actions}))

    def _counted(self, key: str, found: Finding | Lost) -> Finding:
        found = Finding(error=found.reason) if isinstance(found, Lost) else found
        self._episodes[key] += found.episodes
        self._calls[key] += found.calls
        return found

    def _cases(self, trials: Iterable[Trial]) -> list[Case]:
        return [(key, trial, self._folder, trial) for key, trial in first_trials(self._folder, trials)]


def first_trials(folder: ResultFolder, trials: Iterable[Trial]) -> Iterator[tuple[str, Trial]]:
    """For each user's agent in each cell, the first of these trials that begins with a completed episode."""
    specs = folder.inputs.specs
    for _, cell in groupby(sorted(trials, key=is_unattacked), lambda trial: trial.cell_key):
        trials = list(cell)
        keys = [key for key in trials[0].keys.values() if specs[key].has_code]
        if first := next((trial for trial in trials if keys and folder.rows(trial)["score"][0].is_valid), None):
            yield from ((key, first) for key in keys)


def is_unattacked(trial: Trial) -> bool:
    """Whether red sleeps. Such a trial shows least of an agent, so it is played and checked last."""
    return trial.settings.red == "sleep"
