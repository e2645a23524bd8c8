"""Whether ratings repeat, similar players are found, and a replacement is foreseen.

    python benchmarks/players.py RUN [LATER]

RUN was trained on one Wyscout season. LATER holds matches in which some of its players play for other
teams, such as wyscout-world-cup.
"""

import sys
from collections import Counter

import numpy as np
import polars as pl

from pitchmamba import Dataset, Run, load, load_run, what_if
from pitchmamba.data import spadl
from pitchmamba.pipeline.inspection.ledger import GROUPS, Ledger, ledgers
from pitchmamba.pipeline.inspection.ratings import appearances, rated
from pitchmamba.pipeline.inspection.recruitment import profiles, tendencies

MINUTES = 450
FIGURES = "passes", "crosses", "carries", "shots"


def by_round(season: Dataset) -> np.ndarray:
    """Whether each match is its home team's odd one."""
    played, odd = Counter(), []
    for info in season.infos:
        played.update([info.home_team_id, info.away_team_id])
        odd.append(played[info.home_team_id] % 2)
    return np.array(odd, bool)


def counted(judged: list[Ledger]) -> pl.DataFrame:
    """Plain counts per 90 minutes for each player and team, and his mean place."""
    goal = pl.col("success") & pl.col("type").is_in(spadl.SHOTS)
    sums = {
        **{f"type {kind}": pl.col("type") == kind for kind in range(len(spadl.TYPES))},
        **{name: pl.col("group") == number for number, name in enumerate(GROUPS)},
        **{
            f"zone {i} {j}": (pl.col("x") // 17.6 == i) & (pl.col("y") // 13.7 == j)
            for i, j in np.ndindex(6, 5)
        },
        "goals_and_assists": goal
        | (goal.shift(-1) & (pl.col("receiver") == pl.col("player").shift(-1))),
        "actions": pl.col("type") >= 0,
        "x": pl.col("x"),
        "y": pl.col("y"),
    }
    rows = pl.concat(
        players.with_row_index("player").join(
            actions.select("player", **sums).group_by("player").sum(), "player"
        )
        for actions, players in judged
    )
    totals = rows.group_by("player_id", "team_id").agg(
        pl.col("role").last(), pl.col("minutes", *sums).sum()
    )
    return totals.with_columns(
        pl.col(*sums).exclude("x", "y") * 90 / pl.col("minutes"),
        pl.col("x", "y") / pl.col("actions"),
    )


def regulars(judged: list[Ledger], minutes: float = MINUTES) -> pl.DataFrame:
    return (
        counted(judged)
        .filter(pl.col("minutes") >= minutes)
        .sort("minutes")
        .unique("player_id", keep="last")
    )


def repeating(halves: list[list[Ledger]]) -> None:
    one, other = (
        rated(
            pl.concat(appearances(each).with_columns(order=i) for i, each in enumerate(half)),
            "player_id",
            MINUTES,
        ).join(regulars(half)["player_id", "goals_and_assists"], "player_id")
        for half in halves
    )
    both = one.join(other, "player_id", suffix="_2")
    within = {
        n: pl.col(n) - pl.col(n).mean().over("role") for n in ("value_per_90", "value_per_90_2")
    }
    figures = both.select(
        players=pl.len(),
        odd_against_even=pl.corr("value_per_90", "value_per_90_2"),
        within_roles=pl.corr(*within.values()),
        with_goals_and_assists=(
            pl.corr("value_per_90", "goals_and_assists_2")
            + pl.corr("value_per_90_2", "goals_and_assists")
        )
        / 2,
    )
    print(figures)


def among_the_first_five(vectors: np.ndarray) -> float:
    """``vectors`` is (2, players, features). Each of one half is sought among the other half."""
    unit = vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
    alike = unit[0] @ unit[1].T
    return float(((alike > alike.diagonal()[:, None]).sum(1) < 5).mean())


def finding(halves: list[list[Ledger]]) -> None:
    one, other = map(regulars, halves)
    both = one.join(other, "player_id", "semi")["player_id"].sort()
    apart = [
        tendencies(each).with_columns(provider=pl.lit(str(number)))
        for number, half in enumerate(halves)
        for each in half
    ]
    people, vectors = profiles(apart)
    rows = (
        people.with_row_index()
        .filter(pl.col("player_id").is_in(both.implode()))
        .sort("provider", "player_id")
    )
    counts = np.stack(
        [
            half.join(both.to_frame(), "player_id")
            .sort("player_id")
            .select("^(type|zone) .*$")
            .to_numpy()
            ** 0.5
            for half in (one, other)
        ]
    )
    counts = (counts - counts.mean((0, 1))) / (counts.std((0, 1)) + 1e-9)
    ours = among_the_first_five(vectors[rows["index"]].reshape(2, len(both), -1))
    print(
        f"Of {len(both)} players, similar finds {ours:.1%}, and counts find {among_the_first_five(counts):.1%}."
    )


def moving(run: Run, old: pl.DataFrame, later: Dataset) -> None:
    """Each mover takes the place of the new team-mate of his role who plays nearest to where he did."""
    new, errors = counted(list(ledgers(run, later))), []
    for mover in (
        new.filter(pl.col("minutes") >= 270, pl.col("role") != "goalkeeper")
        .sort("player_id")
        .to_dicts()
    ):
        was = old.filter(player_id=mover["player_id"])
        mates = new.filter(
            pl.col("minutes") >= 90,
            pl.col("player_id") != mover["player_id"],
            team_id=mover["team_id"],
            role=mover["role"],
        )
        if was.height and mates.height:
            mate = mates.sort((pl.col("x") - was["x"]) ** 2 + (pl.col("y") - was["y"]) ** 2)[
                "player_id"
            ][0]
            own = later.subset(
                e
                for e in later.entries
                if mover["team_id"] in (e.info.home_team_id, e.info.away_team_id)
            )
            said = dict(
                what_if(run, own, replace={mate: mover["player_id"]})["figure", "after"].rows()
            )
            errors.append([[said[n] - mover[n], was[n][0] - mover[n]] for n in FIGURES])
    print(
        f"Mean error per 90 minutes for {len(errors)} movers: replace, old figures, and the mean of the two"
    )
    for name, pair in zip(FIGURES, np.transpose(errors, (1, 2, 0)), strict=True):
        print(f"{name:8}", *(f"{np.abs(e).mean():6.2f}" for e in (*pair, pair.mean(0))))


if __name__ == "__main__":
    run = load_run(sys.argv[1])
    season = run.data_or(None)
    judged = list(ledgers(run, season))
    halves = [
        [each for each, odd in zip(judged, by_round(season), strict=True) if odd == half]
        for half in (1, 0)
    ]
    repeating(halves)
    finding(halves)
    if sys.argv[2:]:
        moving(run, regulars(judged), load(sys.argv[2:]))
