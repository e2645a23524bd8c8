"""The prediction table: one row per action, in match order."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import polars as pl

from pitchmamba.data import Dataset, Match, PitchMambaError, spadl
from pitchmamba.data.files import atomically, write_csv
from pitchmamba.pipeline.features.batch import Batch
from pitchmamba.pipeline.features.records import NOBODY, Array
from pitchmamba.pipeline.inference.answers import FirstAnswer, SecondAnswer, answers
from pitchmamba.pipeline.inference.columns import candidate_columns, ending_columns, opening_columns
from pitchmamba.pipeline.inference.trust import trusted
from pitchmamba.pipeline.inference.workers import for_each_match
from pitchmamba.pipeline.run.calibration import prediction_sets
from pitchmamba.pipeline.run.run import Run, RunLike, load_run

ID_COLUMNS = ("game_id", "original_event_id", "team_id", "player_id")


def predict(run: RunLike, data: Any, level: float | None = None) -> pl.DataFrame:
    """Predict every action of every match in ``data``, which is anything that ``load`` takes.

    With ``level``, such as 0.9, the table also holds conformal receiver sets and location regions.
    """
    run = load_run(run)
    return pl.concat(match_tables(run, run.data_or(data), level))


def location_grids(run: RunLike, match: Match, of: str = "end") -> Array:
    """Each action's whole distribution of ``end``, ``pass_end`` or ``next_start``.

    The result is (actions, 35, 34): the mass of cells 3 m long and 2 m wide, x first.
    """
    if of not in ("end", "pass_end", "next_start"):
        raise PitchMambaError(f"of: found {of}, expected end, pass_end or next_start.")
    run = load_run(run)
    first, second = answers(run, run.batch(trusted(run, run.data_or(Dataset.of(match)))[0]))
    return (second.start if of == "next_start" else getattr(first, of)).grid()


def match_tables(run: Run, dataset: Dataset, level: float | None = None) -> Iterator[pl.DataFrame]:
    text = {column for info in dataset.infos for column in info.text_ids}
    return for_each_match(
        lambda match: match_table(run, match, run.batch(match), level, text),
        trusted(run, dataset),
        "Predicting",
    )


def match_table(
    run: Run,
    match: Match,
    batch: Batch,
    level: float | None = None,
    text: Iterable[str] = ID_COLUMNS,
    given: tuple[FirstAnswer, SecondAnswer] | None = None,
) -> pl.DataFrame:
    """One match's rows. Ids are whole numbers, but for the columns in ``text``."""
    first, second = given or answers(run, batch)
    actions, graphs = match.actions, batch.graphs
    kinds = {column: pl.String if column in text else pl.Int64 for column in ID_COLUMNS}
    players = match.players["player_id"].cast(kinds["player_id"]).extend_constant(None, 1)

    def named(rows: Array) -> pl.Series:
        return players.gather(np.where(rows == NOBODY, len(players) - 1, rows))

    def words(names: tuple[str, ...], ids: Any) -> pl.Series:
        return pl.Series(names).gather(ids)

    columns: dict[str, Any] = {"game_id": pl.repeat(match.info.game_id, actions.height, eager=True)}
    columns |= actions.select(
        pl.col("given_id").alias("action_id"),
        "original_event_id",
        "period_id",
        "time_seconds",
        "team_id",
        "player_id",
        "start_x",
        "start_y",
    ).to_dict()
    columns |= {column: columns[column].cast(kind) for column, kind in kinds.items()}
    columns["split"] = pl.repeat(run.split.part_of(match.info), actions.height, eager=True)
    columns |= opening_columns(first, graphs)
    columns["pred_type"] = words(match.action_set.types, columns["pred_type"])

    options = candidate_columns(first, graphs, level)
    exists = np.arange(options["p"].shape[1]) < graphs.notes["teammates"][:, None]
    flat: dict[str, Any] = {name: values[exists] for name, values in options.items()}
    flat["player_id"] = named(flat["player_id"])
    columns["candidates"] = _lists(pl.DataFrame(flat).to_struct(), exists.sum(1))
    columns["has_positions"] = (
        np.isin(np.arange(actions.height), match.positions["action_id"].to_numpy())
        & run.featuriser.reads_positions
    )
    for kind in ("end", "pass_end") if level is not None else ():
        grid = getattr(first, kind).grid().reshape(actions.height, -1)
        inside = prediction_sets(grid, run.calibration.threshold(kind, level or 0))
        columns[f"{kind}_region"] = _lists(
            pl.Series(inside.nonzero()[1], dtype=pl.Int16), inside.sum(1)
        )

    columns |= ending_columns(second, graphs)
    columns |= {name: pl.Series(columns[name], nan_to_null=True) for name in ("xg", "xpass")}
    columns["next_player_id"] = named(columns["next_player_id"])
    columns["type_name"] = words(match.action_set.types, actions["type_id"])
    columns["result_name"] = words(spadl.RESULTS, actions["result_id"])
    columns["end_x"], columns["end_y"] = actions["end_x"], actions["end_y"]
    columns["receiver_id"] = actions["receiver_id"].cast(kinds["player_id"])
    names = {who[:2]: who[2] for who in match.players["team_id", "player_id", "name"].rows()}
    for person in ("player", "receiver"):
        people = actions["team_id", f"{person}_id"].rows()
        columns[f"{person}_name"] = pl.Series([names.get(who) for who in people], dtype=pl.String)
    team_names = match.info.team_names
    columns["team_name"] = pl.Series(map(team_names.get, actions["team_id"]), dtype=pl.String)
    columns |= actions["derived", "touch_seconds"].to_dict()
    return pl.DataFrame(columns)


def write_tables(tables: Iterable[pl.DataFrame], path: Path) -> int:
    """Write the tables one by one into a Parquet or CSV file. Returns the number of rows."""
    import pyarrow.parquet as pq

    rows, writer = 0, None
    with atomically(path) as scratch, scratch.open("wb") as file:
        for table in tables:
            if path.suffix.lower() == ".csv":
                nested = (table[name] for name, kind in table.schema.items() if kind == pl.List)
                text = (
                    pl.Series(s.name, [orjson.dumps(v).decode() for v in s.to_list()])
                    for s in nested
                )
                write_csv(table.with_columns(*text), file, header=not rows)
            else:
                arrow = table.to_arrow()
                writer = writer or pq.ParquetWriter(file, arrow.schema, use_dictionary=False)
                writer.write_table(arrow)
            rows += table.height
        if writer:
            writer.close()
    return rows


def _lists(values: pl.Series, counts: Array) -> pl.Series:
    """One list for each count."""
    longest = max(1, counts.max())
    places = (counts.cumsum() - counts)[:, None] + np.arange(longest)
    padded = values.extend_constant(None, longest).gather(places.ravel())
    return padded.reshape((len(counts), longest)).arr.to_list().list.head(pl.lit(pl.Series(counts)))
