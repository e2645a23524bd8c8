"""A match's analysis, with the pages that show it."""

import os
from pathlib import Path
from typing import Any

from pitchmamba.data.outputs import check_output
from pitchmamba.pipeline.inspection.match import MatchAnalysis
from pitchmamba.pipeline.report.viewer import write_viewer
from pitchmamba.pipeline.run.run import RunLike, load_run


def inspect(run: RunLike, data: Any, match: object = None) -> "Inspection":
    """Open the match with this id or title; by default the last one in ``data``."""
    run = load_run(run)
    dataset = run.data_or(data)
    return Inspection(run, dataset[-1] if match is None else dataset.match(match))


class Inspection(MatchAnalysis):
    def write_html(self, path: str | os.PathLike[str]) -> None:
        """Write the whole match as one self-contained page."""
        check_output(Path(path))
        write_viewer(Path(path), self.reading, self.actions, self.possessions())
