"""The strong baseline: LightGBM on the model's own inputs, plus each player's habits in training."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from pitchmamba.data import Dataset, Match, PitchMambaError
from pitchmamba.data.files import atomically, read_json
from pitchmamba.pipeline.evaluation.baselines import Forecast
from pitchmamba.pipeline.evaluation.rows import padded, truths
from pitchmamba.pipeline.graphs import layout
from pitchmamba.pipeline.graphs.batch import Batch
from pitchmamba.pipeline.graphs.events import (
    END_UNIT_M,
    START_UNIT_M,
    USUAL_RECENCY,
    X_UNIT_M,
    Y_UNIT_M,
)
from pitchmamba.pipeline.graphs.layout import N_TYPES, Array, matrix
from pitchmamba.pipeline.migrations import V1_NODE_FEATURES
from pitchmamba.pipeline.run import Run
from pitchmamba.pipeline.training.split import TRAIN, VALIDATION

log = logging.getLogger(__name__)
FILE = "trees.json"
_CLASSES = {"type": N_TYPES, "next_type": N_TYPES}
_SETTINGS = {
    "learning_rate": 0.09,
    "num_leaves": 31,
    "min_data_in_leaf": 40,
    "lambda_l2": 100,
    "max_delta_step": 3,
    "feature_fraction": 0.4,
    "max_bin": 127,
    "force_col_wise": True,
    "verbosity": -1,
    "seed": 0,
}
_ROUNDS, _PATIENCE = 600, 10
# Trees split on one number as well as on its soft bins, and each column costs time.
_EVENT = [
    i
    for i, n in enumerate(layout.column_names(layout.EVENT))
    if "_bins" not in n and "earlier_habit" not in n
]
_ENDING = [i for i, n in enumerate(layout.column_names(layout.ENDING)) if "_bins" not in n]


def _history(events: Array) -> list[Array]:
    """Earlier actions in forms that a network derives for itself, but a tree's splits cannot."""
    x, y = X_UNIT_M * events["x"][:, None], Y_UNIT_M * events["y"][:, None]  # from the centre
    columns = [
        events["previous_type"].argmax(1),
        events["earlier_habit"].reshape(len(events), layout.MEMORY, -1).argmax(2),
        np.diff(np.expm1(events["earlier_recency"] + USUAL_RECENCY)),  # the gaps between them
    ]
    for point, unit_m in (("start", START_UNIT_M), ("end", END_UNIT_M)):
        dx, dy = (unit_m * events[f"earlier_{point}_d{axis}"] for axis in "xy")
        columns += [x + dx, np.abs(y + dy), np.hypot(dx, dy), dy * np.sign(y)]
    return columns


def _own_habits(batch: Batch) -> Array:
    """What each action adds to its actor's habits: a count, his place, his type and his pass."""
    start = batch.frames.nodes.place[:, 0].numpy()
    move = truths(batch)["pass_end"] - start
    passes = np.column_stack([np.isfinite(move[:, 0]), np.linalg.norm(move, axis=1), move])
    return np.column_stack(
        [np.ones(len(start)), start, np.eye(N_TYPES)[batch.labels["type"]], np.nan_to_num(passes)]
    )


def _pairs(batch: Batch) -> tuple[Array, Array]:
    """The identities of the passer and receiver of each completed pass."""
    identity, receiver = batch.graphs.spots["identity"], truths(batch)["receiver"]
    rows = np.flatnonzero(receiver >= 0)
    return identity[rows, 0], identity[rows, 1 + receiver[rows]]


class Trees:
    def __init__(self, habits: Array, passes: Array, boosters: dict[str, Any]):
        self.habits, self.passes, self.boosters = habits, passes, boosters

    @classmethod
    def fit(cls, run: Run, dataset: Dataset) -> "Trees":
        """Fit on the run's training matches, and stop early on its validation matches."""
        parts = [run.split.select(dataset, part) for part in (TRAIN, VALIDATION)]
        if not all(map(len, parts)):
            raise PitchMambaError(
                f"{dataset.label}: the trees need the run's training and validation matches."
            )
        size = len(run.vocabulary.players) + 1
        trees = cls(np.zeros((size, N_TYPES + 7)), np.zeros((size, size), np.float32), {})
        for match in parts[0]:
            trees._count(run.batch(match), 1)
        for task in (*_CLASSES, "receiver", "pass_end_x", "pass_end_y"):
            examples = [list(trees._examples(run, part, task, part is parts[0])) for part in parts]
            joined = ([np.concatenate(c) for c in zip(*e, strict=True)] for e in examples)
            log.info("Fitting trees for %s", task.replace("_", " "))
            trees.boosters[task] = _boost(task, *joined)
        return trees

    @classmethod
    def load(cls, folder: Path) -> "Trees":
        import lightgbm

        stored = read_json(folder / FILE)
        boosters = {
            task: lightgbm.Booster(model_str=text) for task, text in stored["boosters"].items()
        }
        return cls(np.array(stored["habits"]), np.array(stored["passes"]), boosters)

    def save(self, folder: Path) -> None:
        boosters = {task: booster.model_to_string() for task, booster in self.boosters.items()}
        stored = {"habits": self.habits, "passes": self.passes, "boosters": boosters}
        with atomically(folder / FILE) as scratch:
            scratch.write_bytes(orjson.dumps(stored, option=orjson.OPT_SERIALIZE_NUMPY))

    def __call__(self, match: Match, batch: Batch) -> dict[str, Forecast]:
        events = self._inputs(batch, "type")
        forecast = {
            t: self.boosters[t].predict(self._inputs(batch, t)).astype(np.float32) for t in _CLASSES
        }
        move = np.stack([self.boosters[f"pass_end_{axis}"].predict(events) for axis in "xy"], 1)
        forecast["pass_end"] = batch.frames.nodes.place[:, 0].numpy() + move
        counts = batch.graphs.notes["teammates"]
        pointer = self.boosters["receiver"]
        scores = pointer.predict(self._inputs(batch, "receiver")[:, : pointer.num_feature()])
        chances = np.zeros((len(counts), max(1, counts.max())), np.float32)
        chances[np.arange(chances.shape[1]) < counts[:, None]] = _softmax(
            scores, counts[counts > 0]
        )
        return {"LightGBM": forecast | {"receiver": padded(chances)}}

    def _count(self, batch: Batch, sign: int) -> None:
        np.add.at(self.habits, batch.graphs.spots["identity"][:, 0], sign * _own_habits(batch))
        np.add.at(self.passes, _pairs(batch), sign)

    def _profile(self, identity: Array) -> Array:
        sums = self.habits[identity]
        with np.errstate(all="ignore"):
            profile = np.column_stack([sums[:, 1:-4] / sums[:, :1], sums[:, -3:] / sums[:, -4:-3]])
        return np.where((identity[:, None] > 0) & (sums[:, :1] > 0.5), profile, np.nan)

    def _inputs(self, batch: Batch, task: str) -> Array:
        """One row for each action, or for the receiver one for each candidate."""
        graphs, identity = batch.graphs, batch.graphs.spots["identity"]
        events, gap = matrix(graphs.events)[:, _EVENT], graphs.notes["gap_s"]
        if task != "receiver":
            parts = [events, gap, self._profile(identity[:, 0]), matrix(graphs.nodes)[:, 0, 30:47]]
            parts += _history(graphs.events)
            parts += [matrix(graphs.endings)[:, _ENDING]] if task == "next_type" else []
            return np.column_stack(parts).astype(np.float32)
        row, rank = np.nonzero(graphs.spots["kind"] == layout.TEAMMATE)
        giver, taker = identity[row, 0], identity[row, rank]
        place = self._profile(taker)[:, :2]
        offset = place - batch.frames.nodes.place[:, 0].numpy()[row]
        shared = self.passes[giver, taker] / np.sqrt(
            (self.habits[giver, 0] + 50) * (self.habits[taker, 0] + 50)
        )
        own = "x", "y", "actor_x", "actor_y", "possession_actions"
        context = [graphs.events[name][row] for name in own] + [
            graphs.events["role"].argmax(1)[row],
            gap[row],
            graphs.nodes["pressure"][row, 0],
        ]
        context += [
            graphs.events[f"earlier_{name}"][row, :2]
            for name in ("start_dx", "start_dy", "length", "same_player")
        ]
        habits = [
            place,
            offset,
            np.linalg.norm(offset, axis=1),
            np.where(giver * taker > 0, shared, np.nan),
        ]
        # Later features go last, where trees that were stored before them do not look.
        first, later = np.hsplit(matrix(graphs.nodes)[row, rank], [V1_NODE_FEATURES])
        return np.column_stack([first, rank, *habits, *context, later]).astype(np.float32)

    def _examples(
        self, run: Run, matches: Dataset, task: str, counted: bool
    ) -> Iterator[tuple[Array, ...]]:
        """Inputs, targets and group sizes. A training match is left out of its own habits."""
        for match in matches:
            batch = run.batch(match)
            self._count(batch, -counted)
            inputs, truth = self._inputs(batch, task), truths(batch)
            self._count(batch, counted)
            counts = batch.graphs.notes["teammates"]
            if task == "receiver":
                row, rank = np.nonzero(np.arange(counts.max()) < counts[:, None])
                scored = truth[task] >= 0
                yield inputs[scored[row]], (rank == truth[task][row])[scored[row]], counts[scored]
            elif task.startswith("pass_end"):
                move = (truth["pass_end"] - batch.frames.nodes.place[:, 0].numpy())[
                    :, "xy".index(task[-1])
                ]
                yield inputs[~np.isnan(move)], move[~np.isnan(move)], counts[:0]
            else:
                yield inputs[truth[task] >= 0], truth[task][truth[task] >= 0], counts[:0]


def _softmax(scores: Array, sizes: Array) -> Array:
    weights = np.exp(scores.clip(-30, 30))
    return weights / np.repeat(np.add.reduceat(weights, np.cumsum(sizes) - sizes), sizes)


def _boost(task: str, train: list[Array], validation: list[Array]) -> Any:
    import lightgbm

    def objective(scores: Array, data: Any) -> tuple[Array, Array]:
        chances = _softmax(scores, train[2])
        return chances - data.get_label(), chances * (1 - chances) + 1e-6

    def nll(scores: Array, data: Any) -> tuple[str, float, bool]:
        return "nll", -np.log(_softmax(scores, validation[2])[data.get_label() > 0]).mean(), False

    settings: dict[str, Any]
    if task in _CLASSES:
        settings = {"objective": "multiclass", "num_class": _CLASSES[task]}
    elif task == "receiver":
        settings = {"objective": objective, "metric": "None", "num_leaves": 63}
    else:
        settings = {
            "objective": "fair",
            "fair_c": 5,
            "metric": "l1",
            "max_delta_step": 0,
            "num_leaves": 63,
        }
    data = lightgbm.Dataset(train[0], train[1].astype(np.float32))
    return lightgbm.train(
        _SETTINGS | settings,
        data,
        _ROUNDS,
        [data.create_valid(validation[0], validation[1].astype(np.float32))],
        feval=nll if task == "receiver" else None,
        callbacks=[lightgbm.early_stopping(_PATIENCE, verbose=False)],
    )
