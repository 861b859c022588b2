"""Our own studies have an imported SDL module and participant bindings, which the compiler's random requests lack."""

import pytest
import rfc8785
from raes_processor.trial_compiler import compile_admitted_trial_plan

from aces_compiler import compile_plan
from aces_gym.study import experiment_request


@pytest.mark.slow
def test_a_studys_plan_has_the_reference_compilers_bytes(tmp_path):
    file = tmp_path / "study.yaml"
    file.write_text("name: x\nseed: 1\nepisodes: 2\nblock: 1\nagent: [sleep, random]\nred: [b_line, meander]\n")
    request = experiment_request(file)
    reference = compile_admitted_trial_plan(request).plan
    assert len(reference.entries) == 8
    assert b"".join(compile_plan(request).plan.chunks()) == rfc8785.dumps(reference.model_dump(mode="json"))
