"""A study over networks, from command to report: `suite:test`, and ten times as many. It takes some minutes.

python -m benchmarks.study_networks
"""

from benchmarks.study_speed import run_experiment, run_study

STUDY = "agent: react-restore\nred: [b_line, meander]\nepisodes: 100\nscenario: {}"

if __name__ == "__main__":
    run_study(1)  # fills the caches of compiled code and of fonts
    costs = []
    for suite in ("suite:test", "suite:train"):
        costs.append(run_experiment(STUDY.format(suite)))
        print(f"{suite}: {costs[-1]}", flush=True)
    small, large = costs
    print(
        f"Ten times the networks take {large.wall / small.wall:.1f} times as long ({large.cpu / small.cpu:.1f} in CPU)"
    )
