"""Baselines that are tables of counts: frequency, Markov and the nearest team-mate."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from pitchmamba.data import Match
from pitchmamba.pipeline.features.batch import Batch
from pitchmamba.pipeline.features.featuriser import Featuriser
from pitchmamba.pipeline.features.heads import NUMBER
from pitchmamba.pipeline.features.nodes import ROOT_PASSES
from pitchmamba.pipeline.features.records import LENGTH, N_BODYPARTS, N_RESULTS, Array
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.scoring.rows import MAX_CANDIDATES, padded, truths
from pitchmamba.pipeline.scoring.tasks import Forecast

_MARKOV = "type", "result", "next_type", "score", "concede"
_STRIPS = 6
_PRIOR_ROWS = 5.0


def ending_states(endings: Array) -> Array:
    """An index for each pair of a type and a known result."""
    result = np.where(endings["result_unknown"] > 0, N_RESULTS, endings["result"].argmax(1))
    return endings["type"].argmax(1) * (N_RESULTS + 1) + result


def _shape(types: int) -> tuple[int, ...]:
    """The last action's type, success and team, and the third."""
    return types, 2, 2, 3


def _states(batch: Batch) -> dict[str, Array]:
    """What the Markov baseline knows, as one index for each task."""
    events = batch.graphs.events
    third = np.minimum(batch.graphs.spots["x"][:, 0] * 3 // LENGTH, 2)
    before = (
        events["previous_type"].argmax(1),
        events["earlier_success"][:, 0],
        events["earlier_same_team"][:, 0],
        third,
    )
    shape = _shape(events["previous_type"].shape[1])
    opening = np.ravel_multi_index([part.astype(int) for part in before], shape)
    opening = np.where(events["first"] > 0, np.prod(shape), opening)
    ending = ending_states(batch.graphs.endings)
    return {task: ending if task == "next_type" else opening for task in _MARKOV}


def _starts(batch: Batch) -> tuple[Array, Array]:
    start = batch.frames.nodes.place[:, 0].numpy()
    return start, np.minimum(start[:, 0] * _STRIPS // LENGTH, _STRIPS - 1).astype(int)


def _by_distance(batch: Batch) -> Array:
    """Candidates come nearest first, so the rank is the column."""
    return np.arange(MAX_CANDIDATES) < batch.graphs.notes["teammates"][:, None]


def fit_baselines(featuriser: Featuriser, batches: Iterable[Batch]) -> dict[str, Any]:
    types, targets = len(featuriser.actions.types), featuriser.declared.targets
    sizes = zip(_MARKOV, (types, N_RESULTS, types, 2, 2), strict=True)
    counts: dict[str, Array] = {
        task: np.zeros((np.prod(_shape(types)) + 1, n), int) for task, n in sizes
    }
    # For a user's target, each class's count. For a number, the count and the sum.
    counts |= {head.name: np.zeros(len(head.classes) or 2) for head in targets}
    ranks, moves = np.zeros((2, MAX_CANDIDATES), int), np.zeros((_STRIPS, 2))
    counts["bodypart"] = np.zeros((types, N_BODYPARTS), int)
    for batch in batches:
        np.add.at(
            counts["bodypart"],
            (batch.labels["type"], batch.graphs.endings["bodypart"].argmax(1)),
            1,
        )
        truth, (start, strip) = truths(batch), _starts(batch)
        for task, state in _states(batch).items():
            np.add.at(counts[task], (state[truth[task] >= 0], truth[task][truth[task] >= 0]), 1)
        for head in targets:
            known = truth[head.name][np.isfinite(truth[head.name])]
            if head.kind == NUMBER:
                counts[head.name] += len(known), known.sum(dtype=float)
            else:
                np.add.at(counts[head.name], known[known >= 0].astype(int), 1)
        passed = (truth["receiver"] >= 0) & (truth["receiver"] < MAX_CANDIDATES)
        np.add.at(ranks[0], truth["receiver"][passed], 1)
        ranks[1] += _by_distance(batch)[passed].sum(0)
        gain = truth["pass_end"][:, 0] - start[:, 0]
        np.add.at(moves, strip, np.stack([np.nan_to_num(gain), ~np.isnan(gain)], 1))
    return {
        name: table.tolist() for name, table in (counts | {"ranks": ranks, "moves": moves}).items()
    }


class Baselines:
    NAMES = "frequency", "Markov", "nearest team-mate", "LightGBM"

    def __init__(self, run: Run):
        self.tables = {name: np.array(table) for name, table in run.baselines.items()}
        self.targets = run.featuriser.declared.targets

    def __call__(self, match: Match, batch: Batch) -> dict[str, Forecast]:
        size, exists, (start, strip) = len(batch.labels), _by_distance(batch), _starts(batch)
        frequency, markov = {}, {}
        for task, state in _states(batch).items():
            overall = _shares(self.tables[task].sum(0) + 0.5)
            frequency[task] = np.tile(overall, (size, 1))
            markov[task] = _shares(self.tables[task][state] + _PRIOR_ROWS * overall)
        frequency |= {"receiver": _shares(exists), "end": start, "pass_end": start}
        frequency["next_start"] = batch.endings.anchor.numpy()
        for head in self.targets:
            table = self.tables[head.name]
            usual = table[1:] / max(1, table[0]) if head.kind == NUMBER else _shares(table + 0.5)
            frequency[head.name] = np.tile(usual, (size, 1))

        passes = padded((ROOT_PASSES * batch.graphs.nodes["passes_from_carrier"][:, 1:]) ** 2)
        gain, count = self.tables["moves"][strip].T
        markov["receiver"] = _shares((passes + 2) * exists)
        markov["pass_end"] = start + np.outer(gain / (count + 1), (1, 0))

        picked, offered = self.tables["ranks"]
        # Never rising with distance, so that its first choice is always the nearest.
        by_rank = np.minimum.accumulate((picked + 0.1) / (offered + 1)) * 0.999 ** np.arange(
            MAX_CANDIDATES
        )
        nearest = np.where(exists[:, :1], batch.frames.nodes.place[:, 1].numpy(), start)
        return {
            "frequency": frequency,
            "Markov": markov,
            "nearest team-mate": {"receiver": _shares(by_rank * exists), "pass_end": nearest},
        }


def _shares(weights: Array) -> Array:
    return (weights / np.maximum(weights.sum(-1, keepdims=True), 1e-12)).astype(np.float32)
