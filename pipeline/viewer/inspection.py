"""A match's analysis, with the pages that show it."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from pitchmamba.data import Dataset, PitchMambaError
from pitchmamba.data.outputs import check_output
from pitchmamba.pipeline.inference.trust import trusted
from pitchmamba.pipeline.inspection.match import MatchAnalysis
from pitchmamba.pipeline.run.run import RunLike, load_run
from pitchmamba.pipeline.viewer.page import write_viewer


def inspect(run: RunLike, data: Any, match: object = None) -> "Inspection":
    """Open the match with this id or title; by default the last one in ``data``."""
    run = load_run(run)
    dataset = run.data_or(data)
    chosen = dataset[-1] if match is None else dataset.match(match)
    return Inspection(run, trusted(run, Dataset.of(chosen))[0])


class Inspection(MatchAnalysis):
    def write_html(self, path: str | os.PathLike[str]) -> None:
        """Write the whole match as one self-contained page."""
        check_output(Path(path))
        write_viewer(Path(path), self)

    def widget(self, action: int | None = None) -> Any:
        """The viewer for a notebook, at this action or at the first key moment."""
        if not find_spec("anywidget"):
            raise PitchMambaError("The widget needs anywidget: pip install anywidget")
        from pitchmamba.pipeline.viewer.widget import Viewer

        return Viewer(self, None if action is None else self.at(action).happened["action_id"])
