"""The built-in image catalogue: what CAGE-2's images amount to in play."""

from aces_gym.scenario.model import Account, Image, Process


def _accounts(*names: str, weak: str | None = None) -> tuple[Account, ...]:
    return tuple(Account(name=name, weak_password=name == weak) for name in names)


def _linux(name: str, *processes: Process, service_pid: int | None = None) -> Image:
    accounts = _accounts("root", "www-data", "pi", "ubuntu", "GreenAgent", weak="pi")
    return Image(name=name, os="linux", processes=processes, accounts=accounts, service_pid=service_pid)


def _windows(name: str, *processes: Process) -> Image:
    accounts = _accounts("Administrator", "GreenAgent", "vagrant", "SYSTEM", weak="vagrant")
    return Image(name=name, os="windows", processes=processes, accounts=accounts)


def _web_stack(sql_port: int) -> tuple[Process, ...]:
    return (
        Process(pid=1100, user="www-data", ports=(80,), kind="web", file_inclusion=True),
        Process(pid=1101, user="root", ports=(sql_port,), kind="sql"),
        Process(pid=1100, user="www-data", ports=(443,), kind="web", file_inclusion=True),
        Process(pid=1102, user="root", ports=(25,), kind="smtp", version="haraka 2.7.0"),
    )


def _pids(text: str) -> tuple[int, ...]:
    return tuple(map(int, text.split()))


_LINUX_SSH = Process(pid=1091, user="root", ports=(22,), kind="ssh")
_WINDOWS_SSH = Process(pid=3368, user="sshd_server", ports=(22,), kind="ssh")
_WINDOWS_RPC = Process(pid=832, user="SYSTEM", ports=(135,))

_IMAGES = (
    _linux("gateway", _LINUX_SSH),
    _linux("linux_decoy_host", _LINUX_SSH),
    _linux("op_server", _LINUX_SSH, service_pid=1043),
    _linux("linux_user_host1", *_web_stack(sql_port=3389)),  # a port on which no exploit looks for SQL
    _linux("linux_user_host2", _LINUX_SSH, *_web_stack(sql_port=3390)),
    _windows("windows_user_host1", _WINDOWS_SSH, Process(pid=3344, user="SYSTEM", ports=(21,), kind="ftp")),
    _windows(
        "windows_user_host2",
        Process(pid=4, user="SYSTEM", ports=(445, 139), kind="smb"),
        _WINDOWS_RPC,
        Process(pid=4400, user="NetworkService", ports=(3389,), kind="rdp"),
    ),
    _windows(
        "internal",
        _WINDOWS_SSH,
        _WINDOWS_RPC,
        Process(pid=4400, user="SYSTEM", ports=(3389,), kind="rdp"),
        Process(pid=4, user="SYSTEM", ports=(445, 139)),  # not marked as SMB, so the SMB exploit finds nothing
        Process(pid=3404, user="NetworkService", ports=(80, 443), kind="web", file_inclusion=True),
    ),
    Image(
        name="velociraptor_server",
        os="linux",
        processes=(
            Process(pid=879, user="root", ports=(22,), kind="ssh"),
            Process(pid=656, user="systemd+", ports=(53, 53)),
            Process(pid=634, user="systemd+", ports=(68,), fixed_address=2904),
        ),
        accounts=_accounts("root", "ubuntu"),
        idle_pids=_pids(
            "1 389 407 409 560 790 802 803 807 824 825 827 832 844 847 852 853 863 867 875 884 1370 1432 2288"
        ),
    ),
    Image(
        name="kali_box",
        os="linux",
        processes=(
            Process(pid=718, user="root", ports=(22,), kind="ssh"),
            Process(pid=832, user="root", ports=(55553,)),
            Process(pid=516, user="root", ports=(68,)),
            Process(pid=435, user="root", ports=(68,)),
        ),
        accounts=_accounts("root", "www-data", "ec2-user"),
        idle_pids=(
            *range(1, 32),
            *_pids("33 34 52 53 54 63 109 110 111 112 113 114 123 173 197 199 200 248 278 294 301"),
            *_pids("660 662 665 686 690 692 703 714 715 1048"),
        ),
    ),
)

CATALOGUE = {image.name: image for image in _IMAGES}
