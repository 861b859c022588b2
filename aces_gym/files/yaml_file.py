"""Reading YAML that people wrote: within limits, and with errors that name the file, the line and the cause."""

import warnings
from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, NamedTuple, TypeVar, get_args, get_origin

import pydantic
import yaml

from aces_gym.errors import InputError, suggestion
from aces_gym.files.validation import Place, fault_cause, located
from aces_gym.files.yaml_1_2 import load_1_2

MAX_BYTES = 1 << 20
MAX_DEPTH = 32
MAX_VALUES = 200_000  # counted with every alias written out

Model = TypeVar("Model", bound=pydantic.BaseModel)


class UnknownKey(NamedTuple):
    place: tuple[str | int, ...]  # it ends with the key
    owner: type[pydantic.BaseModel]
    unused: list[str]  # the owner's keys that the file does not have there


class YamlFile:
    """One parsed file. ``data`` is its content and ``root`` its node tree, which keeps values as they were typed."""

    objects: Mapping[str, Any] = MappingProxyType({})  # what some of its texts stand for, if Python has written it

    def __init__(self, path: str | Path, content: bytes | None = None) -> None:
        """Read and parse a file. Given ``content``, nothing is read, and ``path`` is only the name in errors."""
        self.path = Path(path)
        if content is None:
            try:
                with self.path.open("rb") as file:
                    content = file.read(MAX_BYTES + 1)
            except OSError as error:
                raise InputError(f"{self.path}: {error.strerror}") from None
        if len(content) > MAX_BYTES:
            raise InputError(f"{self.path}: the file is larger than the limit of {MAX_BYTES >> 20} MiB")
        self._content = content
        try:
            self._check_size(content)
            loader = yaml.CSafeLoader(content)
            root = loader.get_single_node()
            if root is None:
                raise InputError(f"{self.path}: the file is empty")
            self.root: yaml.Node = root
            self._check_keys(root)
            self.data: Any = loader.construct_document(root)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = " ".join(filter(None, [error.context, error.problem]))
            lines = content.splitlines()
            if line <= len(lines) and b"\t" in lines[line - 1]:
                cause += "; indent with spaces, not tabs"
            raise InputError(f"{self.path}:{line}: not valid YAML: {cause}") from None
        except yaml.reader.ReaderError as error:
            raise InputError(f"{self.path}: {error.reason} at byte {error.position}; save the file as UTF-8") from None
        except InputError:
            raise
        except (ValueError, KeyError, AttributeError) as error:  # it looks like a date or number, or is tagged as one
            raise InputError(f"{self.path}: a value can't be read ({error}); put it in quotes") from None

    @cached_property
    def data_1_2(self) -> Any:
        """The content by YAML 1.2, in which 1e-3 is a number and `no` is text. ``data`` follows 1.1, as CybORG does."""
        try:
            return load_1_2(self._content)
        except (yaml.YAMLError, ValueError) as error:
            raise InputError(f"{self.path}: not valid YAML 1.2: {' '.join(str(error).split()):.300}") from None

    def error(self, place: Place, cause: str) -> InputError:
        """An error about the value at ``place``, a path of keys and indices."""
        return InputError(self._message(place, cause))

    def warn(self, place: Place, cause: str) -> None:
        warnings.warn(self._message(place, cause), stacklevel=2)

    def _message(self, place: Place, cause: str) -> str:
        return f"{self.path}:{self.line(place)}: {located(place, cause)}"

    def unknown_keys(self, model: type[pydantic.BaseModel]) -> list[UnknownKey]:
        """The keys for which ``model``, or the model inside it at their place, has no field."""
        return list(_unknown_keys(model, self.data, ()))

    def line(self, place: Place) -> int:
        """The line of ``place``, or of its nearest ancestor in the file."""
        node, line = self.root, self.root.start_mark.line
        for part in place:
            if isinstance(node, yaml.MappingNode):
                for key, value in node.value:
                    if key.value == str(part):
                        node, line = value, key.start_mark.line
                        break
            elif isinstance(node, yaml.SequenceNode) and isinstance(part, int) and part < len(node.value):
                node = node.value[part]
                line = node.start_mark.line
        return line + 1

    def validate(self, model: type[Model], context: dict[str, Any] | None = None) -> Model:
        """The content as ``model``, or an error about its first fault."""
        try:
            return model.model_validate(self.data, context=context)
        except pydantic.ValidationError as error:
            # A misspelt key is both unknown and missing, and "unknown" is the one with a line.
            fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        cause = fault_cause(fault)
        if fault["type"] == "extra_forbidden":
            unused = [name for key in self.unknown_keys(model) if key.place == fault["loc"] for name in key.unused]
            cause = f"unknown key; {suggestion(fault['loc'][-1], unused)}"
        elif fault["type"] == "missing":
            cause = "this key is missing"
        elif fault["type"] in ("model_type", "dict_type"):
            cause = "expected lines of the form 'key: value'"
        elif fault["type"] != "value_error":
            cause += f", not {fault['input']!r:.60}"
        raise self.error(fault["loc"], cause)

    def _check_size(self, content: bytes) -> None:
        """Measure the document from its events, before anything recursive or exponential is built."""
        values = 0
        open_collections: list[tuple[str | None, int]] = []
        anchored: dict[str | None, int] = {}
        for event in yaml.parse(content, yaml.CSafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                open_collections.append((event.anchor, values))
                anchored[event.anchor] = MAX_VALUES + 1  # an alias inside its own anchor never ends
                values += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                anchor, values_before = open_collections.pop()
                anchored[anchor] = values - values_before
            elif isinstance(event, yaml.AliasEvent):
                values += anchored.get(event.anchor, 1)
            elif isinstance(event, yaml.ScalarEvent):
                values += 1
            where = f"{self.path}:{event.start_mark.line + 1 if event.start_mark else 1}"
            if len(open_collections) > MAX_DEPTH:
                raise InputError(f"{where}: nested deeper than the limit of {MAX_DEPTH} levels")
            if values > MAX_VALUES:
                raise InputError(f"{where}: more than the limit of {MAX_VALUES:,} values, with aliases written out")

    def _check_keys(self, root: yaml.Node) -> None:
        """Refuse a repeated key. YAML loaders keep the last of the two and say nothing."""
        pending = [root]
        while pending:
            node = pending.pop()
            if isinstance(node, yaml.SequenceNode):
                pending += node.value
            elif isinstance(node, yaml.MappingNode):
                lines: dict[str, int] = {}
                for key, value in node.value:
                    line = key.start_mark.line + 1
                    if not isinstance(key, yaml.ScalarNode):
                        raise InputError(f"{self.path}:{line}: a key must be plain text")
                    if key.value in lines:
                        raise InputError(
                            f"{self.path}:{line}: the key {key.value!r} is repeated from line {lines[key.value]}; "
                            "keep one of the two"
                        )
                    lines[key.value] = line
                    pending.append(value)


def _unknown_keys(annotation: Any, data: Any, place: tuple[str | int, ...]) -> Iterator[UnknownKey]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is dict and isinstance(data, dict):
        for key, value in data.items():
            yield from _unknown_keys(arguments[1], value, (*place, key))
    elif origin in (list, tuple) and isinstance(data, list):
        for index, value in enumerate(data):
            yield from _unknown_keys(arguments[0], value, (*place, index))
    elif origin is not None:
        if origin not in (dict, list, tuple):  # a union, or a type with notes
            for argument in arguments:
                yield from _unknown_keys(argument, data, place)
    elif isinstance(annotation, type) and issubclass(annotation, pydantic.RootModel):
        yield from _unknown_keys(annotation.model_fields["root"].annotation, data, place)
    elif isinstance(annotation, type) and issubclass(annotation, pydantic.BaseModel) and isinstance(data, dict):
        fields = {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
        for key, value in data.items():
            if key in fields:
                yield from _unknown_keys(fields[key], value, (*place, key))
            else:
                yield UnknownKey((*place, key), annotation, [name for name in fields if name not in data])
