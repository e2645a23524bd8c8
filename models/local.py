"""The local encoder, which turns each subgraph token into one vector.

F frames, N nodes, K edges per node, R roots, T tokens per root, D width, G edge features.
"""

import torch
from torch import Tensor, nn

from pitchmamba.models.config import GATE_FLOOR
from pitchmamba.models.inputs import Frames, unpacked
from pitchmamba.models.kernels import with_kernel
from pitchmamba.models.layers import Linear


def _example() -> tuple[Tensor, ...]:
    """With as many edges and edge features as real frames, since both counts are compiled in."""
    floats = torch.randn(2, 5, 64), torch.randn(10, 16), torch.randn(2, 5, 4, 10)
    return *floats, torch.randint(5, (2, 5, 4), dtype=torch.int8), torch.randint(32, (2, 3, 2))


@with_kernel("gated", _example)
def gated_pooling(
    projected: Tensor, edge_weight: Tensor, edges: Tensor, neighbours: Tensor, members: Tensor
) -> tuple[Tensor, Tensor]:
    """One GatedGCN layer before its norm, for each node and for each token's induced subgraph.

        η_ij = σ(W₁h_i + W₂h_j + W₃e_ij)
        node i:             W₄h_i + Σ η_ij W₅h_j / Σ η_ij   over the edges of i
        token with root r:  W₄h_r + Σ η_ij W₅h_j / Σ η_ij   over its edges, + mean of W₅h over its nodes

    The paper applies the ReLU to each node and then pools. Pooling first lets all tokens share one
    message per edge. ``projected`` (F, N, 4D) holds W₁h, W₂h, W₅h and W₄h, and ``edge_weight``
    (G, D) is W₃. Returns (F, N, D) and (F, R, T, D).
    """
    receiver, sender, value, own = projected.chunk(4, -1)
    size, roots = projected.shape[1], members.shape[1:3]
    far_end = neighbours.long().flatten(1)  # (F, N·K)
    near_end = torch.arange(size, device=far_end.device).repeat_interleave(neighbours.shape[2])
    score = receiver[:, near_end] + sender.take_along_dim(far_end[..., None], 1)
    gate = (score + edges.flatten(1, 2) @ edge_weight).sigmoid() * (far_end != near_end)[..., None]
    flows = torch.cat([gate * value.take_along_dim(far_end[..., None], 1), gate], -1)

    def gated_mean(sums: Tensor) -> Tensor:
        messages, gates = sums.chunk(2, -1)
        return messages / (gates + GATE_FLOOR)

    inside = unpacked(members.flatten(1), size)  # (F, R·T, N)
    induced = inside[..., near_end] & inside.take_along_dim(far_end[:, None], 2)
    share = inside / inside.sum(-1, keepdim=True).clamp(min=1)
    tokens = gated_mean(induced.to(flows.dtype) @ flows) + share.to(value.dtype) @ value
    nodes = own + gated_mean(flows.unflatten(1, (size, -1)).sum(2))
    return nodes, own[:, : roots[0], None] + tokens.unflatten(1, roots)


class GatedGCN(nn.Module):
    """Returns the messages for each node (the MPNN branch) and each token, before their norms."""

    def __init__(self, width: int, edge_features: int):
        super().__init__()
        self.project = Linear(width, 4 * width, bias=False)
        self.edge_weight = nn.Parameter(torch.randn(edge_features, width) / edge_features**0.5)

    def forward(self, x: Tensor, frames: Frames, members: Tensor) -> tuple[Tensor, Tensor]:
        edges, neighbours = frames.edges[:, : x.shape[1]], frames.neighbours[:, : x.shape[1]]
        return gated_pooling(self.project(x), self.edge_weight, edges, neighbours, members)
