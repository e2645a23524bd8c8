"""Who plays like whom, and what the model expects of one player in another's place."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl
import scipy.linalg

from pitchmamba.data import Match, PitchMambaError, spadl
from pitchmamba.data.errors import unknown
from pitchmamba.pipeline.features.records import NOBODY, PITCH, Array
from pitchmamba.pipeline.features.vocabulary import is_called
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.options import with_chances
from pitchmamba.pipeline.inference.trust import trusted
from pitchmamba.pipeline.inference.workers import for_each_match
from pitchmamba.pipeline.inspection.ledger import GROUPS, Ledger, ledger, ledgers
from pitchmamba.pipeline.inspection.reading import Reading
from pitchmamba.pipeline.run.run import RunLike, load_run
from pitchmamba.pipeline.scoring.metrics import estimate

_CELLS, _THIRDS = (6, 5), 3
#: A tendency is pulled towards none by this many actions.
_PRIOR_ACTIONS = 15.0


def similar(
    run: RunLike, player: object, data: Any = None, min_minutes: float | None = None
) -> pl.DataFrame:
    """Players by how alike they are to this one, who is named by id or name. The likest comes first.

    Two players are alike if they get the ball in the same places, and there depart in the same ways
    from what the model expects of a stranger.
    """
    run = load_run(run)
    dataset = run.data_or(data)
    people, vectors = profiles([tendencies(each) for each in ledgers(run, dataset)])
    names = dict(people["player_id", "name"].rows())
    found = [
        row for row, who in enumerate(people["player_id", "name"].rows()) if is_called(player, *who)
    ]
    if len(found) != 1:
        raise unknown("single player in these matches called", player, names)
    least = min(450, float(np.median(people["minutes"]))) if min_minutes is None else min_minutes
    table = people.with_columns(similarity=vectors @ vectors[found[0]]).filter(
        (pl.int_range(pl.len()) != found[0]) & (pl.col("minutes") >= least)
    )
    if not any("player_id" in info.text_ids for info in dataset.infos):
        table = table.cast({"player_id": pl.Int64})
    return table.sort("similarity", descending=True)


def tendencies(of: Ledger) -> pl.DataFrame:
    """For each player and period: ``sums`` and ``counts``, whose ratios are his tendencies."""
    actions = of.actions.filter(pl.col("player") != NOBODY)
    a = {name: column.to_numpy() for name, column in actions.to_dict().items()}
    start, move = np.column_stack([a["x"], a["y"]]), np.column_stack([a["dx"], a["dy"]])
    passes, open_play = (a["group"] < 2) & np.isfinite(a["dx"]), ~a["restart"]
    third = np.eye(_THIRDS)[(a["x"] * _THIRDS // PITCH[0]).astype(int).clip(0, _THIRDS - 1)]
    inward = np.sign(PITCH[1] / 2 - a["y"])
    choices = np.eye(len(GROUPS))[a["group"]] - np.column_stack([a[f"p_{g}"] for g in GROUPS])
    passing = np.column_stack(
        [
            (a["dx"] - a["usual_dx"]) / 20,
            (a["dy"] - a["usual_dy"]) / 20,
            inward * (a["dy"] - a["usual_dy"]) / 20,
            (np.linalg.norm(move, axis=1) - a["usual_m"]) / 20,
            a["success"] - a["xpass"],
            a["dx"] < 0,
            np.linalg.norm(move, axis=1) > 32,
        ]
    )
    blocks = [(choices, open_play * zone) for zone in third.T]
    blocks += [(passing, passes * zone) for zone in third.T]
    blocks += [(_nearness(start), open_play), (_nearness(start + np.nan_to_num(move)), passes)]
    blocks += [(np.eye(len(spadl.TYPES))[a["type"]], np.ones(len(start)))]
    blocks += [(np.eye(len(spadl.BODYPARTS))[a["bodypart"]], open_play)]
    sums = np.hstack([np.nan_to_num(values) * rows[:, None] for values, rows in blocks])
    counts = np.hstack([np.broadcast_to(rows[:, None], values.shape) for values, rows in blocks])
    halves = []
    for half in (0, 1):
        own = (a["player"] == np.arange(of.players.height)[:, None]) & (a["period"] % 2 == half)
        own = own.astype(np.float32)
        halves.append(
            of.players.with_columns(
                pl.col("minutes") / 2,
                half=half,
                sums=own @ sums.astype(np.float32),
                counts=own @ counts.astype(np.float32),
            )
        )
    return pl.concat(halves).filter(pl.col("minutes") > 0)


def _nearness(places: Array) -> Array:
    centres = (np.indices(_CELLS).reshape(2, -1).T + 0.5) / _CELLS * PITCH
    return np.exp(-(((places[:, None] - centres) / (PITCH / _CELLS)) ** 2).sum(-1))


def profiles(matches: list[pl.DataFrame]) -> tuple[pl.DataFrame, Array]:
    """Everyone, and a unit vector for each. Tendencies count by how well they repeat between halves."""
    rows = pl.concat(matches).with_columns(
        person=pl.struct("provider", "player_id").rank("dense") - 1
    )
    people = (
        rows.group_by("person")
        .agg(
            pl.col("provider", "player_id", "name", "team", "role").last(), pl.col("minutes").sum()
        )
        .sort("person")
    )
    sums, counts = np.zeros((2, 2, people.height, rows["sums"].arr.len()[0]))
    half = rows.select(
        (pl.col("half") + pl.int_range(pl.len()).over("person") // 2) % 2
    ).to_series()
    for total, name in ((sums, "sums"), (counts, "counts")):
        np.add.at(total, (half.to_numpy(), rows["person"].to_numpy()), rows[name].to_numpy())
    usual = sums.sum((0, 1)) / (counts.sum((0, 1)) + 1e-9)
    one, other = (sums - usual * counts) / (counts + _PRIOR_ACTIONS)
    whole = (sums - usual * counts).sum(0) / (counts.sum(0) + _PRIOR_ACTIONS)
    weights = people["minutes"].to_numpy()
    luck, spread = (np.cov(x.T, aweights=weights, ddof=0) for x in ((one - other) / 2, whole))
    # With few players, luck's covariances are themselves mostly luck.
    pull = 0.05 + len(luck) / (len(luck) + 10 * people.height)
    luck = (1 - pull) * luck + np.diag(pull * luck.diagonal() + 1e-7)
    ratios, axes = scipy.linalg.eigh(spread, luck)
    vectors = whole @ axes * (1 - 1 / ratios.clip(1)) / ratios.clip(1) ** 0.25
    return people.drop("person"), vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-12)


def what_if(run: RunLike, data: Any = None, *, replace: Mapping[object, object]) -> pl.DataFrame:
    """What the model expects per 90 minutes in each named player's moments: of him, and of another.

    Those who replace must be players that the run knows. Intervals are over matches.
    """
    run = load_run(run)
    if with_chances(run) is not run:
        raise PitchMambaError(f"{run.name}: has no heads for chances. Train it again.")
    dataset = trusted(run, run.data_or(data))

    def both(match: Match) -> list[dict[str, Any]]:
        people = match.players["player_id", "name"].rows()
        rows = {
            old: row for old in replace for row, who in enumerate(people) if is_called(old, *who)
        }
        if not rows:
            return []
        swapped = {row: run.vocabulary.find(replace[old], match) for old, row in rows.items()}
        real, changed = Reading(run, match), Reading(run, match, swapped)
        return [
            {
                "player": str(old),
                "id": people[row][0],
                "figure": name,
                "minutes": minutes,
                "before": value,
                "after": after[name],
            }
            for old, row in rows.items()
            for (minutes, before), (_, after) in [[expected_of(r, row) for r in (real, changed)]]
            for name, value in before.items()
            if minutes
        ]

    found = pl.DataFrame(
        [row for rows in for_each_match(both, dataset, "Replacing") for row in rows]
    )
    result = []
    for old, new in replace.items():
        own = found.filter(player=str(old)) if found.height else found
        if own.is_empty() or own["id"].n_unique() > 1:
            names = {
                key: name or ""
                for match in dataset
                for key, name in match.players["player_id", "name"].rows()
            }
            raise unknown("single player in these matches called", old, names)
        for (figure,), rows in own.group_by("figure", maintain_order=True):
            before, after, nineties = (
                rows["before"].to_numpy(),
                rows["after"].to_numpy(),
                rows["minutes"].to_numpy() / 90,
            )
            change = estimate(after - before, nineties)
            figures = (
                before.sum() / nineties.sum(),
                after.sum() / nineties.sum(),
                change["mean"],
                change["low"],
                change["high"],
            )
            result.append((str(old), str(new), figure, *figures))
    texts, numbers = (
        ("player", "replaced_by", "figure"),
        ("before", "after", "change", "change_low", "change_high"),
    )
    return pl.DataFrame(
        result, dict.fromkeys(texts, pl.String) | dict.fromkeys(numbers, pl.Float64), orient="row"
    )


def expected_of(reading: Reading, row: int) -> tuple[float, dict[str, float]]:
    """A player's minutes in a match, and the sums of what was expected of him."""
    actions, players = ledger(reading)
    first, mates = reading.answers[0], reading.batch.graphs.spots["player"][:, 1:]
    chances = array(first.pass_receiver)
    received = (chances * (mates[:, : chances.shape[1]] == row)).sum(1) * reading.batch.labels[
        "completed"
    ]
    passes = pl.col("p_passes") + pl.col("p_crosses")
    sums = actions.filter(player=row).select(
        *(pl.col(f"p_{group}").alias(group) for group in ("passes", "crosses", "carries", "shots")),
        completed_passes=passes * pl.col("usual_completion"),
        metres_passed_forward=passes * pl.col("usual_dx"),
        xg=pl.col("p_shots") * pl.col("xg_from_here"),
        value_on_the_ball="before",
    )
    return players["minutes"][row], sums.sum().row(0, named=True) | {
        "passes_received": float(received.sum())
    }
