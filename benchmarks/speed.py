"""Times training against the baseline, and then every interface at each size.

    python benchmarks/speed.py --data FOLDER [--sizes match season all] [--run RUN]

FOLDER holds wyscout-england and the other Wyscout sets; without it they are downloaded. Run it on an
idle machine, and compare ratios within one run.
"""

import argparse
import itertools
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import baseline
import numpy as np
import orjson
import torch
from torch.utils.flop_counter import FlopCounterMode

from pitchmamba.data import Dataset, load
from pitchmamba.data.sources import find
from pitchmamba.pipeline import Live, Run, inspect, load_run, predict, replay
from pitchmamba.pipeline.features.batch import Featuriser
from pitchmamba.pipeline.features.vocabulary import Vocabulary
from pitchmamba.pipeline.inference.links import links
from pitchmamba.pipeline.inference.table import match_table
from pitchmamba.pipeline.report.plots import png
from pitchmamba.pipeline.run.config import compose
from pitchmamba.pipeline.run.hardware import keep_freed_memory, pick_precision
from pitchmamba.pipeline.run.run import new_network
from pitchmamba.pipeline.run.split import TRAIN, VALIDATION, make_split
from pitchmamba.pipeline.training.fit import fit
from pitchmamba.pipeline.training.loader import Periods

LEAGUES = ("england", "germany", "italy", "spain", "world-cup")


def show(name: str, value: str) -> None:
    print(f"  {name:58} {value}", flush=True)


def seconds(work: Callable[[], Any], repeats: int = 1) -> float:
    """The median of some calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return float(np.median(times))


def command(name: str, *words: object) -> None:
    """Time a fresh process. Its peak memory is that of its largest process, workers apart."""
    start = time.perf_counter()
    # A process forked from this one would start its peak at this one's size, so a small one runs it.
    report = (
        "import resource as r, subprocess as s, sys; s.run(sys.argv[1:], check=True, "
        "stdout=s.DEVNULL); print(r.getrusage(r.RUSAGE_CHILDREN).ru_maxrss)"
    )
    program = (
        words
        if words[0] == sys.executable
        else (Path(sys.executable).with_name("pitchmamba"), *words)
    )
    done = subprocess.run(
        [sys.executable, "-c", report, *map(str, program)], capture_output=True, text=True
    )
    if done.returncode:
        raise SystemExit(f"{name} failed:\n{done.stderr}")
    peak = int(done.stdout) / (2**30 if sys.platform == "darwin" else 2**20)
    show(name, f"{time.perf_counter() - start:7.2f} s  {peak:.2f} GiB")


def training(season: Dataset) -> None:
    """The baseline runs before and after our epoch, since a shared machine's speed drifts."""
    config = compose(["trainer.max_epochs=1", "trainer.progress=false"])
    split = make_split(season, config.split)
    train, validation = (split.select(season, part) for part in (TRAIN, VALIDATION))
    featuriser = Featuriser(
        config.graph, config.model.frame, Vocabulary.fit(train, config.graph.min_actions)
    )
    network, size = new_network(config, featuriser.vocabulary), config.trainer.periods_per_batch
    periods, held_out = (
        Periods(train, featuriser, size, config.trainer),
        Periods(validation, featuriser, size),
    )
    keep_freed_memory()
    few = train.subset(train.entries[:30])
    fit(network, config, Periods(few, featuriser, size, config.trainer), held_out)  # compiles
    rates = [[baseline.events_per_second(name) for name in baseline.SIZES]]
    ours = periods.lengths.sum() / (fit(network, config, periods, held_out) or [])[0]["seconds"]
    rates.append([baseline.events_per_second(name) for name in baseline.SIZES])
    show(
        f"ours, with loader and validation ({pick_precision(config.trainer)})",
        f"{ours:7,.0f} actions/s",
    )
    for name, rate in zip(baseline.SIZES, np.mean(rates, 0), strict=True):
        show(
            f"windowed transformer, {name} size",
            f"{rate:7,.0f} actions/s  (ours is {ours / rate:.1f}×)",
        )

    batch = next(iter(periods)).batch
    with FlopCounterMode(display=False) as counter:
        links(network, batch)
    flops = 3 * counter.get_total_flops() / len(batch.labels) * ours
    for kind in (torch.float32, torch.bfloat16):
        square = torch.randn(1024, 1024, dtype=kind)
        peak = 2 * 1024**3 / seconds(lambda square=square: square @ square, 15)
        show(
            f"share of the {kind} matrix-multiply rate",
            f"{flops / peak:7.0%} of {peak / 1e9:.0f} GFLOP/s",
        )


def ingest_against_socceraction(place: str) -> None:
    import pandas as pd
    from socceraction.data.wyscout.loader import _convert_events
    from socceraction.spadl.wyscout import convert_to_actions

    feeds: list[Any] = list(itertools.islice(find(place).sources[0].feeds(), 12))
    tables = [_convert_events(pd.DataFrame(orjson.loads(feed.events))) for feed in feeds]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = seconds(lambda: [convert_to_actions(table, 0) for table in tables])
    ours = seconds(lambda: [feed.convert() for feed in feeds])
    show(
        "converting a match",
        f"{ours / len(feeds):7.2f} s  ({ours / theirs:.2f}× socceraction's converter)",
    )


def in_process(run: Run, dataset: Dataset) -> None:
    """Graphs and predictions are timed on up to 40 matches, and the Python API on all."""
    matches = list(itertools.islice(dataset, 40))
    batches, size = (
        [run.batch(match) for match in matches],
        sum(match.info.actions for match in matches),
    )
    match_table(run, matches[0], batches[0])
    work = {
        "features and graphs, from tables": lambda: [run.batch(match).labels for match in matches],
        "the prediction table, from graphs": lambda: [
            match_table(run, *pair) for pair in zip(matches, batches, strict=True)
        ],
    }
    for name, job in work.items():
        show(name, f"{size / seconds(job, 3):7,.0f} actions/s")
    total = sum(info.actions for info in dataset.infos)
    show("predict() in Python", f"{total / seconds(lambda: predict(run, dataset)):7,.0f} actions/s")


def live_and_notebook(run: Run, dataset: Dataset, folder: Path) -> None:
    live, answered = Live(run), defaultdict(list)
    for message in replay(dataset[0]):
        start = time.perf_counter()
        if live.send(message):
            answered[message["message"]].append(1000 * (time.perf_counter() - start))
    for kind, times in answered.items():
        first, last = (np.median(part) for part in np.array_split(times, 5)[::4])
        show(
            f"live, {kind} message to probabilities",
            f"{np.median(times):7.2f} ms, p99 {np.quantile(times, 0.99):.2f}; first fifth "
            f"{first:.2f}, last {last:.2f}",
        )
    match = inspect(run, dataset)
    action, page = match.actions.height - 50, folder / "match.html"
    mate = match.at(action).players["name"][1]
    for name, job in {
        "one frame drawn": lambda: png(match.draw(action)),
        "a what-if": lambda: match.what_if(action, move={mate: (80, 30)}),
        "an explanation": lambda: match.explain(action),
        "1,000 rollouts of ten actions": lambda: match.roll(action),
    }.items():
        show(name, f"{seconds(job, 3):7.3f} s")
    show(
        "a match's page",
        f"{seconds(lambda: inspect(run, dataset).write_html(page)):7.2f} s  "
        f"{page.stat().st_size / 1e6:.1f} MB",
    )


def one_match(place: str, folder: Path) -> str:
    """The season's last match, in the same layout."""
    source: Any = find(place).sources[0]
    sheet = max(orjson.loads(source.matches.read_bytes()), key=lambda match: match["dateutc"])
    events = next(feed for feed in source.feeds() if feed.game_id == str(sheet["wyId"])).events
    contents = events, orjson.dumps([sheet]), source.players.read_bytes(), source.teams.read_bytes()
    folder.mkdir()
    for file, content in zip(source.files, contents, strict=True):
        (folder / file.name).write_bytes(content)
    return str(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path)
    parser.add_argument(
        "--sizes", nargs="*", default=["match", "season", "all"], choices=["match", "season", "all"]
    )
    parser.add_argument(
        "--run", help="a run on wyscout-england; without it, training one is timed too"
    )
    arguments = parser.parse_args()
    places = [
        str(arguments.data / f"wyscout-{n}") if arguments.data else f"wyscout-{n}" for n in LEAGUES
    ]
    places = [
        str(find(place).sources[0].files[0])
        for place in places[: 5 if "all" in arguments.sizes else 1]
    ]

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["PITCHMAMBA_CACHE"] = str(folder / "cache")
        print(f"On {torch.get_num_threads()} threads")
        command("pitchmamba --help", "--help")
        if not arguments.run:
            command(
                "train, from a season's raw files to the report",
                "train",
                places[0],
                "--out",
                folder / "run",
            )
        run = load_run(arguments.run or folder / "run")
        training(load(places[0]))
        ingest_against_socceraction(places[0])
        for size in arguments.sizes:
            data = (
                [one_match(places[0], folder / "one")]
                if size == "match"
                else places[: 5 if size == "all" else 1]
            )
            print({"match": "One match", "season": "One season", "all": "All five sets"}[size])
            os.environ["PITCHMAMBA_CACHE"] = str(folder / f"cache-{size}")
            if size == "match":
                command(
                    "predict, cold", "predict", run.folder, *data, "--out", folder / "p.parquet"
                )
            for name in ("loading, cold", "loading, cached")[size == "match" :]:
                command(
                    name,
                    sys.executable,
                    "-c",
                    "import sys; from pitchmamba.data import load; list(load(sys.argv[1:]))",
                    *data,
                )
            command("predict, cached", "predict", run.folder, *data, "--out", folder / "p.parquet")
            command(
                "evaluate, without the audit",
                "evaluate",
                run.folder,
                *data,
                "--no-audit",
                "--out",
                folder / "report",
            )
            command("audit", "audit", run.folder, *data)
            in_process(run, load(data))
            if size == "match":
                live_and_notebook(run, load(data), folder)


if __name__ == "__main__":
    main()
