"""The HTML templates beside this file. They escape every text."""

from functools import cache
from typing import Any

import jinja2


def render(name: str, **values: Any) -> str:
    return _environment().get_template(f"{name}.html.jinja").render(values)


@cache
def _environment() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
