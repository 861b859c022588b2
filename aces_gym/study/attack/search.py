"""Tries scripts on a defender, trains attackers against it, and scores them all in a study."""

import json
import os
import sys
from collections.abc import Callable, Sequence
from contextlib import chdir
from pathlib import Path
from typing import Any, NamedTuple

from aces_gym.agents.loading import check_built_in, parse_reference
from aces_gym.agents.opponent import AgentOpponent
from aces_gym.agents.process.files import Bundle
from aces_gym.agents.saved.policy_file import PolicyFile
from aces_gym.agents.saved.training_folder import POLICY
from aces_gym.agents.spec import json_digest
from aces_gym.challenge import challenge_of
from aces_gym.errors import InputError
from aces_gym.files.atomic import sole_use, write_file
from aces_gym.files.redaction import printable, public_path, without_home
from aces_gym.learn import train
from aces_gym.learn.cage2.games import Cage2Games, networks_of
from aces_gym.learn.curve import Point
from aces_gym.learn.training import MINUTES, check_budget
from aces_gym.scenario.generate import is_suite
from aces_gym.scenario.settings import check_count
from aces_gym.study.attack.findings import CAVEAT, doubts, worst_case
from aces_gym.study.attack.sieges import Ranking, rank_sieges, scored_sieges, siege_entry
from aces_gym.study.experiment.agent_entry import env_entry, read_agent
from aces_gym.study.experiment.notices import network_notices, unplayable_scripts
from aces_gym.study.experiment.reader import Experiment, read_experiment
from aces_gym.study.run.concluding import RunResult
from aces_gym.study.run.runner import run_study

BUILT_IN_ATTACKERS = ("b_line", "meander", "pathfinder")
EXPERIMENT, STUDY, FINDINGS = "experiment.yaml", "study", "findings.txt"
REPLAY, TIMELINE = "worst.gif", "worst.png"


class Attack(NamedTuple):
    study: RunResult
    findings: list[str]  # lines for people


def attack(
    agent: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    scenario: str | Sequence[str] = "cage2",
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    attackers: int = 3,
    episodes: int | None = None,
    episode_steps: int | None = None,
    check: int | None = None,
    progress: Callable[[Point, float], None] = lambda point, share: None,
    **settings: Any,
) -> Attack:
    """Run ``aces-gym attack``, whose options are the arguments. The attackers share the ``minutes`` or ``steps``.

    ``settings`` are the game's, such as ``rules`` and ``miss_rate``. They hold in the trainings and in the study.
    """
    if "red" not in (challenge := challenge_of(scenario)).sides:
        raise InputError(f"there is no attack on {challenge.name}, where only scripts play red")
    defender, folder = read_agent(os.fspath(agent), "AGENT"), Path(out).resolve()
    check_built_in(named := defender.spec.agent, challenge.name)
    if parse_reference(named).kind == "policy":
        PolicyFile.read(defender.root / named).description.check_challenge(challenge.name, named)
    check_budget(minutes, steps, episode_steps)
    names = [f"attacker-{number + 1}" for number in range(check_count("attackers", attackers, 1))]
    networks = [_located(one) for one in ([scenario] if isinstance(scenario, str | os.PathLike) else scenario)]
    document = {
        "name": f"Attacks on {defender.spec.label}"[:200],
        "seed": seed,
        "episodes": episodes or (1000 if len(networks_of(networks)) == 1 else 20),
        "scenario": [public_path(one, folder) if isinstance(one, Path) else one for one in networks],
        **settings,
        **({} if episode_steps is None else {"steps": episode_steps}),
        "agent": _entry(defender, folder),
    }
    minutes = MINUTES if minutes is None and steps is None else minutes
    budget = {"minutes": minutes and minutes / attackers, "steps": steps and -(-steps // attackers)}
    with sole_use(folder, "attack"):
        _check_is_free(folder)
        draft = _read_draft(folder, document | {"red": BUILT_IN_ATTACKERS})
        left_out = unplayable_scripts(draft.inputs, draft.scenarios.__getitem__, BUILT_IN_ATTACKERS)
        playing = tuple(red for red in BUILT_IN_ATTACKERS if red not in left_out)
        for notice in network_notices(draft.inputs.model_copy(update={"red": playing}), draft.scenarios.__getitem__):
            print(printable(f"note: {notice}"), file=sys.stderr)
        with chdir(defender.root):
            where, against = networks[0] if len(networks) == 1 else networks, env_entry(defender.spec)
            games = Cage2Games(
                "red", where, "challenge", settings | ({"steps": episode_steps} if episode_steps else {})
            )
            # An attack that goes on keeps its sieges, even against a defender that doesn't repeat itself.
            if (kept := folder / f".sieges-{json_digest(document)[:16]}.json").exists():
                ranking = json.loads(kept.read_bytes())
            else:
                ranking = rank_sieges(games, len(draft.scenarios), AgentOpponent(against, "blue"), seed)
            trained = {entry["label"]: (name, entry) for name in names for entry in _ways_to_play(name)}
            document["red"] = [*playing, *scored_sieges(ranking), *(entry for _, entry in trained.values())]
            if (folder / EXPERIMENT).exists() and (folder / EXPERIMENT).read_bytes() != _text(document):
                raise InputError(f"{folder / EXPERIMENT} is not this attack's experiment; choose another folder")
            write_file(kept, json.dumps(ranking).encode())
            curves = {}
            for number, name in enumerate(names):
                curves[name] = train(
                    folder / name,
                    side="red",
                    against=[against],
                    teacher=_teacher(ranking, number),
                    scenario=where,
                    seed=seed * 1000 + number,
                    episode_steps=episode_steps,
                    progress=lambda point, share: progress(point, (number + share) / attackers),  # noqa: B023
                    **budget,  # type: ignore[arg-type]
                    **settings,
                ).curve
        write_file(folder / EXPERIMENT, _text(document))
        study = run_study(Path(out, EXPERIMENT), Path(out, STUDY), check=check)
        remarks = [f"{script} is left out: {reason}." for script, reason in left_out.items()]
        remarks += [*study.summary.game_notes, *study.summary.remarks] if study.summary else []
        findings = [*doubts(study.summary, {label: curves[name] for label, (name, _) in trained.items()})]
        findings += [*map(without_home, worst_case(study, Path(out, REPLAY), Path(out, TIMELINE))), *remarks, CAVEAT]
        write_file(folder / FINDINGS, "\n".join([*findings, ""]).encode())
    return Attack(study, findings)


def _teacher(ranking: Ranking, number: int) -> dict[str, Any] | None:
    """Every other attacker begins by imitating a siege, the costliest first. The rest are free to find other ways."""
    return None if number % 2 else siege_entry(ranking, number // 2)


def _ways_to_play(name: str) -> list[dict[str, Any]]:
    """Entries for a policy's likeliest actions and for its samples. The first can loop where the second go on."""
    likeliest = {"agent": f"{name}/{POLICY}", "label": name}
    return [likeliest, likeliest | {"label": f"{name}-sampled", "args": {"deterministic": False}}]


def _text(document: dict[str, Any]) -> bytes:
    return "".join(f"{key}: {json.dumps(value, ensure_ascii=False)}\n" for key, value in document.items()).encode()


def _check_is_free(folder: Path) -> None:
    """Raise InputError if the folder has files that an attack writes, and is no attack's."""
    taken = [name for name in (STUDY, REPLAY, TIMELINE, FINDINGS) if (folder / name).exists()]
    if taken and not (folder / EXPERIMENT).exists():
        raise InputError(f"{folder} is no folder of an attack, and has its own {taken[0]}; choose another")
    if (folder / "attacker-1").exists() and not any(folder.glob(".sieges-*.json")):
        raise InputError(f"{folder} has attackers that began without sieges, as in aces-gym 0.2; choose another folder")


def _read_draft(folder: Path, document: dict[str, Any]) -> Experiment:
    """Read the experiment before any training, so that its mistakes show at once."""
    draft = folder / f".{EXPERIMENT}"
    write_file(draft, _text(document))
    try:
        return read_experiment(draft)
    finally:
        draft.unlink()


def _located(network: str | os.PathLike[str]) -> str | Path:
    return str(network) if network == "cage2" or is_suite(network) else Path(network).resolve()


def _entry(defender: Bundle, folder: Path) -> dict[str, Any]:
    spec = defender.public
    home = {"root": public_path(defender.root, folder), "files": list(spec.files)} if spec.files else {}
    return env_entry(spec) | home
