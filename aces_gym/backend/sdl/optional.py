"""Writes a family's optional nodes into its content, where a provisioner can tell them from misspelt names."""

import json
from typing import Any

from raes.scenario import ExpandedScenario
from raes.selected_structure import structural_owner

from aces_gym.backend.base.resources import Payload
from aces_gym.backend.sdl.content import OPTIONAL_PATH

_ITEM = "aces-gym-optional"


def note_optional_nodes(family: ExpandedScenario, document: Payload) -> None:
    """Add the note to a dump of ``family``, and move those nodes' accounts into it. A second call changes nothing."""
    if any(item.path == OPTIONAL_PATH for item in family.content.values()):
        return
    optional = sorted({structural_owner(family, owner) for owner in _owners(family, "nodes.presence")})
    lasting = [name for name, node in family.nodes.items() if node.type == "compute" and name not in optional]
    if not (optional and lasting):
        return
    varied = {owner.removeprefix("accounts.") for owner in _owners(family, "accounts.node")}
    moved = {name: one for name, one in family.accounts.items() if one.node in optional and name not in varied}
    facts = {
        "hosts": [name for name in optional if family.nodes[name].type == "compute"],
        "subnets": [name for name in optional if family.nodes[name].type != "compute"],
        "accounts": {name: account.model_dump(mode="json", exclude_defaults=True) for name, account in moved.items()},
    }
    text = json.dumps(facts, sort_keys=True, ensure_ascii=False).replace("%", "%25")
    item = {"type": "file", "target": min(lasting), "path": OPTIONAL_PATH, "text": text}
    document["content"] = document.get("content", {}) | {_ITEM: item}
    for name in moved:
        del document["accounts"][name]
        _forget(document.get("expansion_provenance", {}), name)


def _owners(family: ExpandedScenario, slot: str) -> list[str]:
    targets = (point.target for point in family.variation_points.values())
    return [target.owner for target in targets if getattr(target, "slot", None) == slot]


def _forget(provenance: dict[str, Any], account: str) -> None:
    """Drop an import's records of a moved account, since raes checks that each record still has its field."""
    for kind, records in provenance.items():
        provenance[kind] = [
            record
            for record in records
            if not f"{record.get('model_path')}.".startswith(f"accounts.{account}.")
            and not record.get("field_pointer", "").startswith(f"/accounts/{account}/")
        ]
