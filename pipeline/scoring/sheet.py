"""Every forecaster's scores on the same rows, by the same code."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from pitchmamba.data import Dataset, Match
from pitchmamba.pipeline.features.heads import CLASS, NUMBER, PLACE, YES_NO
from pitchmamba.pipeline.features.records import NOBODY, Array
from pitchmamba.pipeline.inference.answers import FirstAnswer, SecondAnswer, answers
from pitchmamba.pipeline.inference.columns import array, gap_quantile
from pitchmamba.pipeline.inference.workers import for_each_match
from pitchmamba.pipeline.run.calibration import Calibration, mass_above
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.scoring import metrics
from pitchmamba.pipeline.scoring.rivals import Rival
from pitchmamba.pipeline.scoring.rows import NO_CANDIDATE, as_classes, contexts, truths
from pitchmamba.pipeline.scoring.tasks import (
    HEADLINE,
    Task,
    class_forecast,
    point_forecast,
    tasks_of,
)

MODEL, UNCALIBRATED = "model", "model, uncalibrated"
SET_LEVEL = 0.9
#: Calibration errors need every chance in memory, so beyond this many matches they use a sample.
MAX_CURVE_MATCHES = 200
_Key = tuple[str, ...]


@dataclass
class Sheet:
    tasks: dict[str, Task]
    #: Each match's sum and count, by task, forecaster and figure; and by group, value and task.
    totals: dict[_Key, list[tuple[float, int]]] = field(default_factory=lambda: defaultdict(list))
    slices: dict[_Key, list[tuple[float, int]]] = field(default_factory=lambda: defaultdict(list))
    #: Of a sample of matches, row by row: the chances and the truth by task and forecaster, and the
    #: start and the model's error by task.
    chances: dict[_Key, list[tuple[Array, Array]]] = field(
        default_factory=lambda: defaultdict(list)
    )
    errors: dict[_Key, list[tuple[Array, Array]]] = field(default_factory=lambda: defaultdict(list))

    def add(self, other: "Sheet") -> None:
        for name in ("totals", "slices", "chances", "errors"):
            for key, values in getattr(other, name).items():
                getattr(self, name)[key] += values


def rows_of(pairs: list[tuple[Array, Array]]) -> list[Array]:
    return [np.concatenate(parts) for parts in zip(*pairs, strict=True)]


def score_matches(
    run: Run, matches: Dataset, rivals: Sequence[Rival] = (), brief: bool = False
) -> Sheet:
    """``brief`` leaves out the figures that need a whole distribution."""
    sampled = {info.key for info in matches.infos[:: -(-len(matches) // MAX_CURVE_MATCHES)]}

    def score(match: Match) -> Sheet:
        return _score_match(run, match, rivals, brief, match.info.key in sampled)

    sheet = Sheet(tasks_of(run))
    for one in for_each_match(score, matches, "Scoring"):
        sheet.add(one)
    return sheet


def _score_match(
    run: Run, match: Match, rivals: Sequence[Rival], brief: bool, sampled: bool
) -> Sheet:
    batch, sheet = run.batch(match, targets=True), Sheet(tasks_of(run))
    truth, context, (first, second) = truths(batch), contexts(batch), answers(run, batch)
    forecasts = {MODEL: class_forecast(first, second) | point_forecast(first, second)}
    if not brief:
        raw = replace(first, calibration=Calibration()), replace(second, calibration=Calibration())
        forecasts[UNCALIBRATED] = class_forecast(*raw)
    for rival in rivals:
        forecasts |= rival(match, batch)
    # Picking among visible team-mates is another task than picking from the team sheet.
    framed = context.slices["positions", "observed"]
    truth["receiver_on_frames"] = np.where(framed, truth["receiver"], NOBODY)
    for forecast in (f for f in forecasts.values() if "receiver" in f):
        forecast["receiver_on_frames"] = forecast["receiver"]

    scores = {
        name: {t: _score(task, f[t], truth[t]) for t, task in sheet.tasks.items() if t in f}
        for name, f in forecasts.items()
    }
    ours = scores[MODEL]
    if not brief:
        _score_distributions(ours, first, second, truth)
    # In Wyscout's feed an action nearly always starts where the last one ended, which is no feat.
    start = ours["next_start"]
    start["distance_if_moved_m"] = np.where(context.moved, start["distance_m"], np.nan)
    for name, by_task in scores.items():
        for task, figures in ((t, f) for t, f in by_task.items() if t in ours):
            kind, main = sheet.tasks[task].kind, sheet.tasks[task].main
            gain = {} if name == MODEL else {"model_gain": figures[main] - ours[task][main]}
            for figure, values in (figures | gain).items():
                sheet.totals[task, name, figure].append(metrics.total(values))
            if sampled and kind in (CLASS, YES_NO):
                scored = (labels := as_classes(truth[task])) != NOBODY
                sheet.chances[task, name].append((forecasts[name][task][scored], labels[scored]))
    for task in HEADLINE:
        errors = ours[task][sheet.tasks[task].main]
        sheet.errors[task,] += [(context.start, errors)] * sampled
        for key, rows in context.slices.items():
            sheet.slices[*key, task].append(metrics.total(errors[rows]))
    return sheet


def _score(task: Task, forecast: Array, truth: Array) -> metrics.Scores:
    if task.kind == PLACE:
        return {"distance_m": np.linalg.norm(forecast - truth, axis=1)}
    if task.kind == NUMBER:
        return {"squared_error": (forecast[:, 0] - truth) ** 2}
    return metrics.class_scores(forecast, as_classes(truth))


def _score_distributions(
    scores: dict[str, metrics.Scores],
    first: FirstAnswer,
    second: SecondAnswer,
    truth: dict[str, Array],
) -> None:
    """The figures that need a whole distribution, and the coverage of the conformal sets."""
    random = np.random.default_rng(0)
    for task, places in {
        "pass_end": first.pass_end,
        "end": first.end,
        "next_start": second.start,
    }.items():
        scores[task] |= metrics.place_scores(places.grid(), truth[task], random)
    scores["next_gap"] = metrics.gap_scores(
        array(second.gap), gap_quantile(array(second.rough.gap), 0.5), truth["next_gap"]
    )
    chances, receiver = array(first.pass_receiver), truth["receiver"]
    above = mass_above(chances, metrics.chance_of_truth(chances, receiver))
    scores["receiver"]["mass_above"] = np.select(
        [receiver == NOBODY, receiver == NO_CANDIDATE], [np.nan, 3], above
    )
    del scores["next_start"]["mass_above"]
    for task in ("receiver", "pass_end", "end"):
        above = scores[task].pop("mass_above")
        inside = above <= first.calibration.threshold(task, SET_LEVEL)
        scores[task]["conformal_90"] = np.where(np.isnan(above), np.nan, inside)


def summarise(sheet: Sheet) -> dict[str, Any]:
    """The figures of each task and forecaster, paired differences from the model, and slices."""
    tasks: dict[str, Any] = {task: defaultdict(dict) for task in sheet.tasks}
    for (task, name, figure), totals in sheet.totals.items():
        tasks[task][name][figure] = metrics.estimate(*np.array(totals).T)
    for (task, name), pairs in sheet.chances.items():
        tasks[task][name]["calibration"] = metrics.calibration_errors(*rows_of(pairs))
    framed, anywhere = (tasks[t][MODEL]["nll"]["rows"] for t in ("receiver_on_frames", "receiver"))
    if framed in (0, anywhere):
        del tasks["receiver_on_frames"]

    slices: dict[str, Any] = defaultdict(lambda: defaultdict(dict))
    for (group, value, task), totals in sheet.slices.items():
        if any(count for _, count in sheet.slices[group, value, "type"]):
            slices[group][value][task] = metrics.estimate(*np.array(totals).T)
    return {
        "titles": {name: task.title for name, task in sheet.tasks.items() if tasks.get(name)},
        "tasks": {task: dict(figures) for task, figures in tasks.items() if figures},
        "slices": {group: dict(values) for group, values in slices.items()},
    }
