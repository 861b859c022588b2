"""How a node's services and accounts relate to its image. They say what runs; the image adds what SDL can't say."""

import hashlib
from collections.abc import Mapping, Sequence

from aces_gym.scenario import Account, Image, Process
from aces_gym.scenario.model import ProcessKind

_FIRST_ADDED_PID = 2000


def services(image: Image) -> dict[int, ProcessKind]:
    """Each open port, with the kind of the first process on it. SDL has no port 0."""
    found: dict[int, ProcessKind] = {}
    for process in image.processes:
        for port in filter(None, process.ports):
            found.setdefault(port, process.kind)
    return found


def adapted(image: Image, wanted: Mapping[int, ProcessKind], accounts: Sequence[Account]) -> Image:
    """``image`` with exactly these services and weak passwords. If that changes it, it gets a name of its own."""
    changed = image.model_copy(update={"processes": _processes(image, wanted), "accounts": _accounts(image, accounts)})
    if changed == image:
        return image
    digest = hashlib.sha256(changed.model_dump_json(exclude_defaults=True).encode()).hexdigest()
    return changed.model_copy(update={"name": f"{image.name[:51]}-{digest[:12]}"})


def _processes(image: Image, wanted: Mapping[int, ProcessKind]) -> tuple[Process, ...]:
    offered = services(image)
    closed = {port for port, kind in offered.items() if wanted.get(port) != kind}
    processes = [
        process.model_copy(update={"ports": ports})
        for process in image.processes
        if (ports := tuple(port for port in process.ports if port not in closed))
    ]
    pid = max(_FIRST_ADDED_PID, image.service_pid or 0, *image.idle_pids, *(old.pid for old in image.processes))
    for port, kind in sorted(wanted.items()):
        if offered.get(port) != kind:
            pid += 1
            processes.append(
                Process(pid=pid, user="root" if image.os == "linux" else "SYSTEM", ports=(port,), kind=kind)
            )
    return tuple(processes)


def _accounts(image: Image, listed: Sequence[Account]) -> tuple[Account, ...]:
    """List the image's accounts and then the new ones. Only those that are ``listed`` as weak have weak passwords."""
    weak = {account.name for account in listed if account.weak_password}
    known = {account.name for account in image.accounts}
    accounts = image.accounts
    if weak != {account.name for account in accounts if account.weak_password}:
        accounts = tuple(Account(name=account.name, weak_password=account.name in weak) for account in accounts)
    added = sorted({account.name for account in listed} - known)
    return accounts + tuple(Account(name=name, weak_password=name in weak) for name in added)
