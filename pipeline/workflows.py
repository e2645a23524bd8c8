"""The only place that strings stages together: training to a report, and scoring to one."""

import dataclasses
import logging
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import orjson

from pitchmamba.data import Dataset, PitchMambaError
from pitchmamba.data.files import atomically
from pitchmamba.data.outputs import check_output
from pitchmamba.pipeline.audits.audit import audit as run_audit
from pitchmamba.pipeline.report.page import write_report
from pitchmamba.pipeline.run.journal import Journal
from pitchmamba.pipeline.run.run import Run, RunLike, held_out, load_run
from pitchmamba.pipeline.run.split import TEST, TRAIN
from pitchmamba.pipeline.scoring import trees as boosted
from pitchmamba.pipeline.scoring.baselines import Baselines
from pitchmamba.pipeline.scoring.rivals import Rival, TableRival, another_run, providers_xg
from pitchmamba.pipeline.scoring.sheet import score_matches, summarise
from pitchmamba.pipeline.training import updating
from pitchmamba.pipeline.training.starting import Overrides
from pitchmamba.pipeline.training.train import fitted


def train(
    data: Any, out: str | os.PathLike[str], overrides: Overrides = (), report: bool = True
) -> Run:
    """Fit, calibrate, audit and evaluate. ``overrides`` are Hydra's, such as ``"seed=1"``.

    An interrupted run in ``out`` resumes, and a finished one is never overwritten.
    """
    with fitted(data, out, overrides) as (run, dataset):
        if report and run.folder and run.split.count(TEST):
            evaluate(run, dataset)
        return run


def update(
    run: RunLike, data: Any, out: str | os.PathLike[str], overrides: Sequence[str] = ()
) -> Run:
    """Learn the matches that ``data`` has gained, into a new run folder.

    The old run is first scored on them, and ``before.json`` holds those figures.
    """
    run = load_run(run)
    new, used, settings = updating.plan(run, run.data_or(data), overrides)
    before = {
        "data": _described(run, new, new),
        **summarise(score_matches(run, new, [Baselines(run)])),
    }
    with fitted(used, out, settings) as (updated, _):
        if updated.folder:
            with atomically(updated.folder / "before.json") as scratch:
                scratch.write_bytes(orjson.dumps(before, option=orjson.OPT_INDENT_2))
        return updated


def evaluate(
    run: RunLike,
    data: Any = None,
    *,
    compare: Sequence[Any] | Mapping[str, Any] = (),
    audit: bool = True,
    trees: bool = False,
    out: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Score the test matches in ``data`` and any new ones. Returns what ``metrics.json`` holds.

    ``data`` defaults to what the run was trained on, and ``out`` to its folder. ``compare`` holds
    runs, or tables of another model's predictions, to pair it with; a mapping gives their names.
    ``trees`` fits the LightGBM baseline, which is then kept with the run.
    """
    run = load_run(run)
    dataset, folder = run.data_or(data), Path(out).expanduser() if out else run.output_folder
    for name in ("metrics.json", "report.html"):
        check_output(folder / name, dataset)
    matches, others = _compared(run, dataset, compare)
    sheet = score_matches(
        run,
        matches,
        [Baselines(run), *providers_xg(matches), *_trees(run, dataset, trees), *others],
    )
    result = {
        "run": run.name,
        "data": _described(run, dataset, matches),
        "audit": dataclasses.asdict(run_audit(run, dataset)) if audit else None,
        **summarise(sheet),
    }
    with atomically(folder / "metrics.json") as scratch:
        scratch.write_bytes(orjson.dumps(result, option=orjson.OPT_INDENT_2))
    pictures = write_report(folder / "report.html", run, result, sheet)
    # Scores on other data get a record of their own, beside the run's.
    own = all(run.split.part_of(info) == TEST for info in matches.infos)
    try:
        journal = Journal(
            run.config, run.output_folder, run.record["mlflow_run_id"] if own else None
        )
        journal.metrics(_headline(result))
        journal.finish([folder / "metrics.json", folder / "report.html"], pictures)
    except PitchMambaError as error:  # the report is written, and must not be lost to this
        logging.getLogger(__name__).warning("%s", error)
    return result


def _described(run: Run, dataset: Dataset, matches: Dataset) -> dict[str, Any]:
    return {
        "names": [Path(name).name for name in dataset.names],
        "simulated": any(info.simulated for info in matches.infos) or run.record["simulated"],
        "matches": [
            {"game_id": i.game_id, "title": i.title, "kickoff": i.kickoff} for i in matches.infos
        ],
        "left_out": len(dataset) - len(matches),
        "actions": sum(info.actions for info in matches.infos),
        "repairs": dataset.repairs,
    }


def _compared(
    run: Run, dataset: Dataset, compare: Sequence[Any] | Mapping[str, Any]
) -> tuple[Dataset, list[Rival]]:
    """The matches that every model may be scored on, and the others' forecasts."""
    matches, rivals = held_out(dataset, [run]), list[Rival]()
    given = compare.items() if isinstance(compare, Mapping) else ((None, each) for each in compare)
    for number, (name, other) in enumerate(given, 1):
        if name is not None and (name.startswith("model") or name in Baselines.NAMES):
            raise PitchMambaError(
                f"compare: {name} is a name that the report uses. Choose another."
            )
        path = Path(other).expanduser() if isinstance(other, str | os.PathLike) else None
        if isinstance(other, Run) or (path and not path.is_file()):
            other = load_run(other, run.device.type)
            matches = held_out(matches, [run, other])
            rivals.append(another_run(other, name or f"run {other.folder or number}"))
        else:
            table = TableRival(run, name or f"table {path or number}", path or other)
            matches = table.covered(matches)
            rivals.append(table)
    return matches, rivals


def _trees(run: Run, dataset: Dataset, wanted: bool) -> list[Rival]:
    if run.folder and (run.folder / boosted.FILE).exists():
        return [boosted.Trees.load(run, run.folder)]
    if not wanted:
        return []
    trees = boosted.Trees.fit(
        run, dataset if len(run.split.select(dataset, TRAIN)) else run.data_or(None)
    )
    trees.save(run.output_folder)
    return [trees]


def _headline(result: dict[str, Any]) -> dict[str, float]:
    """The model's own figures, under flat names such as ``test_type_nll``."""
    figures = {}
    for task, forecasters in result["tasks"].items():
        for metric, value in forecasters["model"].items():
            name, key = ("ece", "ece") if metric == "calibration" else (metric, "mean")
            if value.get(key) is not None:
                figures[f"test_{task}_{name}"] = value[key]
    return figures
