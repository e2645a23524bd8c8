"""Plain message passing with PyG's layers, as the rung below Graph Mamba."""

import torch
from torch import Tensor, nn

from pitchmamba.models.config import FrameConfig
from pitchmamba.models.inputs import Frames
from pitchmamba.models.layers import FeedForward, Norm


def edge_list(neighbours: Tensor) -> tuple[Tensor, Tensor]:
    """PyG's ``edge_index`` over all frames' nodes, and which of the (F, N, K) slots hold an edge."""
    frames, size, _ = neighbours.shape
    target = torch.arange(frames * size, device=neighbours.device).view(frames, size, 1)
    source = target[:, :1] + neighbours
    linked = source != target
    return torch.stack([source[linked], target.expand_as(source)[linked]]), linked


class MessagePassing(nn.Module):
    """x + Conv(ReLU(Norm(x))), with GCN or GAT layers."""

    def __init__(self, config: FrameConfig, edge_features: int):
        from torch_geometric.nn import GATConv, GCNConv  # a slow import

        super().__init__()
        width, layers = config.width, range(config.node_layers)
        self.attends = config.encoder == "gat"
        self.norms = nn.ModuleList(Norm(width, relu=True) for _ in layers)
        self.convs = nn.ModuleList(
            GATConv(width, width // 2, 2, edge_dim=edge_features)
            if self.attends
            else GCNConv(width, width)
            for _ in layers
        )
        self.feed_forward = FeedForward(width, config.node_hidden) if config.node_hidden else None

    def forward(self, x: Tensor, frames: Frames) -> Tensor:
        edge_index, linked = edge_list(frames.neighbours)
        edge_attr = (frames.edges[linked],) if self.attends else ()
        h = x.flatten(0, 1).float()
        with torch.autocast(x.device.type, enabled=False):  # scatters are slow in bfloat16
            for norm, conv in zip(self.norms, self.convs, strict=True):
                h = h + conv(norm(h), edge_index, *edge_attr)
        x = h.view_as(x).to(x.dtype)
        return self.feed_forward(x) if self.feed_forward else x
