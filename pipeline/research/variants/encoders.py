"""Frame encoders other than the default.

F frames, N nodes, R roots, T tokens per root, D width.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.config import FrameConfig
from pitchmamba.models.encoder import Encoder
from pitchmamba.models.gmn import HEADDIM, BiMamba, TokenScan, scan_nodes, with_roots
from pitchmamba.models.inputs import NO_SIDE, Frames, Sizes
from pitchmamba.models.layers import FeedForward, Linear, Norm
from pitchmamba.models.local import GatedGCN
from pitchmamba.models.mamba import Spans
from pitchmamba.models.pairs import Pairs
from pitchmamba.models.pyg import edge_list
from pitchmamba.pipeline.research.variants.attention import SetAttention
from pitchmamba.pipeline.research.variants.crawl import WalkFeatures
from pitchmamba.pipeline.research.variants.orders import earlier_copies, fixed_order


class Structured(Encoder):
    """Nodes first take in their pairs, and with ``return_steps`` how likely a walk is to come back."""

    def __init__(self, config: FrameConfig, sizes: Sizes):
        super().__init__()
        self.config, self.sizes = config, sizes
        self.pairs = nn.ModuleList(Pairs(config.width, sizes) for _ in range(config.pair_layers))
        self.structure = Linear(config.return_steps, config.width) if config.return_steps else None

    def placed(self, x: Tensor, frames: Frames) -> Tensor:
        for layer in self.pairs:
            x = layer(x, frames)
        if self.structure is None:
            return x
        walk = F.one_hot(frames.neighbours.long(), x.shape[1]).float().mean(2)
        powers = [walk]
        for _ in range(self.config.return_steps - 1):
            powers.append(powers[-1] @ walk)
        return x + self.structure(
            4 * torch.stack([p.diagonal(0, 1, 2).float() for p in powers], -1)
        )


class NoEncoder(Structured):
    """Each node is judged on its own, and the memory sees the carrier alone."""

    summaries = 1

    def forward(self, x: Tensor, frames: Frames) -> Tensor:
        return self.placed(x, frames)

    def summary(self, x: Tensor, frames: Frames) -> Tensor:
        return x[:, 0]


class MessagePassing(Structured):
    """x + Conv(ReLU(Norm(x))), with PyG's GCN or GAT layers."""

    def __init__(self, config: FrameConfig, sizes: Sizes):
        from torch_geometric.nn import GATConv, GCNConv  # a slow import

        super().__init__(config, sizes)
        width, layers = config.width, range(config.node_layers)
        self.attends = config.encoder == "gat"
        self.norms = nn.ModuleList(Norm(width, relu=True) for _ in layers)
        self.convs = nn.ModuleList(
            GATConv(width, width // 2, 2, edge_dim=len(sizes.features["edge"]))
            if self.attends
            else GCNConv(width, width)
            for _ in layers
        )
        self.feed_forward = FeedForward(width, config.node_hidden) if config.node_hidden else None

    def forward(self, x: Tensor, frames: Frames) -> Tensor:
        edge_index, linked = edge_list(frames.neighbours)
        edge_attr = (frames.edges[linked],) if self.attends else ()
        h = self.placed(x, frames).flatten(0, 1).float()
        with torch.autocast(x.device.type, enabled=False):  # scatters are slow in bfloat16
            for norm, conv in zip(self.norms, self.convs, strict=True):
                h = h + conv(norm(h), edge_index, *edge_attr)
        x = h.view_as(x).to(x.dtype)
        return self.feed_forward(x) if self.feed_forward else x


class OneWayMamba(BiMamba):
    def __init__(self, config: FrameConfig):
        super().__init__(config)
        del self.mixers[1]

    def forward(self, u: Tensor, lengths: Tensor | None = None) -> Tensor:
        spans = Spans.even(len(u), u.shape[1], u.device, lengths)
        return self.mixers[0](u.flatten(0, 1), spans).view_as(u)

    def last(self, u: Tensor) -> Tensor:
        return self.mixers[0](u.flatten(0, 1), Spans.even(len(u), u.shape[1], u.device), last=True)


class GraphMambaVariant(Structured):
    """Graph Mamba with any of its parts changed or left out. With m = 0 it is GraphGPS."""

    def __init__(self, config: FrameConfig, sizes: Sizes):
        super().__init__(config, sizes)
        width, layers, edges = config.width, range(config.node_layers), len(sizes.features["edge"])
        self.looks_back, tokens = config.lags, config.m * config.s > 0
        crawl, block = (
            tokens and config.local == "crawl",
            BiMamba if config.bidirectional else OneWayMamba,
        )
        gated = config.mpnn or config.lags or (tokens and not crawl)
        self.gated = GatedGCN(width, edges) if gated else None
        self.crawl = WalkFeatures(width, edges) if crawl else None
        self.token_scan = TokenScan(config, block) if tokens or config.lags else None
        self.mpnn = Norm(width, relu=True) if config.mpnn else None
        self.rank = nn.Linear(width, 1) if config.order == "learned" else None
        self.norms = nn.ModuleList(Norm(width) for _ in layers)
        self.mixers = nn.ModuleList(
            block(config) if config.node_mixer == "mamba" else SetAttention(width, width // HEADDIM)
            for _ in layers
        )
        self.feed_forward = FeedForward(width, config.node_hidden) if config.node_hidden else None

    def forward(self, x: Tensor, frames: Frames) -> Tensor:
        x, messages, order = self._before_the_scan(x, frames)
        lengths = (frames.nodes.side != NO_SIDE).sum(1)
        if order is None:
            x = scan_nodes(x, lengths, self.norms, self.mixers)
        else:
            x = scan_nodes(_take_rows(x, order), lengths, self.norms, self.mixers)
            x = _take_rows(x, order.argsort(dim=1))
        if self.mpnn:
            x = x + self.mpnn(messages)
        return self.feed_forward(x) if self.feed_forward else x

    def scan_order(self, x: Tensor, frames: Frames) -> Tensor:
        order = self._before_the_scan(x, frames)[2]
        return super().scan_order(x, frames) if order is None else order

    def _before_the_scan(self, x: Tensor, frames: Frames) -> tuple[Tensor, Any, Tensor | None]:
        """The node scan's input, the MPNN's messages and the scan's order."""
        x, messages = self.placed(x, frames), None
        if self.gated:
            pooled = self.token_scan is not None and self.crawl is None
            messages, tokens = self.gated(
                x, frames, frames.members if pooled else frames.members[:, :0]
            )
        if self.crawl:
            tokens = self.crawl(x, frames)
        if self.looks_back:
            tokens = torch.cat([self._trail(messages, frames, tokens.shape[1]), tokens], 2)
        if self.token_scan:
            x = with_roots(x, self.token_scan(tokens), frames)
        if self.rank is None:
            return x, messages, fixed_order(self.config.order, frames, self.sizes)
        # The learned score also scales each node, since a sort passes no gradient.
        score = self.rank(x)
        key = score[..., 0].float().masked_fill(frames.nodes.side == NO_SIDE, torch.inf)
        return x * 2 * score.sigmoid(), messages, key.argsort(dim=1, stable=True)

    def _trail(self, messages: Any, frames: Frames, roots: int) -> Tensor:
        """Space-time tokens, oldest first: step back to a root's own copy, then to its neighbours."""
        earlier = earlier_copies(frames, self.sizes)
        frame, node, tokens = (
            torch.arange(len(earlier), device=earlier.device),
            earlier[:, :roots],
            [],
        )
        for _ in range(self.looks_back):
            frame, exists, node = (frame - 1).clamp(min=0), node >= 0, node.clamp(min=0)
            tokens.append(_take_rows(messages, node, frame) * exists[..., None])
            node = earlier[frame[:, None], node].where(exists, -1)
        return torch.stack(tokens[::-1], 2)


def _take_rows(x: Tensor, nodes: Tensor, frames: Tensor | None = None) -> Tensor:
    """x[frames[f], nodes[f, i]]; each frame's own nodes by default."""
    frames = torch.arange(len(x), device=x.device) if frames is None else frames
    rows = frames[:, None] * x.shape[1] + nodes
    return x.flatten(0, 1).index_select(0, rows.flatten()).view(*nodes.shape, -1)
