"""The whole model: a frame encoder, a causal stack over actions, and the chain of heads.

F frames, N nodes, D the width of a node, W the width of the temporal state.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.config import ModelConfig
from pitchmamba.models.gmn import GraphMamba
from pitchmamba.models.gnn import MessagePassing
from pitchmamba.models.heads import EndingHeads, Following, Opening, OpeningHeads
from pitchmamba.models.inputs import OURS, THEIRS, Endings, Frames, Nodes, Sizes
from pitchmamba.models.layers import FeedForward, Linear, Norm
from pitchmamba.models.temporal import Temporal


class Seen(NamedTuple):
    """Each frame on its own, before any memory."""

    token: Tensor  # (F, W)
    nodes: Tensor  # (F, N, D)
    people: Tensor  # (F, N, D): the nodes, or the squad where the frame is anonymous
    roster: Nodes  # who those people are


class Identities(nn.Module):
    """Embeddings of players or teams, read differently for each side.

    Half of each changes sign on a mirrored pitch, where a left back plays on the right.
    """

    def __init__(self, count: int, width: int, out: int):
        super().__init__()
        self.table = nn.Parameter(0.1 * torch.randn(count, width))
        self.sides = Linear(width, 2 * out, bias=False)

    def forward(self, identity: Tensor, side: Tensor, mirrored: Tensor) -> Tensor:
        """Index 0 is a stranger, whose embedding is zero."""
        table = F.pad(self.table, (0, 0, 1, 0))
        if identity.numel() < len(table):  # a live feed's one frame needs few of them
            rows = torch.arange(identity.numel(), device=identity.device)
            table, identity = table.index_select(0, identity.flatten()), rows.view_as(identity)
        even, odd = table.chunk(2, -1)
        table = self.sides(torch.stack([table, torch.cat([even, -odd], -1)], 1))
        index = 4 * identity + 2 * mirrored[:, None] + (side == THEIRS)
        return F.embedding(index, table.view(4 * len(table), -1))


class Network(nn.Module):
    def __init__(self, config: ModelConfig, sizes: Sizes):
        super().__init__()
        frame, width, hidden = config.frame, config.temporal.width, config.temporal.hidden
        self.config, self.sizes = config, sizes
        self.node_input = Linear(sizes.node_features, frame.width)
        self.structure = Linear(frame.return_steps, frame.width) if frame.return_steps else None
        self.players = Identities(sizes.players, frame.identity_width, frame.width)
        self.teams = Identities(sizes.teams, frame.identity_width // 2, width)
        encoders = {"gmn": GraphMamba, "gcn": MessagePassing, "gat": MessagePassing}
        self.encoder = (
            encoders[frame.encoder](frame, sizes.edge_features)
            if frame.encoder in encoders
            else None
        )
        self.event_input = Linear(sizes.event_features, width)
        self.frame_input = Linear((3 if self.encoder else 1) * frame.width, width, bias=False)
        self.dropout = nn.Dropout(config.dropout)
        self.before, self.temporal = FeedForward(width, hidden), Temporal(config.temporal)
        self.after, self.norm = FeedForward(width, hidden), Norm(width)
        self.opening_heads = OpeningHeads(config, sizes)
        self.ending_heads = EndingHeads(config, sizes)

    def forward(self, frames: Frames, endings: Endings) -> tuple[Opening, Following]:
        """Pose both questions for whole sequences."""
        seen = self.see(frames)
        state = self.settle(self.temporal(seen.token, frames.lengths, frames.gap_s))
        opening = self.opening_heads(state, seen.nodes, frames.nodes, frames.candidates)
        return opening, self.following(state, seen, endings)

    def see(self, frames: Frames) -> Seen:
        nodes = frames.nodes
        x = self.embed(nodes, frames.mirrored)
        if self.structure:
            x = x + self.structure(_return_chances(frames.neighbours, self.structure.in_features))
        if self.encoder:
            x = self.encoder(x, frames)
            carrier = torch.arange(x.shape[1], device=x.device).expand_as(nodes.side) == 0
            groups = torch.stack(
                [carrier, (nodes.side == OURS) & ~carrier, nodes.side == THEIRS], 1
            )
            pooled = ((groups / groups.sum(-1, keepdim=True).clamp(min=1)).to(x.dtype) @ x).flatten(
                1
            )
        else:
            pooled = x[:, 0]
        sides = torch.tensor([OURS, THEIRS], device=x.device)
        teams = self.teams(frames.teams, sides, frames.mirrored).sum(1, dtype=x.dtype)
        token = self.event_input(frames.events) + self.frame_input(pooled) + teams
        token = self.before(self.dropout(token))
        if not len(rows := frames.anonymous):
            return Seen(token, x, x, nodes)
        people = x.index_copy(0, rows, self.embed(frames.squad, frames.mirrored[rows]))
        known = zip(nodes[1:], frames.squad[1:], strict=True)
        roster = Nodes(nodes.features, *(old.index_copy(0, rows, new) for old, new in known))
        return Seen(token, x, people, roster)

    def embed(self, nodes: Nodes, mirrored: Tensor) -> Tensor:
        return self.node_input(
            nodes.features, residual=self.players(nodes.identity, nodes.side, mirrored)
        )

    def settle(self, remembered: Tensor) -> Tensor:
        """The state (F, W) that both questions read, from the temporal stack's output."""
        return self.dropout(self.norm(self.after(remembered)))

    def following(self, state: Tensor, seen: Seen, endings: Endings) -> Following:
        return self.ending_heads(state, seen.people, seen.roster, endings)


def _return_chances(neighbours: Tensor, steps: int) -> Tensor:
    """diag(Pᵏ) for k = 1 to ``steps``, P being the uniform walk along the edges. (F, N, steps)."""
    walk = F.one_hot(neighbours.long(), neighbours.shape[1]).float().mean(2)
    powers = [walk]
    for _ in range(steps - 1):
        powers.append(powers[-1] @ walk)
    return 4 * torch.stack([power.diagonal(0, 1, 2).float() for power in powers], -1)
