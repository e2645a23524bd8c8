"""Score a run on matches that it never saw, and write ``metrics.json`` and ``report.html``."""

import dataclasses
import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import orjson

from pitchmamba.data import PitchMambaError
from pitchmamba.data.files import atomically
from pitchmamba.data.outputs import check_output
from pitchmamba.pipeline.evaluation import trees as boosted
from pitchmamba.pipeline.evaluation.baselines import Baselines
from pitchmamba.pipeline.evaluation.scoring import Rival, another_run, score_matches, summarise
from pitchmamba.pipeline.run import Run, held_out, load_run
from pitchmamba.pipeline.training.split import TEST
from pitchmamba.pipeline.training.tracking import Tracker


def evaluate(
    run: Run | str | os.PathLike[str],
    data: Any = None,
    *,
    compare: Sequence[Run | str | os.PathLike[str]] = (),
    audit: bool = True,
    trees: bool = False,
    out: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Score the test matches in ``data`` and any new ones. Returns what ``metrics.json`` holds.

    ``data`` defaults to what the run was trained on, and ``out`` to its folder. ``compare`` names
    runs to pair it with. ``trees`` fits the LightGBM baseline, which is then kept with the run.
    """
    from pitchmamba.pipeline.audits.audit import audit as run_audit
    from pitchmamba.pipeline.report.page import write_report

    run, others = load_run(run), [load_run(other) for other in compare]
    dataset, folder = run.data_or(data), Path(out).expanduser() if out else run.output_folder
    for name in ("metrics.json", "report.html"):
        check_output(folder / name, dataset)
    matches = held_out(dataset, [run, *others])
    simple = Baselines(run.baselines)
    rivals: list[Rival] = [lambda _, batch: simple.forecasts(batch)]
    stored = run.folder and (run.folder / boosted.FILE).exists()
    if trees and not stored:
        rivals.append(
            fitted := boosted.Trees.fit(
                run, dataset if len(run.split.select(dataset, "train")) else run.data_or(None)
            )
        )
        fitted.save(run.output_folder)
    elif run.folder and stored:
        rivals.append(boosted.Trees.load(run.folder))
    rivals += [
        another_run(other, f"run {other.folder or number}")
        for number, other in enumerate(others, 1)
    ]

    sheet = score_matches(run, matches, rivals)
    result = {
        "run": run.name,
        "data": {
            "names": [Path(name).name for name in dataset.names],
            "simulated": any(info.simulated for info in matches.infos) or run.record["simulated"],
            "matches": [
                {"game_id": i.game_id, "title": i.title, "kickoff": i.kickoff}
                for i in matches.infos
            ],
            "left_out": len(dataset) - len(matches),
            "actions": sheet.rows.height,
            "repairs": dataset.repairs,
        },
        "audit": dataclasses.asdict(run_audit(run, dataset)) if audit else None,
        **summarise(sheet),
    }
    with atomically(folder / "metrics.json") as scratch:
        scratch.write_bytes(orjson.dumps(result, option=orjson.OPT_INDENT_2))
    pictures = write_report(folder / "report.html", run, result, sheet)
    # Scores on other data get a record of their own, beside the run's.
    own = (
        run.record["mlflow_run_id"]
        if all(run.split.part_of(i) == TEST for i in matches.infos)
        else None
    )
    try:
        tracker = Tracker(run.config, run.output_folder, own)
        tracker.metrics(headline(result))
        tracker.finish([folder / "metrics.json", folder / "report.html"], pictures)
    except PitchMambaError as error:  # the report is written, and must not be lost to this
        logging.getLogger(__name__).warning("%s", error)
    return result


def headline(result: dict[str, Any]) -> dict[str, float]:
    """The model's own figures, under flat names such as ``test_type_nll``."""
    figures = {}
    for task, forecasters in result["tasks"].items():
        for metric, value in forecasters["model"].items():
            name, key = ("ece", "ece") if metric == "calibration" else (metric, "mean")
            if value.get(key) is not None:
                figures[f"test_{task}_{name}"] = value[key]
    return figures
