"""YAML that a person can read: small things on one line, texts as blocks, and repeated parts under a name."""

import re
from typing import Any

import yaml

_WIDTH = 105  # a line breaks at the first chance after this
_ONE_LINE = 100


def dump_yaml(data: dict[str, Any], *, spaced: bool = False) -> str:
    """Write ``data`` as readable YAML. With ``spaced``, a blank line comes before each top-level key."""
    text = yaml.dump(data, Dumper=_Dumper, sort_keys=False, width=_WIDTH)
    return re.sub(r"\n(?=[a-z])", "\n\n", text) if spaced else text


class _Dumper(yaml.SafeDumper):
    """Names an anchor after the key at which its value first appears."""

    def serialize(self, node: yaml.Node) -> None:
        self.keys: dict[yaml.Node, str] = {}
        self.used: set[str] = set()
        self._lay_out(node, "")
        node.flow_style = False  # type: ignore[attr-defined]
        super().serialize(node)

    def generate_anchor(self, node: yaml.Node) -> str:
        name = self.keys[node].replace("allowed_values", "hosts")
        while name in self.used:
            name = f"host_{name}"
        self.used.add(name)
        return name

    def _lay_out(self, node: yaml.Node, key: str) -> int:
        """Choose each node's style. Gives about how long it would be on one line."""
        if isinstance(node, yaml.ScalarNode):
            if "\n" in node.value:
                node.style = "|"
                return _WIDTH
            if key == "default" and node.tag.endswith(":str") and not node.value[:1].isalpha():
                node.style = "'"  # SDL takes more for a number than PyYAML does, such as 1e3
            return len(node.value) + 2
        if node in self.keys:
            return len(key)
        self.keys[node] = key
        if isinstance(node, yaml.MappingNode):
            length = sum(len(name.value) + 2 + self._lay_out(value, name.value) for name, value in node.value)
            node.flow_style = length + len(key) < _ONE_LINE
        else:
            assert isinstance(node, yaml.SequenceNode)
            length = sum(self._lay_out(item, "") for item in node.value)
            node.flow_style = length < _ONE_LINE or all(isinstance(item, yaml.ScalarNode) for item in node.value)
        return length + 2
