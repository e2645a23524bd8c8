"""One moment as an analyst sees it: who stands where, and what the model expects."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import torch

from pitchmamba.data import spadl
from pitchmamba.data.errors import unknown
from pitchmamba.models.inputs import CANDIDATE
from pitchmamba.pipeline.features.records import NOBODY, NODE_WORDS, OPPONENT, Array, Graphs
from pitchmamba.pipeline.inference.answers import FirstAnswer
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inspection.reading import Reading
from pitchmamba.pipeline.run.calibration import prediction_sets

KINDS = NODE_WORDS
REGION_LEVEL = 0.9


@dataclass(frozen=True)
class Situation:
    title: str
    #: One row per node. Team-mates have ``p``, ``p_pass``, and the ``value`` of a pass that reaches them.
    players: pl.DataFrame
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
        """Both situations' chances side by side, those that differ most first."""

        def chances(situation: Situation) -> dict[str, float]:
            mates = situation.players.filter(kind=KINDS[1]).select("name", "p_pass").rows()
            values = {
                "score within ten actions": situation.p_score,
                "concede within ten actions": situation.p_concede,
            }
            return (
                {f"type: {n}": p for n, p in situation.types.items()}
                | {f"pass to {n}": p for n, p in mates}
                | values
            )

        before, after = chances(self), chances(other)
        rows = [(name, before.get(name, 0.0), after.get(name, 0.0)) for name in before | after]
        table = pl.DataFrame(rows, ["outcome", "before", "after"], orient="row")
        return table.with_columns(change=pl.col("after") - pl.col("before")).sort(
            pl.col("change").abs(), descending=True
        )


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


def option_values(answer: FirstAnswer, row: int, count: int) -> Array:
    """The chance of scoring less that of conceding, given a pass that reaches each candidate."""
    options = CANDIDATE + torch.arange(count, device=answer.type.device)
    placed = answer.run.network.opening_heads.placement.many(
        answer.opening.options, options * 0 + row, options * 0, options
    )
    score, concede = array(answer.calibration.apply("value_chosen", placed.value).sigmoid()).T
    return score - concede


def situation(
    reading: Reading, graphs: Graphs, answer: FirstAnswer, row: int, happened: dict[str, Any]
) -> Situation:
    note = graphs.notes[row]
    spots, mates = graphs.spots[row, : note["nodes"]], int(note["teammates"])

    def for_mates(values: Array) -> pl.Series:
        return pl.Series(
            [None, *values[:mates].tolist()] + [None] * (len(spots) - mates - 1), dtype=pl.Float64
        )

    ids = [*reading.match.players["player_id"], None]
    players = pl.DataFrame(
        {
            "node": np.arange(len(spots)),
            "kind": [KINDS[kind] for kind in spots["kind"]],
            "player_id": pl.Series([ids[player] for player in spots["player"]], dtype=pl.String),
            "name": node_names(spots, player_names(reading)),
            "x": spots["x"].copy(),
            "y": spots["y"].copy(),
            "observed": spots["observed"] > 0,
            "p": for_mates(array(answer.joint[row, :, CANDIDATE:].sum(0))),
            "p_pass": for_mates(array(answer.pass_receiver[row])),
            "value": for_mates(option_values(answer, row, max(1, mates))),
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
        edges,
        dict(types),
        grid[0],
        region.reshape(grid[0].shape),
        score,
        concede,
        happened,
    )
