"""``--reuse``: a study takes the rows that an earlier one has already played, after checking them."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

from aces_gym.agents.process.workers import Lost, Workers
from aces_gym.agents.spec import title
from aces_gym.errors import InputError
from aces_gym.study.report.cells import AND, versions_behind
from aces_gym.study.results import rows
from aces_gym.study.results.crosscheck import stored_check
from aces_gym.study.results.folder import FORMAT, ResultFolder, episode_file
from aces_gym.study.results.probe import AgentRecord, probe_games
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.playing import EnvRoute
from aces_gym.study.run.verifying import Verdict, trial_problems
from aces_gym.study.run.worker import Worker

Outcomes = dict[int, rows.Outcome]  # the completed ones, by episode number
Pair = tuple[Trial, Trial]  # one of this study, and one of the earlier that has some of its episodes
Keys = tuple[str, str]  # an agent's in this study, and in the earlier
_SAMPLE = 4  # episodes
_NOT_TAKEN = rows.Outcome({"blue": np.zeros(0, np.int16)}, error="not played yet")


def open_earlier(path: Path, out: Path) -> ResultFolder:
    """Raises InputError if none of its rows could be trusted."""
    try:
        folder, release = ResultFolder(path), version("aces-gym")
        header, checked = folder.header, stored_check(folder)
        if out.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{path} must stay as it is, so --out must be outside it")
        if (header.format, header.aces_gym) != (FORMAT, release):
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

    def __init__(self, folder: ResultFolder, engine: str, say: Callable[[str], None]) -> None:
        self._folder, self._say = folder, say
        self._route = lru_cache(2)(lambda digest: EnvRoute(folder.scenario(digest), engine))
        self._checked, self._damaged = lru_cache(4)(self._check), set[tuple[ResultFolder, Trial]]()
        self._offers: dict[Trial, list[tuple[ResultFolder, Trial]]] = defaultdict(list)

    def consider(self, earlier: ResultFolder, pending: Sequence[Trial], pool: Worker | Workers) -> None:
        """Find its trials that have some of these episodes, and were played by the same agents."""
        stored, theirs, ours = defaultdict(list), _cell_namer(earlier), _cell_namer(self._folder)
        for trial in filter(earlier.has, earlier.trials):
            stored[theirs(trial)].append(trial)
        pairs = [(trial, old) for trial in pending for old in stored[ours(trial)] if _shared(trial, old)]
        doubts, settled = self._compare_records(earlier, {keys for pair in pairs for keys in _players(*pair)})
        pairs = [pair for pair in pairs if doubts.keys().isdisjoint(_players(*pair))]
        unsure = [pair for pair in pairs if not settled.issuperset(_players(*pair))]
        doubts |= self._played_changes(earlier, unsure, pool)
        pairs = [pair for pair in pairs if doubts.keys().isdisjoint(_players(*pair))]
        for trial, old in pairs:
            self._offers[trial].append((earlier, old))
        records = earlier.agents()
        for key, old_key in sorted({keys for pair in pairs for keys in _players(*pair)}):
            # What was found out about an agent while those rows were played comes with them.
            self._folder.note(key, _without_probe(records[old_key]))

        causes = {key: cause for (key, _), cause in doubts.items()} | dict(self._edits(earlier))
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
            file = rows.with_reused(rows.encode(rows.identity_columns(trial, trial.seeds()), outcomes, engine), sources)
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
        return _outcomes(file, old), software

    def _compare_records(self, earlier: ResultFolder, names: set[Keys]) -> tuple[dict[Keys, str], set[Keys]]:
        """How agents have changed, and those that need no further check. Probes compare only if their games do."""
        studies, records = (self._folder.inputs, earlier.inputs), (self._folder.agents(), earlier.agents())
        changes, settled = {}, set()
        for keys in names:
            now, then = (known[key] for known, key in zip(records, keys, strict=True))
            ours, theirs = (
                (inputs.networks[0].digest, set(probe_games(inputs, inputs.specs[key])))
                for inputs, key in zip(studies, keys, strict=True)
            )
            if now.repeats != then.repeats:
                changes[keys] = "it repeated itself in only one of the two studies"
            elif change := next(then.differences(now if ours == theirs else _without_probe(now)), None):
                changes[keys] = change
            elif not now.repeats or (ours == theirs and all(map(then.probe.get, now.probe)) and now.probe):
                settled.add(keys)
        return changes, settled

    def _played_changes(self, earlier: ResultFolder, pairs: list[Pair], pool: Worker | Workers) -> dict[Keys, str]:
        """Each defender plays a few of its longest stored episodes against each attacker again."""
        known, samples = self._folder.agents(), dict[tuple[Keys, ...], tuple[Trial, Outcomes]]()
        for trial, old in sorted(pairs, key=lambda pair: -pair[0].settings.steps):
            group = (*_players(trial, old), (trial.settings.red, old.settings.red))
            if group not in samples and all(known[key].repeats for key in trial.keys.values()):
                stored = self._checked(earlier, old)[0]
                if numbers := [number for number in _shared(trial, old) if number in stored]:
                    span = range(numbers[0], min(numbers[0] + _SAMPLE, numbers[-1] + 1))
                    samples[group] = replace(trial, numbers=span), {one: stored[one] for one in span if one in stored}
        trials = sorted({trial for trial, _ in samples.values()}, key=lambda trial: list(trial.keys.values()))
        calls = ((trial, {key: known[key] for key in trial.keys.values()}) for trial in trials)
        played = {call[0]: result for call, result in pool.map("play", calls)}
        changes: dict[Keys, str] = {}
        for (*players, _), (trial, stored) in samples.items():
            again = {} if isinstance(result := played[trial], Lost) else _outcomes(result.table, trial)
            if differing := [number for number in stored if not _is_same(stored[number], again.get(number))]:
                changes |= dict.fromkeys(players, f"episode {differing[0]} ({trial.cell}) now goes otherwise")
        return changes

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


def _players(trial: Trial, old: Trial) -> list[Keys]:
    return list(zip(trial.keys.values(), old.keys.values(), strict=True))


def _without_probe(record: AgentRecord) -> AgentRecord:
    return record.model_copy(update={"probe": {}})


def _outcomes(file: bytes, trial: Trial) -> Outcomes:
    return {trial.numbers[place]: outcome for place, outcome in rows.completed_outcomes(file).items()}


def _is_same(stored: rows.Outcome, again: rows.Outcome | None) -> bool:
    return again is not None and all(
        np.array_equal(moves, again.actions[side]) for side, moves in stored.actions.items()
    )
