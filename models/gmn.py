"""The Graph Mamba Network (Behrouz and Hashemi, 2024) over one frame.

F frames, N nodes, R roots, T tokens per root, D width.

Departures from the paper: a residual around each block, Mamba-2 mixers, and no W_out, which would
only follow each mixer's own output projection.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.config import FrameConfig
from pitchmamba.models.encoder import Encoder
from pitchmamba.models.inputs import Frames, Sizes
from pitchmamba.models.layers import Norm
from pitchmamba.models.local import GatedGCN
from pitchmamba.models.mamba import Mamba2, Spans
from pitchmamba.models.pairs import Pairs

HEADDIM = 16


class BiMamba(nn.Module):
    """Mix_forward(u) + flip(Mix_backward(flip(u))). Each direction has its own weights."""

    def __init__(self, config: FrameConfig):
        super().__init__()
        self.mixers = nn.ModuleList(
            Mamba2(config.width, config.d_state, 1, HEADDIM) for _ in ("forward", "backward")
        )

    def forward(self, u: Tensor, lengths: Tensor | None = None) -> Tensor:
        """u: (sequences, length, D), padded on the right beyond ``lengths``."""
        spans, rows = Spans.even(len(u), u.shape[1], u.device, lengths), u.flatten(0, 1)
        return (self.mixers[0](rows, spans) + self.mixers[1](rows, spans, reverse=True)).view_as(u)

    def last(self, u: Tensor) -> Tensor:
        """The output at the last position, where the backward scan has seen that position alone."""
        whole, alone = (Spans.even(len(u), length, u.device) for length in (u.shape[1], 1))
        ahead = self.mixers[0](u.flatten(0, 1), whole, last=True)
        return ahead + self.mixers[1](u[:, -1].contiguous(), alone)


class TokenScan(nn.Module):
    """Scans each root's tokens from far to near, and reads its encoding off the last."""

    def __init__(self, config: FrameConfig, block: type[BiMamba] = BiMamba):
        super().__init__()
        self.norms = nn.ModuleList(
            Norm(config.width, relu=i == 0) for i in range(config.token_layers)
        )
        self.blocks = nn.ModuleList(block(config) for _ in range(config.token_layers - 1))
        self.final = block(config)

    def forward(self, tokens: Tensor) -> Tensor:
        """(F, R, T, D) to (F, R, D)."""
        u = x = self.norms[0](tokens.flatten(0, 1))
        for block, norm in zip(self.blocks, self.norms[1:], strict=True):
            x = x + block(u)
            u = norm(x)
        return self.final.last(u).unflatten(0, tokens.shape[:2])


def with_roots(x: Tensor, encoded: Tensor, frames: Frames) -> Tensor:
    """Add each root's encoding (F, R, D) to its node."""
    encoded = encoded * (frames.members[..., -1:] != 0)
    return x + F.pad(encoded, (0, 0, 0, x.shape[1] - encoded.shape[1]))


def scan_nodes(x: Tensor, lengths: Tensor, norms: nn.ModuleList, mixers: nn.ModuleList) -> Tensor:
    for norm, mixer in zip(norms, mixers, strict=True):
        x = x + mixer(norm(x), lengths)
    return x


class GraphMamba(Encoder):
    """Pairs' geometry, a scan over each root's tokens and one over the nodes, plus the MPNN branch."""

    def __init__(self, config: FrameConfig, sizes: Sizes):
        super().__init__()
        self.pairs = nn.ModuleList(Pairs(config.width, sizes) for _ in range(config.pair_layers))
        self.gated = GatedGCN(config.width, len(sizes.features["edge"]))
        self.token_scan = TokenScan(config)
        self.mpnn = Norm(config.width, relu=True)
        self.norms = nn.ModuleList(Norm(config.width) for _ in range(config.node_layers))
        self.mixers = nn.ModuleList(BiMamba(config) for _ in range(config.node_layers))

    def forward(self, x: Tensor, frames: Frames) -> Tensor:
        for layer in self.pairs:
            x = layer(x, frames)
        size = int(frames.linked.max())
        linked = torch.arange(size, device=x.device) < frames.linked[:, None]
        h, rest = x[:, :size], x[:, size:]
        messages, tokens = self.gated(h, frames, frames.members)
        h = with_roots(h, self.token_scan(tokens), frames)
        h = scan_nodes(h, frames.linked, self.norms, self.mixers)
        h = torch.addcmul(h, self.mpnn(messages), linked[..., None].to(h.dtype))
        return torch.cat([h, rest.to(h.dtype)], 1) if rest.numel() else h
