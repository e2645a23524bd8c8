"""The viewer in a notebook, with the model behind it."""

import base64
from typing import Any

import anywidget
import orjson
import traitlets

from pitchmamba.pipeline.inspection.match import MatchAnalysis
from pitchmamba.pipeline.viewer.content import match_content, packed
from pitchmamba.pipeline.viewer.page import script, style
from pitchmamba.pipeline.viewer.questions import Oracle


class Viewer(anywidget.AnyWidget):
    """``action`` is the ``action_id`` on show. Read it, or set it."""

    _esm, _css = script("widget"), style()
    _match = traitlets.Unicode().tag(sync=True)
    action = traitlets.Int(None, allow_none=True).tag(sync=True)

    def __init__(self, analysis: MatchAnalysis, action: int | None = None):
        super().__init__(
            _match=base64.b64encode(packed(match_content(analysis))).decode(), action=action
        )
        self.oracle = Oracle(analysis)
        self.on_msg(self._answer)

    def _answer(self, widget: Any, message: dict[str, Any], buffers: Any) -> None:
        answer = orjson.dumps(
            self.oracle.answer(message["question"]), option=orjson.OPT_SERIALIZE_NUMPY
        )
        self.send({"id": message["id"], "answer": answer.decode()})
