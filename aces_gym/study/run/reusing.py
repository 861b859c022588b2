"""``--reuse``: a study takes the rows that an earlier one has already played, after checking them."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from aces_gym.agents.spec import title
from aces_gym.errors import InputError
from aces_gym.study.report.cells import AND, versions_behind
from aces_gym.study.results import rows
from aces_gym.study.results.agent_record import AgentRecord
from aces_gym.study.results.crosscheck import stored_check
from aces_gym.study.results.folder import ResultFolder, episode_file
from aces_gym.study.results.rows import Outcome
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.checking import Case, Checker, first_trials
from aces_gym.study.run.verifying import Verdict, trial_problems

Outcomes = dict[int, Outcome]  # the completed ones, by episode number
Pair = tuple[Trial, Trial]  # one of this study, and one of the earlier that has some of its episodes
_NOT_TAKEN = Outcome({"blue": np.zeros(0, np.int16)}, error="not played yet")


def open_earlier(path: Path, out: Path) -> ResultFolder:
    """Open a folder for ``--reuse``. Raises InputError if none of its rows could be trusted."""
    try:
        folder, release = ResultFolder(path), version("aces-gym")
        header, checked = folder.header, stored_check(folder)
        if out.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{path} must stay as it is, so --out must be outside it")
        if not folder.plays_as_now:
            made = f"aces-gym {header.aces_gym} in format {header.format}"
            raise InputError(f"{path} was played by {made}, and {release} may play its agents otherwise")
        if checked and checked.differences:
            raise InputError(f"{path} has on record a difference from CybORG: {checked.differences[0]}")
        _ = folder.agents(), folder.trials  # so that damage to these is found before the new study begins
    except InputError as error:
        raise InputError(f"--reuse: {error}") from None
    return folder


class Reuse:
    """Takes rows into ``folder``, whose records must be those of its agents as they play now."""

    def __init__(self, folder: ResultFolder, engine: str, checker: Checker, say: Callable[[str], None]) -> None:
        self._folder, self._specs, self._checker, self._say = folder, folder.inputs.specs, checker, say
        self._route = lru_cache(2)(lambda digest: folder.inputs.challenge.route(folder.scenario(digest), engine))
        self._checked, self._damaged = lru_cache(4)(self._check), set[tuple[ResultFolder, Trial]]()
        self._offers: dict[Trial, list[tuple[ResultFolder, Trial]]] = defaultdict(list)

    def consider(self, earlier: ResultFolder, pending: Sequence[Trial]) -> None:
        """Find its trials that have some of these episodes, and were played by the same agents."""
        stored, theirs, ours = defaultdict(list), _cell_namer(earlier), _cell_namer(self._folder)
        for trial in filter(earlier.has, earlier.trials):
            stored[theirs(trial)].append(trial)
        pairs = [(trial, old) for trial in pending for old in stored[ours(trial)] if _shared(trial, old)]
        fitting = [pair for pair in pairs if self._is_sound(earlier, *pair)]
        if any(self._is_in_order(trial) for trial, _ in set(pairs).difference(fitting)):
            self._say(f"Your code plays a trial in one loop, so it takes only whole trials from {earlier.path}.")
        causes = self._changes(earlier, fitting)
        for trial, old in fitting:
            if causes.keys().isdisjoint(trial.keys.values()):
                self._offers[trial].append((earlier, old))

        causes |= self._edits(earlier)
        for key, cause in sorted(causes.items()):
            self._say(f"{title(key, capital=True)} takes no rows from {earlier.path}: {cause}.")
        if (seed := earlier.inputs.seed) != self._folder.inputs.seed:
            self._say(f"{earlier.path} has the seed {seed}, and so other episodes.")

    def take(self) -> tuple[dict[Trial, bytes], int]:
        """Save each trial that is there whole. Give the files of those that are there in part, and count the rows."""
        partly, count = {}, 0
        for trial, offers in self._offers.items():
            taken, sources = Outcomes(), []
            for earlier, old in offers:
                if wanted := [number for number in _shared(trial, old) if number not in taken]:
                    stored, software = self._checked(earlier, old)
                    if new := {number: stored[number] for number in wanted if number in stored}:
                        taken |= new
                        plan_id = earlier.header.plan_id
                        sources.append(rows.Reused(plan_id=plan_id, episodes=len(new), software=software))
            if not taken:
                continue
            outcomes = [taken.get(number, _NOT_TAKEN) for number in trial.numbers]
            engine, count = self._route(trial.scenario_digest).engine, count + len(taken)
            file = rows.with_reused(rows.encode(rows.table_of(self._folder.inputs, trial, outcomes, engine)), sources)
            if len(taken) == len(outcomes):
                self._folder.save(trial, file, {})
            else:
                partly[trial] = file
        return partly, count

    def _check(self, earlier: ResultFolder, old: Trial) -> tuple[Outcomes, dict[str, str]]:
        """Its rows and what played them, if it passes all that `verify` asks of a trial."""
        if (earlier, old) in self._damaged:
            return {}, {}
        if problem := next(trial_problems(earlier, old, self._route(old.scenario_digest), Verdict()), None):
            self._damaged.add((earlier, old))
            self._say(f"No rows are taken from {earlier.path / episode_file(old)}: {problem}.")
            return {}, {}
        file = earlier.read(episode_file(old))
        software = {name: AND.join(sorted(found)) for name, found in versions_behind(rows.decode(file)).items()}
        completed = rows.completed_outcomes(file, old.challenge)
        return {old.numbers[index]: outcome for index, outcome in completed.items()}, software

    def _is_in_order(self, trial: Trial) -> bool:
        return any(self._specs[key].may_remember for key in trial.keys.values())

    def _is_sound(self, earlier: ResultFolder, trial: Trial, old: Trial) -> bool:
        """Whether ``old`` has rows for ``trial``. An agent that may remember needs all, from a process's start."""
        if self._is_in_order(trial) and old.numbers[: len(trial.numbers)] != trial.numbers:
            return False
        stored = self._checked(earlier, old)[0]
        found = [number in stored for number in _shared(trial, old)]
        return all(found) if self._is_in_order(trial) else any(found)

    def _changes(self, earlier: ResultFolder, pairs: list[Pair]) -> dict[str, str]:
        """Why agents take no rows. One that has changed in any cell takes none at all."""
        now, then, causes = self._folder.agents(), earlier.agents(), dict[str, str]()
        old_keys = {key: old.keys[side] for trial, old in pairs for side, key in trial.keys.items()}
        for key, old_key in old_keys.items():
            if change := next(then[old_key].differences(now[key]), None):
                causes[key] = change
            elif then[old_key].repeats is False:  # the mark comes with its rows
                self._folder.note(key, AgentRecord(repeats=False))
                self._say(f"{title(key, capital=True)} doesn't repeat itself, so only its files were checked.")
        trials = {old: trial for trial, old in pairs}
        cases: list[Case] = [
            (trials[old].keys[earlier.inputs.specs[old_key].side], trials[old], earlier, old)
            for old_key, old in first_trials(earlier, trials)
        ]
        causes |= self._checker.changes([case for case in cases if case[0] not in causes])
        for key, record in self._folder.agents().items():
            if self._checker.unchecked.pop(key, None):
                causes.setdefault(key, "it now fails in episodes that it completed there")
            elif key in old_keys and record.repeats is False and then[old_keys[key]].repeats:
                causes.setdefault(key, "it repeated itself there, and now doesn't")
            elif key in old_keys and key not in causes:
                self._folder.note(key, AgentRecord(sources=then[old_keys[key]].sources))
        return causes

    def _edits(self, earlier: ResultFolder) -> Iterator[tuple[str, str]]:
        """How agents that have kept their labels have changed."""
        specs = earlier.inputs.specs
        contents = {spec.content for spec in specs.values()}
        for key, spec in self._folder.inputs.specs.items():
            if key in specs and spec.content not in contents:
                yield key, "; ".join(itertools.islice(specs[key].differences(spec), 3))


def _cell_namer(folder: ResultFolder) -> Callable[[Trial], Hashable]:
    """What decides a cell's episodes. A defender's label doesn't, and an attacker's is among the settings."""
    contents = {key: spec.content for key, spec in folder.inputs.specs.items()}
    return lambda trial: (*map(contents.get, trial.keys.values()), trial.root_seed, *trial.cell_key[1:])


def _shared(trial: Trial, old: Trial) -> range:
    return range(max(trial.numbers.start, old.numbers.start), min(trial.numbers.stop, old.numbers.stop))
