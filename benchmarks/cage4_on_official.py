"""Score a CAGE-4 study's first episodes again in the challenge's own evaluation script, and compare each score.

python -m benchmarks.cage4_on_official CHECKOUT FOLDER [--agent LABEL] [--submission FILE]

Without --submission the stored actions and messages are played. With it, that file's own agents and wrapper play. The
script is unedited; each of its resets is given the seed of the study's episode.
"""

import argparse
import contextlib
import importlib
import io
import re
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import aces_gym
from testkit.cage4 import official


def replaying(rows):
    """A submission that plays these rows."""
    from CybORG.Agents.Wrappers import BlueFlatWrapper

    moves = iter([move for row in rows for move in zip(row["actions"], row["messages"], strict=True)])

    class Replay(BlueFlatWrapper):
        def step(self, _):
            actions, messages = next(moves)
            bits = np.unpackbits(np.array(messages, np.uint8)[:, None], axis=1)
            return super().step(*(dict(zip(official.AGENTS, part, strict=True)) for part in (actions, bits)))

    return SimpleNamespace(AGENTS={}, wrap=Replay)


def official_scores(submission, seeds):
    from CybORG.Evaluation.evaluation import run_evaluation

    def wrap(cyborg):
        wrapped, reset, coming = submission.wrap(cyborg), cyborg.reset, iter(seeds)
        cyborg.reset = lambda agent=None, seed=None: reset(agent, next(coming))
        return wrapped

    seeded = SimpleNamespace(NAME="", TEAM="", TECHNIQUE="", AGENTS=submission.AGENTS, wrap=wrap)
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        run_evaluation(seeded, folder, max_eps=len(seeds))
        return list(map(float, re.findall(r"total reward: (\S+)", Path(folder, "full.txt").read_text())))


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--agent", help="its label; each agent by default")
    parser.add_argument("--submission", type=Path)
    parser.add_argument("--episodes", type=int, default=10, help="at least 2")
    args = parser.parse_args()
    by_agent = {}
    for batch in aces_gym.load_results(args.folder).episodes.to_batches():
        for row in batch.slice(0, args.episodes).to_pylist():
            if (row["red"], row["steps"]) == ("finite_state", 500) and args.agent in (None, row["agent"]):
                by_agent.setdefault(row["agent"], []).append(row)
    if not by_agent:
        raise SystemExit("the study has no such episodes of 500 steps against finite_state")
    official.load(args.checkout)
    differs = False
    for agent, rows in by_agent.items():
        rows = rows[: args.episodes]
        if args.submission:
            sys.path.insert(0, str(args.submission.parent))
            submission = importlib.import_module(args.submission.stem).Submission
        else:
            submission = replaying(rows)
        ours, theirs = [row["score"] for row in rows], official_scores(submission, [row["seed"] for row in rows])
        print(f"{agent}: {'the same' if ours == theirs else 'DIFFERENT'}\n  here     {ours}\n  official {theirs}")
        differs |= ours != theirs
    raise SystemExit(differs)


if __name__ == "__main__":
    main()
