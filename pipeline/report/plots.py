"""The report's plots. Each takes its axes and returns them."""

import base64
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pitchmamba.data import spadl
from pitchmamba.pipeline.features.records import Array
from pitchmamba.pipeline.inspection.canvas import BLUE, GREY, ORANGE, pitch, png


def plot_reliability(curves: dict[str, dict[str, Any]], ax: Axes) -> Axes:
    """Forecast against frequency. The first curve stands out."""
    top = max([0.01, *(max(c["chance"] + c["frequency"]) for c in curves.values() if c)])
    ax.plot([0, top], [0, top], color=GREY, linewidth=0.8)
    for (label, curve), color in zip(curves.items(), (BLUE, ORANGE), strict=False):
        if curve:
            style: dict[str, Any] = (
                {"zorder": 3, "marker": "o", "markersize": 3}
                if color == BLUE
                else {"linestyle": "--"}
            )
            ax.plot(
                curve["chance"],
                curve["frequency"],
                color=color,
                label=f"{label} (ECE {curve['ece']:.3f})",
                **style,
            )
    ax.set(xlabel="Forecast", ylabel="Observed")
    if any(curves.values()):
        ax.legend(frameon=False, fontsize=8, loc="upper left")
    return ax


def plot_error_map(x: Array, y: Array, error: Array, ax: Axes) -> Axes:
    """The mean error by where the action starts, with play from left to right."""
    field, known = pitch(), ~np.isnan(error)
    field.draw(ax)
    if known.any():
        means = field.bin_statistic(x[known], y[known], error[known], statistic="mean", bins=(9, 6))
        ax.figure.colorbar(field.heatmap(means, ax=ax, cmap="YlOrRd"), ax=ax, shrink=0.7)
    return ax


def plot_confusion(truth: Array, chances: Array, ax: Axes) -> Axes:
    """For each true type, the share of each likeliest type."""
    counts = np.zeros((len(spadl.TYPES),) * 2)
    np.add.at(counts, (truth, chances.argmax(1)), 1)
    used = np.flatnonzero(counts.sum(1))
    shares = (counts[used] / counts[used].sum(1, keepdims=True))[:, used]
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    for row, column in np.argwhere(shares >= 0.05):
        color = "white" if shares[row, column] > 0.6 else "black"
        ax.text(
            column,
            row,
            f"{100 * shares[row, column]:.0f}",
            ha="center",
            va="center",
            fontsize=7,
            color=color,
        )
    ax.set_xticks(range(len(used)), [spadl.TYPES[i] for i in used], rotation=90, fontsize=8)
    ax.set_yticks(
        range(len(used)), [f"{spadl.TYPES[i]} ({counts[i].sum():,.0f})" for i in used], fontsize=8
    )
    ax.set(xlabel="Likeliest type (%)", ylabel="What happened")
    return ax


def data_url(figure: Figure) -> str:
    return f"data:image/png;base64,{base64.b64encode(png(figure)).decode()}"
