"""A match, and any one moment of it, as plain data for the front end."""

import base64
import gzip
from typing import Any

import numpy as np
import orjson
import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.sense.score import goals
from pitchmamba.pipeline.features.records import OPPONENT, Array, Graphs, points
from pitchmamba.pipeline.inference.answers import FirstAnswer
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.places import COLUMNS, ROWS
from pitchmamba.pipeline.inference.prospects import CARRY, PASS, Prospects, balance
from pitchmamba.pipeline.inspection.match import MatchAnalysis
from pitchmamba.pipeline.inspection.situation import node_names, player_names
from pitchmamba.pipeline.report.words import RESULTS, TYPES

Content = dict[str, Any]
KEY_MOMENTS = 12
#: An option that fewer players than this would try is not held against one who did not.
_REALISTIC = 0.03


def packed(content: Any) -> bytes:
    return gzip.compress(orjson.dumps(content, option=orjson.OPT_SERIALIZE_NUMPY), 3, mtime=0)


def shades(cells: Array) -> str:
    """Grids of numbers from 0 to 1, as one byte for each cell."""
    return base64.b64encode((31 * cells).round().astype(np.uint8).tobytes()).decode()


def pictures(
    answer: FirstAnswer, graphs: Graphs, found: Prospects, keys: list[str]
) -> list[Content]:
    """For each frame: its ``people`` as key, kind, whether seen, x and y; and its ``options`` as
    node (−1 for a shot), the chances of trying and of completing, value, and offside."""
    spots, types = graphs.spots, array(answer.type)
    places, shown = points(spots), (spots["kind"] <= OPPONENT).sum(1)
    mates = found.exists[:, PASS:, None]
    count = mates.shape[1]
    places[:, 1 : 1 + count] = np.where(mates, found.place[:, PASS:], places[:, 1 : 1 + count])
    places = places.astype(float).round(1).tolist()
    value = balance(np.where(np.isnan(found.expected), found.if_complete, found.expected))
    node = np.broadcast_to(np.arange(value.shape[1]) - CARRY, value.shape)
    options = np.stack([node, found.p_chosen, found.p_complete, value, found.offside], -1).round(4)
    likeliest, values = (
        np.argsort(-types)[:, :4],
        array(answer.value).astype(float).round(4).tolist(),
    )
    chances = np.take_along_axis(types, likeliest, 1).astype(float).round(3).tolist()
    cells = answer.end.grid().reshape(len(spots), -1)
    cells = np.sqrt(cells / cells.max(1, keepdims=True))
    kinds, seen = spots["kind"].tolist(), spots["observed"].tolist()
    return [
        {
            "people": list(
                zip(
                    node_names(spots[row, :size], keys),
                    kinds[row],
                    seen[row],
                    places[row],
                    strict=False,
                )
            ),
            "options": options[row, : found.exists[row].sum()],
            "types": list(zip(likeliest[row].tolist(), chances[row], strict=True)),
            "value": values[row],
            "heat": shades(cells[row]),
        }
        for row, size in enumerate(shown)
    ]


def player_keys(analysis: MatchAnalysis) -> list[str]:
    return analysis.match.players["player_id"].to_list()


def match_content(analysis: MatchAnalysis) -> Content:
    match, reading, table = analysis.match, analysis.reading, analysis.actions
    info, found, run = match.info, reading.prospects, reading.run
    scored = goals(match.actions, info.home_team_id)
    ends = match.actions.group_by("period_id", maintain_order=True).agg(
        pl.col("time_seconds").max()
    )
    begins = ends["time_seconds"].cum_sum().shift(1, fill_value=0)
    value = balance(found.expected)
    open_to_him = found.exists & (found.p_chosen >= _REALISTIC) & (found.offside != 1)
    best = np.where(open_to_him, np.nan_to_num(value, nan=-9), -9).argmax(1)
    rows, option = np.arange(table.height), reading.chosen
    missed = np.nan_to_num(value[rows, best] - value[rows, option]).clip(0)
    missed *= (option >= 0) & ~reading.batch.labels["restart"] & open_to_him.any(1)
    actions = table.select(
        "clock",
        "possession",
        "xg",
        "xpass",
        "surprise",
        "lead",
        "receiver",
        id="action_id",
        at=pl.col("time_seconds") + pl.col("period_id").replace_strict(ends["period_id"], begins),
        side=(match.actions["team_id"] != info.home_team_id).cast(pl.Int8),
        player=match.actions["player_id"],
        type=match.actions["type_id"],
        result=match.actions["result_id"],
        start=pl.concat_list("start_x", "start_y").list.eval(pl.element().round(1)),
        end=pl.when(pl.col("end_x").is_not_null()).then(
            pl.concat_list("end_x", "end_y").list.eval(pl.element().round(1))
        ),
        shot=match.actions["type_id"].is_in(spadl.SHOTS),
        goal=pl.when(pl.Series(scored.any(1))).then(pl.Series(scored.argmax(1))),
        score=pl.Series(scored.cumsum(0) - scored),
        gain="value_added",
        framed="has_positions",
        chosen=pl.when(pl.col("option") >= 0).then(pl.col("option") - CARRY),
        missed=pl.Series(missed),
        better=pl.Series(best - CARRY),
    ).with_columns(pl.col(pl.Float32, pl.Float64).cast(pl.Float64).round(4))
    attacking_foul = (pl.col("type") == spadl.TYPES.index("foul")) & (
        pl.col("start").list.first() > 50
    )
    open_play = ~pl.col("shot") & ~attacking_foul
    weight = (
        pl.col("goal").is_not_null() + pl.col("xg").fill_null(0) + pl.col("gain").abs() * open_play
    )
    key = (
        actions.with_row_index()
        .filter(weight >= weight.max().over("possession"))
        .top_k(max(KEY_MOMENTS, scored.sum()), by=weight)
    )
    views = (
        match.views.with_columns(pl.col("x", "y").cast(pl.Float64).round(1)).rows_by_key(
            "action_id"
        )
        if run.featuriser.reads_positions
        else {}
    )
    drawn = pictures(reading.answers[0], reading.batch.graphs, found, player_keys(analysis))
    sides = match.players["team_id"] != info.home_team_id
    return {
        "id": info.key,
        "teams": [
            info.team_names.get(team) or f"Team {team}"
            for team in (info.home_team_id, info.away_team_id)
        ],
        "date": info.kickoff and info.kickoff[:10],
        "competition": info.competition,
        "score": scored.sum(0),
        "doubts": info.doubts,
        "simulated": info.simulated,
        "model": run.name,
        "fitted": table["split"][0] in ("train", "validation"),
        "periods": [
            (b, length, spadl.PERIOD_START_S[p - 1])
            for b, (p, length) in zip(begins, ends.rows(), strict=True)
        ],
        "players": dict(
            zip(
                player_keys(analysis),
                zip(player_names(reading), sides.cast(pl.Int8), strict=True),
                strict=True,
            )
        ),
        "types": [TYPES[name] for name in spadl.TYPES],
        "results": [RESULTS[name] for name in spadl.RESULTS],
        "passes": spadl.PASSES,
        "grid": (COLUMNS, ROWS),
        "key": key["index"].sort().to_list(),
        "actions": [
            action | picture | {"view": views.get(row)}
            for row, (action, picture) in enumerate(
                zip(actions.iter_rows(named=True), drawn, strict=True)
            )
        ],
    }
