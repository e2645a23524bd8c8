"""One moment as an analyst sees it: who stands where, and what the model expects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.errors import unknown
from pitchmamba.models.inputs import CANDIDATE
from pitchmamba.pipeline.features.batch import mapped
from pitchmamba.pipeline.features.records import NOBODY, NODE_WORDS, OPPONENT, Array, Graphs
from pitchmamba.pipeline.inference.answers import FirstAnswer
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.options import option_rows
from pitchmamba.pipeline.inference.prospects import PASS, Prospects, balance
from pitchmamba.pipeline.inspection.reading import Reading
from pitchmamba.pipeline.run.calibration import prediction_sets

KINDS = NODE_WORDS
REGION_LEVEL = 0.9


@dataclass(frozen=True, repr=False)
class Situation:
    title: str
    #: One row per node. Team-mates have ``p``, ``p_pass``, and the ``value`` of a pass that reaches them.
    players: pl.DataFrame
    #: The moment's rows of the option table, with each pass's ``node`` and ``name``.
    options: pl.DataFrame
    #: Pairs of nodes.
    edges: Array
    #: The chance of each type, likeliest first.
    types: dict[str, float]
    #: Where the action ends, as from ``location_grids``, and the cells of its conformal 90% region.
    grid: Array
    region: Array
    p_score: float
    p_concede: float
    #: The row of ``Inspection.actions``, with the receiver's node.
    happened: dict[str, Any]
    #: For a what-if: the real moment against this one.
    changes: pl.DataFrame | None = None

    def __repr__(self) -> str:
        best = self.options.select("option", "name", "p_chosen", "p_complete", "expected_value")
        shown = best.sort("p_chosen", descending=True) if self.changes is None else self.changes
        return f"{self.title}\n{shown.head(8)}"

    def node(self, player: object) -> int:
        """The node with this player id or name. On anonymous frames, names are like ``opponent 3``."""
        people = self.players.filter(pl.col("kind").is_in(KINDS[1:3]))
        found = people.filter(
            (pl.col("player_id") == str(player))
            | (pl.col("name").str.to_lowercase() == str(player).lower())
        )
        if found.height != 1:
            valid = {
                key or name: name if key else ""
                for key, name in people.select("player_id", "name").rows()
            }
            raise unknown("single player off the ball called", player, valid)
        return int(found["node"][0])

    def against(self, other: "Situation") -> pl.DataFrame:
        """Both situations' chances and option values side by side, those that differ most first."""

        def chances(situation: Situation) -> dict[str, float]:
            mates = situation.players.filter(kind=KINDS[1]).select("name", "p_pass").rows()
            options = {
                f"{word}: {option_name(row)}": row[column]
                for row in situation.options.iter_rows(named=True)
                for word, column in (("completes", "p_complete"), ("value", "expected_value"))
                if row[column] is not None
            }
            values = {
                "score within ten actions": situation.p_score,
                "concede within ten actions": situation.p_concede,
            }
            return (
                {f"type: {n}": p for n, p in situation.types.items()}
                | {f"pass to {n}": p for n, p in mates}
                | values
                | options
            )

        before, after = chances(self), chances(other)
        # The value of an option that is gone has not fallen to 0.
        kept = (
            n for n in before | after if (n in before and n in after) or n.startswith("pass to")
        )
        rows = [(name, before.get(name, 0.0), after.get(name, 0.0)) for name in kept]
        table = pl.DataFrame(rows, ["outcome", "before", "after"], orient="row")
        return table.with_columns(change=pl.col("after") - pl.col("before")).sort(
            pl.col("change").abs(), descending=True
        )


def option_name(option: dict[str, Any]) -> str:
    return f"pass to {option['name']}" if option["name"] else option["option"]


def player_names(reading: Reading) -> list[str]:
    """By row of the match's players."""
    return [
        name or f"player {key}"
        for key, name in reading.match.players.select("player_id", "name").rows()
    ]


def node_names(spots: Array, names: list[str]) -> list[str]:
    """Nodes without a player are numbered within their kind, from the nearest to the ball."""
    kinds = spots["kind"].tolist()
    return [
        names[player]
        if player != NOBODY
        else KINDS[kind]
        + (f" {node - kinds.index(kind) + 1}" if kinds.count(kind) > 1 or kind in (1, 2) else "")
        for node, (kind, player) in enumerate(zip(kinds, spots["player"].tolist(), strict=True))
    ]


def situation(
    reading: Reading,
    graphs: Graphs,
    answer: FirstAnswer,
    found: Prospects,
    row: int,
    happened: dict[str, Any],
) -> Situation:
    note = graphs.notes[row]
    spots, mates = graphs.spots[row, : note["nodes"]], int(note["teammates"])

    def for_mates(values: Array) -> pl.Series:
        return pl.Series(
            [None, *values[:mates].tolist()] + [None] * (len(spots) - mates - 1), dtype=pl.Float64
        )

    ids = [*reading.match.players["player_id"], None]
    names, one = node_names(spots, player_names(reading)), slice(row, row + 1)
    options = option_rows(reading.match, *(mapped(lambda a: a[one], of) for of in (graphs, found)))
    options = options.select(
        "option",
        pl.Series("name", [None, *names[1:]], pl.String).gather(options["node"]),
        pl.exclude("option", "player_name"),
        chosen=pl.int_range(pl.len()) == happened["option"],
    )
    players = pl.DataFrame(
        {
            "node": np.arange(len(spots)),
            "kind": [KINDS[kind] for kind in spots["kind"]],
            "player_id": pl.Series([ids[player] for player in spots["player"]], dtype=pl.String),
            "name": names,
            "x": spots["x"].copy(),
            "y": spots["y"].copy(),
            "observed": spots["observed"] > 0,
            "p": for_mates(array(answer.joint[row, :, CANDIDATE:].sum(0))),
            "p_pass": for_mates(array(answer.pass_receiver[row])),
            "value": for_mates(balance(found.if_complete[row, PASS:])),
        }
    )
    near, slot = np.nonzero(
        graphs.influence[row] * (graphs.spots["kind"][row, :, None] <= OPPONENT)
    )
    grid = answer.end.only(row).grid()
    region = prediction_sets(grid.reshape(1, -1), answer.calibration.threshold("end", REGION_LEVEL))
    types = sorted(
        zip(spadl.TYPES, answer.type[row].tolist(), strict=True), key=lambda pair: -pair[1]
    )
    title = f"{happened['clock']}  {happened['player']}, {happened['team']}"
    edges = np.stack([near, graphs.neighbours[row, near, slot]], 1)
    score, concede = answer.value[row].tolist()
    return Situation(
        title,
        players,
        options,
        edges,
        dict(types),
        grid[0],
        region.reshape(grid[0].shape),
        score,
        concede,
        happened,
    )
