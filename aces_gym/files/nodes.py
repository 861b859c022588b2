"""Reads YAML nodes as they were typed, so that YAML can't turn 010 into 8 or `no` into False."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import yaml

from aces_gym.errors import nearest, suggestion
from aces_gym.files.validation import Place
from aces_gym.files.yaml_file import YamlFile


class NodeReader:
    def __init__(self, file: YamlFile) -> None:
        self.file, self.folder = file, file.path.parent

    def items(self, place: Place, node: yaml.Node, most: int) -> list[tuple[Place, yaml.Node]]:
        """One value, or a list of them."""
        if not isinstance(node, yaml.SequenceNode):
            if isinstance(node, yaml.ScalarNode) and not node.style and ", " in node.value:
                raise self.file.error(place, f"write a list in brackets: [{node.value:.60}]")
            return [(place, node)]
        if not 1 <= len(node.value) <= most:
            raise self.file.error(place, f"a list has 1 to {most:,} values, not {len(node.value):,}")
        return [([*place, index], item) for index, item in enumerate(node.value)]

    def mapping(self, place: Place, node: yaml.Node, keys: tuple[str, ...], needed: str) -> dict[str, yaml.Node]:
        if not isinstance(node, yaml.MappingNode):
            raise self.file.error(place, "expected lines of the form 'key: value'")
        nodes = {key.value: value for key, value in self.pairs(node)}
        for key, value in nodes.items():
            if key not in keys:
                if node.flow_style and value.value == "" and not nearest(key, keys):
                    cause = "unknown key; in braces a comma ends a value, so write a list as [a, b], and 2,5 as 2.5"
                    raise self.file.error([*place, key], cause)
                raise self.file.error([*place, key], f"unknown key; {suggestion(key, keys)}")
        if needed not in nodes:
            raise self.file.error(place, f"the key {needed!r} is missing")
        return nodes

    def pairs(self, node: yaml.MappingNode) -> list[tuple[yaml.Node, yaml.Node]]:
        """Give its keys and values. Those that a merge brought and it overrides are dropped, so no error cites them."""
        node.value = list({key.value: (key, value) for key, value in node.value}.values())
        return list(node.value)

    def parsed(self, place: Place, node: yaml.Node, parse: Callable[[str], Any]) -> Any:
        if not isinstance(node, yaml.ScalarNode):
            raise self.file.error(place, "expected one value")
        if not node.value.strip():
            raise self.file.error(place, "the value is missing")
        with self.at(place):
            return parse(node.value.strip())

    @contextmanager
    def at(self, place: Place) -> Iterator[None]:
        try:
            yield
        except ValueError as error:
            raise self.file.error(place, str(error)) from None
        except OSError as error:
            raise self.file.error(place, f"{error.filename}: {error.strerror}") from None
