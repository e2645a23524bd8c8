"""A grid of variants, each trained under the same budget and scored on validation matches."""

import dataclasses
import logging
import re
import zlib
from dataclasses import dataclass
from functools import cached_property
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from pitchmamba.data import Dataset, load
from pitchmamba.data.files import File, atomically, expecting, read_json, read_yaml
from pitchmamba.pipeline.research.study_report import write_results
from pitchmamba.pipeline.run.config import compose
from pitchmamba.pipeline.run.journal import Journal
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.run.split import TRAIN, VALIDATION, make_split
from pitchmamba.pipeline.scoring import metrics
from pitchmamba.pipeline.scoring.sheet import MODEL, rows_of, score_matches
from pitchmamba.pipeline.scoring.tasks import HEADLINE
from pitchmamba.pipeline.training.train import train_or_load

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Cell:
    section: str
    data: tuple[str, ...]
    #: How many of the latest training matches are used; None for all.
    matches: int | None
    variant: str
    seed: int
    overrides: tuple[str, ...]

    @cached_property
    def name(self) -> str:
        """Its folder, which only a cell with the same data and settings shares."""
        settings = zlib.crc32(orjson.dumps([self.data, compose(self.overrides)]))
        words = Path(self.data[0]).name, self.matches or "all", self.variant, f"seed{self.seed}"
        return re.sub(r"[^\w.]+", "-", "_".join(map(str, words))) + f"_{settings:08x}"


def read_grid(grid: str) -> list[Cell]:
    """See ``conf/study/full.yaml`` for the format. A section's first variant is its reference."""
    shipped = Path(str(files("pitchmamba.conf") / "study"))
    path = Path(grid) if Path(grid).suffix else shipped / f"{grid}.yaml"
    document, known = (read_yaml(File(p)) for p in (path, shipped / "variants.yaml"))
    with expecting("a study's variants and sections", path):
        variants = known | document.get("variants", {})
        return [
            Cell(
                title,
                tuple(np.atleast_1d(section["data"]).tolist()),
                matches,
                variant,
                seed,
                ("init=null", *section.get("overrides", ()), *variants[variant]),
            )
            for title, section in document["sections"].items()
            for seed in range(section.get("seeds", 1))
            for matches in section.get("matches", [None])
            for variant in (known if section["variants"] == "all" else section["variants"])
        ]


def study(grid: str, out: Path, data: Path | None = None) -> Path:
    """Run the cells that are not done yet, and write ``results.md`` after each. Returns its path."""
    cells, results = read_grid(grid), []
    # Naming a cell checks its settings, so a slip in the last one does not take hours to show.
    folders = [out / cell.name for cell in cells]
    for number, (cell, folder) in enumerate(zip(cells, folders, strict=True), 1):
        done = folder / "validation.json"
        if fresh := not done.exists():
            log.info("Cell %d of %d: %s", number, len(cells), cell.name)
            dataset = load([data / name if data else name for name in cell.data])
            result = _run_cell(cell, dataset, folder)
            with atomically(done) as scratch:
                scratch.write_bytes(orjson.dumps(result))
        results.append(dataclasses.asdict(cell) | read_json(done))
        if fresh or number == len(cells):
            write_results(out, results)
    return out / "results.md"


def _run_cell(cell: Cell, dataset: Dataset, folder: Path) -> dict[str, Any]:
    """Test matches are not even given to the run."""
    split = make_split(dataset, compose(cell.overrides).split)
    training, validation = (split.select(dataset, part) for part in (TRAIN, VALIDATION))
    training = training.subset(training.entries[-(cell.matches or 0) :])
    held_out = ",".join(f"'{info.game_id}'" for info in validation.infos)
    overrides = [
        *cell.overrides,
        _same_size(cell.overrides),
        f"seed={cell.seed}",
        "tracking.experiment=study",
    ]
    overrides += ["split.train=1", "split.validation=0", f"split.validation_matches=[{held_out}]"]
    run = train_or_load(dataset.subset(training.entries + validation.entries), folder, overrides)
    result = _validate(run, validation)
    figures = {
        f"val_{task}": sum(sums) / max(1, sum(counts))
        for task, (sums, counts) in result["by_match"].items()
    }
    Journal(run.config, folder, run.record["mlflow_run_id"]).metrics(figures)
    seconds = np.median([epoch["seconds"] for epoch in run.record["history"]])
    return result | {
        "training_matches": len(training),
        "simulated": run.record["simulated"],
        "weights": _weights(overrides),
        "actions_per_s": float(run.record["actions"] / seconds),
    }


def _weights(overrides: list[str]) -> int:
    """Without the embeddings, whose number follows the data."""
    return sum(p.numel() for p in Run.untrained(compose(overrides)).network.parameters())


def _same_size(overrides: tuple[str, ...]) -> str:
    """The width of the feed-forward layers that gives this variant as many weights as the default."""
    narrow, wide = (_weights([*overrides, f"model.temporal.hidden={width}"]) for width in (16, 32))
    return (
        f"model.temporal.hidden={16 * max(1, 1 + round((_weights([]) - narrow) / (wide - narrow)))}"
    )


def _validate(run: Run, matches: Dataset) -> dict[str, Any]:
    """Each figure's sum and count in every match, for paired intervals, and the calibration errors."""
    sheet = score_matches(run, matches, brief=True)
    totals = {task: sheet.totals[task, MODEL, sheet.tasks[task].main] for task in HEADLINE}
    errors = {
        task: metrics.calibration_errors(*rows_of(sheet.chances[task, MODEL])).get("ece")
        for task in ("type", "receiver")
    }
    return {
        "by_match": {t: list(zip(*pairs, strict=True)) for t, pairs in totals.items()},
        "ece": errors,
    }
