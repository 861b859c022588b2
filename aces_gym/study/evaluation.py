"""Results in Python: ``evaluate`` plays an experiment in memory, and ``load_results`` opens a result folder."""

import io
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from aces_gym.agents.protocol import TIME_LIMIT
from aces_gym.agents.spec import METHOD_KEYS
from aces_gym.errors import AcesGymError, InputError, suggestion
from aces_gym.study.experiment.keywords import KeywordFile
from aces_gym.study.experiment.notices import check_scripts, network_name
from aces_gym.study.experiment.reader import experiment_in
from aces_gym.study.report.analysis import Analysis
from aces_gym.study.report.overview import main_tables
from aces_gym.study.report.summary import Summary
from aces_gym.study.results.folder import ResultFolder
from aces_gym.study.results.route import choose_engine
from aces_gym.study.results.study import Study
from aces_gym.study.results.trials import Trial
from aces_gym.study.run.in_memory import MemoryStudy
from aces_gym.study.run.players import StudyAgents, check_time_limit

MAX_STEPS_AT_ONCE = 10_000_000  # about 2 GB. A team's rows are larger, so it has fewer
_NAMES = ("agent", "red", "network", "episode_id")  # columns in which a value that no episode has is a slip
_ADDED = pa.schema({"network": pa.string(), **dict.fromkeys(METHOD_KEYS, pa.string()), "trained_steps": pa.int64()})


class Results:
    """A study's episodes, steps and statistics. It prints, and shows in a notebook, as the study's tables."""

    def __init__(self, study: Study) -> None:
        self._study = study

    @cached_property
    def episodes(self) -> pa.Table:
        """A row for each episode: a study's columns, and ``network``, ``method``, ``training``, ``trained_steps``."""
        return pa.concat_tables([table for _, table in self._cells()], promote_options="default")

    @cached_property
    def summary(self) -> dict[str, Any]:
        """Every statistic, as a folder's ``summary.json`` has them."""
        return dict(json.loads(json.dumps(self._statistics.document())))

    @property
    def score(self) -> float:
        """The only agent's total: its mean scores, summed over the games. Raises an error if an episode has none."""
        total, *others = self._statistics.all_totals
        if others:
            raise InputError(f"there are {len(others) + 1:,} agents; summary['totals'] has each one's score")
        if total.score is None:
            reasons = list(self._statistics.conduct[total.agent].failures) or ["the study is not finished"]
            raise AcesGymError(f"{total.unscored:,} episodes have no score, so there is no total: {reasons[0]}")
        return total.score.mean

    def steps(self, filter: pc.Expression | None = None, **values: Any) -> pa.Table:
        """Make a table with a row for each step, by replaying the stored actions.

        Args:
            filter: Chooses episodes by the columns of ``episodes``, such as ``pc.field("score") < -100``.
            **values: Choose episodes with this value, or one of a list, such as ``red="meander"``.
        """
        chosen, count, most = [], 0, MAX_STEPS_AT_ONCE // self._study.inputs.challenge.move_size
        for trial, table in self._chosen(filter, values):
            chosen.append((trial, table))
            if (count := count + len(table) * trial.settings.length) > most:
                raise InputError(f"these are over {most:,} steps; give a filter, or use steps_in_parts")
        return pa.concat_tables([self._analysis().step_schema.empty_table(), *self._replayed(chosen)])

    def steps_in_parts(self, filter: pc.Expression | None = None, **values: Any) -> Iterator[pa.Table]:
        """Yield the table of ``steps``, which takes the same arguments, in parts that each hold whole episodes."""
        return self._replayed(self._chosen(filter, values))

    def __repr__(self) -> str:
        from aces_gym.study.report.terminal import print_summary

        print_summary(self._statistics, text := io.StringIO())
        return text.getvalue().rstrip()

    def _repr_html_(self) -> str:
        from aces_gym.study.report.templates import notebook

        return notebook(summary=self._statistics, tables=main_tables(self._statistics))

    @cached_property
    def _statistics(self) -> Summary:
        return Summary(self._study)

    def _cells(self) -> Iterator[tuple[Trial, pa.Table]]:
        """The rows in parts that are each of one cell, and large enough to replay at speed."""
        study, inputs, specs = self._study, self._study.inputs, self._study.inputs.specs
        if not (played := list(filter(study.has, study.trials))):
            raise InputError("this study has no rows yet")
        for _, group in itertools.groupby(played, lambda trial: (trial.cell_key, trial.numbers.start // 1000)):
            trial, *others = group
            table = pa.concat_tables(map(study.rows, [trial, *others]), promote_options="default")
            added = {"network": network_name(inputs.networks[trial.network]), **vars(specs[trial.agent])}
            for field in _ADDED:
                table = table.append_column(field, pa.repeat(pa.scalar(added[field.name], field.type), len(table)))
            yield trial, table.replace_schema_metadata()

    def _chosen(self, wanted: pc.Expression | None, values: dict[str, Any]) -> Iterator[tuple[Trial, pa.Table]]:
        if not isinstance(wanted, pc.Expression | None):
            raise InputError(f"a filter is an expression such as pc.field('score') < -100, not {wanted!r:.60}")
        levels = {name: list(value) if _is_list(value) else [value] for name, value in values.items()}
        unseen = {name: set(map(str, levels[name])) for name in _NAMES if name in levels}
        for trial, table in self._cells():
            for name, left in unseen.items():
                left.difference_update(table[name].to_pylist())
            if len(table := _filtered(table, wanted, levels)):
                yield trial, table
        for name, left in unseen.items():
            if left:
                level, known = min(left), self.episodes[name].drop_null().unique().to_pylist()
                raise InputError(f"no episode has the {name} {level!r:.80}; {suggestion(level, known[:1000])}")

    def _replayed(self, chosen: Iterable[tuple[Trial, pa.Table]]) -> Iterator[pa.Table]:
        analysis = self._analysis()
        return (steps for part in chosen for steps in analysis.steps(*part))

    def _analysis(self) -> Analysis:
        return self._study.inputs.challenge.analysis(self._study)


def _is_list(value: Any) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str)


def _filtered(table: pa.Table, wanted: pc.Expression | None, levels: dict[str, list[Any]]) -> pa.Table:
    try:
        for name, values in levels.items():
            if name not in table.column_names:
                raise InputError(f"the episodes have no column {name!r}; {suggestion(name, table.column_names)}")
            table = table.filter(pc.is_in(table[name], pa.array(values, table[name].type)))
        return table if wanted is None else table.filter(wanted)
    except pa.ArrowException as error:
        raise InputError(f"the filter doesn't fit the episodes' columns: {error!s:.120}") from None


def evaluate(agent: Any, *, engine: str = "auto", time_limit: float = TIME_LIMIT, **keys: Any) -> Results:
    """Score agents on a study's episodes, in memory. Nothing is written, and nothing is replayed on CybORG.

    Args:
        agent: As in an experiment file: a built-in name, a file, a dict with an entry's keys, or a list of those.
            A class may stand for a name. It is played in this process, and your random generators stay as they were.
        engine: ``"fast"``, ``"cyborg"``, or ``"auto"`` for the fast one where it is exact.
        time_limit: The seconds that each call of an agent in a file may take.
        **keys: An experiment's other keys, such as ``red``, ``steps``, ``episodes`` and ``seed``. Lists are crossed.
            ``red`` takes classes too, and ``scenario`` a ``Scenario``. ``scenario="cage4"`` chooses that game.
    """
    check_time_limit("time_limit", time_limit)
    experiment = experiment_in(KeywordFile({"agent": agent, **keys}))
    check_scripts(experiment.inputs, experiment.scenarios.__getitem__)
    engine = choose_engine(experiment.inputs.challenge, experiment.scenarios.values(), engine)
    with closing(StudyAgents(experiment, engine, time_limit)) as agents:
        study = MemoryStudy(experiment, {key: agents.examine(key, None) for key in sorted(experiment.bundles)})
        for _ in study.play(agents):
            pass
    return Results(study)


def load_results(folder: str | os.PathLike[str]) -> Results:
    """Open the results in a study's folder, finished or not. No agent's code is run.

    Args:
        folder: The result folder, of this release or an earlier one.
    """
    return Results(ResultFolder(os.fspath(folder)))
