"""Checks a result folder's ACES side: its plans against their requests, its networks and its run records."""

import hashlib
import io
import itertools
import json
from collections.abc import Iterator
from functools import cache

from raes_processor.trial_compiler import TrialCompilationRequest

from aces_compiler import PlanError, verify_plan
from aces_gym.backend.sdl.families import Family
from aces_gym.backend.sdl.source import Source
from aces_gym.backend.trials.family import read_family
from aces_gym.backend.trials.realizing import realization_inputs
from aces_gym.backend.trials.record_check import check_record, citation_problems
from aces_gym.errors import InputError
from aces_gym.study.experiment.inputs import REQUEST, STUDY, Network, family_file, numbered
from aces_gym.study.planning import load_request, validated_family
from aces_gym.study.results.folder import PLAN, DamagedFolder, ResultFolder


def plan_problems(folder: ResultFolder) -> Iterator[str]:
    """Raises DamagedFolder for a fault after which nothing else can be trusted."""
    inputs = folder.inputs
    for index in range(len(folder.header.plan_ids)):
        request = _checked_request(folder, index)
        if folder.header.format > 1 and not inputs.request:  # format 1 did not keep these files
            yield from citation_problems(request, folder.path)
        if inputs.is_plain:
            _check_held_network(folder, request, index)
    if inputs.request and hashlib.sha256(folder.read(REQUEST)).hexdigest() != inputs.request:
        raise DamagedFolder(f"{folder.path / REQUEST}: this is not the request that {STUDY} pins")

    @cache
    def family(digest: str | None) -> Family:
        if digest is None:
            return Family(request.family)
        return Family(folder.load(family_file(digest), lambda content: validated_family(json.loads(content))))

    try:
        for network in inputs.networks:
            if network.family or inputs.request:
                yield from _member_problems(folder, network, family(network.family).member(network.choice))
    except InputError as error:
        raise DamagedFolder(str(error)) from None


def record_problems(folder: ResultFolder) -> Iterator[str]:
    for index, trials in itertools.groupby(sorted(folder.trials, key=lambda one: one.plan), lambda one: one.plan):
        request, plan = folder.request_and_plan(index)
        inputs = realization_inputs(load_request(folder.path / numbered(REQUEST, index), request), plan)
        for trial in trials:
            goals = folder.inputs.networks[trial.network].goals
            source = Source(folder.scenario(trial.scenario_digest), trial.settings, goals)
            yield from check_record(inputs, folder.path, trial.entry_id, source)


def _checked_request(folder: ResultFolder, index: int) -> TrialCompilationRequest:
    (content, plan), name = folder.request_and_plan(index), numbered(REQUEST, index)
    try:
        request = load_request(folder.path / name, content)
        verify_plan(io.BytesIO(plan), request)
    except PlanError as error:
        raise DamagedFolder(f"{folder.path / numbered(PLAN, index)}: it is not the plan of {name}: {error}") from None
    except InputError as error:
        raise DamagedFolder(str(error)) from None
    return request


def _check_held_network(folder: ResultFolder, request: TrialCompilationRequest, index: int) -> None:
    try:
        held, (network,) = read_family(request.family), folder.inputs.networks
    except InputError as error:
        raise DamagedFolder(str(error)) from None
    if held != (folder.scenario(network.digest), network.goals):
        raise DamagedFolder(f"{folder.path / numbered(REQUEST, index)}: its scenario is not the stored one")


def _member_problems(folder: ResultFolder, network: Network, member: Source) -> Iterator[str]:
    """An experiment may override a family's settings, and a request can't."""
    played = vars(folder.inputs.games_of(network)[0]) if folder.inputs.request else network.settings
    same_settings = played.items() <= vars(member.settings).items()
    made = (member.scenario.digest, member.settings.changed(), member.goals)
    if not same_settings or made != (network.digest, network.defaults, network.goals):
        yield f"{folder.path / STUDY}: {network.title} is not what its family gives for that choice"
