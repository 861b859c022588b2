"""Play episodes on a checkout of the official source, and record all that it shows.

    python -m testkit.cage4.official CHECKOUT FOLDER CASE...

A case is a number. It is the episode's seed, and it picks the attacker, the length and the defender.
"""

import importlib.util
import re
import sys
import types
from pathlib import Path
from typing import NamedTuple

import numpy as np

from testkit.cage4.defenders import STYLES, defender
from testkit.cage4.told import COLUMNS, Told

AGENTS = [f"blue_agent_{index}" for index in range(5)]
ATTACKERS = [f"red_agent_{index}" for index in range(6)]
_REDS = {"finite_state": "FiniteStateRedAgent", "discovery": "DiscoveryFSRed", "sleep": "SleepAgent"}
_VERBS = {
    "DeployDecoy": "decoy",
    "AllowTrafficZone": "allow",
    "BlockTrafficZone": "block",
    "DiscoverRemoteSystems": "sweep",
    "AggressiveServiceDiscovery": "scan",
    "StealthServiceDiscovery": "stealth_scan",
    "ExploitRemoteService": "exploit",
    "PrivilegeEscalate": "escalate",
    "DegradeServices": "degrade",
    "DiscoverDeception": "seek_decoys",
}


class Case(NamedTuple):
    seed: int
    red: str
    steps: int
    style: str
    pad: bool
    continued: bool  # as in the challenge's evaluation: the constructor has the seed, and the reset has none

    @classmethod
    def numbered(cls, number):
        rng = np.random.default_rng([number, 4])
        red = rng.choice(list(_REDS), p=[0.65, 0.3, 0.05])
        steps = rng.choice([500, rng.integers(2, 500), rng.integers(501, 1000)], p=[0.75, 0.2, 0.05])
        style = STYLES[number % len(STYLES)]
        return cls(number, str(red), int(steps), style, rng.random() < 0.2, rng.random() < 0.2)


def load(checkout):
    """Make ``CybORG`` importable. It imports pygame and ray, which no step uses, so empty modules may stand in."""
    if not Path(checkout, "CybORG", "Simulator", "Scenarios", "EnterpriseScenarioGenerator.py").exists():
        raise SystemExit(f"{checkout} is no checkout of cage-challenge-4")
    sys.dont_write_bytecode = True
    sys.path.insert(0, str(checkout))
    for name in ("pygame", "ray.rllib.env.multi_agent_env"):
        if importlib.util.find_spec(name.split(".")[0]) is None:
            sys.modules[name] = types.ModuleType(name)
            sys.modules[name].MultiAgentEnv = type("MultiAgentEnv", (), {})


def make_wrapper(red="finite_state", steps=500, seed=0, pad=False):
    from CybORG import Agents, CybORG
    from CybORG.Agents.Wrappers import BlueEnterpriseWrapper
    from CybORG.Simulator.Scenarios import EnterpriseScenarioGenerator

    generator = EnterpriseScenarioGenerator(
        Agents.SleepAgent, getattr(Agents, _REDS[red]), Agents.EnterpriseGreenAgent, steps
    )
    return BlueEnterpriseWrapper(CybORG(generator, seed=seed), pad_spaces=pad)


def record(case):
    """Give arrays with a row for the reset and each step, or for each step."""
    env = make_wrapper(case.red, case.steps, case.seed if case.continued else 0, case.pad)
    raw = _overhear(env.env)
    vectors, infos = env.reset(seed=None if case.continued else case.seed)
    controller, rng = env.env.environment_controller, np.random.default_rng(case.seed + 1)
    names = {agent: [_blue_name(label) for label in env.action_labels(agent)] for agent in AGENTS}
    told = {agent: Told(env.hosts(agent), env.action_labels(agent), raw[agent]) for agent in AGENTS}
    defenders = {agent: defender(case.style, agent, names[agent], rng) for agent in AGENTS}
    rows = []
    while True:
        seen = {agent: _hosts_observation(told[agent], vectors[agent], case.steps) for agent in AGENTS}
        row = {part: np.concatenate([seen[agent][part] for agent in AGENTS]) for part in seen[AGENTS[0]]}
        row["vectors"] = np.concatenate([vectors[agent] for agent in AGENTS]).astype(np.int8)
        row["masks"] = np.concatenate([infos[agent]["action_mask"] for agent in AGENTS])
        rows.append(row | _hidden(controller))
        if not env.agents:
            break
        actions = {agent: defenders[agent].act(seen[agent]) for agent in AGENTS}
        messages = rng.integers(2, size=(len(AGENTS), 8), dtype=np.int8)
        vectors, rewards, _, _, infos = env.step(actions, dict(zip(AGENTS, messages, strict=True)))
        for agent in AGENTS:
            told[agent].update(env.actions(agent)[actions[agent]], raw[agent])
        rows[-1] |= {
            "actions": list(actions.values()),
            "messages": messages,
            "rewards": [rewards[agent] for agent in AGENTS],
            "red_actions": [_red_name(controller.action[red][0], controller.state) for red in ATTACKERS],
        }
    arrays = {name: np.array([row[name] for row in rows if name in row]) for name in rows[0]}
    facts = {"names": [name for agent in AGENTS for name in names[agent]], "columns": COLUMNS, "numpy": np.__version__}
    return arrays | case._asdict() | facts | {"host_names": sorted(controller.state.hosts)}


def _overhear(cyborg):
    """Keep the raw observations that the wrapper asks for. To ask for one again would double its events."""
    raw, get_observation = {}, cyborg.get_observation

    def keep(agent):
        raw[agent] = get_observation(agent)
        return raw[agent]

    cyborg.get_observation = keep
    return raw


def _hosts_observation(told, vector, steps):
    table = told.table()
    zones, phase = len(table) // 16, vector[0]
    phase_end = sum(len(third) for third in np.array_split(range(steps), 3)[: phase + 1])
    status = [phase, min(min(phase_end, steps - 1) - told.step, 255), told.verb(), told.busy_steps]
    return {
        "hosts": table,
        "subnets": vector[1 : 1 + 59 * zones].reshape(zones, 59)[:, :27].astype(np.uint8),
        "status": np.array(status, np.uint8),
        "inbox": vector[1 + 59 * zones :][:32].astype(np.uint8),
    }


def _hidden(controller):
    state, stream = controller.state, controller.np_random.bit_generator.state
    access = dict.fromkeys(state.hosts, 0)
    for session in (session for red in ATTACKERS for session in state.sessions[red].values()):
        access[session.hostname] = max(access[session.hostname], 1 + session.has_privileged_access())
    truths = []
    for name, host in sorted(state.hosts.items()):
        running = [service.get_service_reliability() for service in host.services.values() if service.active]
        decoys = sum(bool(process.decoy_type) for process in host.processes)
        truths.append([access[name], len(running) < len(host.services), decoys, sum(running), len(running)])
    spare = stream["uinteger"] if stream["has_uint32"] else None
    return {"stream": str((stream["state"]["state"], spare)), "truths": np.array(truths, np.int16)}


def _blue_name(label):
    if label.startswith("[Padding]"):
        return "padding"
    verb, *objects = re.sub(r"\[Invalid\] | \(.*?\)", "", label).replace("<-", "from").split()
    return " ".join([_VERBS.get(verb, verb.lower()), *objects])


def _red_name(action, state):
    words = [_VERBS.get(action.name, action.name.lower())]
    if hasattr(action, "subnet"):
        words.append(state.subnets_cidr_to_name[action.subnet].value)
    elif hasattr(action, "ip_address"):
        words.append(state.ip_addresses[action.ip_address])
    elif hasattr(action, "hostname"):
        words.append(action.hostname)
    return " ".join(words)


def save(folder, number):
    """Record a case as ``FOLDER/NUMBER.npz``, unless it is there."""
    path = Path(folder, f"{number}.npz")
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.with_suffix(".partial").open("wb") as file:
            np.savez_compressed(file, **record(Case.numbered(number)))
        path.with_suffix(".partial").replace(path)
    return path


if __name__ == "__main__":
    load(sys.argv[1])
    for number in sys.argv[3:]:
        print(save(sys.argv[2], int(number)))
