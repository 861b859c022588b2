"""Runs the examples of the README and of each page, in a folder that holds a copy of ``examples/``.

A block with ``title="name"`` is written to that file. Then, in the page's order, ``bash`` blocks run one by one and
``python`` blocks run as one script. Other blocks are only shown.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
RUNNER = """
import gc, subprocess, sys
gc.set_threshold(50_000)  # as in conftest.py
for number, (language, code) in enumerate(BLOCKS, start=1):
    if language == "bash":
        subprocess.run(["bash", "-e", "-c", code], check=True)
    else:
        exec(compile(code, f"block {number}", "exec"))
"""


def runnable(page):
    return [
        (kind, code)
        for kind, title, code in BLOCK.findall(page.read_text())
        if kind in ("python", "bash") and not title
    ]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if runnable(page)], ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for _, title, content in BLOCK.findall(page.read_text()):
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(content)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    script = f"BLOCKS = {runnable(page)!r}\n{RUNNER}"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []
