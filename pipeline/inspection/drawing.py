"""Situations and rollouts on the pitch. Each plot takes its axes and returns them."""

import io
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from pitchmamba.data import PitchMambaError, spadl
from pitchmamba.data.files import atomically
from pitchmamba.data.spadl import turned
from pitchmamba.pipeline.inference.places import CELL_M
from pitchmamba.pipeline.inspection.canvas import BLUE, GREY, INK, ORANGE, RED, pitch, png
from pitchmamba.pipeline.inspection.rollouts import shot_chance
from pitchmamba.pipeline.inspection.situation import KINDS, Situation

_EXTENT = (0, spadl.LENGTH_M, 0, spadl.WIDTH_M)
_COLOURS = dict(zip(KINDS, (INK, BLUE, RED), strict=False))
_PLAIN: dict[str, Any] = {"parse_math": False}  # names stay text, even with dollar signs
_MOST_PANELS = 24


def plot_situation(situation: Situation, ax: Axes) -> Axes:
    """Observed players are solid and estimated ones hollow. Team-mates grow with their chance."""
    pitch().draw(ax)
    ax.imshow(
        np.sqrt(situation.grid.T),
        extent=_EXTENT,
        origin="lower",
        cmap="Oranges",
        alpha=0.7,
        vmin=0,
        zorder=1,
        interpolation="bilinear",
    )
    x, y = (
        (np.arange(-1, size + 1) + 0.5) * cell
        for size, cell in zip(situation.grid.shape, CELL_M, strict=True)
    )
    ax.contour(
        x, y, np.pad(situation.region, 1).T, [0.5], colors=ORANGE, linewidths=1, linestyles="dashed"
    )
    places = situation.players.select("x", "y").to_numpy()
    ax.add_collection(
        LineCollection(
            list(places[situation.edges]), colors=GREY, linewidths=0.4, alpha=0.4, zorder=2
        )
    )
    people = situation.players.filter(pl.col("kind").is_in(KINDS[:3]))
    colours = [_COLOURS[kind] for kind in people["kind"]]
    faces = [
        colour if seen else "white"
        for colour, seen in zip(colours, people["observed"], strict=True)
    ]
    ax.scatter(
        people["x"],
        people["y"],
        45 + 600 * people["p_pass"].fill_null(0).to_numpy(),
        faces,
        edgecolors=colours,
        linewidths=1.4,
        zorder=4,
    )
    labelled: list[tuple[float, float]] = []
    for row in people.filter(pl.col("kind") != KINDS[2]).iter_rows(named=True):
        label = (row["name"] if row["player_id"] else "") + (
            f" {row['p_pass']:.0%}" if (row["p_pass"] or 0) >= 0.03 else ""
        )
        # Players who have not acted yet share their role's place, so their labels are stacked.
        line = sum(abs(x - row["x"]) < 9 and abs(y - row["y"]) < 1.5 for x, y in labelled)
        labelled.append((row["x"], row["y"]))
        ax.annotate(
            label,
            (row["x"], row["y"]),
            (0, 6 + 10 * (row["p_pass"] or 0) ** 0.5 + 9 * line),
            textcoords="offset points",
            ha="center",
            fontsize=7.5,
            zorder=6,
            **_PLAIN,
        )
    done = situation.happened
    if done["end_x"] is not None:
        ax.annotate(
            "",
            (done["end_x"], done["end_y"]),
            (done["start_x"], done["start_y"]),
            arrowprops={"arrowstyle": "-|>", "color": INK, "linewidth": 1.5},
            zorder=5,
        )
    outcome = (
        f"{done['type_name']}{f' to {name}' if (name := done['receiver']) else ''}, "
        f"{done['result_name']}"
    )
    ax.set_title(f"{situation.title}\nWhat happened: {outcome}", fontsize=10, loc="left", **_PLAIN)
    ax.set(xlim=(-4, spadl.LENGTH_M + 4), ylim=(-3, spadl.WIDTH_M + 4))
    return ax


def plot_types(situation: Situation, ax: Axes) -> Axes:
    """The likeliest types, with the one that happened in blue."""
    true = situation.happened["type_name"]
    names = list(dict.fromkeys([*list(situation.types)[:5], true]))
    bars = ax.barh(
        range(len(names)),
        [situation.types[name] for name in names],
        0.3,
        color=[BLUE if name == true else GREY for name in names],
    )
    for bar, name in zip(bars, names, strict=True):
        ax.text(0, bar.get_y() - 0.08, f"{name} {situation.types[name]:.0%}", fontsize=9)
    ax.text(
        0,
        7,
        f"Within ten actions\nscore {situation.p_score:.1%}\nconcede {situation.p_concede:.1%}",
        fontsize=9,
    )
    ax.set(xlim=(0, 1), ylim=(8, -1))
    ax.set_axis_off()
    return ax


def plot_rollouts(rollouts: pl.DataFrame, ax: Axes) -> Axes:
    """Where the ball is after the last sampled action, and a few of its paths."""
    ours = pl.col("team_id") == pl.col("team_id").first().over("rollout")
    table = rollouts.with_columns(turned(~ours, *spadl.PLACES))
    field, last = pitch(), table.group_by("rollout").last()
    field.draw(ax)
    field.heatmap(
        field.bin_statistic(last["end_x"].to_numpy(), last["end_y"].to_numpy(), bins=(15, 10)),
        ax=ax,
        cmap="Oranges",
        alpha=0.8,
    )
    paths = [
        part.select(spadl.PLACES).to_numpy().reshape(-1, 2)
        for part in table.filter(pl.col("rollout") < 8).partition_by("rollout")
    ]
    ax.add_collection(LineCollection(paths, colors=BLUE, linewidths=0.8, alpha=0.6, zorder=3))
    ax.scatter(*paths[0][0], color=INK, zorder=4)
    ax.set_title(
        f"{last.height:,} continuations: a shot in {shot_chance(rollouts):.0%}",
        fontsize=10,
        loc="left",
    )
    return ax


def figure_of(*situations: Situation, columns: int = 2) -> Figure:
    """Situations side by side, each with its chances of types."""
    columns = min(columns, len(situations))
    rows = -(-len(situations) // columns)
    figure = Figure((8.6 * columns, 5.2 * rows), dpi=90)
    FigureCanvasAgg(figure)
    for number, situation in enumerate(situations):
        left, bottom = number % columns / columns, 1 - (number // columns + 1) / rows
        plot_situation(
            situation, figure.add_axes((left + 0.01 / columns, bottom, 0.8 / columns, 0.9 / rows))
        )
        plot_types(
            situation,
            figure.add_axes(
                (left + 0.82 / columns, bottom + 0.05 / rows, 0.17 / columns, 0.8 / rows)
            ),
        )
    return figure


def export(situations: Sequence[Situation], path: Path) -> None:
    """A GIF with one action a second, or a PNG sheet of the last actions."""
    from PIL import Image

    if path.suffix.lower() not in (".png", ".gif"):
        raise PitchMambaError(f"{path}: expected a name that ends in .png or .gif.")
    with atomically(path) as scratch:
        if path.suffix.lower() == ".png":
            figure_of(*situations[-_MOST_PANELS:], columns=3).savefig(scratch)
            return
        frames = [Image.open(io.BytesIO(png(figure_of(situation)))) for situation in situations]
        frames[0].save(scratch, save_all=True, append_images=frames[1:], duration=1000, loop=0)
