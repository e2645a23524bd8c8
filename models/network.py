"""The whole model: a frame encoder, a causal stack over actions, and the chain of heads.

F frames, N nodes, D the width of a node, W the width of the temporal state.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pitchmamba.models.config import ModelConfig
from pitchmamba.models.encoder import Encoder
from pitchmamba.models.heads import EndingHeads, Following, Opening, OpeningHeads
from pitchmamba.models.inputs import OURS, THEIRS, Choices, Endings, Frames, Nodes, Sizes
from pitchmamba.models.layers import FeedForward, Identities, Linear, Norm, Reader
from pitchmamba.models.location import Mixture
from pitchmamba.models.temporal import Temporal


class Seen(NamedTuple):
    """Each frame on its own, before any memory."""

    token: Tensor  # (F, W)
    encoded: Tensor  # (F, N, D)
    nodes: Nodes
    candidates: Tensor
    people: Tensor  # (F, N, D): the encoded nodes, or the squad where the frame is anonymous
    roster: Nodes  # who those people are


class Network(nn.Module):
    def __init__(self, config: ModelConfig, sizes: Sizes, encoder: Encoder, temporal: Temporal):
        super().__init__()
        frame, width, hidden = config.frame, config.temporal.width, config.temporal.hidden
        self.config, self.sizes = config, sizes
        self.node_input = Reader(sizes, "node", frame.width)
        self.players = Identities(sizes.players, frame.identity_width, frame.width)
        self.teams = Identities(sizes.teams, frame.identity_width // 2, width)
        self.encoder = encoder
        self.event_input = Reader(sizes, "event", width)
        self.frame_input = Linear(encoder.summaries * frame.width, width, bias=False)
        self.dropout = nn.Dropout(config.dropout)
        self.before, self.temporal = FeedForward(width, hidden), temporal
        self.after, self.norm = FeedForward(width, hidden), Norm(width)
        self.opening_heads = OpeningHeads(config, sizes)
        self.ending_heads = EndingHeads(config, sizes)

    def forward(self, frames: Frames, endings: Endings) -> tuple[Opening, Following]:
        """Pose both questions for whole periods."""
        seen = self.see(frames)
        state = self.remember(seen, frames)
        return self.opening(state, seen), self.following(state, seen, endings)

    def told(self, frames: Frames, endings: Endings, true: Choices) -> dict[str, Tensor | Mixture]:
        """Every head's prediction, each told the true choices before it."""
        opening, following = self(frames, endings)
        # An unknown choice reads as the first. The heads that are given it go unscored there.
        true = {name: v if v.is_floating_point() else v.clamp(min=0) for name, v in true.items()}
        return self.opening_heads.told(opening, true) | self.ending_heads.told(following, true)

    def see(self, frames: Frames) -> Seen:
        nodes = frames.nodes
        x = self.encoder(self.embed(nodes, frames.mirrored), frames)
        sides = torch.tensor([OURS, THEIRS], device=x.device)
        teams = self.teams(frames.teams, sides, frames.mirrored).sum(1, dtype=x.dtype)
        summary = self.frame_input(self.encoder.summary(x, frames))
        token = self.before(self.dropout(self.event_input(frames.events) + summary + teams))
        people, roster = x, nodes
        if len(rows := frames.anonymous):
            squad = self.embed(frames.squad, frames.mirrored[rows])
            people = x.index_copy(0, rows, squad.to(x.dtype))
            known = zip(nodes[1:], frames.squad[1:], strict=True)
            roster = Nodes(nodes.features, *(old.index_copy(0, rows, new) for old, new in known))
        return Seen(token, x, nodes, frames.candidates, people, roster)

    def embed(self, nodes: Nodes, mirrored: Tensor) -> Tensor:
        identities = self.players(nodes.identity, nodes.side, mirrored)
        return self.node_input(nodes.features, residual=identities)

    def remember(self, seen: Seen, frames: Frames) -> Tensor:
        return self.settle(self.temporal(seen.token, frames.steps, frames.gap_s))

    def settle(self, remembered: Tensor) -> Tensor:
        """The state (F, W) that both questions read, from the temporal stack's output."""
        return self.dropout(self.norm(self.after(remembered)))

    def opening(self, state: Tensor, seen: Seen) -> Opening:
        return self.opening_heads(state, seen.encoded, seen.nodes, seen.candidates)

    def following(self, state: Tensor, seen: Seen, endings: Endings) -> Following:
        return self.ending_heads(state, seen.people, seen.roster, endings)
