"""One CybORG simulation."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.cyborg.binding import ChallengeWrapper, Context, actions, agents
from aces_gym.engines.cyborg.free_red import FreeRed
from aces_gym.engines.cyborg.rulebook import RuledMain
from aces_gym.engines.protocol import FREE, Crash, HostTruth, RedVerb, rulebook_of
from aces_gym.scenario.cyborg import names
from aces_gym.scenario.model import PRIVILEGED_USERS
from aces_gym.scenario.settings import SETTINGS

_RED_AGENTS = {"b_line": agents.B_lineAgent, "meander": agents.RedMeanderAgent, "sleep": agents.SleepAgent}
# How CybORG's own code fails. Anything else, such as a lack of memory, is no part of the game.
_CRASHES = (LookupError, ValueError, AttributeError, TypeError, NotImplementedError)


class _DelayedRed(agents.SleepAgent):  # type: ignore[name-defined]
    """Holds an attacker back for some steps, and notes how far the step has come in case CybORG crashes."""

    def __init__(self, attacker: Any, delay: int, controller: Any) -> None:
        self.attacker = attacker
        self.controller = controller
        self.held: set[str] = set()  # the hosts that red was on after blue's turn
        self.delay = delay
        self.first_observation = None
        self.action = None
        self.phase = Crash.BLUE_ACTING

    def get_action(self, observation: Any, action_space: Any) -> Any:
        self.phase = Crash.RED_CHOOSING
        self.held = {session.host for session in self.controller.state.sessions["Red"].values()}
        if self.delay:
            self.delay -= 1
            self.first_observation = self.first_observation or observation
            self.action = super().get_action(observation, action_space)
        else:
            self.action = self.attacker.get_action(self.first_observation or observation, action_space)
            self.first_observation = None
        self.phase = Crash.RED_ACTING
        return self.action


class Simulation:
    def __init__(self, document: dict[str, Any]) -> None:
        self.context, self.hosts = Context(), list(document["Hosts"])
        with self.context.active():
            self.main = RuledMain(document, "sim")
            self.wrapper = ChallengeWrapper(agent_name="Blue", env=self.main)
        self.controller = self.main.environment_controller
        self.free_red: FreeRed | None = None
        self.observation: NDArray[np.int8] = np.zeros(self.wrapper.observation_space.shape, np.int8)
        # CybORG keeps signatures as mapping proxies, which can be neither copied nor pickled.
        signatures = [agent.action_space.action_params for agent in self.controller.agent_interfaces.values()]
        for table in (*signatures, self.wrapper.env.env.action_signature):
            table.update({action: dict(parameters) for action, parameters in table.items()})

    def seed(self, stream: int | tuple[int, ...]) -> None:
        """Go on from a seed, or from an engine's ``stream_state``. The sensors' noise follows."""
        own, self.main.noise_key = self.context.stream, None
        if isinstance(stream, tuple):
            own.setstate((own.VERSION, stream, None))
        else:
            own.seed(stream)

    def start(self, settings: np.void, status: np.void, rewards_red: bool = False) -> None:
        self.steps = int(settings["steps"])
        rulebook = rulebook_of(tuple(settings.item()))
        self.context.rules = rulebook.rules
        self.main.begin(self.context, rulebook)
        self.free_red = FreeRed(self.hosts, rulebook.rules) if settings["red"] <= FREE else None
        attacker = self.free_red or _RED_AGENTS[SETTINGS["red"].choices[settings["red"]]]()
        self.red = _DelayedRed(attacker, int(settings["red_delay"]), self.controller)
        players = self.controller.agent_interfaces
        players["Red"].agent = self.red
        players["Red"].reward_calculator = players["Red"].create_reward_calculator(
            names.RED_REWARD if self.free_red or rewards_red else None, "Red", self.controller.scenario
        )
        if "Green" in players:
            players["Green"].agent = agents.GreenAgent() if settings["green"] else agents.SleepAgent()
        with self.context.active():
            self.observation[:] = self.wrapper.reset()[0]
        if self.free_red:
            self.free_red.begin(self.controller)
        for field in status.dtype.names or ():
            if field not in ("restarts", "seed_counter"):
                status[field] = 0

    def step(self, action: int, red_action: int, status: np.void) -> float:
        if self.free_red:
            self.free_red.choice = red_action
        self.red.phase = Crash.BLUE_ACTING
        status["steps_taken"] += 1
        try:
            with self.context.active():
                self.observation[:], reward, *_ = self.wrapper.step(action)
        except _CRASHES:
            status["crash"], status["over"] = self.red.phase, True
            self.observation[:] = status["red_succeeded"] = status["red_reward"] = 0
            self.free_red = None
            return 0.0
        finally:
            status["red_verb"], status["red_object"] = self._red_action()
            status["restore_step"] = self.main.restore_step
            status["restoring"] = self.hosts.index(self.main.restore.hostname) if self.main.restore else 0
        losses = self.controller.get_reward_breakdown("Blue").values()
        status["confidentiality"] -= round(10 * sum(loss.confidentiality for loss in losses))
        status["availability"] -= round(10 * sum(loss.availability for loss in losses))
        status["action_cost"] += round(10 * self.main.cost)
        blue = self.controller.action["Blue"]
        status["red_stayed"] = isinstance(blue, actions.Remove | actions.Restore) and blue.hostname in self.red.held
        status["red_succeeded"] = self.controller.get_last_observation("Red").data["success"].name == "TRUE"
        if self.free_red:
            self.free_red.note(self.controller, *self._red_action(), bool(status["red_succeeded"]))
            status["red_reward"] = round(10 * self.controller.reward["Red"])
            status["red_action_cost"] -= round(10 * self.controller.action["Red"].cost)
        status["over"] = status["steps_taken"] == self.steps
        return reward + 0.0  # never -0.0

    def _red_action(self) -> tuple[RedVerb, int]:
        action: Any = self.red.action
        verb = RedVerb.SLEEP if action is None else RedVerb[names.RED_VERBS[type(action).__name__].upper()]
        state = self.controller.state
        if verb == RedVerb.SWEEP:
            return verb, list(state.subnets).index(action.subnet)
        if verb in (RedVerb.SCAN, RedVerb.EXPLOIT):
            return verb, self.hosts.index(state.ip_addresses[action.ip_address])
        return verb, 0 if verb == RedVerb.SLEEP else self.hosts.index(action.hostname)

    def host_losses(self) -> list[int]:
        losses = self.controller.get_reward_breakdown("Blue")
        return [-round(10 * losses[name].confidentiality) if name in losses else 0 for name in self.hosts]

    def truth(self) -> list[HostTruth]:
        state = self.controller.state
        addresses = self.controller.get_action_space("Red")["ip_address"]
        known = {state.ip_addresses[address] for address, is_known in addresses.items() if is_known}
        return [
            HostTruth(
                red_access=_access(
                    [session.username for session in state.sessions["Red"].values() if session.host == name]
                ),
                red_knows=name in known,
                service_stopped=names.SERVICE in host.services and all(p.name != names.SERVICE for p in host.processes),
                decoys=sum(bool(process.decoy_type) for process in host.processes),
            )
            for name, host in state.hosts.items()
        ]


def _access(users: list[str]) -> Literal["none", "user", "privileged"]:
    if any(user in PRIVILEGED_USERS for user in users):
        return "privileged"
    return "user" if users else "none"
