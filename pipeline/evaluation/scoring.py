"""Every forecaster's scores on the same rows, by the same code."""

import functools
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from tqdm.auto import tqdm

from pitchmamba.data import Dataset, Match
from pitchmamba.pipeline.evaluation import metrics
from pitchmamba.pipeline.evaluation.baselines import Forecast
from pitchmamba.pipeline.evaluation.rows import (
    MAX_CANDIDATES,
    NO_CANDIDATE,
    contexts,
    either,
    padded,
    truths,
)
from pitchmamba.pipeline.graphs.batch import Batch
from pitchmamba.pipeline.graphs.layout import NOBODY, TEAMMATE, Array
from pitchmamba.pipeline.inference.answers import FirstAnswer, SecondAnswer
from pitchmamba.pipeline.inference.calibration import Calibration, mass_above
from pitchmamba.pipeline.inference.columns import array, gap_quantile
from pitchmamba.pipeline.run import Run

MODEL, UNCALIBRATED = "model", "model, uncalibrated"
CLASS_TASKS = ("type", "receiver", "result", "next_type", "score", "concede")
PLACE_TASKS = ("pass_end", "end", "next_start")
SET_LEVEL = 0.9
#: Calibration errors need every chance in memory, so beyond this many matches they use a sample.
MAX_CURVE_MATCHES = 200
#: The one figure of each task by which forecasters and slices are compared.
MAIN = dict.fromkeys(CLASS_TASKS, "nll") | dict.fromkeys(PLACE_TASKS, "distance_m")

Rival = Callable[[Match, Batch], Mapping[str, Forecast]]


@dataclass
class Sheet:
    """Row by row: the context, the truth, and each forecaster's scores and class chances."""

    rows: pl.DataFrame
    truth: dict[str, Array]
    scores: dict[str, dict[str, metrics.Scores]]
    chances: dict[str, dict[str, Array]]

    def truth_of_chances(self, task: str) -> Array:
        return self.truth[task][self.rows["has_chances"].to_numpy()]


def class_forecast(first: FirstAnswer, second: SecondAnswer) -> Forecast:
    score, concede = array(first.value).T
    return {
        "type": array(first.type),
        "receiver": padded(array(first.pass_receiver)),
        "result": array(first.result),
        "next_type": array(second.type),
        "score": either(score),
        "concede": either(concede),
    }


def point_forecast(first: FirstAnswer, second: SecondAnswer) -> Forecast:
    return {
        "pass_end": first.pass_end.point(),
        "end": first.end.point(),
        "next_start": second.rough.start.point(),
    }


def another_run(run: Run, name: str) -> Rival:
    _warn_once = functools.cache(logging.getLogger(__name__).warning)

    def forecast(match: Match, scored: Batch) -> dict[str, Forecast]:
        batch = run.batch(match)
        answers = run.answer(batch)
        result = class_forecast(*answers) | point_forecast(*answers)
        ours, theirs = (b.graphs.spots[:, 1 : 1 + MAX_CANDIDATES] for b in (scored, batch))
        same = (ours["kind"] == TEAMMATE)[:, :, None] & (theirs["kind"] == TEAMMATE)[:, None]
        same &= ours["player"][:, :, None] == theirs["player"][:, None]
        for axis in "xy":  # anonymous players are told by their places
            same &= (ours["player"] != NOBODY)[:, :, None] | (
                ours[axis][:, :, None] == theirs[axis][:, None]
            )
        if (same.any(2) == (ours["kind"] == TEAMMATE)).all():
            chances = result["receiver"][:, None, : theirs.shape[1]]
            result["receiver"] = padded((same * chances).max(2))
        else:
            del result["receiver"]
            _warn_once(f"{name} has other candidates, so its receiver is not compared.")
        return {name: result}

    return forecast


def score_matches(run: Run, matches: Dataset, rivals: list[Rival]) -> Sheet:
    every = -(-len(matches) // MAX_CURVE_MATCHES)

    def score(number: int) -> Sheet:
        match = matches[number]
        batch = run.batch(match)
        truth, (first, second) = truths(batch), run.answer(batch)
        forecasts = {MODEL: class_forecast(first, second) | point_forecast(first, second)}
        forecasts[UNCALIBRATED] = class_forecast(
            replace(first, calibration=Calibration()), replace(second, calibration=Calibration())
        )
        for rival in rivals:
            forecasts |= rival(match, batch)
        scores = {name: {t: _score(t, f[t], truth[t]) for t in f} for name, f in forecasts.items()}
        _score_distributions(scores[MODEL], first, second, truth)
        kept = slice(None if number % every == 0 else 0)
        chances = {
            name: {t: f[t][kept].copy() for t in CLASS_TASKS if t in f}
            for name, f in forecasts.items()
        }
        rows = contexts(batch).with_columns(match=number, has_chances=number % every == 0)
        return Sheet(rows, *(_join([part]) for part in (truth, scores, chances)))

    sheets = [
        score(n)
        for n in tqdm(range(len(matches)), "Scoring", unit=" matches", delay=2, disable=None)
    ]
    joined = (
        _join([getattr(sheet, part) for sheet in sheets]) for part in ("truth", "scores", "chances")
    )
    return Sheet(pl.concat(sheet.rows for sheet in sheets), *joined)


def _score(task: str, forecast: Array, truth: Array) -> metrics.Scores:
    if task in CLASS_TASKS:
        return metrics.class_scores(forecast, truth)
    return {"distance_m": np.linalg.norm(forecast - truth, axis=1)}


def _score_distributions(
    scores: dict[str, metrics.Scores],
    first: FirstAnswer,
    second: SecondAnswer,
    truth: dict[str, Array],
) -> None:
    """The figures that need a whole distribution, and the coverage of the conformal sets."""
    random = np.random.default_rng(0)
    for task, places in (
        ("pass_end", first.pass_end),
        ("end", first.end),
        ("next_start", second.start),
    ):
        scores[task] |= metrics.place_scores(places.grid(), truth[task], random)
    scores["next_gap"] = metrics.gap_scores(
        array(second.gap), gap_quantile(array(second.rough.gap), 0.5), truth["next_gap"]
    )
    chances, receiver = array(first.pass_receiver), truth["receiver"]
    above = mass_above(chances, metrics.chance_of_truth(chances, receiver))
    scores["receiver"]["mass_above"] = np.select(
        [receiver == NOBODY, receiver == NO_CANDIDATE], [np.nan, 3], above
    )
    for task in ("receiver", *PLACE_TASKS):
        above = scores[task].pop("mass_above")
        if task != "next_start":
            inside = above <= first.calibration.threshold(task, SET_LEVEL)
            scores[task]["conformal_90"] = np.where(np.isnan(above), np.nan, inside)


def _join(parts: list[Any]) -> Any:
    if isinstance(parts[0], dict):
        return {
            key: _join([p[key] for p in parts]) for key in parts[0] if all(key in p for p in parts)
        }
    joined = np.concatenate(parts)
    return joined.astype(np.float32) if joined.dtype == np.float64 else joined


def _figures(sheet: Sheet, task: str, rows: Array) -> dict[str, Any]:
    """Each forecaster's figures for the task, on these rows."""
    match, result = sheet.rows["match"].to_numpy()[rows], {}
    for name, scores in (
        (n, by_task[task]) for n, by_task in sheet.scores.items() if task in by_task
    ):
        figures = result[name] = {m: metrics.estimate(v[rows], match) for m, v in scores.items()}
        if task in CLASS_TASKS:
            kept = rows[sheet.rows["has_chances"].to_numpy()]
            pair = sheet.chances[name][task][kept], sheet.truth_of_chances(task)[kept]
            figures["calibration"] = metrics.calibration_errors(*pair)
        if name != MODEL:
            gain = scores[MAIN[task]] - sheet.scores[MODEL][task][MAIN[task]]
            figures["model_gain"] = metrics.estimate(gain[rows], match)
    return result


def summarise(sheet: Sheet) -> dict[str, Any]:
    """The figures of each task and forecaster, paired differences from the model, and slices."""
    match = sheet.rows["match"].to_numpy()
    tasks: dict[str, Any] = {}
    for task in sheet.scores[MODEL]:
        tasks[task] = _figures(sheet, task, np.ones(len(match), bool))
    # Picking among visible team-mates is another task than picking from the team sheet.
    if 0 < (framed := (sheet.rows["positions"] == "observed").to_numpy()).mean() < 1:
        tasks["receiver_on_frames"] = _figures(sheet, "receiver", framed)
    model = sheet.scores[MODEL]
    # In Wyscout's feed an action nearly always starts where the last one ended, which is no feat.
    moved = np.where(sheet.rows["moved"], model["next_start"]["distance_m"], np.nan)
    tasks["next_start"][MODEL]["distance_if_moved_m"] = metrics.estimate(moved, match)

    slices: dict[str, Any] = defaultdict(dict)
    for group in (name for name, kind in sheet.rows.schema.items() if kind == pl.Enum):
        for value in sheet.rows[group].unique().sort():
            rows = (sheet.rows[group] == value).to_numpy()
            slices[group][value] = {
                task: metrics.estimate(model[task][MAIN[task]][rows], match[rows])
                for task in ("type", "receiver", "pass_end", "next_type")
            }
    return {"tasks": tasks, "slices": dict(slices)}
