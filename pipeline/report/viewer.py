"""A whole match as one HTML page, with keyboard stepping and a timeline."""

import base64
import gzip
from pathlib import Path

import numpy as np
import orjson
import polars as pl

from pitchmamba.data import spadl
from pitchmamba.pipeline.features.records import OPPONENT
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.places import COLUMNS, ROWS
from pitchmamba.pipeline.inspection.reading import Reading
from pitchmamba.pipeline.inspection.situation import REGION_LEVEL, node_names, player_names
from pitchmamba.pipeline.report.html import write_page
from pitchmamba.pipeline.run.calibration import prediction_sets

_SHOWN = (
    "clock",
    "team",
    "player",
    "receiver",
    "receiver_node",
    "type_name",
    "result_name",
    "possession",
    "start_x",
    "start_y",
    "end_x",
    "end_y",
    "p_score",
    "p_concede",
    "value_added",
    "surprise",
)


def write_viewer(
    path: Path, reading: Reading, actions: pl.DataFrame, possessions: pl.DataFrame
) -> None:
    first, graphs, info = reading.answers[0], reading.batch.graphs, reading.match.info
    types, receivers, names = array(first.type), array(first.pass_receiver), player_names(reading)
    rows = (
        actions.select(_SHOWN)
        .with_columns(pl.col(pl.Float32, pl.Float64).cast(pl.Float64).round(4))
        .to_dicts()
    )
    for number, row in enumerate(rows):
        spots = graphs.spots[number][graphs.spots["kind"][number] <= OPPONENT]
        shown = dict.fromkeys(
            [*np.argsort(-types[number])[:5].tolist(), spadl.TYPES.index(row["type_name"])]
        )
        row["types"] = [(spadl.TYPES[kind], round(float(types[number, kind]), 3)) for kind in shown]
        row["p"] = (
            receivers[number, : graphs.notes["teammates"][number]].astype(float).round(3).tolist()
        )
        row["names"], row["edges"] = (
            node_names(spots, names),
            graphs.neighbours[number, : len(spots)].tolist(),
        )
        row["nodes"] = (
            np.column_stack([spots[f] for f in ("x", "y", "kind", "observed", "player")])
            .round(1)
            .tolist()
        )
    # One byte for each cell: its shade from 0 to 31, and 128 more inside the region.
    cells = first.end.grid().reshape(len(rows), -1)
    inside = prediction_sets(cells, first.calibration.threshold("end", REGION_LEVEL))
    heat = (31 * np.sqrt(cells / cells.max(1, keepdims=True))).round() + 128 * inside
    listed = possessions.select(
        "possession",
        "team",
        "clock",
        pl.col("first_row").alias("first_action"),
        "actions",
        "ending",
        "value_gained",
        home=pl.col("team_id").cast(pl.String) == info.home_team_id,
    )
    match = {"actions": rows, "possessions": listed.to_dicts(), "columns": COLUMNS, "rows": ROWS}
    packed = {
        name: base64.b64encode(gzip.compress(data, 5)).decode()
        for name, data in (
            ("match", orjson.dumps(match)),
            ("heat", heat.astype(np.uint8).tobytes()),
        )
    }
    write_page(
        path,
        Path(__file__).with_name("viewer.html"),
        info=info,
        split=actions["split"][0],
        **packed,
    )
