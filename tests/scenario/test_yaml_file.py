import datetime

import pytest

from aces_gym import InputError
from aces_gym.files.yaml_file import YamlFile


@pytest.mark.parametrize(
    ("typed", "as_1_1", "as_1_2"),
    [
        ("010", 8, 10),
        ("-0o10", "-0o10", -8),
        ("0x1F", 31, 31),
        ("1e-3", "1e-3", 0.001),
        ("1:30", 90, "1:30"),
        ("off", False, "off"),
        ("TRUE", True, True),
        ("_1", "_1", "_1"),
        ("'010'", "010", "010"),
        ("2020-01-02", datetime.date(2020, 1, 2), datetime.date(2020, 1, 2)),
        ("{<<: {b: no}}", {"b": False}, {"b": "no"}),
    ],
)
def test_each_version_of_yaml_keeps_its_own_meaning(typed, as_1_1, as_1_2):
    file = YamlFile("file", f"a: {typed}".encode())
    assert repr((file.data["a"], file.data_1_2["a"])) == repr((as_1_1, as_1_2))


def test_a_file_that_declares_yaml_1_1_is_not_read_as_1_2():
    file = YamlFile("file", b"%YAML 1.1\n---\na: no")
    with pytest.raises(InputError, match=r"remove the line '%YAML 1\.1'"):
        _ = file.data_1_2
