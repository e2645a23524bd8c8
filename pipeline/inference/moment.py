"""One step of the network from a given memory, for live feeds, what-ifs and rollouts."""

from typing import Any, NamedTuple

from torch import Tensor

from pitchmamba.models.inputs import Nodes
from pitchmamba.models.network import Seen
from pitchmamba.models.temporal import Memory
from pitchmamba.pipeline.graphs.batch import Context, to_device
from pitchmamba.pipeline.graphs.layout import Graphs
from pitchmamba.pipeline.inference.answers import FirstAnswer
from pitchmamba.pipeline.run import Run


class Moment(NamedTuple):
    """Actions that have just begun, each in a sequence of its own."""

    state: Tensor
    memory: Memory
    seen: Seen
    nodes: Nodes
    candidates: Tensor

    def first_answer(self, run: Run) -> FirstAnswer:
        opening = run.network.opening_heads(
            self.state, self.seen.nodes, self.nodes, self.candidates
        )
        return FirstAnswer(run.network, opening, run.calibration)


def think(run: Run, graphs: Graphs, context: Context, memory: Memory, span: int = 1) -> Moment:
    """Take one step in each sequence. Each has ``span`` graphs, of which the last is the new one."""
    network = run.network
    frames = to_device(run.featuriser.frames(graphs, (), context), run.device)
    seen, nodes, candidates, gap_s = _every(
        (network.see(frames), frames.nodes, frames.candidates, frames.gap_s), span
    )
    remembered, memory = network.temporal.step(seen.token[:, None], gap_s[:, None], memory)
    return Moment(network.settle(remembered[:, 0]), memory, seen, nodes, candidates)


def latest(graphs: Graphs | None, span: int | None = None) -> Graphs:
    """The last graph of each sequence; by default they are all one sequence."""
    assert graphs is not None
    return _every(graphs, span or len(graphs.notes))


def _every(tree: Any, span: int) -> Any:
    if span == 1:
        return tree
    if not isinstance(tree, tuple):
        return tree[span - 1 :: span]
    parts = (_every(part, span) for part in tree)
    return type(tree)(*parts) if hasattr(tree, "_fields") else tuple(parts)
