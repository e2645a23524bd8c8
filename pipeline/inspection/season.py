"""Summaries over many matches: misses, sampled possessions and embeddings."""

import os
from collections import Counter
from typing import Any

import numpy as np
import polars as pl

from pitchmamba.data import PitchMambaError, spadl
from pitchmamba.data.match import WHOLE_NUMBER
from pitchmamba.pipeline.inference.columns import array
from pitchmamba.pipeline.inference.trust import trusted
from pitchmamba.pipeline.inspection.explain import CAUSES, miss_causes
from pitchmamba.pipeline.inspection.reading import Reading
from pitchmamba.pipeline.inspection.rollouts import roll
from pitchmamba.pipeline.inspection.tables import SHOT_NAMES
from pitchmamba.pipeline.run.run import Run, held_out, load_run


def diagnose(run: Run | str | os.PathLike[str], data: Any = None) -> pl.DataFrame:
    """How often the likeliest receiver is right on held-out matches, and why not."""
    run, counts = load_run(run), Counter[int]()
    for match in trusted(run, held_out(run.data_or(data), [run])):
        counts.update(miss_causes(Reading(run, match)).tolist())
    table = pl.DataFrame({"cause": CAUSES, "passes": [counts[i] for i in range(len(CAUSES))]})
    return table.with_columns(share=pl.col("passes") / pl.col("passes").sum())


def compare_rollouts(
    run: Run | str | os.PathLike[str],
    data: Any = None,
    each: int = 1,
    steps: int = 30,
    seed: int = 0,
) -> pl.DataFrame:
    """Real against sampled possessions on held-out matches: length, shot rate and mix of types.

    Both start wherever ``possession_id`` changes, which needs no hindsight, and both stop when it
    changes again or after ``steps`` actions.
    """
    run, real, sampled = load_run(run), [], []
    for number, match in enumerate(trusted(run, held_out(run.data_or(data), [run]))):
        reading = Reading(run, match)
        ids = reading.batch.graphs.notes["possession"]
        starts = np.flatnonzero(np.diff(ids, prepend=-1)).tolist()
        kinds = pl.Series(spadl.TYPES).gather(match.actions["type_id"])
        real.append(
            pl.DataFrame({"match": number, "rollout": ids, "type_name": kinds})
            .group_by("rollout")
            .head(steps)
        )
        rolled = roll(reading, starts, each, steps, seed + number).filter(
            pl.col("possession_id") == pl.col("possession_id").first().over("rollout")
        )
        sampled.append(rolled.select("rollout", "type_name", match=number))

    def figures(parts: list[pl.DataFrame]) -> dict[str, float]:
        table = pl.concat(parts)
        each = table.group_by("match", "rollout").agg(
            length=pl.len(), shot=pl.col("type_name").is_in(SHOT_NAMES).any()
        )
        shares = {
            f"share of {name}": float((table["type_name"] == name).sum() / table.height)
            for name in spadl.TYPES
        }
        length, shot = each.select(pl.col("length", "shot").mean()).row(0)
        return {"mean length": length, "shot rate": shot, **shares}

    ours, theirs = figures(real), figures(sampled)
    table = pl.DataFrame(
        {"figure": list(ours), "real": list(ours.values()), "sampled": list(theirs.values())}
    )
    return table.filter(pl.col("real") > 0).with_columns(ratio=pl.col("sampled") / pl.col("real"))


def embeddings(run: Run | str | os.PathLike[str], of: str = "player") -> pl.DataFrame:
    """What the model learned of each ``player`` or ``team``. The second half changes sign with the flank."""
    run = load_run(run)
    keys, table = (
        (run.vocabulary.teams, run.network.teams.table)
        if one_of(of) == "team"
        else (run.vocabulary.players, run.network.players.table)
    )
    ids = pl.DataFrame(
        [key.split(":", 1) for key in keys],
        dict.fromkeys(["provider", f"{of}_id"], pl.String),
        orient="row",
    )
    if ids[f"{of}_id"].str.contains(WHOLE_NUMBER).all():
        ids = ids.cast({f"{of}_id": pl.Int64})
    return ids.hstack(
        pl.DataFrame(array(table), [f"e{i}" for i in range(table.shape[1])], orient="row")
    )


def one_of(kind: str) -> str:
    if kind not in ("player", "team"):
        raise PitchMambaError(f"Found {kind}, expected player or team.")
    return kind
