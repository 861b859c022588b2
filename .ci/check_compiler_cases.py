"""Compile every reference case and compare with what the reference compiler gave. Exits 1 on a difference.

python .ci/check_compiler_cases.py [FOLDER]
"""

import hashlib
import io
import json
import sys
from pathlib import Path

from aces_compiler import compile_plan, verify_plan
from aces_gym.study.planning import load_request

DEFAULT_FOLDER = Path(__file__).resolve().parents[2] / "shared" / "compiler" / "cases"


def outcome(request_file: Path) -> dict[str, object]:
    result = compile_plan(load_request(request_file))
    if result.plan is None:
        return {"diagnostics": [{"code": found.code, "address": found.address} for found in result.diagnostics]}
    data = b"".join(result.plan.chunks())
    summary = verify_plan(io.BytesIO(data), result.plan)
    return {
        "sha256": hashlib.sha256(data).hexdigest(),
        "bytes": result.plan.size,
        "entries": summary.trial_count,
        "plan_id": summary.plan_id,
        "plan_digest": summary.plan_digest,
    }


def main(folder: Path) -> int:
    expected = json.loads((folder / "expected.json").read_bytes())
    matches = 0
    for name, wanted in expected.items():
        if (found := outcome(folder / f"{name}.request.json")) == wanted:
            matches += 1
        else:
            print(f"{name} differs\n  reference: {wanted}\n  ours:      {found}")
    print(f"{matches} of {len(expected)} cases match the reference compiler")
    return 0 if expected and matches == len(expected) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]) if sys.argv[1:] else DEFAULT_FOLDER))
