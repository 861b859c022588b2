from functools import cache

import pytest
from raes_contracts import evidence_output_validation

_remembered = cache(evidence_output_validation.resolve_evidence_output_contract)


@pytest.fixture(autouse=True)
def check_each_bundled_schema_once(monkeypatch):
    """raes checks one of its own schemas afresh for each capture offer or requirement: half of these tests' time."""
    monkeypatch.setattr(evidence_output_validation, "resolve_evidence_output_contract", _remembered)
