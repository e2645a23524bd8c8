"""Whether a run's values make football sense, and match what followed, on its test matches.

python benchmarks/values.py RUN [DATA]
"""

import sys

import polars as pl

from pitchmamba import football_sense, load_run, options, predict
from pitchmamba.pipeline.inference.prospects import balance
from pitchmamba.pipeline.run.run import held_out
from pitchmamba.pipeline.scoring.metrics import estimate

X, IN_BOX = pl.col("end_x"), (pl.col("end_x") > 88.5) & ((pl.col("end_y") - 34).abs() < 20.16)
ZONES = {
    "own third": X < 35,
    "middle third": X.is_between(35, 70),
    "final third, outside the box": (X > 70) & ~IN_BOX,
    "the box": IN_BOX,
}

if __name__ == "__main__":
    run = load_run(sys.argv[1])
    matches = held_out(run.data_or(sys.argv[2:] or None), [run])
    with pl.Config(tbl_width_chars=160, fmt_str_lengths=80):
        print(football_sense(run, matches, 13))
    followed = pl.concat(
        pl.Series(balance(run.featuriser.prepare(match).labels["value"].astype(float)))
        for match in matches
    )
    actions = predict(run, matches).with_columns(followed=followed).filter(result_name="success")
    chosen = (
        options(run, matches)
        .filter("chosen", option="pass")
        .join(actions, ["game_id", "action_id"])
    )
    print("Completed passes, by where they ended: the option's value, and what followed")
    for zone, rows in ZONES.items():
        passes = chosen.filter(rows)
        real = estimate(
            *passes.group_by("game_id").agg(pl.col("followed").sum(), pl.len()).to_numpy().T[1:]
        )
        print(
            f"{zone:30} {passes.height:7,} {passes['value_if_complete'].mean():7.4f} "
            f"{real['mean']:7.4f} ({real['low']:.4f} to {real['high']:.4f})"
        )
