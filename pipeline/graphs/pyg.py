"""A match's graphs as PyTorch Geometric objects."""

from typing import TYPE_CHECKING

from pitchmamba.data import Match
from pitchmamba.models.gnn import edge_list
from pitchmamba.pipeline.config import compose
from pitchmamba.pipeline.graphs.batch import Featuriser
from pitchmamba.pipeline.graphs.vocabulary import Vocabulary

if TYPE_CHECKING:
    from torch_geometric.data import Data


def to_pyg(match: Match, featuriser: Featuriser | None = None) -> list["Data"]:
    """One graph per action, as it begins. Node 0 is the carrier, and the ball comes last.

    ``y`` is the action's type. Pass a run's ``featuriser`` for its settings.
    """
    from torch_geometric.data import Data

    if featuriser is None:
        config = compose()
        featuriser = Featuriser(config.graph, config.model.frame, Vocabulary())
    batch = featuriser.batch(featuriser.prepare(match).periods())
    frames, graphs = batch.frames, []
    for row, size in enumerate(batch.graphs.notes["nodes"]):
        edge_index, linked = edge_list(frames.neighbours[row : row + 1, :size])
        graphs.append(
            Data(
                x=frames.nodes.features[row, :size].clone(),
                pos=frames.nodes.place[row, :size].clone(),
                edge_index=edge_index,
                edge_attr=frames.edges[row, :size][linked[0]],
                event=frames.events[row : row + 1].clone(),
                y=batch.choices.type[row : row + 1].clone(),
            )
        )
    return graphs
