"""An evaluation's figures as tables of text, for the terminal and the page alike."""

from typing import Any, NamedTuple

from pitchmamba.pipeline.report.verdict import LEAST_ROWS, verdicts
from pitchmamba.pipeline.scoring.tasks import HEADLINE

_COLUMNS = {
    "nll": ("NLL", "{:.4f}"),
    "top1": ("Accuracy", "{:.3f}"),
    "top3": ("Top 3", "{:.3f}"),
    "brier": ("Brier", "{:.4f}"),
    "ece": ("ECE", "{:.4f}"),
    "classwise_ece": ("Class-wise ECE", "{:.4f}"),
    "auc": ("ROC AUC", "{:.3f}"),
    "distance_m": ("Metres", "{:.2f}"),
    "distance_if_moved_m": ("Metres, where it moved", "{:.2f}"),
    "squared_error": ("Squared error", "{:.4f}"),
    "cell_nll": ("Cell NLL", "{:.3f}"),
    "energy_m": ("Energy score", "{:.2f}"),
    "crps_s": ("CRPS (s)", "{:.2f}"),
    "error_s": ("Seconds", "{:.2f}"),
    "cover_50": ("In 50%", "{:.1%}"),
    "cover_80": ("In 80%", "{:.1%}"),
    "cover_90": ("In 90%", "{:.1%}"),
    "conformal_90": ("In conformal 90%", "{:.1%}"),
}
_BRIEF = ("nll", "top1", "top3", "ece", "auc", "distance_m", "squared_error", "conformal_90")


class Cell(NamedTuple):
    text: str
    interval: str = ""


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[Cell]]

    def __str__(self) -> str:
        lines = [[self.title, *self.header[1:]]]
        lines += [[f"  {row[0].text}", *(cell.text for cell in row[1:])] for row in self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        return "\n".join(
            "  ".join([first.ljust(max(56, widths[0])), *map(str.rjust, rest, widths[1:])]).rstrip()
            for first, *rest in lines
        )


def cell(value: Any, style: str) -> Cell:
    """A number, or an estimate with its interval."""
    estimate = value if isinstance(value, dict) else {"mean": value, "low": None}
    if estimate["mean"] is None:
        return Cell("")
    ends = (
        ""
        if estimate["low"] is None
        else " to ".join(style.format(estimate[e]) for e in ("low", "high"))
    )
    return Cell(style.format(estimate["mean"]), ends)


def task_table(result: dict[str, Any], task: str, brief: bool = False) -> Table:
    forecasters = result["tasks"][task]
    figures = {name: f | f.get("calibration", {}) for name, f in forecasters.items()}
    keys = [key for key in _COLUMNS if key in figures["model"] and (key in _BRIEF or not brief)]
    header = ["", *(_COLUMNS[key][0] for key in keys)]
    rows = [
        [Cell(name), *(cell(f.get(key), _COLUMNS[key][1]) for key in keys)]
        for name, f in figures.items()
    ]
    if len(rows) > 1 and not brief:
        header.append(f"Model's gain, {header[1]}")
        for row, values in zip(rows, figures.values(), strict=True):
            row.append(cell(values.get("model_gain"), _COLUMNS[keys[0]][1].replace(":", ":+")))
    return Table(
        f"{result['titles'][task]} ({figures['model'][keys[0]]['rows']:,} rows)", header, rows
    )


def slice_table(slices: dict[str, Any]) -> Table:
    styles = {"type": "{:.3f}", "receiver": "{:.3f}", "pass_end": "{:.2f}", "next_type": "{:.3f}"}
    rows = [
        [Cell(f"{group.capitalize()}: {value}"), Cell(f"{figures['type']['rows']:,}")]
        + [
            cell(figures[task] if figures[task]["rows"] >= LEAST_ROWS else None, style)
            for task, style in styles.items()
        ]
        for group, values in slices.items()
        for value, figures in values.items()
    ]
    return Table(
        "Slices", ["", "Actions", "Type NLL", "Receiver NLL", "Pass end (m)", "Next type NLL"], rows
    )


def summary(result: dict[str, Any]) -> str:
    """What the command line prints."""
    data = result["data"]
    lines = [f"{len(data['matches'])} held-out matches, {data['actions']:,} actions."]
    if data["simulated"]:
        lines.append("SIMULATED DATA: these figures say nothing about real football.")
    tasks = [
        task for task in result["tasks"] if task.startswith((*HEADLINE, "xg", "xpass", "target_"))
    ]
    lines += [f"\n{task_table(result, task, brief=True)}" for task in tasks]
    return "\n".join([*lines, "", *(s for part in verdicts(result).values() for _, s in part)])
