"""One self-contained HTML page for an evaluation."""

from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from pitchmamba.pipeline.config import flatten
from pitchmamba.pipeline.evaluation.scoring import CLASS_TASKS, MAIN, MODEL, UNCALIBRATED, Sheet
from pitchmamba.pipeline.report import plots, tables
from pitchmamba.pipeline.report.html import write_page
from pitchmamba.pipeline.run import Run


def write_report(path: Path, run: Run, result: dict[str, Any], sheet: Sheet) -> dict[str, Figure]:
    """Returns the page's plots."""
    figures = _figures(result, sheet)
    write_page(
        path,
        Path(__file__).with_name("report.html"),
        result=result,
        record=run.record,
        verdicts=tables.verdicts(result),
        tables=[
            tables.task_table(task, result["tasks"][task])
            for task in tables.TITLES
            if task in result["tasks"]
        ],
        slices=tables.slice_table(result["slices"]),
        pictures={name: plots.data_url(figure) for name, figure in figures.items()},
        settings=flatten(run.config),
    )
    return figures


def _figures(result: dict[str, Any], sheet: Sheet) -> dict[str, Figure]:
    reliability = Figure((10.5, 6.6), layout="constrained")
    for task, ax in zip(CLASS_TASKS, reliability.subplots(2, 3).flat, strict=True):
        names = {"calibrated": MODEL, "before": UNCALIBRATED}
        curves = {
            label: result["tasks"][task][name]["calibration"] for label, name in names.items()
        }
        plots.plot_reliability(curves, ax).set_title(tables.TITLES[task], fontsize=10)

    errors = Figure((10.5, 2.7), layout="constrained")
    titles = {"type": "Type NLL", "receiver": "Receiver NLL", "pass_end": "Pass end, metres"}
    for (task, title), ax in zip(titles.items(), errors.subplots(1, 3), strict=True):
        x, y = (sheet.rows[axis].to_numpy() for axis in "xy")
        plots.plot_error_map(x, y, sheet.scores[MODEL][task][MAIN[task]], ax).set_title(
            title, fontsize=10
        )

    confusion = Figure((8, 7), layout="constrained")
    plots.plot_confusion(
        sheet.truth_of_chances("type"), sheet.chances[MODEL]["type"], confusion.subplots()
    )
    return {"reliability": reliability, "errors": errors, "confusion": confusion}
