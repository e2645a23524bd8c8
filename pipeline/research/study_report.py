"""A study's tables and plots."""

import re
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from pitchmamba.data.files import atomically
from pitchmamba.pipeline.inspection.canvas import BLUE, GREY
from pitchmamba.pipeline.scoring.metrics import estimate

_FIGURES = {
    "type": ("Type NLL", 4),
    "receiver": ("Receiver NLL", 4),
    "pass_end": ("Pass end (m)", 2),
    "next_type": ("Next type NLL", 4),
}
Result = dict[str, Any]


def write_results(out: Path, results: list[Result]) -> None:
    lines = [
        "# Study results",
        "",
        "Validation matches only. Brackets hold the difference from the section's first variant "
        "at the same",
        "size, with its paired 95% interval over matches; seeds are averaged first. Lower is "
        "better. **Bold**",
        "marks an interval that excludes zero, which with one seed may still be the luck of "
        "that seed.",
        "With several seeds, ± is the standard deviation between them.",
    ]
    for title, group in groupby(results, lambda result: result["section"]):
        rows, picture = _rows(list(group)), re.sub(r"\W+", "-", title.lower()).strip("-") + ".png"
        header = [
            "Variant",
            "Matches",
            "Seeds",
            *(name for name, _ in _FIGURES.values()),
            "ECE type; receiver",
            "Weights",
            "Actions/s",
        ]
        lines += [
            "",
            f"## {title}{' (simulated data)' * rows[0]['simulated']}",
            "",
            _line(header),
            _line(["---"] * len(header)),
        ]
        lines += [_line(_cells(row)) for row in rows] + [
            "",
            f"![Differences from the reference]({picture})",
        ]
        _plot(rows).savefig(out / picture, dpi=90)
    with atomically(out / "results.md") as scratch:
        scratch.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _rows(results: list[Result]) -> list[Result]:
    """One for each variant and size, with its seeds averaged and set against the reference."""
    seeds: dict[tuple[int, str], list[Result]] = {}
    for result in results:
        seeds.setdefault((result["training_matches"], result["variant"]), []).append(result)
    rows = []
    for (size, _), runs in seeds.items():
        reference, row = seeds[size, results[0]["variant"]], runs[0] | {"seeds": len(runs)}
        row["actions_per_s"] = np.median([run["actions_per_s"] for run in runs])
        row["ece"] = [
            np.mean([run["ece"][task] for run in runs])
            for task, error in runs[0]["ece"].items()
            if error is not None
        ]
        for task in _FIGURES:
            totals = np.sum([run["by_match"][task] for run in runs], 2)
            means = totals[:, 0] / np.maximum(1, totals[:, 1])
            (sums, counts), (theirs, their_counts) = (
                np.mean([r["by_match"][task] for r in each], 0) for each in (runs, reference)
            )
            # Without positions a variant has other candidates, so its receiver figure is another task.
            paired = runs is not reference and np.array_equal(counts, their_counts)
            row[task] = (
                estimate(sums, counts),
                estimate(sums - theirs, counts) if paired else None,
                means.std(ddof=1) if len(runs) > 1 else None,
            )
        rows.append(row)
    return rows


def _cells(row: Result) -> list[str]:
    cells = [row["variant"], str(row["training_matches"]), str(row["seeds"])]
    for task, (_, digits) in _FIGURES.items():
        own, change, spread = row[task]
        text = "" if own["mean"] is None else f"{own['mean']:.{digits}f}"
        if text and spread is not None:
            text += f" ± {spread:.{digits}f}"
        if change and change["low"] is not None:
            mean, low, high = (f"{change[key]:+.{digits}f}" for key in ("mean", "low", "high"))
            bold = "**" * (change["low"] > 0 or change["high"] < 0)
            text += f" ({bold}{mean}{bold}; {low} to {high})"
        cells.append(text)
    errors = "; ".join(f"{value:.3f}" for value in row["ece"])
    return [*cells, errors, f"{row['weights']:,}", f"{row['actions_per_s']:,.0f}"]


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cell.replace('|', '/') for cell in cells)} |"


def _plot(rows: list[Result]) -> Figure:
    figure = Figure((11, 1.2 + 0.25 * len(rows)), layout="constrained")
    sizes = len({row["training_matches"] for row in rows}) > 1
    for ax, (task, (title, _)) in zip(
        figure.subplots(1, len(_FIGURES), sharey=True), _FIGURES.items(), strict=True
    ):
        ax.axvline(0, color=GREY, linewidth=0.8)
        for place, row in enumerate(rows):
            if (change := row[task][1]) and change["low"] is not None:
                ax.plot(
                    [change["low"], change["mean"], change["high"]],
                    [-place] * 3,
                    color=BLUE,
                    marker="o",
                    markevery=[1],
                    markersize=4,
                )
        labels = [row["variant"] + f", {row['training_matches']} matches" * sizes for row in rows]
        ax.set_yticks(-np.arange(len(rows)), labels, fontsize=8)
        ax.set_title(title, fontsize=10)
        ax.tick_params(axis="x", labelsize=7)
    return figure
