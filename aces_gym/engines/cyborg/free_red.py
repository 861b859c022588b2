"""A red that the caller plays. Its observation is worked out from what CybORG tells red, and from nothing else."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.engines.cyborg.binding import actions, agents
from aces_gym.engines.protocol import RedVerb
from aces_gym.scenario.actions import RED_HOST_VERBS
from aces_gym.scenario.cyborg import names
from aces_gym.scenario.model import PRIVILEGED_USERS
from aces_gym.scenario.observation import PORTS, RED_HOST, RED_SUBNET, RED_TURN

_CLASSES = {RedVerb[verb.upper()]: getattr(actions, native) for native, verb in names.RED_VERBS.items()}


class FreeRed(agents.SleepAgent):  # type: ignore[name-defined]
    """``choice`` is its next action. ``hosts`` has CybORG's name for each."""

    def __init__(self, hosts: list[str], rules: str) -> None:
        self.choice, self._names, self._rules = 0, hosts, rules

    def begin(self, controller: Any) -> None:
        """After CybORG's reset. The true addresses serve only to name an action and to place what red is told."""
        self._addresses = [controller.hostname_ip_map[name] for name in self._names]
        self._networks = list(controller.state.subnets)
        self._turn, self._hosts, self._subnets = (
            np.zeros(count, [(column, "i1") for column in columns])
            for count, columns in ((1, RED_TURN), (len(self._names), RED_HOST), (len(self._networks), RED_SUBNET))
        )
        told = controller.get_last_observation("Red").data
        for at, name in enumerate(self._names):
            for session in told.get(name, {}).get("Sessions", ()):
                self._foothold, host = at, self._hosts[at]
                host["shell"], host["privileged"] = True, session["Username"] in PRIVILEGED_USERS
        self._note_known(controller)

    def get_action(self, observation: Any, action_space: Any) -> Any:
        return self._action(self.choice)

    def choices(self) -> list[Any]:
        """This episode's action for each index."""
        return list(map(self._action, range(1 + len(self._networks) + len(RED_HOST_VERBS) * len(self._names))))

    def _action(self, index: int) -> Any:
        if index == 0:
            return actions.Sleep()
        if index <= len(self._networks):
            return _CLASSES[RedVerb.SWEEP](session=0, agent="Red", subnet=self._networks[index - 1])
        offset, at = divmod(index - 1 - len(self._networks), len(self._names))
        verb = RedVerb(RedVerb.SCAN + offset)
        named = {"ip_address": self._addresses[at]} if verb <= RedVerb.EXPLOIT else {"hostname": self._names[at]}
        return _CLASSES[verb](session=0, agent="Red", **named)

    def note(self, controller: Any, verb: RedVerb, at: int, succeeded: bool) -> None:
        """After a step in which it played this."""
        told = controller.get_last_observation("Red").data
        invalid = type(controller.action["Red"]).__name__ == "InvalidAction"
        self._turn[0] = *(verb.name.lower() == name for name in RED_TURN[:5]), succeeded, invalid, False
        self._hosts["last_host"] = self._subnets["last_subnet"] = False
        if verb == RedVerb.SWEEP:
            self._subnets["last_subnet"][at] = True
            self._subnets["swept"][at] |= succeeded
        elif verb != RedVerb.SLEEP:
            self._hosts["last_host"][at] = True
            if not invalid:
                self._note_host(told, verb, at, succeeded)
        self._note_known(controller)

    def observation(self, waiting: bool) -> NDArray[np.int8]:
        self._turn["waiting"] = waiting
        return np.concatenate([part.view(np.int8) for part in (self._turn, self._hosts, self._subnets)])

    def _note_host(self, told: dict[str, Any], verb: RedVerb, at: int, succeeded: bool) -> None:
        host = self._hosts[at]
        if verb == RedVerb.SCAN:
            processes = told.get(str(self._addresses[at]), {}).get("Processes", ())
            found = {link["local_port"] for process in processes for link in process["Connections"]}
            host["scanned"], host["answered"] = True, bool(found)
            for port in PORTS if found else ():
                host[f"found_{port}"] = port in found or (self._rules == "leaderboard" and host[f"found_{port}"])
        elif not succeeded:
            should_work = host["service_found"] and (host["privileged"] or self._rules != "repaired")
            if verb == RedVerb.ESCALATE or (verb == RedVerb.IMPACT and should_work):
                host["shell"] = host["privileged"] = host["impacted"] = False
        elif verb == RedVerb.IMPACT:
            host["impacted"] = True
        elif verb == RedVerb.ESCALATE:
            host["privileged"] = True
            for other, name in zip(self._hosts, self._names, strict=True):
                processes = told.get(name, {}).get("Processes", ())
                other["service_found"] |= any(one.get("Service Name") == names.SERVICE for one in processes)
        elif at != self._foothold:
            host["shell"], host["privileged"], host["impacted"] = True, False, False

    def _note_known(self, controller: Any) -> None:
        known = controller.get_action_space("Red")
        self._hosts["address"] = [known["ip_address"].get(address, False) for address in self._addresses]
        self._hosts["name"] = [known["hostname"].get(name, False) for name in self._names]
        self._subnets["subnet"] = [known["subnet"].get(network, False) for network in self._networks]
