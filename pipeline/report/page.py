"""One self-contained HTML page for an evaluation."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from pitchmamba.pipeline.report import plots, tables
from pitchmamba.pipeline.report.html import write_page
from pitchmamba.pipeline.report.verdict import verdicts
from pitchmamba.pipeline.run.config import flatten
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.scoring.sheet import MODEL, UNCALIBRATED, Sheet, rows_of

_CALIBRATED = "type", "receiver", "result", "next_type", "score", "concede"


def write_report(path: Path, run: Run, result: dict[str, Any], sheet: Sheet) -> dict[str, Figure]:
    """Returns the page's plots."""
    figures = _figures(result, sheet)
    write_page(
        path,
        Path(__file__).with_name("report.html"),
        result=result,
        record=run.record,
        verdicts=verdicts(result),
        tables=[tables.task_table(result, task) for task in result["tasks"]],
        slices=tables.slice_table(result["slices"]),
        pictures={name: plots.data_url(figure) for name, figure in figures.items()},
        settings=flatten(run.config),
    )
    return figures


def _figures(result: dict[str, Any], sheet: Sheet) -> dict[str, Figure]:
    reliability = Figure((10.5, 6.6), layout="constrained")
    for task, ax in zip(_CALIBRATED, reliability.subplots(2, 3).flat, strict=True):
        names = {"calibrated": MODEL, "before": UNCALIBRATED}
        curves = {
            label: result["tasks"][task][name]["calibration"] for label, name in names.items()
        }
        plots.plot_reliability(curves, ax).set_title(result["titles"][task], fontsize=10)

    errors = Figure((10.5, 2.7), layout="constrained")
    titles = {"type": "Type NLL", "receiver": "Receiver NLL", "pass_end": "Pass end, metres"}
    for (task, title), ax in zip(titles.items(), errors.subplots(1, 3), strict=True):
        start, error = rows_of(sheet.errors[task,])
        plots.plot_error_map(start[:, 0], start[:, 1], error, ax).set_title(title, fontsize=10)

    confusion = Figure((8, 7), layout="constrained")
    chances, truth = rows_of(sheet.chances["type", MODEL])
    plots.plot_confusion(truth, chances, confusion.subplots())
    return {"reliability": reliability, "errors": errors, "confusion": confusion}
