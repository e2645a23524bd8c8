"""Self-contained HTML pages."""

from pathlib import Path
from typing import Any

import jinja2

from pitchmamba.data.files import atomically


def write_page(path: Path, template: Path, **values: Any) -> None:
    """Fill in a template. Whatever comes from the data is escaped, so it stays text."""
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    page = environment.from_string(template.read_text(encoding="utf-8")).render(values)
    with atomically(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
