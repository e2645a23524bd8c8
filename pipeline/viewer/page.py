"""The front end's files, joined, and the page that holds a whole match."""

import base64
from pathlib import Path

from pitchmamba.pipeline.inspection.match import MatchAnalysis
from pitchmamba.pipeline.report.html import filled, write_page
from pitchmamba.pipeline.viewer.content import match_content, packed
from pitchmamba.pipeline.viewer.questions import Oracle

_FRONT = Path(__file__).with_name("front")
_SCRIPTS = "elements", "words", "labels", "pitch", "timeline", "finder", "moment", "asking", "app"


def script(host: str) -> str:
    """The front end, started as this host starts it."""
    return "\n".join((_FRONT / f"{name}.js").read_text("utf-8") for name in (*_SCRIPTS, host))


def style() -> str:
    return (_FRONT / "viewer.css").read_text("utf-8")


def app_page() -> str:
    return filled(
        _FRONT / "page.html", title="pitchmamba", script=script("page"), style=style(), match=""
    )


def write_viewer(path: Path, analysis: MatchAnalysis) -> None:
    """With the answers that need the model, for the key moments."""
    content, oracle = match_content(analysis), Oracle(analysis)
    content["answers"] = {
        f"{ask} {row}": oracle.answer({"ask": ask, "row": row})
        for row in content["key"]
        for ask in ("why", "surface")
    }
    match = base64.b64encode(packed(content)).decode()
    write_page(
        path,
        _FRONT / "page.html",
        title=analysis.match.info.title,
        script=script("page"),
        style=style(),
        match=match,
    )
