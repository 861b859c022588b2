"""What an attack has found, in lines for people."""

import itertools
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from aces_gym.envs import Game
from aces_gym.learn.curve import Curve
from aces_gym.study.report.statistics import estimate
from aces_gym.study.report.summary import Summary
from aces_gym.study.report.tables import with_margin
from aces_gym.study.report.timeline import write_timeline
from aces_gym.study.results.replaying import frames, write_gif
from aces_gym.study.run.concluding import RunResult

CAVEAT = "This finds weaknesses, and can't prove their absence: a longer search, or another, may do worse to it."
_MOVES_SHOWN = 20
_RISE = 0.03  # of an attacker's score, from one fifth of its training to the last, that counts as improving


def doubts(summary: Summary | None, curves: Mapping[str, Curve]) -> Iterator[str]:
    """Give the signs that the search was too short. The trained attackers have ``curves``, by their labels."""
    scores = {game.red: own for (_, game), own in summary.scores.items()} if summary else {}
    ranked = sorted((red for red in scores if not np.isnan(scores[red]).any()), key=lambda red: scores[red].mean())
    trained = next((red for red in ranked if red in curves), None)
    script = next((red for red in ranked if red not in curves), None)
    if trained is None or script is None:
        return
    lead = estimate(scores[script] - scores[trained])
    if not (lead and lead.mean > 0 and lead.excludes_zero):
        yield f"No trained attacker clearly beats the script {script}, so the search may be too short to find more."
    rounds = [point.score for point in curves[trained]]
    if not (fifth := len(rounds) // 5):
        yield f"The search had too few rounds to level off: {trained} had {len(rounds)}. Give it a larger budget."
    elif (last := np.mean(rounds[-fifth:])) > (before := np.mean(rounds[-2 * fifth : -fifth])) + _RISE * abs(before):
        rise = f"{trained} went from {before:z.1f} to {last:z.1f} in the last fifth of its training"
        yield f"The search was still improving: {rise}. A larger budget may find worse."


def worst_case(study: RunResult, gif: Path, timeline: Path) -> list[str]:
    """Describe what the strongest attacker does, and write the replay and the timeline of its median episode."""
    totals = next(iter(study.summary.matrix.values()), {}) if study.summary else {}
    means = {red: total.mean for red, total in totals.items() if total}
    if not means:
        return ["No attacker has a score in every episode, so there is no worst case; see the study's report."]
    worst, folder = min(means, key=means.__getitem__), study.folder
    trials = (trial for trial in folder.trials if trial.settings.red == worst)
    episodes = [
        (score, trial, index) for trial in trials for index, score in enumerate(folder.rows(trial)["score"].to_pylist())
    ]
    _, trial, index = sorted(episodes, key=lambda episode: episode[0])[len(episodes) // 2]
    (row,) = folder.rows(trial).slice(index, 1).to_pylist()
    write_gif(frames(folder, trial, row, "rgb_array", "auto"), gif, fps=4)
    write_timeline(folder, trial, index, timeline)
    lines = [f"Worst case: {with_margin(totals[worst])} over {trial.settings.steps} steps, against {worst}."]
    lines += [f"Against {red} some episodes failed, so it is left out." for red in totals if red not in means]
    lines.append(f"{gif} and {timeline} show its median episode, {row['episode_id']}, which scores {row['score']}.")
    if row["red_actions"]:
        names = Game(folder.scenario(trial.scenario_digest), rulebook=trial.settings.rulebook).red_actions
        runs = [(names[action], len(list(run))) for action, run in itertools.groupby(row["red_actions"])]
        moves = [name + (f" ({count} times)" if count > 1 else "") for name, count in runs[:_MOVES_SHOWN]]
        lines.append(f"There red begins: {', '.join(moves)}.")
    return lines
