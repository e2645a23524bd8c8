"""What every frame encoder is. F frames, N nodes, D the width of a node."""

import torch
from torch import Tensor, nn

from pitchmamba.models.inputs import OURS, THEIRS, Frames


class Encoder(nn.Module):
    """``forward(x, frames)`` takes the nodes (F, N, D) to vectors of the same shape."""

    #: How many vectors of a node's width ``summary`` joins.
    summaries = 3
    #: How many earlier frames it reads beside each one.
    looks_back = 0

    def summary(self, x: Tensor, frames: Frames) -> Tensor:
        """The carrier, the mean of his team-mates and that of his opponents."""
        side = frames.nodes.side
        carrier = torch.arange(x.shape[1], device=x.device).expand_as(side) == 0
        groups = torch.stack([carrier, (side == OURS) & ~carrier, side == THEIRS], 1)
        shares = groups / groups.sum(-1, keepdim=True).clamp(min=1)
        return (shares.to(x.dtype) @ x).flatten(1)

    def scan_order(self, x: Tensor, frames: Frames) -> Tensor:
        """(F, N): the nodes in the order in which it reads them."""
        return torch.arange(x.shape[1], device=x.device).expand(len(x), -1)
