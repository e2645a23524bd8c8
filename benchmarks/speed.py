"""Times training against the baseline, and then each command on a season of Wyscout's events.

    python benchmarks/speed.py [DATA] [--parts training commands] [--run RUN]

DATA is wyscout-england by default. Run it on an idle machine, and compare ratios within one run.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import baseline
import numpy as np
import orjson
import torch
from measuring import command, show

from pitchmamba import load, train
from pitchmamba.data.downloads import download
from pitchmamba.data.sources import find
from pitchmamba.pipeline.run.hardware import keep_freed_memory

PARTS = "training", "commands"


def training(data: str, folder: Path) -> None:
    """The baseline runs before and after our epochs, with the same allocator. The first epoch warms up."""
    keep_freed_memory()
    rates = [[baseline.events_per_second(name) for name in baseline.SIZES]]
    settings = "init=null", "trainer.max_epochs=2", "trainer.progress=false"
    record = train(data, folder / "scratch", settings, report=False).record
    rates.append([baseline.events_per_second(name) for name in baseline.SIZES])
    ours = record["actions"] / record["history"][-1]["seconds"]
    show(f"ours, with loader and validation ({record['precision']})", f"{ours:7,.0f} actions/s")
    for name, rate in zip(baseline.SIZES, np.mean(rates, 0), strict=True):
        show(
            f"windowed transformer, {name} size",
            f"{rate:7,.0f} actions/s  (ours is {ours / rate:.1f}×)",
        )


def commands(data: str, folder: Path, run: Path) -> None:
    match, table = one_match(data, folder / "one"), folder / "table.parquet"
    os.environ["PITCHMAMBA_CACHE"] = str(folder / "cache")
    command("--help", "--help")
    if run.exists():
        load(data)
    else:
        command("train, from raw files to an audited report", "train", data, "--out", run)
    command("evaluate --trees", "evaluate", run, "--trees")
    command("audit", "audit", run)
    command("predict, the season", "predict", run, data, "--out", table)
    command("options, the season", "options", run, data, "--out", table)
    command("ratings", "ratings", run, "--out", folder / "players.csv")
    team = load(data).infos[0].home_team_id
    command(
        "scout, a team's season", "scout", run, data, "--team", team, "--out", folder / "team.html"
    )
    command("predict, one new match", "predict", run, match, "--out", table)
    command("inspect, one match", "inspect", run, match, "--out", folder / "match.html")
    os.environ["PITCHMAMBA_CACHE"] = str(folder / "empty")
    for name in ("loading, cold", "loading, cached"):
        command(
            name,
            sys.executable,
            "-c",
            "import sys, pitchmamba as p; list(p.load(sys.argv[1]))",
            data,
        )
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "kernels")
    command("the very first predict of one match", "predict", "pretrained", match, "--out", table)


def one_match(data: str, folder: Path) -> Path:
    """The season's last match, in the same layout."""
    game = int(load(data).infos[-1].game_id)
    folder.mkdir()
    for file in find(data).sources[0].files:
        rows = orjson.loads(file.read())
        if key := {"events": "matchId", "matches": "wyId"}.get(file.name.stem.partition("_")[0]):
            rows = [row for row in rows if row[key] == game]
        (folder / file.name).write_bytes(orjson.dumps(rows))
    return folder


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", default="wyscout-england")
    parser.add_argument("--parts", nargs="+", default=PARTS, choices=PARTS)
    parser.add_argument(
        "--run", type=Path, help="the default run, which is trained if it is not there"
    )
    arguments = parser.parse_args()
    events = str(download(arguments.data) or arguments.data)
    print(f"On {torch.get_num_threads()} threads")
    with tempfile.TemporaryDirectory() as scratch:
        if "training" in arguments.parts:
            training(events, Path(scratch))
        if "commands" in arguments.parts:
            commands(events, Path(scratch), arguments.run or Path(scratch) / "run")
