"""The Graph Mamba Network (Behrouz and Hashemi, 2024) over one frame.

F frames, N nodes, R roots, T tokens per root, D width.

Departures from the paper: a residual around each block, Mamba-2 mixers, and no W_out, which would
only follow each mixer's own output projection.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.attention import SetAttention
from pitchmamba.models.config import FrameConfig
from pitchmamba.models.inputs import PADDING, Frames
from pitchmamba.models.layers import FeedForward, Norm
from pitchmamba.models.local import GatedGCN, WalkFeatures
from pitchmamba.models.mamba import Mamba2, Spans

HEADDIM = 16


class BiMamba(nn.Module):
    """Mix_forward(u) + flip(Mix_backward(flip(u))). Each direction has its own weights."""

    def __init__(self, config: FrameConfig):
        super().__init__()
        directions = range(1 + config.bidirectional)
        self.mixers = nn.ModuleList(
            Mamba2(config.width, config.d_state, 1, HEADDIM) for _ in directions
        )

    def forward(self, u: Tensor, lengths: Tensor | None = None) -> Tensor:
        """u: (sequences, length, D), padded on the right beyond ``lengths``."""
        spans, rows = Spans.even(len(u), u.shape[1], u.device, lengths), u.flatten(0, 1)
        y = self.mixers[0](rows, spans)
        if len(self.mixers) > 1:
            y = y + self.mixers[1](rows, spans, reverse=True)
        return y.view_as(u)

    def last(self, u: Tensor) -> Tensor:
        """The output at the last position, where the backward scan has seen that position alone."""
        y = self.mixers[0](u.flatten(0, 1), Spans.even(len(u), u.shape[1], u.device), last=True)
        if len(self.mixers) > 1:
            y = y + self.mixers[1](u[:, -1].contiguous(), Spans.even(len(u), 1, u.device))
        return y


class TokenScan(nn.Module):
    """Scans each root's tokens from far to near, and reads its encoding off the last."""

    def __init__(self, config: FrameConfig):
        super().__init__()
        self.norms = nn.ModuleList(
            Norm(config.width, relu=i == 0) for i in range(config.token_layers)
        )
        self.blocks = nn.ModuleList(BiMamba(config) for _ in range(config.token_layers - 1))
        self.final = BiMamba(config)

    def forward(self, tokens: Tensor) -> Tensor:
        """(F, R, T, D) to (F, R, D)."""
        u = x = self.norms[0](tokens.flatten(0, 1))
        for block, norm in zip(self.blocks, self.norms[1:], strict=True):
            x = x + block(u)
            u = norm(x)
        return self.final.last(u).unflatten(0, tokens.shape[:2])


class GraphMamba(nn.Module):
    """Token scan, then node scan, plus the MPNN branch. With m = 0 this is GraphGPS."""

    def __init__(self, config: FrameConfig, edge_features: int):
        super().__init__()
        width, layers = config.width, range(config.node_layers)
        self.lags, tokens = config.lags, config.m * config.s > 0
        crawl = tokens and config.local == "crawl"
        gated = config.mpnn or config.lags or (tokens and not crawl)
        self.gated = GatedGCN(width, edge_features) if gated else None
        self.crawl = WalkFeatures(width, edge_features) if crawl else None
        self.token_scan = TokenScan(config) if tokens or config.lags else None
        self.mpnn = Norm(width, relu=True) if config.mpnn else None
        self.rank = nn.Linear(width, 1) if config.order == "learned" else None
        self.norms = nn.ModuleList(Norm(width) for _ in layers)
        self.mixers = nn.ModuleList(
            BiMamba(config)
            if config.node_mixer == "mamba"
            else SetAttention(width, width // HEADDIM)
            for _ in layers
        )
        self.feed_forward = FeedForward(width, config.node_hidden) if config.node_hidden else None

    def forward(self, x: Tensor, frames: Frames) -> Tensor:
        """Encode the nodes, (F, N, D)."""
        if self.gated:
            pooled = self.token_scan is not None and self.crawl is None
            messages, tokens = self.gated(
                x, frames, frames.members if pooled else frames.members[:, :0]
            )
        if self.crawl:
            tokens = self.crawl(x, frames)
        if self.lags:
            tokens = torch.cat([_trail(messages, frames, self.lags, tokens.shape[1]), tokens], 2)
        if self.token_scan:
            encoded = self.token_scan(tokens) * (frames.members[..., -1:] != 0)
            x = x + F.pad(encoded, (0, 0, 0, x.shape[1] - encoded.shape[1]))
        x = self._scan_nodes(x, frames)
        if self.mpnn:
            x = x + self.mpnn(messages)
        return self.feed_forward(x) if self.feed_forward else x

    def node_order(self, x: Tensor, frames: Frames) -> tuple[Tensor, Tensor | None]:
        """The scan's input and its order. A learned score also scales it, since sorts pass no gradient."""
        if self.rank is None:
            return x, frames.order
        score = self.rank(x)
        key = score[..., 0].float().masked_fill(frames.nodes.side == PADDING, torch.inf)
        return x * 2 * score.sigmoid(), key.argsort(dim=1, stable=True)

    def _scan_nodes(self, x: Tensor, frames: Frames) -> Tensor:
        lengths = (frames.nodes.side != PADDING).sum(1)
        x, order = self.node_order(x, frames)
        if order is not None:
            x = _take_rows(x, order)
        for norm, mixer in zip(self.norms, self.mixers, strict=True):
            x = x + mixer(norm(x), lengths)
        return x if order is None else _take_rows(x, order.argsort(dim=1))


def _take_rows(x: Tensor, nodes: Tensor, frames: Tensor | None = None) -> Tensor:
    """x[frames[f], nodes[f, i]]; each frame's own nodes by default."""
    frames = torch.arange(len(x), device=x.device) if frames is None else frames
    rows = frames[:, None] * x.shape[1] + nodes
    return x.flatten(0, 1).index_select(0, rows.flatten()).view(*nodes.shape, -1)


def _trail(messages: Tensor, frames: Frames, lags: int, roots: int) -> Tensor:
    """Space-time tokens, oldest first: step back to a root's own copy, then to its neighbours."""
    assert frames.earlier is not None
    frame = torch.arange(len(messages), device=messages.device)
    node, tokens = frames.earlier[:, :roots], []
    for _ in range(lags):
        frame, exists, node = (frame - 1).clamp(min=0), node >= 0, node.clamp(min=0)
        tokens.append(_take_rows(messages, node, frame) * exists[..., None])
        node = frames.earlier[frame[:, None], node].where(exists, -1)
    return torch.stack(tokens[::-1], 2)
