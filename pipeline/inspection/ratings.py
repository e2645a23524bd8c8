"""Player and team tables of value added and predictability, out of sample."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pitchmamba.data import Dataset, Match, PitchMambaError
from pitchmamba.data.files import atomically, write_csv
from pitchmamba.data.outputs import check_output
from pitchmamba.pipeline.features.batch import people_of
from pitchmamba.pipeline.features.records import NOBODY
from pitchmamba.pipeline.inspection.reading import Reading
from pitchmamba.pipeline.inspection.season import one_of
from pitchmamba.pipeline.inspection.situation import player_names
from pitchmamba.pipeline.inspection.tables import action_table
from pitchmamba.pipeline.run.run import Run, load_run
from pitchmamba.pipeline.run.split import NEW, TEST, TRAIN, VALIDATION
from pitchmamba.pipeline.scoring.metrics import estimate
from pitchmamba.pipeline.training.train import train_or_load


def ratings(
    run: Run | str | os.PathLike[str],
    data: Any = None,
    by: str = "player",
    folds: int = 3,
    min_minutes: float = 450,
    out: str | os.PathLike[str] | None = None,
) -> pl.DataFrame:
    """Value added per 90 minutes and mean surprise, with 95% intervals over matches. ``out`` is a CSV.

    No match is scored by a model that was fitted on it. Those that the run was fitted on are dealt
    into ``folds``, each with a model of its own, which is kept in the run's folder. With 0 folds
    they are left out.
    """
    run, key = load_run(run), f"{one_of(by)}_id"
    dataset = run.data_or(data)
    if out:
        check_output(Path(out), dataset)
    totals = [
        _totals(model, match, by)
        for model, matches in _out_of_sample(run, dataset, folds)
        for match in matches
    ]
    if not totals:
        raise PitchMambaError("folds: the run was fitted on every match, so at least 2 are needed.")
    rows = []
    for (provider, who), matches in pl.concat(totals).group_by(
        "provider", key, maintain_order=True
    ):
        minutes, actions, value, surprise = (
            matches[c].to_numpy() for c in ("minutes", "actions", "value_added", "surprise")
        )
        if minutes.sum() < max(min_minutes, 1e-9) or not actions.sum():
            continue
        row = {
            "provider": provider,
            key: who,
            "name": matches["name"][-1],
            "team": matches["team"][-1],
        }
        row |= {"matches": len(minutes), "minutes": minutes.sum(), "actions": actions.sum()}
        for name, figure in (
            ("value_per_90", estimate(value, minutes / 90)),
            ("surprise", estimate(surprise, actions)),
        ):
            row |= {
                name: figure["mean"],
                f"{name}_low": figure["low"],
                f"{name}_high": figure["high"],
            }
        rows.append(row)
    if not rows:
        raise PitchMambaError(f"min_minutes: no {by} has {min_minutes:g} minutes in these matches.")
    table = pl.DataFrame(rows, infer_schema_length=None).sort("value_per_90", descending=True)
    if not any(key in info.text_ids for info in dataset.infos):
        table = table.cast({key: pl.Int64})
    if out:
        with atomically(Path(out)) as scratch:
            write_csv(table, scratch)
    return table


def _out_of_sample(run: Run, dataset: Dataset, folds: int) -> Iterator[tuple[Run, Dataset]]:
    yield run, run.split.select(dataset, TEST, NEW)
    fitted = run.split.select(dataset, TRAIN, VALIDATION)
    if folds == 0 or not len(fitted):
        return
    if not 2 <= folds <= len(fitted):
        raise PitchMambaError(f"folds: found {folds}, expected 0, or 2 to {len(fitted)}.")
    for fold in range(folds):
        scored = fitted.subset(fitted.entries[fold::folds])
        named: dict[str, Any] = {
            "validation_from": None,
            "test_from": None,
            "validation_matches": [],
            "validation_competitions": [],
            "test_competitions": [],
        }
        split = replace(
            run.config.split,
            train=0.8,
            validation=0.1,
            refit=False,
            test_matches=[info.key for info in scored.infos],
            **named,
        )
        folder = run.output_folder / "folds" / f"{fold + 1}-of-{folds}"
        tracking = replace(run.config.tracking, enabled=False)
        yield (
            train_or_load(dataset, folder, replace(run.config, split=split, tracking=tracking)),
            scored,
        )


def _totals(run: Run, match: Match, by: str) -> pl.DataFrame:
    """A player's minutes are the time between actions for which he was on the pitch."""
    reading, info, key = Reading(run, match), match.info, f"{by}_id"
    sums = (
        action_table(reading)
        .group_by(pl.col(key).cast(pl.String))
        .agg(pl.col("value_added", "surprise").cast(pl.Float64).sum(), actions=pl.len())
    )
    graphs = reading.batch.graphs
    minutes, playing = (
        np.nan_to_num(graphs.notes["gap_s"]).astype(float) / 60,
        people_of(graphs)["player"],
    )
    team = pl.col("team_id").replace(info.team_names)
    if by == "team":
        sheet = pl.DataFrame({key: [info.home_team_id, info.away_team_id]}).with_columns(
            name=team, minutes=minutes.sum()
        )
    else:
        row, node = np.nonzero(playing != NOBODY)
        played = np.bincount(playing[row, node], minutes[row], match.players.height)
        sheet = match.players.with_columns(
            name=pl.Series(player_names(reading)), minutes=played
        ).filter(pl.col("minutes") > 0)
    return (
        sheet.select(key, "name", "minutes", team=team, provider=pl.lit(info.id_space))
        .join(sums, key, "left")
        .fill_null(0)
    )
