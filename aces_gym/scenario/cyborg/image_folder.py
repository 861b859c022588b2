"""Adding to the ``images/`` folder beside a scenario file. CybORG keeps its own in that place, beside its scenarios."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from aces_gym.errors import InputError
from aces_gym.files.atomic import write_new_file
from aces_gym.files.yaml_file import YamlFile
from aces_gym.scenario.cyborg import names
from aces_gym.scenario.cyborg.document import as_yaml, image_content
from aces_gym.scenario.cyborg.images import INDEX, read_image, read_index
from aces_gym.scenario.images import CATALOGUE
from aces_gym.scenario.model import Image

SHIPPED = {CATALOGUE[names.portable(name)]: name for name in names.IMAGES}


class ImageFolder:
    """Plans and saves new images. No file of the folder is replaced, and no name in its index changes its meaning."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._index = read_index(path)
        self._listed = {names.portable(name): name for name in self._index or ()}
        self._new: dict[str, Image] = {}

    def plan(self, images: Iterable[Image]) -> dict[Image, str]:
        """The name under which the folder has each image, or will have it once saved."""
        images = list(images)
        if self._index is None:
            if all(image in SHIPPED for image in images):
                return SHIPPED
            # From now on, other scenario files beside the folder get their images from it too.
            images = list(dict.fromkeys([*SHIPPED, *images]))
        return {image: self._name_for(image) for image in images}

    def save(self) -> list[Path]:
        if not self._new:
            return []
        index = self._path / INDEX
        try:
            lines = self._index_lines(index)
            self._path.mkdir(exist_ok=True)
            for name, image in self._new.items():
                write_new_file(self._file(name), _image_file(image))
            with index.open("ab") as file:
                file.write(lines)
        except OSError as error:
            raise InputError(f"cannot add images to {self._path}: {error.strerror}") from None
        return [self._file(name) for name in self._new]

    def _name_for(self, image: Image) -> str:
        stem = SHIPPED.get(image) or names.portable(image.name)
        for number in count(1):
            name = stem if number == 1 else f"{stem[:60]}_{number}"
            key = names.portable(name)
            if key in self._listed:
                if self._holds(self._listed[key], image):
                    break
            elif (key not in CATALOGUE or image in SHIPPED) and not self._file(name).exists():
                self._listed[key], self._new[name] = name, image
                break
        return self._listed[key]

    def _holds(self, name: str, image: Image) -> bool:
        if self._index and name in self._index:
            wanted = read_image("image", YamlFile(name, _image_file(image)))
            with suppress(InputError):
                return read_image("image", YamlFile(self._index[name])) == wanted
        return False

    def _index_lines(self, index: Path) -> bytes:
        entries = {name: {"path": self._file(name).stem} for name in self._new}
        if self._index is None:
            return as_yaml(entries).encode()
        lines = b"\n" + as_yaml(entries).encode()
        with suppress(InputError):
            if YamlFile(index, index.read_bytes() + lines).data == YamlFile(index).data | entries:
                return lines
        raise InputError(f"{index} has a layout that lines can't be added to; write to another folder")

    def _file(self, name: str) -> Path:
        return self._path / f"{name}_image.yaml"


def _image_file(image: Image) -> bytes:
    return as_yaml({"Test_Host": image_content(image)}).encode()
