"""Player and team tables: the value that each adds over a stranger in the same moments."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from pitchmamba.data import Dataset, PitchMambaError, spadl
from pitchmamba.data.files import atomically, write_csv
from pitchmamba.data.outputs import check_output
from pitchmamba.pipeline.features.records import NOBODY, Array
from pitchmamba.pipeline.inspection.ledger import GROUPS, Ledger, ledgers
from pitchmamba.pipeline.inspection.season import one_of
from pitchmamba.pipeline.inspection.shrinkage import shrunk
from pitchmamba.pipeline.run.run import Run, RunLike, load_run
from pitchmamba.pipeline.run.split import NEW, TEST, TRAIN, VALIDATION
from pitchmamba.pipeline.scoring.metrics import estimate
from pitchmamba.pipeline.training.train import train_or_load

PARTS = "choice", "execution", "getting_free", "finishing"
_CHOICE, _EXECUTION, _GETTING_FREE, _FINISHING = range(len(PARTS))
#: These say that a player was in trouble, which the model did not know as he began.
_FORCED = spadl.type_ids(
    "clearance", "interception", "tackle", "keeper_save", "keeper_claim", "keeper_punch"
)
#: By default a player needs this many minutes, or a third of a usual team's if that is less.
USUAL_MINUTES = 450.0
_LEAST_FOR_RELIABILITY, _Z = 8, 1.96


def ratings(
    run: RunLike,
    data: Any = None,
    by: str = "player",
    folds: int | None = None,
    min_minutes: float | None = None,
    out: str | os.PathLike[str] | None = None,
) -> pl.DataFrame:
    """Value added per 90 minutes and its parts, with intervals and reliabilities. ``out`` is a CSV.

    The run judges every match, told nobody's identity. With 0 ``folds`` the matches that it was
    fitted on are left out. With more, they are dealt into folds, each with a model of its own.
    """
    run, key = load_run(run), f"{one_of(by)}_id"
    dataset = run.data_or(data)
    if out:
        check_output(Path(out), dataset)
    parts = [
        appearances(each, by).with_columns(order=pl.lit(dataset.infos.index(info)))
        for model, matches in _judges(run, dataset, folds)
        for info, each in zip(matches.infos, ledgers(model, matches), strict=True)
    ]
    if not parts:
        raise PitchMambaError("folds: the run was fitted on every match, so 0 leaves none to rate.")
    table = rated(pl.concat(parts).sort("order", maintain_order=True), key, min_minutes)
    if not any(key in info.text_ids for info in dataset.infos):
        table = table.cast({key: pl.Int64})
    if out:
        with atomically(Path(out)) as scratch:
            write_csv(table, scratch)
    return table


def appearances(ledger: Ledger, by: str = "player") -> pl.DataFrame:
    """One row for each player or team of a match. ``value`` holds its sums by part and by group."""
    actions, players = ledger
    actor, receiver, group, success, before, chosen, after, xg, surprise = (
        column.to_numpy()
        for column in actions[
            "player", "receiver", "group", "success", "before", "chosen", "after", "xg", "surprise"
        ]
    )
    value = np.zeros((players.height + 1, len(PARTS), len(GROUPS)))  # the last row is nobody's
    # It takes two to move the ball on. A team has that gain already, in the action's own value.
    gained = (after - before).clip(0) * (receiver != NOBODY)
    share = gained / 2 * (by == "player")
    credits: list[tuple[Any, Array]] = [
        ((actor, _CHOICE, group), chosen - before),
        ((actor, _EXECUTION, group), _less_the_usual(after - chosen, actions["type"].to_numpy())),
        ((actor, _EXECUTION, group), share),
        ((receiver, _GETTING_FREE, group), share),
        ((actor, _FINISHING, group), np.nan_to_num(success - xg)),
    ]
    for cells, credit in credits:
        np.add.at(value, cells, credit)
    own = actor != NOBODY
    counts = {
        n: np.bincount(actor[own], w, players.height)
        for n, w in (
            ("actions", None),
            ("surprise", surprise[own]),
            ("created", gained[own]),
            ("xg", np.nan_to_num(xg[own])),
        )
    }
    if by == "player":
        return players.with_columns(**counts, value=value[:-1]).filter(pl.col("minutes") > 0)
    teams = players.unique("team_id", maintain_order=True)
    member = teams["team_id"].to_numpy()[:, None] == players["team_id"].to_numpy()
    return teams.with_columns(
        **{name: member @ values for name, values in counts.items()},
        value=np.einsum("tp,pcg->tcg", member, value[:-1]),
        name="team",
        role=pl.lit("team"),
        minutes="match_minutes",
    )


def _less_the_usual(gains: Array, types: Array) -> Array:
    """A forced action is measured against the match's others of its type."""
    usual = np.bincount(types, gains) / np.bincount(types).clip(1)
    return gains - usual[types] * np.isin(types, _FORCED)


def rated(rows: pl.DataFrame, key: str, min_minutes: float | None) -> pl.DataFrame:
    """The table, from appearances in order of time."""
    rows = rows.with_columns(person=pl.struct("provider", key).rank("dense") - 1)
    people = (
        rows.group_by("person")
        .agg(
            pl.col("provider", key, "name", "team").last(),
            pl.col("role")
            .filter(pl.col("role") != "unknown")
            .mode()
            .sort()
            .first()
            .fill_null("unknown"),
            pl.len().alias("matches"),
            pl.col("minutes", "actions").sum(),
        )
        .sort("person")
    )
    if min_minutes is None:
        teams = (
            rows.unique(["order", "team_id"])
            .group_by("provider", "team_id")
            .agg(pl.col("match_minutes").sum())
        )
        min_minutes = min(USUAL_MINUTES, float(np.median(teams["match_minutes"])) / 3)
    roles, listed = (
        people["role"].to_numpy(),
        (people["minutes"] >= min_minutes) & (people["actions"] > 0),
    )
    if not listed.any():
        raise PitchMambaError(
            f"min_minutes: no {key[:-3]} has {min_minutes:g} minutes in these matches."
        )
    figures, doubts = _figures(rows, roles)
    reliable = _reliabilities(rows, roles, min_minutes)
    columns: dict[str, Any] = {}
    for name, values in figures.items():
        columns[name] = values
        if name in doubts:
            columns |= {
                f"{name}_low": values - _Z * doubts[name],
                f"{name}_high": values + _Z * doubts[name],
            }
    surprises = [
        estimate(*each["surprise", "actions"].to_numpy().T)
        for each in rows.sort("person").partition_by("person")
    ]
    columns |= {
        f"surprise_{end}": pl.Series([s[end] for s in surprises], dtype=pl.Float64)
        for end in ("low", "high")
    }
    table = people.drop("person").with_columns(
        **columns, **{n: pl.lit(r, pl.Float64) for n, r in reliable.items()}
    )
    return table.filter(listed).sort("value_per_90", descending=True)


def _figures(rows: pl.DataFrame, roles: Array) -> tuple[dict[str, Array], dict[str, Array]]:
    """Each column for everyone, and the standard deviations of the value and its parts."""
    person, value, nineties = (
        rows["person"].to_numpy(),
        rows["value"].to_numpy(),
        rows["minutes"].to_numpy() / 90,
    )

    def total(values: Array) -> Array:
        return np.bincount(person, values, len(roles))

    parts = [shrunk(value[:, part], nineties, person, roles) for part in range(len(PARTS))]
    # A bold choice is paid for in execution, so the two are far surer together than apart.
    on_the_ball = shrunk(value[:, _CHOICE] + value[:, _EXECUTION], nineties, person, roles)
    cells = np.stack([part.rates for part in parts], 1)
    cells[:, _EXECUTION] = on_the_ball.rates - cells[:, _CHOICE]
    by_group = cells[:, :_FINISHING].sum(1)  # finishing is mostly luck, and stays out of the total
    figures = {"value_per_90": by_group.sum(1)} | dict(zip(PARTS, cells.sum(2).T, strict=True))
    figures |= dict(zip(GROUPS, by_group.T, strict=True))
    figures["raw_per_90"] = total(value[:, :_FINISHING].sum((1, 2))) / (total(nineties) + 1e-9)
    figures["surprise"] = total(rows["surprise"].to_numpy()) / (
        total(rows["actions"].to_numpy()) + 1e-9
    )
    doubt = np.hypot(on_the_ball.doubt, parts[_GETTING_FREE].doubt)
    return figures, {"value_per_90": doubt} | {
        n: part.doubt for n, part in zip(PARTS, parts, strict=True)
    }


def _reliabilities(rows: pl.DataFrame, roles: Array, min_minutes: float) -> dict[str, float | None]:
    """Each column's correlation between everyone's odd and even matches: over all, and within roles."""
    odd = rows.select(pl.int_range(pl.len()).over("person") % 2 == 1).to_series()
    halves = [rows.filter(odd), rows.filter(~odd)]
    minutes = [np.bincount(half["person"], half["minutes"], len(roles)) for half in halves]
    both = np.minimum(*minutes) >= max(min_minutes / 2, 1)
    one, other = (_figures(half if both.any() else rows, roles)[0] for half in halves)
    alike = roles[both, None] == roles[both]

    def correlation(pair: Array) -> float | None:
        varies = both.sum() >= _LEAST_FOR_RELIABILITY and pair.std(1).min() > 1e-9
        return round(float(np.corrcoef(pair)[0, 1]), 3) if varies else None

    result = {}
    for name in one:
        pair = np.stack([one[name][both], other[name][both]])
        result[f"{name}_reliability"] = correlation(pair)
        result[f"{name}_reliability_in_role"] = correlation(pair - pair @ alike / alike.sum(0))
    return result


def _judges(run: Run, dataset: Dataset, folds: int | None) -> Iterator[tuple[Run, Dataset]]:
    if folds is None or (folds and not run.config.model.chances):  # then the shipped weights judge
        yield run, dataset
        return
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
