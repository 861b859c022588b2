"""Plans, and a way to call the facades directly, which is hundreds of times as fast as a control plane."""

from functools import cache

import raes
import yaml
from raes_contracts import participant_episode as episodes
from raes_contracts.runtime_state import RuntimeSnapshot
from raes_processor.reference import run_reference_processor

from aces_gym.backend import Player, create_target, reference_scenario, write_sdl
from aces_gym.backend.sdl.source import Source
from aces_gym.scenario import CAGE2, Settings

BLUE, RED = "participant.behavior.blue", "participant.behavior.red"
OBJECTIVE = "evaluation.objective.defend"
WORKFLOW = "orchestration.workflow.episode"
NATIVE = r"\b10\.0\.\d+\.\d+|Op_Server0|User0|Host\d|csle_cyborg|CybORG|Velo[A-Z]|RedPhish|Agent\b|IPv4|\bPID\b|Error"
REQUESTS = {
    "initialize": episodes.ParticipantEpisodeInitializeRequest,
    "reset": episodes.ParticipantEpisodeResetRequest,
    "restart": episodes.ParticipantEpisodeRestartRequest,
    "terminate": episodes.ParticipantEpisodeTerminateRequest,
}


def from_yaml(text):
    """With PyYAML's C parser, since the usual one would be a quarter of a test."""
    return yaml.load(text, yaml.CSafeLoader)


def to_yaml(data):
    return yaml.dump(data, Dumper=yaml.CSafeDumper)


def document(scenario="cage2"):
    """The shipped SDL as plain data, to edit."""
    return from_yaml(reference_scenario(scenario).read_text())


def save(folder, sdl):
    path = folder / "edited.sdl.yaml"
    path.write_text(to_yaml(sdl))
    return path


def put(*place):
    def change(sdl):
        for key in place[:-2]:
            sdl = sdl[key]
        sdl[place[-2]] = place[-1]

    return change


def edit_game(sdl, change):
    game = from_yaml(sdl["content"]["game"]["text"])
    change(game)
    sdl["content"]["game"]["text"] = to_yaml(game)


def plan_of(sdl, snapshot=None, **variables):
    scenario = raes.parse_sdl(to_yaml(sdl))
    manifest = create_target().manifest
    plan = run_reference_processor(scenario, manifest, parameters=variables, base_snapshot=snapshot).execution_plan
    assert plan.is_valid, plan.diagnostics
    return plan


@cache
def cage2_plan(**variables):
    return plan_of(document(), **variables)


@cache
def _duel_text():
    return write_sdl(Source(CAGE2, Settings(red="player")))


def duel_document():
    return from_yaml(_duel_text())


@cache
def duel_plan(**variables):
    return plan_of(duel_document(), **variables)


class Direct:
    """Keeps the snapshot, as a control plane would."""

    def __init__(self, plan, target=None, agent="blue", **keywords):
        self.target = target or create_target(**{"engine": "fast", **keywords})
        self.runtime, self.snapshot = self.target.participant_runtime, RuntimeSnapshot()
        self.player = Player(plan, agent)
        self.deploy(plan)

    def deploy(self, plan):
        assert self.keep(self.target.provisioner.apply(plan.provisioning, self.snapshot)).success
        assert self.keep(self.target.evaluator.start(plan.evaluation, self.snapshot)).success
        assert self.keep(self.target.orchestrator.start(plan.orchestration, self.snapshot)).success

    def keep(self, result):
        self.snapshot = result.snapshot
        return result

    def control(self, name, address=BLUE, **fields):
        return self.keep(getattr(self.runtime, name)(REQUESTS[name](address, **fields), self.snapshot))

    def request(self, action):
        verb, _, host = action.partition(" ")
        return self.player.request(verb, **({"host": f"nodes.{host}"} if host else {}))

    def admit(self, request):
        return self.keep(self.runtime.admit_action(request, self.snapshot))

    def act(self, action, times=1):
        for _ in range(times):
            result = self.admit(self.request(action))
        return result

    @property
    def env(self):
        return self.runtime.shared.simulator.env

    @property
    def episode(self):
        return self.snapshot.participant_episode_results[BLUE]

    @property
    def objective(self):
        return self.target.evaluator.results()[OBJECTIVE]

    @property
    def workflow(self):
        return self.target.orchestrator.results()[WORKFLOW]


def message(result):
    assert not result.success
    return result.diagnostics[0].message
