"""The strong baseline: LightGBM, on the model's own features."""

import logging
import sys
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import orjson
import torch
from joblib import Parallel, delayed

from pitchmamba.data import Dataset, Match, PitchMambaError
from pitchmamba.data.files import atomically, read_json
from pitchmamba.pipeline.features.batch import Batch
from pitchmamba.pipeline.features.records import Array, points
from pitchmamba.pipeline.run import migrations
from pitchmamba.pipeline.run.run import Run
from pitchmamba.pipeline.run.split import TRAIN, VALIDATION
from pitchmamba.pipeline.scoring import boosting, tree_inputs
from pitchmamba.pipeline.scoring.boosting import Examples
from pitchmamba.pipeline.scoring.rows import as_classes, padded, truths
from pitchmamba.pipeline.scoring.tasks import Forecast
from pitchmamba.pipeline.scoring.tree_inputs import Columns, Habits

log = logging.getLogger(__name__)
FILE = "trees.json"
#: The trees are fitted on the latest matches with up to this many actions, so memory stays flat.
MAX_ACTIONS = 700_000


@dataclass
class Trees:
    run: Run
    habits: Habits
    #: For each task: the names of its inputs, and its boosters with the classes that each decides.
    inputs: dict[str, list[str]]
    boosters: dict[str, boosting.Chain]

    @classmethod
    def fit(cls, run: Run, dataset: Dataset) -> "Trees":
        """Fit on the run's training matches, and stop early on its validation matches."""
        train, validation = (
            _latest(run.split.select(dataset, part)) for part in (TRAIN, VALIDATION)
        )
        if not (len(train) and len(validation)):
            raise PitchMambaError(
                f"{dataset.label}: the trees need the run's training and validation matches."
            )
        log.info("Fitting trees on %d matches.", len(train))
        trees = cls(run, Habits.empty(run), {}, {})
        for match in train:
            trees.habits.count(run.batch(match), 1)
        trees._choose_inputs(train)
        examples = trees._examples(train, counted=True), trees._examples(validation, counted=False)
        for task in trees.inputs.keys() & {"xg", "xpass"}:  # a few matches may hold no goal
            if any(
                len({int(v) for each in part[task] for v in np.unique(each.labels)}) < 2
                for part in examples
            ):
                del trees.inputs[task]
        cores = torch.get_num_threads()
        workers = min(cores, len(trees.inputs))
        # On macOS, LightGBM's own threads crash in a process that has torch's.
        threads = 1 if sys.platform == "darwin" else max(1, cores // workers)

        # LightGBM keeps its count of threads in one global, so fits side by side need processes.
        jobs = (
            delayed(boosting.fit)(task, *(_joined(part.pop(task)) for part in examples), threads)
            for task in trees.inputs
        )
        chains = Parallel(workers, "loky", pre_dispatch="n_jobs", batch_size=1)(jobs)
        trees.boosters = dict(zip(trees.inputs, chains, strict=True))
        return trees

    @classmethod
    def load(cls, run: Run, folder: Path) -> "Trees":
        stored = migrations.trees(read_json(folder / FILE))
        habits = Habits(np.array(stored["habits"]), np.array(stored["passes"]))
        boosters = {task: boosting.from_text(chain) for task, chain in stored["boosters"].items()}
        return cls(run, habits, stored["inputs"], boosters)

    def save(self, folder: Path) -> None:
        stored: dict[str, Any] = {"habits": self.habits.sums, "passes": self.habits.passes}
        stored["inputs"] = self.inputs
        stored["boosters"] = {
            task: boosting.as_text(chain) for task, chain in self.boosters.items()
        }
        with atomically(folder / FILE) as scratch:
            scratch.write_bytes(orjson.dumps(stored, option=orjson.OPT_SERIALIZE_NUMPY))

    def __call__(self, match: Match, batch: Batch) -> dict[str, Forecast]:
        counts, types = batch.graphs.notes["teammates"], self.run.network.sizes.types
        passed = truths(batch)["receiver"] != -1
        columns, forecast = self._columns(batch, passed), {}
        inputs = {task: _matrix(columns[task], names) for task, names in self.inputs.items()}
        for task in ("type", "next_type"):
            forecast[task] = boosting.chances(self.boosters[task], inputs[task], types)
        for task in self.inputs.keys() & {"xg", "xpass"}:
            rows = np.isfinite(truths(batch)[task])
            forecast[task] = np.full((len(counts), 2), 0.5, np.float32)
            if rows.any():
                forecast[task][rows] = boosting.chances(self.boosters[task], inputs[task][rows], 2)
        moves = [boosting.scores(self.boosters[t], inputs[t]) for t in ("pass_end_x", "pass_end_y")]
        forecast["pass_end"] = points(batch.graphs.spots[:, 0]) + np.stack(moves, 1)
        receiver = np.zeros((len(counts), max(1, counts.max())), np.float32)
        if (scored := passed & (counts > 0)).any():
            scores = boosting.scores(self.boosters["receiver"], inputs["receiver"])
            offered = (np.arange(receiver.shape[1]) < counts[:, None]) & scored[:, None]
            receiver[offered] = boosting.softmax(scores, counts[scored])
        return {"LightGBM": forecast | {"receiver": padded(receiver)}}

    def _columns(self, batch: Batch, passed: Array) -> dict[str, Columns]:
        """All that each task may read. The longest to fit come first."""
        opening = tree_inputs.as_it_begins(self.run, self.habits, batch)
        return {
            "receiver": tree_inputs.of_candidates(self.run, self.habits, batch, passed),
            "next_type": opening | tree_inputs.as_it_ends(batch),
            **dict.fromkeys(("type", "pass_end_x", "pass_end_y"), opening),
            **(
                tree_inputs.given_the_choice(self.run, opening, batch)
                if self.run.config.model.chances
                else {}
            ),
        }

    def _choose_inputs(self, matches: Dataset) -> None:
        """Whatever varies in some matches of each kind. Without frames, half of the columns do not."""
        kinds = {(e.info.provider, e.info.frames > 0): e for e in matches.entries}
        varies: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        for match in matches.subset([*kinds.values(), *matches.entries[:: -(-len(matches) // 12)]]):
            batch = self.run.batch(match)
            for task, columns in self._columns(batch, batch.labels["open_pass"]).items():
                for name, values in columns.items():
                    moves = bool(len(values)) and bool(np.ptp(np.nan_to_num(values, nan=-9.0)))
                    varies[task][name] = varies[task].get(name, False) or moves
        self.inputs = {
            task: [n for n, does in names.items() if does] for task, names in varies.items()
        }

    def _examples(self, matches: Dataset, counted: bool) -> dict[str, list[Examples]]:
        """A training match is left out of its own habits."""
        examples = defaultdict(list)
        for match in matches:
            batch = self.run.batch(match)
            truth = truths(batch)
            self.habits.count(batch, -counted)
            columns = self._columns(batch, truth["receiver"] >= 0)
            self.habits.count(batch, counted)
            for task, labels, rows, sizes in (
                each for each in _labels(batch, truth) if each[0] in self.inputs
            ):
                inputs = _matrix(columns[task], self.inputs[task])[rows]
                examples[task].append(Examples(inputs, labels[rows], sizes))
        return examples


def _labels(batch: Batch, truth: dict[str, Array]) -> Iterator[tuple[str, Array, Any, Array]]:
    """Each task's labels, the rows that have one, and for the receiver each pass's candidates."""
    counts, passed = batch.graphs.notes["teammates"], truth["receiver"] >= 0
    row, rank = np.nonzero((np.arange(counts.max()) < counts[:, None]) & passed[:, None])
    yield "receiver", rank == truth["receiver"][row], slice(None), counts[passed]
    for task in ("type", "next_type"):
        yield task, truth[task], truth[task] >= 0, counts[:0]
    for task in ("xg", "xpass"):
        yield task, as_classes(truth[task]), np.isfinite(truth[task]), counts[:0]
    for axis, move in zip(
        "xy", (truth["pass_end"] - points(batch.graphs.spots[:, 0])).T, strict=True
    ):
        yield f"pass_end_{axis}", move, ~np.isnan(move), counts[:0]


def _matrix(columns: Columns, names: list[str]) -> Array:
    return np.array([columns[name] for name in names], np.float32).T


def _joined(parts: list[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))


def _latest(matches: Dataset) -> Dataset:
    later = np.cumsum([info.actions for info in matches.infos[::-1]])[::-1]
    return matches.subset(
        e for e, n in zip(matches.entries, later, strict=True) if n <= MAX_ACTIONS
    )
