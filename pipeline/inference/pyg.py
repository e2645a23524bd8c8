"""A match's graphs as PyTorch Geometric objects."""

from typing import TYPE_CHECKING

import torch

from pitchmamba.data import Match
from pitchmamba.models.inputs import CANDIDATE
from pitchmamba.models.pyg import edge_list
from pitchmamba.pipeline.features.featuriser import Featuriser
from pitchmamba.pipeline.features.records import NOBODY
from pitchmamba.pipeline.run.config import compose
from pitchmamba.pipeline.run.run import Run

if TYPE_CHECKING:
    from torch_geometric.data import Data


def to_pyg(match: Match, featuriser: Featuriser | None = None) -> list["Data"]:
    """One graph per action, as it begins. Node 0 is the carrier, and the ball comes last.

    ``y`` is the action's type, and each other label is ``y_<name>``: −1 or NaN where it is unknown.
    ``y_receiver_node`` is the receiver's node. ``x_names``, ``edge_attr_names`` and ``event_names``
    name the columns. Pass a run's ``featuriser`` for its settings, features and targets.
    """
    from torch_geometric.data import Data

    featuriser = featuriser or Run.untrained(compose()).featuriser
    batch = featuriser.batch(featuriser.prepare(match, targets=True).periods())
    frames, names, graphs = batch.frames, featuriser.sizes.features, []
    receiver = batch.choices["receiver"]
    labels = batch.choices | {
        "receiver_node": torch.where(receiver >= CANDIDATE, receiver - CANDIDATE + 1, NOBODY)
    }
    for row, size in enumerate(batch.graphs.notes["nodes"]):
        edge_index, linked = edge_list(frames.neighbours[row : row + 1, :size])
        graphs.append(
            Data(
                x=frames.nodes.features[row, :size].clone(),
                pos=frames.nodes.place[row, :size].clone(),
                edge_index=edge_index,
                edge_attr=frames.edges[row, :size][linked[0]],
                event=frames.events[row : row + 1].clone(),
                y=labels["type"][row : row + 1].clone(),
                x_names=names["node"],
                edge_attr_names=names["edge"],
                event_names=names["event"],
                **{f"y_{name}": values[row : row + 1].clone() for name, values in labels.items()},
            )
        )
    return graphs
