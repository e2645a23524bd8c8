"""Any PyTorch Geometric module as the frame encoder."""

import inspect

import torch
from torch import Tensor, nn

from pitchmamba.models.encoder import Encoder
from pitchmamba.models.inputs import NO_SIDE, Frames


def edge_list(neighbours: Tensor) -> tuple[Tensor, Tensor]:
    """PyG's ``edge_index`` over all frames' nodes, and which of the (F, N, K) slots hold an edge."""
    frames, size, _ = neighbours.shape
    target = torch.arange(frames * size, device=neighbours.device).view(frames, size, 1)
    source = target[:, :1] + neighbours
    linked = source != target
    return torch.stack([source[linked], target.expand_as(source)[linked]]), linked


class PyGEncoder(Encoder):
    """x + module(x, edge_index), with ``edge_attr``, ``pos`` and ``batch`` if it takes them."""

    def __init__(self, module: nn.Module):
        super().__init__()
        self.module = module
        self.takes = set(inspect.signature(module.forward).parameters) & {
            "edge_attr",
            "pos",
            "batch",
        }

    def forward(self, x: Tensor, frames: Frames) -> Tensor:
        edge_index, linked = edge_list(frames.neighbours)
        real = (frames.nodes.side != NO_SIDE).flatten()
        offered = {
            "edge_attr": frames.edges[linked],
            "pos": frames.nodes.place.flatten(0, 1)[real],
            "batch": real.nonzero()[:, 0] // x.shape[1],
        }
        rows, number = x.flatten(0, 1).float(), real.cumsum(0) - 1
        with torch.autocast(x.device.type, enabled=False):  # scatters are slow in bfloat16
            more = {name: offered[name] for name in self.takes}
            encoded = self.module(x=rows[real], edge_index=number[edge_index], **more)
        return rows.index_add(0, real.nonzero()[:, 0], encoded).view_as(x).to(x.dtype)
