"""Which rows each figure is scored on, and what happened in them. Every forecaster gets the same."""

from typing import NamedTuple

import numpy as np

from pitchmamba.data import spadl
from pitchmamba.models.inputs import CANDIDATE
from pitchmamba.pipeline.features.batch import Batch
from pitchmamba.pipeline.features.records import LENGTH, NOBODY, Array, points
from pitchmamba.pipeline.features.vocabulary import STRANGER

#: The truth of a receiver who is not among the candidates, and the chance that he is then given.
NO_CANDIDATE, NO_CANDIDATE_CHANCE = -2, 1e-4
#: Receiver forecasts are padded to this many candidates.
MAX_CANDIDATES = 28


def truths(batch: Batch) -> dict[str, Array]:
    """For each task a class, which is −1 in rows that it does not score, or a place, or NaN."""
    labels, chosen, notes = batch.labels, batch.choices, batch.graphs.notes
    open_pass, candidate = labels["open_pass"], chosen["pick"].numpy()
    missed = (labels["fate"] == CANDIDATE) & (notes["anonymous"] != 1)
    receiver = np.select([candidate >= 0, missed], [candidate, NO_CANDIDATE], NOBODY)
    return {
        "type": labels["type"],
        "receiver": np.where(open_pass, receiver, NOBODY),
        "result": labels["result"],
        "next_type": labels["next_type"],
        "end": labels["end"],
        "pass_end": np.where(open_pass[:, None], labels["end"], np.nan),
        "next_start": labels["next_start"],
        "next_gap": labels["next_gap_s"],
        "score": labels["value"][:, 0].astype(int),
        "xg": chosen["xg"][:, 0].numpy(),
        "xpass": np.where(
            open_pass & np.isfinite(labels["end"][:, 0]), chosen["xpass"][:, 0].numpy(), np.nan
        ),
        "pass_value": np.where(open_pass & labels["completed"], labels["value"][:, 0], np.nan),
        "concede": labels["value"][:, 1].astype(int),
        **{
            name: _own(values.numpy())
            for name, values in chosen.items()
            if name.startswith("target_")
        },
    }


def _own(labels: Array) -> Array:
    """A user's target, as one label a row."""
    return labels if labels.ndim == 1 else labels[:, 0]


def as_classes(truth: Array) -> Array:
    return np.nan_to_num(truth, nan=NOBODY).astype(int)


class Contexts(NamedTuple):
    start: Array
    #: Whether the next action starts elsewhere than where this one ends.
    moved: Array
    #: For each group and each of its values: which actions belong to it.
    slices: dict[tuple[str, str], Array]


def contexts(batch: Batch) -> Contexts:
    graphs, labels = batch.graphs, batch.labels
    events, carrier = graphs.events, graphs.spots[:, 0]
    anchor = points(graphs.notes, "anchor_x", "anchor_y")
    groups = {
        "third": (("defensive", "middle", "attacking"), np.minimum(carrier["x"] * 3 // LENGTH, 2)),
        "phase": (("open play", "set piece"), labels["restart"]),
        "role": (spadl.ROLES, events["role"].argmax(1)),
        "score": (("trailing", "level", "leading"), 1 + np.sign(events["lead"])),
        "player": (("seen in training", "unseen"), carrier["identity"] == STRANGER),
        "positions": (("estimated", "observed"), graphs.spots["observed"].sum(1) > 2),
    }
    moved = np.linalg.norm(labels["next_start"] - anchor, axis=1) > 0.5
    slices = {
        (group, name): index == number
        for group, (names, index) in groups.items()
        for number, name in enumerate(names)
    }
    return Contexts(points(carrier), moved, slices)


def padded(chances: Array) -> Array:
    return np.pad(
        chances[:, :MAX_CANDIDATES], ((0, 0), (0, max(0, MAX_CANDIDATES - chances.shape[1])))
    )


def either(chance: Array) -> Array:
    """A yes-or-no forecast as two classes."""
    return np.stack([1 - chance, chance], 1)
