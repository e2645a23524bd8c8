"""Each command on one season and on ten, which are SPADL tables of the same matches, slightly moved.

    python benchmarks/scale.py DATA [SEASONS]

Training is one epoch, from scratch and without a report.
"""

import os
import sys
import tempfile
from pathlib import Path

import polars as pl
from bare import bare_table
from measuring import command

from pitchmamba import load

EPOCH = (
    "import sys, pitchmamba as p; "
    "p.train(*sys.argv[1:], ['init=null', 'trainer.max_epochs=1'], report=False)"
)

if __name__ == "__main__":
    season = bare_table(load(sys.argv[1])).with_columns(provider=pl.lit("wyscout"))
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["PITCHMAMBA_CACHE"] = scratch
        for count in (1, int(sys.argv[2]) if sys.argv[2:] else 10):
            data, run = Path(scratch) / f"data-{count}", Path(scratch) / f"run-{count}"
            data.mkdir()
            for year in range(count):  # copies of a match would be refused
                season.with_columns(
                    pl.col("game_id") + 1000 * year,
                    pl.col("time_seconds") + 1.1 * year,
                    pl.col("^(start|end)_x$") * (1 - year / 100),
                ).write_parquet(data / f"{year}.parquet")
            print(f"{count} × {season.height:,} actions")
            command("check, cold", "check", data)
            command("train, one epoch", sys.executable, "-c", EPOCH, data, run)
            command("predict", "predict", run, data, "--out", run / "table.parquet")
            command("evaluate", "evaluate", run, "--no-audit")
            command("ratings", "ratings", run, "--out", run / "players.csv")
