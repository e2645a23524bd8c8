"""Which rows each figure is scored on, and what happened in them. Every forecaster gets the same."""

import numpy as np
import polars as pl

from pitchmamba.data import spadl
from pitchmamba.models.inputs import CANDIDATE
from pitchmamba.pipeline.graphs.batch import Batch
from pitchmamba.pipeline.graphs.layout import LENGTH, NOBODY, Array
from pitchmamba.pipeline.graphs.state import IS_RESTART
from pitchmamba.pipeline.graphs.vocabulary import STRANGER

#: The truth of a receiver who is not among the candidates, and the chance that he is then given.
NO_CANDIDATE, NO_CANDIDATE_CHANCE = -2, 1e-4
#: Receiver forecasts are padded to this many candidates.
MAX_CANDIDATES = 28


def truths(batch: Batch) -> dict[str, Array]:
    """For each task a class, which is −1 in rows that it does not score, or a place, or NaN."""
    labels, chosen, notes = batch.labels, batch.choices, batch.graphs.notes
    open_pass = np.isin(labels["type"], spadl.OPEN_PASSES)
    candidate = chosen.receiver.numpy() - CANDIDATE
    missed = (labels["fate"] == CANDIDATE) & (notes["anonymous"] == 0)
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
        "concede": labels["value"][:, 1].astype(int),
    }


def contexts(batch: Batch) -> pl.DataFrame:
    """Where each action starts, and the slices that it belongs to."""
    graphs, labels = batch.graphs, batch.labels
    events, carrier = graphs.events, graphs.spots[:, 0]
    anchor = np.stack([graphs.notes["anchor_x"], graphs.notes["anchor_y"]], 1)
    groups = {
        "third": (("defensive", "middle", "attacking"), np.minimum(carrier["x"] * 3 // LENGTH, 2)),
        "phase": (("open play", "set piece"), IS_RESTART[labels["type"]]),
        "role": (spadl.ROLES, events["role"].argmax(1)),
        "score": (("trailing", "level", "leading"), 1 + np.sign(events["lead"])),
        "player": (("seen in training", "unseen"), carrier["identity"] == STRANGER),
        "positions": (("estimated", "observed"), graphs.spots["observed"].sum(1) > 2),
    }
    slices = {
        n: pl.Series(names, dtype=pl.Enum(names)).gather(i.astype(int))
        for n, (names, i) in groups.items()
    }
    moved = np.linalg.norm(labels["next_start"] - anchor, axis=1) > 0.5
    return pl.DataFrame({"x": carrier["x"], "y": carrier["y"], "moved": moved, **slices})


def padded(chances: Array) -> Array:
    return np.pad(
        chances[:, :MAX_CANDIDATES], ((0, 0), (0, max(0, MAX_CANDIDATES - chances.shape[1])))
    )


def either(chance: Array) -> Array:
    """A yes-or-no forecast as two classes."""
    return np.stack([1 - chance, chance], 1)
