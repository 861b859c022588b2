"""The files around the trial compiler: requests, parts and plans."""

from aces_gym.study.planning.plan_file import check_plan_file, compile_shard, merge_to_file, write_plan_file
from aces_gym.study.planning.request_file import dump_request, load_request, validated_family

__all__ = [
    "check_plan_file",
    "compile_shard",
    "dump_request",
    "load_request",
    "merge_to_file",
    "validated_family",
    "write_plan_file",
]
