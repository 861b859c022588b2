"""The repaired rules, and hosts whose values are numbers, as patches to CybORG.

Each repair stands in for a method, is given that method first, and acts only in a game with ``rules="repaired"``.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import wraps
from importlib import import_module
from typing import Any

from aces_gym.engines.cyborg.binding import Observation, rules_in_force
from aces_gym.scenario.cyborg import names
from aces_gym.scenario.model import PRIVILEGED_USERS

Method = Callable[..., Any]


def _class(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(import_module(f"csle_cyborg.{module}"), name)


def _repairs(path: str, name: str) -> Callable[[Method], None]:
    def install(repair: Method) -> None:
        shipped = getattr(_class(path), name)

        @wraps(shipped)
        def method(*args: Any, **keywords: Any) -> Any:
            is_repaired = rules_in_force() == "repaired"
            return repair(shipped, *args, **keywords) if is_repaired else shipped(*args, **keywords)

        setattr(_class(path), name, method)

    return install


@contextmanager
def _replaced(owner: Any, name: str, value: Any) -> Iterator[None]:
    before = getattr(owner, name)
    setattr(owner, name, value)
    try:
        yield
    finally:
        setattr(owner, name, before)


@_repairs("shared.actions.concrete_actions.concrete_action.ConcreteAction", "check_routable")
def _pivot(shipped: Method, action: Any, from_subnets: list[Any], to_subnets: list[Any]) -> dict[Any, Any]:
    """A port is open if it is open to any of red's sessions. The connection still bears the foothold's address."""
    state = action.state
    held = {session.host for session in state.sessions[action.agent].values()}
    sources = {link.subnet for host in held for link in state.hosts[host].interfaces if link.name != "lo"}
    ports = {port for source in sources for to in to_subnets for port in shipped(action, [state.subnets[source]], [to])}
    return dict.fromkeys(ports, (from_subnets[0].cidr, to_subnets[0].cidr))


@_repairs("shared.actions.concrete_actions.concrete_action.ConcreteAction", "check_for_enterprise_sessions")
def _open_no_guard(shipped: Method, action: Any) -> bool:
    return False


@_repairs("simulator.host.Host", "restore")
def _keep_the_services_pid(shipped: Method, host: Any) -> None:
    shipped(host)
    for process in host.processes:
        if process.name == names.SERVICE and names.SERVICE in host.services:
            host.services[names.SERVICE]["process"] = process.pid


@_repairs("shared.actions.concrete_actions.decoy_vsftpd.VsftpdDecoyFactory", "make_decoy")
def _serve_ftp(shipped: Method, factory: Any, host: Any) -> Any:
    ports = [{"local_port": 21, "local_address": "0.0.0.0"}]
    return replace(shipped(factory, host), open_ports=ports, process_type="femitter", properties=[])


@_repairs("shared.actions.abstract_actions.impact.Impact", "sim_execute")
def _need_privileges(shipped: Method, action: Any, state: Any) -> Any:
    users = [session.username for session in state.sessions[action.agent].values() if session.host == action.hostname]
    return shipped(action, state) if set(users) & set(PRIVILEGED_USERS) else Observation(False)


@_repairs("shared.actions.concrete_actions.stop_process.StopProcess", "kill_process")
def _kill_only_shells(shipped: Method, action: Any, state: Any, host: Any, process: Any) -> None:
    if state.get_session_from_pid(host.hostname, process.pid)[0] == "Red":
        with _replaced(host, "services", {}):  # a shell that has a stopped service's pid is not that service
            shipped(action, state, host, process)


@_repairs("shared.actions.green_actions.green_port_scan.GreenPortScan", "sim_execute")
def _leave_decoys_alone(shipped: Method, action: Any, state: Any) -> Any:
    host = state.hosts[action.hostname]
    with _replaced(host, "processes", [process for process in host.processes if not process.decoy_type]):
        return shipped(action, state)


class _Losses(dict[Any, float]):
    """The points for each named level. A number is its own."""

    def __missing__(self, value: Any) -> float:
        if not isinstance(value, float):
            raise KeyError(value)
        return value


def _take_numbers(calculator: Any) -> None:
    shipped = calculator.__init__

    def initialize(self: Any, *args: Any, **keywords: Any) -> None:
        shipped(self, *args, **keywords)
        self.mapping = _Losses(self.mapping)

    calculator.__init__ = initialize


_take_numbers(_class("shared.red_reward_calculator.PwnRewardCalculator"))
_take_numbers(_class("shared.red_reward_calculator.DistruptRewardCalculator"))
