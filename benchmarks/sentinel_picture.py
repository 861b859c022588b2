"""The table and the picture of sentinel in docs/measurements.md, from the folders that its commands leave.

python -m benchmarks.sentinel_picture results/sentinel docs/images/sentinel.png
"""

import json
import sys
from pathlib import Path

from matplotlib.figure import Figure

NETWORKS = {"cage2": "cage2", "suite:test": "suite-test", "suite:large": "suite-large"}
COLOURS = {"sentinel": "#0072b2", "triage": "#e69f00", "react-restore": "#9aa5b1", "guardian": "#009e73"}
ATTACKERS = {"b_line": "B_line", "meander": "Meander", "pathfinder": "pathfinder", "attack": "the worst\nfound"}


def losses(results: Path, name: str) -> dict[str, list[tuple[float, float]]]:
    """For each defender, the mean and the margin against each of ``ATTACKERS``."""
    found = {}
    for defender, row in _matrix(results / name).items():
        attack = _matrix(results / f"attack-{defender}-{name}" / "study")[defender]
        cells = row["totals"] | {"attack": attack["totals"][attack["worst"]]}
        found[defender] = [(-cells[red]["mean"], cells[red]["ci_high"] - cells[red]["mean"]) for red in ATTACKERS]
    return {defender: found[defender] for defender in COLOURS if defender in found}


def _matrix(study: Path) -> dict:
    return json.loads((study / "summary.json").read_bytes())["attackers"]


if __name__ == "__main__":
    figure = Figure((11, 3.6), dpi=110, layout="constrained")
    panels = figure.subplots(1, len(NETWORKS), sharey=True)
    for axes, (title, name) in zip(panels, NETWORKS.items(), strict=True):
        rows = losses(Path(sys.argv[1]), name)
        for place, (defender, cells) in enumerate(rows.items()):
            print(f"| `{title}` | `{defender}` |", *(f"{-mean:.1f} ± {margin:.1f} |" for mean, margin in cells))
            means, margins = zip(*cells, strict=True)
            spots = [group + 0.2 * (place - (len(rows) - 1) / 2) for group in range(len(cells))]
            axes.bar(spots, means, 0.19, yerr=margins, color=COLOURS[defender], label=defender, error_kw={"lw": 0.8})
        axes.set(title=title, xticks=range(len(ATTACKERS)), xticklabels=ATTACKERS.values())
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("loss in 100 steps (less is better)")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(sys.argv[2], metadata={"Software": None})
