"""How often the 95% intervals of methods hold the true value, for simulated trainings. It is seeded, and times nothing.

Usage: python -m benchmarks.method_coverage
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import stats

from aces_gym.study.report.bootstrap import chance_of_higher, interquartile_mean
from aces_gym.study.report.statistics import Scores, estimate

STUDIES, TRAININGS, CELLS, MANY = 2000, 5, 6, 1_000_000
Draw = Callable[..., Scores]


def hits(draw: Draw, rng: np.random.Generator) -> Iterator[dict[str, bool]]:
    many, others = draw(MANY), draw(MANY)
    mean, iqm = many.mean(), stats.trim_mean(many, 0.25)
    leads = {chance: np.quantile(others - many, chance) for chance in (0.5, 0.75, 0.9)}
    for _ in range(STUDIES):
        totals, rival = draw(TRAININGS), draw(TRAININGS)
        student = estimate(totals)
        assert student
        found = {"mean": (mean, (student.ci_low, student.ci_high)), "IQM": (iqm, interquartile_mean(totals).interval)}
        for chance, lead in leads.items():
            found[f"probability of {chance}"] = (chance, chance_of_higher(totals + lead, rival).interval)
        # What we don't do: each cell draws its own trainings, although nine tenths of its score are the training's.
        cells = 0.9 * totals[:, None] + 0.1 * draw((TRAININGS, CELLS))
        drawn = cells[rng.integers(TRAININGS, size=(1000, TRAININGS, CELLS)), range(CELLS)].mean(axis=(1, 2))
        found["mean, with cells as strata"] = (mean, np.quantile(drawn, [0.025, 0.975]))
        yield {name: low <= truth <= high for name, (truth, (low, high)) in found.items()}


def main() -> None:
    rng = np.random.default_rng(0)
    shapes: dict[str, Draw] = {
        "normal": lambda size: rng.normal(-100, 10, size),
        "log-normal, sigma 0.5": lambda size: -rng.lognormal(4, 0.5, size),
        "one in ten collapses": lambda size: rng.normal(-100, 10, size) - 500 * (rng.random(size) < 0.1),
    }
    for shape, draw in shapes.items():
        studies = list(hits(draw, rng))
        shares = (f"{name} {np.mean([study[name] for study in studies]):.0%}" for name in studies[0])
        print(f"{shape}: {'; '.join(shares)}")


if __name__ == "__main__":
    main()
