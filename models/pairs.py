"""Learned geometry: each player of the acting team looks at those around him and his lane.

F frames, N nodes, J of them with partners, K partners each, D width.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.inputs import Frames, Sizes
from pitchmamba.models.layers import FeedForward, Linear, Norm, Reader


class Pairs(nn.Module):
    """y_j = x_j + W max_k ReLU(MLP(geometry_jk, x_j, x_k)), and then a feed-forward layer.

    Nodes without partners, as in a frame without positions, pass through unchanged.
    """

    def __init__(self, width: int, sizes: Sizes):
        super().__init__()
        self.norm, self.geometry = Norm(width), Reader(sizes, "pair", width)
        self.own, self.other = Linear(width, width, bias=False), Linear(width, width, bias=False)
        self.mix, self.out = Linear(width, width), Linear(width, width)
        self.feed_forward = FeedForward(width, 2 * width)

    def forward(self, x: Tensor, frames: Frames) -> Tensor:
        if not frames.partners.numel():
            return x
        partners, u = frames.partners.long(), self.norm(x)
        count, exists = (
            partners.shape[1],
            (partners > 0)[..., None],
        )  # the carrier is nobody's partner
        rows = partners + x.shape[1] * torch.arange(len(x), device=x.device)[:, None, None]
        others = self.other(u).flatten(0, 1).index_select(0, rows.flatten()).view(*rows.shape, -1)
        hidden = self.geometry(frames.pairs, residual=others) + self.own(u[:, :count])[:, :, None]
        pooled = F.relu(self.mix(F.silu(hidden)) * exists).amax(2)
        y = self.feed_forward(self.out(pooled, residual=x[:, :count]))
        return torch.cat([y.to(x.dtype).where(exists[:, :, 0], x[:, :count]), x[:, count:]], 1)
