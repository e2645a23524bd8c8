"""CRaWl as the local encoder.

F frames, R roots, T tokens per root, M walks per token, m steps, D width.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.inputs import Frames
from pitchmamba.models.layers import Linear, Norm


class WalkFeatures(nn.Module):
    """CRaWl: a convolution along each walk, then the mean over a token's steps and walks.

    A step carries its node, the edge just taken, and whether that node is the same as, or linked
    to, each of the last ``WINDOW`` ones.
    """

    WINDOW = 2

    def __init__(self, width: int, edge_features: int):
        super().__init__()
        self.structure = Linear(edge_features + 2 * self.WINDOW - 1, width)
        self.conv = Linear(2 * width, width)  # two taps: this step and the one before
        self.norm = Norm(width, relu=True)

    def forward(self, x: Tensor, frames: Frames) -> Tensor:
        """Returns (F, R, T, D)."""
        taken = frames.walks.long()  # (F, R, T, M, m)
        rows = torch.arange(len(x), device=x.device).view(-1, 1, 1, 1, 1)
        root = torch.arange(taken.shape[1], device=x.device).view(1, -1, 1, 1, 1)
        edge, moved = taken.clamp(min=0), taken >= 0
        reached = frames.neighbours.flatten(1)[rows, edge].long()
        path = torch.cat([root.expand(*taken.shape[:4], 1), reached], -1)
        earlier = [F.pad(path, (k, 0), value=-1)[..., 1:-k] for k in range(1, self.WINDOW + 1)]
        linked = frames.neighbours[rows, reached]
        bits = [reached == node for node in earlier]
        bits += [(linked == node[..., None]).any(-1) for node in earlier[1:]]
        structure = torch.cat([frames.edges.flatten(1, 2)[rows, edge], torch.stack(bits, -1)], -1)
        steps = x[rows, path] + F.pad(self.structure(structure), (0, 0, 1, 0))
        windows = self.norm(self.conv(torch.cat([steps[..., 1:, :], steps[..., :-1, :]], -1)))
        weight = (moved / moved.sum((3, 4), keepdim=True).clamp(min=1)).to(windows.dtype)
        return x[:, : taken.shape[1], None] + (windows * weight[..., None]).sum((3, 4))
