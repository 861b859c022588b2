"""A defender's portable observation, and the way back from it to each of the env's.

It is ``observation="hosts"`` by name. The challenge's vector follows from that, since its alerts are those of age 0.
"""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from aces_gym.cage4.aces.nodes import NODE_OF
from aces_gym.cage4.columns import (
    AGES,
    CONNECTION_AGE,
    EXISTS,
    HOST_COLUMNS,
    LONG_AGO,
    PROCESS_AGE,
    STATUS_COLUMNS,
    vector_size,
)
from aces_gym.cage4.game import Game, PortableObservation
from aces_gym.cage4.layout import Layout
from aces_gym.cage4.scenario import AGENTS, HOSTS, SLOTS, SUBNETS
from aces_gym.envs.spaces import with_masks

_BLANK = {column: LONG_AGO if column in AGES else 0 for column in HOST_COLUMNS}
_ALERTS = {"process_alert": "process_age", "connection_alert": "connection_age"}


def view(seen: PortableObservation) -> list[str]:
    """Give a line of text about this step, and then all as JSON. That leaves out each column that tells nothing."""
    rows = {NODE_OF[host]: row for host, row in seen.hosts.items()}
    alerts = {node: {alert: int(row[age] == 0) for alert, age in _ALERTS.items()} for node, row in rows.items()}
    whole = {
        "status": seen.status,
        "subnets": {name: subnet._asdict() for name, subnet in seen.subnets.items()},
        "hosts": {
            node: {column: value for column, value in row.items() if column != "exists" and value != _BLANK[column]}
            for node, row in rows.items()
        },
        "messages": {sender: int(np.packbits(bits)[0]) for sender, bits in seen.messages.items()},
    }
    return [replace(seen, hosts=alerts).text, json.dumps(whole, separators=(",", ":"))]


def observations(views: Mapping[str, list[str]], layout: Layout) -> dict[str, Any]:
    """Each agent's observation as an env with this ``layout`` gives it, from that agent's view alone."""
    return {agent: _observation(agent, _tables(agent, views[agent], layout.game), layout) for agent in AGENTS}


def _tables(agent: str, view: list[str], game: Game) -> dict[str, NDArray[np.uint8]]:
    seen, shapes = json.loads(view[-1]), game.table_shapes(agent)
    hosts = np.full(shapes["hosts"], list(_BLANK.values()), np.uint8)
    for index, host in enumerate(game.hosts[agent]):
        if (row := seen["hosts"].get(NODE_OF[host])) is not None:
            hosts[index] = list((_BLANK | {"exists": 1} | row).values())
    subnets = np.zeros(shapes["subnets"], np.uint8)
    for index, name in enumerate(game.subnets[agent]):
        lists = ([name], seen["subnets"][name]["blocked"], seen["subnets"][name]["forbidden"])
        subnets[index] = [subnet in listed for listed in lists for subnet in SUBNETS]
    messages = np.array([[seen["messages"][sender]] for sender in AGENTS if sender != agent], np.uint8)
    status = np.array([seen["status"][column] for column in STATUS_COLUMNS], np.uint8)
    return {"hosts": hosts, "messages": np.unpackbits(messages, axis=1), "status": status, "subnets": subnets}


def _observation(agent: str, tables: dict[str, NDArray[np.uint8]], layout: Layout) -> Any:
    if layout.has_tables:
        return tables if layout.space == "bits" else {name: table.astype(np.float32) for name, table in tables.items()}
    game = layout.game
    hosts, zones = tables["hosts"][: len(game.hosts[agent])], len(game.subnets[agent])
    alerts = [(hosts[:, age] == 0).reshape(zones, SLOTS) for age in (PROCESS_AGE, CONNECTION_AGE)]
    parts = [tables["status"][:1], np.hstack([tables["subnets"][:zones], *alerts]), tables["messages"]]
    vector = np.zeros(vector_size(game.subnet_rows(agent)), np.int8)
    vector[: vector_size(zones)] = np.concatenate(parts, axis=None)
    if layout.space == "masked":
        exists = np.isin(HOSTS, np.array(game.hosts[agent])[hosts[:, EXISTS] == 1])
        return with_masks(vector, layout.split_masks(layout.masks(exists[None])[0])[agent])
    return vector if layout.space == "bits" else vector.astype(np.float32)


def longest_view(agent: str) -> list[str]:
    """A view with every host, in which each column, block and message has as many characters as it can."""
    game = Game()
    tables = {name: np.ones(shape, np.uint8) for name, shape in game.table_shapes(agent).items()}
    tables["status"][1] = LONG_AGO
    ages = [HOST_COLUMNS.index(age) for age in AGES]
    tables["hosts"][:], tables["hosts"][:, ages] = LONG_AGO - 1, 0
    text, _ = view(game.project(agent, tables))
    tables["hosts"][:, ages] = LONG_AGO - 1
    return [text, view(game.project(agent, tables))[-1]]
