"""The option table: one row for each action in open play, and each thing that was open to the player."""

import logging
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import polars as pl

from pitchmamba.data import Dataset, Match
from pitchmamba.pipeline.features.batch import Batch
from pitchmamba.pipeline.features.records import NOBODY, Array, Graphs
from pitchmamba.pipeline.inference.answers import first_answer
from pitchmamba.pipeline.inference.prospects import (
    CARRY,
    KINDS,
    PASS,
    Prospects,
    chosen,
    prospects,
)
from pitchmamba.pipeline.inference.trust import trusted
from pitchmamba.pipeline.inference.workers import for_each_match
from pitchmamba.pipeline.run.run import PRETRAINED, Run, RunLike, load_run


def options(run: RunLike, data: Any) -> pl.DataFrame:
    """Each pass, carry and shot that was open in each action of open play, with its chances and value."""
    run = load_run(run)
    return pl.concat(option_tables(run, run.data_or(data)))


def with_chances(run: Run) -> Run:
    """The run, or the shipped weights if it has no heads for chances."""
    if run.config.model.chances:
        return run
    logging.getLogger(__name__).warning(
        "%s has no heads for xG, xPass and options, so the shipped weights judge these. Train it "
        "again to use its own.",
        run.name,
    )
    return load_run(PRETRAINED, run.device.type)


def option_tables(run: Run, dataset: Dataset) -> Iterator[pl.DataFrame]:
    run, text = with_chances(run), {column for info in dataset.infos for column in info.text_ids}

    def table(match: Match) -> pl.DataFrame:
        answer = first_answer(run, batch := run.batch(match))
        found = prospects(answer, batch.graphs, in_open_play=True)
        return option_table(match, batch, found, chosen(answer, batch), text)

    return for_each_match(table, trusted(run, dataset), "Weighing options")


def option_table(
    match: Match, batch: Batch, found: Prospects, taken: Array, text: Iterable[str]
) -> pl.DataFrame:
    found = found._replace(exists=found.exists & ~batch.labels["restart"][:, None])
    table, action = option_rows(match, batch.graphs, found), found.exists.nonzero()[0]
    table = table.select(
        pl.lit(match.info.game_id).alias("game_id"),
        match.actions["given_id"].gather(action).alias("action_id"),
        pl.exclude("node"),
        chosen=pl.Series(found.exists.nonzero()[1] == taken[action]),
    )
    return table.cast({c: pl.Int64 for c in ("game_id", "player_id") if c not in text})


def option_rows(match: Match, graphs: Graphs, found: Prospects) -> pl.DataFrame:
    """The options that exist, frame by frame. ``node`` is that of a pass's team-mate."""
    action, option = found.exists.nonzero()
    passes, node = option >= PASS, (option - CARRY).clip(0)
    player = np.where(passes, graphs.spots["player"][action, node], NOBODY)
    people = match.players["player_id", "name"]
    people = pl.concat([people, people.clear(1)])[player]
    x, y = np.where(passes[:, None], found.place[action, option], np.float32("nan")).T
    columns = {
        "option": pl.Series(KINDS).gather(option.clip(max=PASS)),
        "player_id": people["player_id"],
        "player_name": people["name"],
        "x": x,
        "y": y,
        **{name: values[action, option] for name, values in found.columns().items()},
        "offside": found.offside[action, option],
        "node": node,
    }
    return pl.DataFrame(columns, nan_to_null=True).cast({"offside": pl.Boolean})
