"""Fills in HTML templates. They escape every text, and may import the macros beside this file."""

from functools import cache
from pathlib import Path
from typing import Any

import jinja2


def render(template: Path, **values: Any) -> str:
    return _environment(template.parent).get_template(template.name).render(values)


@cache
def _environment(folder: Path) -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def notebook(**values: Any) -> str:
    return render(Path(__file__).with_name("notebook.html.jinja"), **values)
