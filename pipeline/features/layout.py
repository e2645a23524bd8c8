"""The records that features are written into, as their declarations lay them out.

Each is all float32, so an array of them is also a matrix whose columns have names.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np

from pitchmamba.pipeline.features import (
    edges,
    events,
    geometry,
    habits,
    motion,
    nodes,
    outcomes,
    pairs,
    shots,
)
from pitchmamba.pipeline.features.declare import TYPES, Feature
from pitchmamba.pipeline.features.records import (
    NEIGHBOURS,
    NOTE,
    PAIRED,
    PARTNERS,
    SPOT,
    Array,
    Graphs,
)

BLOCKS = {
    "event": events.FEATURES + habits.EVENT_FEATURES,
    "node": nodes.FEATURES + geometry.FEATURES + motion.FEATURES,
    "edge": edges.FEATURES,
    "pair": pairs.FEATURES,
    "outcome": outcomes.FEATURES + habits.OUTCOME_FEATURES,
    "shot": shots.FEATURES,
}


@cache
def record_of(block: str, types: int) -> np.dtype[Any]:
    """For an action set with this many types."""
    sizes = ((f.name, types * f.size // TYPES if f.size < 0 else f.size) for f in BLOCKS[block])
    return np.dtype([(name, "f4", (size,) if size else ()) for name, size in sizes])


def columns_of(block: str, types: int) -> Iterator[tuple[str, Feature]]:
    """The name of each of ``matrix``'s columns, and its feature."""
    block = "outcome" if block == "landing" else block  # less the features that need the result
    record = record_of(block, types)
    for feature in BLOCKS[block]:
        for i in range(record[feature.name].itemsize // 4):
            yield f"{feature.name}[{i}]" if feature.size else feature.name, feature


def matrix(records: Array) -> Array:
    """Feature records as float32 with one more axis, without a copy."""
    return (
        np.ascontiguousarray(records)
        .view(np.float32)
        .reshape(*records.shape, records.dtype.itemsize // 4)
    )


def empty_graphs(types: int, actions: int, size: int, anonymous: bool) -> Graphs:
    squad, slots = (actions if anonymous else 0, size), (actions, size, NEIGHBOURS)
    return Graphs(
        np.zeros(actions, NOTE),
        np.zeros(actions, record_of("event", types)),
        np.zeros(actions, record_of("outcome", types)),
        np.zeros(actions, record_of("shot", types)),
        np.zeros(actions, record_of("shot", types)),
        np.zeros((actions, size), SPOT),
        np.zeros((actions, size), record_of("node", types)),
        np.zeros(slots, np.int8),
        np.zeros(slots, np.float32),
        np.zeros(slots, record_of("edge", types)),
        np.zeros((squad[0], PAIRED, PARTNERS), np.int8),
        np.zeros((squad[0], PAIRED, PARTNERS), record_of("pair", types)),
        np.zeros(squad, SPOT),
        np.zeros(squad, record_of("node", types)),
    )
