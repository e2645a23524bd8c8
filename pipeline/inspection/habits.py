"""The habits that an opposition report looks for, each as moments with a chance and an outcome."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pitchmamba.data import spadl
from pitchmamba.models.inputs import CANDIDATE
from pitchmamba.pipeline.features.records import LENGTH, NOBODY, OPPONENT, WIDTH, Array, points
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.places import CELL_M, COLUMNS, ROWS, cell_of
from pitchmamba.pipeline.inspection.ledger import Ledger
from pitchmamba.pipeline.inspection.reading import Reading

SECTIONS = KEEPER, OPEN_PLAY, PASSING, PRESSURE, SET_PIECES = (
    "Build-up from the keeper",
    "In open play",
    "Passing links",
    "Under pressure",
    "Set pieces",
)
LINKS = "link"
LONG_M, FORWARD_M, PRESSED_M = 32.0, 5.0, 3.0
_CENTRES = (np.indices((COLUMNS, ROWS)).reshape(2, -1).T + 0.5) * CELL_M


class Habit(NamedTuple):
    section: str
    #: Of which moments, and what then happens.
    moments: str
    outcome: str

    def sentence(self, row: dict[str, Any]) -> str:
        moments, outcome = (words.format(**row) for words in self[1:])
        return (
            f"{row['observed']:.0%} of {moments} {outcome} ({row['times']} of {row['moments']}), "
            f"where an average team's would be {row['expected']:.0%}."
        )


HABITS = {
    "keeper long": Habit(KEEPER, "the keeper's passes in open play", "go long"),
    "keeper left": Habit(KEEPER, "the keeper's passes in open play", "go to his left"),
    "goal kick long": Habit(KEEPER, "goal kicks", "go long"),
    "own third long": Habit(KEEPER, "outfield passes from their own third", "go long"),
    "forward": Habit(OPEN_PLAY, "passes from the middle third", "go forward"),
    "left": Habit(OPEN_PLAY, "passes from the centre of the pitch", "go to their left"),
    "crosses": Habit(OPEN_PLAY, "actions out wide in the last third", "are crosses"),
    "long shots": Habit(OPEN_PLAY, "actions 18 to 32 m from goal", "are shots"),
    "runs": Habit(OPEN_PLAY, "actions in the other half", "are runs with the ball"),
    LINKS: Habit(PASSING, "{player}'s completed passes", "go to {partner}"),
    "pressed long": Habit(PRESSURE, "passes under pressure", "go long"),
    "pressed forward": Habit(PRESSURE, "passes under pressure", "go forward"),
    "pressed lost": Habit(PRESSURE, "passes under pressure", "are lost"),
    "short corner": Habit(SET_PIECES, "corners", "are played short"),
    "near post": Habit(SET_PIECES, "crossed corners", "land on the near side of the goal"),
    "long throw": Habit(SET_PIECES, "throw-ins in the last third", "travel over 20 m"),
    "short free kick": Habit(SET_PIECES, "free kicks in the other half", "are played short"),
}


def trials(reading: Reading, ledger: Ledger) -> pl.DataFrame:
    """One row for each habit and each action that puts it to the test."""
    nobody = pl.lit(None, pl.String)
    parts = [
        pl.DataFrame(
            {"row": np.flatnonzero(rows), "happened": happened[rows], "chance": chance[rows]}
        ).with_columns(habit=pl.lit(name), player=nobody, partner=nobody)
        for name, rows, happened, chance in _measured(reading, ledger)
    ]
    table = pl.concat([*parts, _links(reading, ledger)], how="vertical_relaxed")
    return table.with_columns(
        pl.col("row").cast(pl.UInt32), pl.col("chance").cast(pl.Float64).clip(1e-4, 1 - 1e-4)
    )


def _measured(reading: Reading, ledger: Ledger) -> Iterator[tuple[str, Array, Array, Array]]:
    first, graphs, labels = reading.answers[0], reading.batch.graphs, reading.batch.labels
    start, types, kind = points(graphs.spots[:, 0]), array(first.type), labels["type"]
    (x, y), ended = start.T, np.isfinite(labels["end"][:, 0])
    each, cell = np.arange(len(start)), cell_of(np.nan_to_num(labels["end"]))
    dx, dy = _CENTRES[:, 0] - x[:, None], _CENTRES[:, 1] - y[:, None]
    length, grids = np.hypot(dx, dy), {}

    def of(*names: str) -> Array:
        return np.isin(kind, spadl.type_ids(*names))

    def lands(rows: Array, cells: Array, of: str = "pass_end") -> tuple[Array, Array, Array]:
        if of not in grids:
            grids[of] = getattr(first, of).grid().reshape(len(start), -1)
        return rows & ended, cells[each, cell], (grids[of] * cells).sum(1)

    def chooses(
        rows: Array, names: tuple[str, ...], among: tuple[str, ...]
    ) -> tuple[Array, Array, Array]:
        chance, whole = (types[:, spadl.type_ids(*group)].sum(1) for group in (names, among))
        return rows & of(*among), of(*names), chance / (whole + 1e-9)

    passes, wide = labels["open_pass"], np.abs(y - WIDTH / 2) > 18
    keeper = graphs.events["role"].argmax(1) == spadl.GOALKEEPER
    on_the_ball = "pass", "cross", "shot", "dribble", "take_on"
    to_goal = np.hypot(LENGTH - x, y - WIDTH / 2)
    yield "keeper long", *lands(passes & keeper, length > LONG_M)
    yield "keeper left", *lands(passes & keeper, dy > 0)
    yield "goal kick long", *lands(of("goalkick"), length > LONG_M, "end")
    yield "own third long", *lands(passes & ~keeper & (x < LENGTH / 3), length > LONG_M)
    yield "forward", *lands(passes & (np.abs(x - LENGTH / 2) < LENGTH / 6), dx > FORWARD_M)
    yield "left", *lands(passes & ~keeper & (np.abs(y - WIDTH / 2) < 10), dy > 0)
    yield "crosses", *chooses(wide & (x > 2 * LENGTH / 3), ("cross",), on_the_ball)
    yield "long shots", *chooses((to_goal > 18) & (to_goal < 32), ("shot",), on_the_ball)
    yield "runs", *chooses(x > LENGTH / 2, ("dribble", "take_on"), on_the_ball)

    rivals = (graphs.spots["kind"] == OPPONENT) & (graphs.spots["observed"] > 0)
    near = np.linalg.norm(points(graphs.spots) - start[:, None], axis=-1) < PRESSED_M
    pressed = passes & (rivals & near).any(1)
    yield "pressed long", *lands(pressed, length > LONG_M)
    yield "pressed forward", *lands(pressed, dx > FORWARD_M)
    yield (
        "pressed lost",
        pressed,
        ~labels["completed"],
        1 - ledger.actions["usual_completion"].to_numpy(),
    )

    corners, kicks = (
        ("corner_short", "corner_crossed"),
        ("freekick_short", "freekick_crossed", "shot_freekick"),
    )
    near_side = (_CENTRES[:, 1] - WIDTH / 2) * (y[:, None] - WIDTH / 2) > 0
    yield "short corner", *chooses(x > 0, corners[:1], corners)
    yield "near post", *lands(of("corner_crossed"), near_side, "end")
    yield "long throw", *lands(of("throw_in") & (x > 2 * LENGTH / 3), length > 20, "end")
    yield "short free kick", *chooses(x > LENGTH / 2, kicks[:1], kicks)


def _links(reading: Reading, ledger: Ledger) -> pl.DataFrame:
    """Each completed pass tests the link to every team-mate whom the model could name."""
    batch, names = reading.batch, ledger.players["name"]
    chances, actor = array(reading.answers[0].pass_receiver), ledger.actions["player"].to_numpy()
    mates = batch.graphs.spots["player"][:, 1 : 1 + chances.shape[1]]
    received = (
        batch.labels["open_pass"]
        & (batch.choices["receiver"].numpy() >= CANDIDATE)
        & (actor != NOBODY)
    )
    row, node = np.nonzero(received[:, None] & (mates != NOBODY) & (chances > 0))
    return pl.DataFrame(
        {
            "row": row,
            "happened": mates[row, node] == batch.labels["receiver"][row],
            "chance": chances[row, node],
        }
    ).with_columns(
        habit=pl.lit(LINKS), player=names.gather(actor[row]), partner=names.gather(mates[row, node])
    )
