"""Finding and reading the images that a CybORG scenario file names."""

from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Any

from pydantic import RootModel

from aces_gym.errors import suggestion
from aces_gym.files.yaml_file import Place, YamlFile
from aces_gym.scenario.cyborg import names, schema
from aces_gym.scenario.images import CATALOGUE
from aces_gym.scenario.model import PRIVILEGED_USERS, Account, Image, Process

FOLDER, INDEX = "images", "images.yaml"
_POOL = IPv4Network(names.ADDRESS_POOL)


class _IndexEntry(schema.Section):
    path: str


class _Index(RootModel[dict[str, _IndexEntry]]):
    pass


def read_index(folder: Path) -> dict[str, Path] | None:
    """The file of each image that an ``images/`` folder lists. A folder without YAML doesn't count."""
    if not any(folder.glob("*.yaml")):
        return None
    index = YamlFile(folder / INDEX)
    paths = {name: folder / f"{entry.path}.yaml" for name, entry in schema.read(index, _Index).root.items()}
    if len(set(map(names.portable, paths))) < len(index.data):
        raise index.error((), "two image names differ only in case or punctuation")
    return paths


class ImageSource:
    """The ``images/`` folder beside a scenario file if it holds YAML, else the built-in catalogue."""

    def __init__(self, scenario_file: YamlFile) -> None:
        self._scenario_file = scenario_file
        folder = scenario_file.path.parent / FOLDER
        index = read_index(folder)
        self._paths = {names.portable(name): path for name, path in (index or {}).items()}
        self._images = CATALOGUE if index is None else {}
        self.contents: dict[Image, dict[str, Any]] = {}  # of the files that were read
        self._origin = "the built-in catalogue" if index is None else str(folder / INDEX)

    def find(self, native: str, place: Place) -> Image:
        name = names.portable(native)
        if name in self._paths and name not in self._images:
            file = YamlFile(self._paths[name])
            self._images[name] = read_image(name, file)
            self.contents[self._images[name]] = file.data["Test_Host"]
        if name not in self._images:
            hint = suggestion(native, self._paths or self._images)
            raise self._scenario_file.error(place, f"{self._origin} has no image {native!r}; {hint}")
        return self._images[name]


def read_image(name: str, file: YamlFile) -> Image:
    image = schema.read(file, schema.ImageFile).image
    os = image.system.os.lower()
    if os != "linux" and "windows" not in os:
        raise file.error(("Test_Host", "System info", "OSType"), "the system must be Linux or Windows")
    _check_ports(file)
    service_pid = _service_pid(file, image)
    return Image(
        name=name,
        os="linux" if os == "linux" else "windows",
        processes=tuple(
            _process(file, ("Test_Host", "Processes", index), process)
            for index, process in enumerate(image.processes)
            if process.connections
        ),
        accounts=tuple(Account(name=user.name, weak_password=user.weak_password) for user in image.users),
        idle_pids=tuple(sorted({p.pid for p in image.processes if not p.connections and p.pid != service_pid})),
        service_pid=service_pid,
        smb_patched=names.SMB_PATCH in [patch.lower() for patch in image.system.patches],
    )


def _check_ports(file: YamlFile) -> None:
    for index, process in enumerate(file.data["Test_Host"]["Processes"] or ()):
        if any(isinstance(connection["local_port"], str) for connection in process.get("Connections") or ()):
            cause = "a port in quotes is read as a number here; CybORG keeps it as text, and plays another game"
            file.warn(("Test_Host", "Processes", index, "Connections"), cause)


def _service_pid(file: YamlFile, image: schema.Image) -> int | None:
    for name, service in (image.services or {}).items():
        place = ("Test_Host", "Services", name)
        if name != names.SERVICE:
            raise file.error(place, f"the only service that is supported is {names.SERVICE}")
        related = [process for process in image.processes if process.pid == service.pid or process.name == name]
        facts = [(one.pid, one.name, one.user in PRIVILEGED_USERS, one.connections) for one in related]
        if facts != [(service.pid, name, True, [])]:
            raise file.error(place, f"its PID must be that of one process, {name}, run by root or SYSTEM without ports")
    return image.services[names.SERVICE].pid if image.services else None


def _process(file: YamlFile, place: Place, process: schema.Process) -> Process:
    spelling = (process.name if process.type is None else process.type).lower()
    kind = "web" if spelling.replace(" ", "") == "webserver" else names.PROCESS_KINDS.get(spelling, "other")
    try:
        bound = {
            IPv4Address(c.local_address) for c in process.connections if c.local_address not in ("broadcast", "local")
        }
    except ValueError as error:
        raise file.error((*place, "Connections"), f"a local_address is no IPv4 address: {error}") from None
    fixed = [int(address) - int(_POOL.network_address) for address in bound if address in _POOL]
    if len(fixed) > 1:
        raise file.error((*place, "Connections"), f"a process can be bound to one address in {_POOL} at most")
    return Process(
        pid=process.pid,
        user=process.user,
        ports=tuple(connection.local_port for connection in process.connections),
        kind=kind,
        file_inclusion=kind == "web" and "rfi" in (process.properties or ()),
        version=process.version.lower() if kind == "smtp" and process.version is not None else None,
        fixed_address=fixed[0] if fixed else None,
    )
