"""Self-contained HTML pages."""

from pathlib import Path
from typing import Any

import jinja2

from pitchmamba.data.files import atomically


def filled(template: Path, **values: Any) -> str:
    """Whatever comes from the data is escaped, so it stays text."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.from_string(template.read_text(encoding="utf-8")).render(values)


def write_page(path: Path, template: Path, **values: Any) -> None:
    with atomically(path) as scratch:
        scratch.write_text(filled(template, **values), encoding="utf-8")
