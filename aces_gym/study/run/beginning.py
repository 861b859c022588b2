"""The start of a result folder: its inputs and its compiled plans. Only ``compile_study`` needs raes."""

from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from aces_gym.errors import InputError
from aces_gym.study.experiment.inputs import REQUEST, STUDY, Inputs, numbered
from aces_gym.study.experiment.reader import Experiment
from aces_gym.study.results.agent_record import AgentRecord
from aces_gym.study.results.folder import AGENTS, PLAN, Header, ResultFolder, Via, agents_file


class Compiled(NamedTuple):
    inputs: dict[str, bytes]  # by their paths
    plans: dict[str, bytes]  # by their ids


def compile_study(experiment: Experiment, via: Via) -> Compiled:
    from aces_gym.backend.trials.request import cited_files
    from aces_gym.study.compiling import plan_for, requests_for
    from aces_gym.study.planning.request_file import load_request, request_bytes

    inputs = experiment.inputs
    if via == "aces":
        _check_sizes(experiment)
    held = experiment.scenario if inputs.is_plain else None
    files = experiment.files | cited_files(held, inputs.has_code and not inputs.request)
    requests = [load_request(Path(REQUEST), files[REQUEST])] if inputs.request else requests_for(experiment)
    plans = {}
    for index, request in enumerate(requests):
        files.setdefault(numbered(REQUEST, index), request_bytes(request))
        plan = plan_for(request)
        plans[plan.plan_id] = b"".join(plan.chunks())
    return Compiled(files, plans)


def begin_folder(
    out: Path, inputs: Inputs, via: Via, agents: dict[str, AgentRecord], compiled: Compiled
) -> ResultFolder:
    ids = list(compiled.plans)
    header = Header(aces_gym=version("aces-gym"), via=via, plan_id=ids[0], further_plan_ids=ids[1:], inputs=inputs)
    own = {STUDY: header.model_dump_json(indent=1).encode() + b"\n", AGENTS: agents_file(agents)}
    folder = ResultFolder.begin(out, compiled.inputs | own)
    folder.check_same(inputs, via)
    if folder.header.plan_ids != ids:
        raise InputError(f"{out} has no {PLAN}, and was begun by another release of aces-gym; choose another folder")
    for index in reversed(range(len(ids))):  # the first says that all are there
        folder.write(numbered(PLAN, index), compiled.plans[ids[index]])
    return folder


def _check_sizes(experiment: Experiment) -> None:
    """Refuse trials that are too large for ACES. The largest network comes first, so a refusal comes at once."""
    from aces_gym.backend.game import game_on
    from aces_gym.backend.trials.running import check_trial_size

    inputs = experiment.inputs
    sizes = {digest: game_on(scenario).node_count(scenario) for digest, scenario in experiment.scenarios.items()}
    for network in sorted(inputs.networks, key=lambda one: (-sizes[one.digest], one.digest)):
        try:
            by_length = sorted(inputs.games_of(network), key=lambda game: game.steps)
            for longest in {game.is_scripted: game for game in by_length}.values():  # of one and of two players
                check_trial_size(experiment.scenarios[network.digest], longest)
        except InputError as error:
            raise InputError((f"{network.title}: " if len(inputs.networks) > 1 else "") + str(error)) from None
