"""The whole model: a frame encoder, a causal stack over actions, and the chain of heads.

F frames, N nodes, D the width of a node, W the width of the temporal state.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pitchmamba.models.chances import Chances, Prospect
from pitchmamba.models.config import ModelConfig
from pitchmamba.models.encoder import Encoder
from pitchmamba.models.heads import EndingHeads, Following, Opening, OpeningHeads
from pitchmamba.models.inputs import (
    OURS,
    THEIRS,
    USUAL_LOG,
    Allowances,
    Choices,
    Endings,
    Frames,
    Nodes,
    Sizes,
)
from pitchmamba.models.layers import Dropout, FeedForward, Identities, Linear, Norm, Reader
from pitchmamba.models.location import Mixture
from pitchmamba.models.temporal import Temporal


class Seen(NamedTuple):
    """Each frame on its own, before any memory."""

    token: Tensor  # (F, W)
    encoded: Tensor  # (F, N, D)
    nodes: Nodes
    candidates: Tensor
    events: Tensor
    shots: Tensor
    allowances: Tensor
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
        self.dropout = Dropout(config.dropout)
        self.before, self.temporal = FeedForward(width, hidden), temporal
        self.after, self.norm = FeedForward(width, hidden), Norm(width)
        self.opening_heads = OpeningHeads(config, sizes)
        self.ending_heads = EndingHeads(config, sizes)
        self.chances = Chances(config, sizes) if config.chances else None
        # With habits of logging, the types' logits start from what the feed's table of counts says.
        self.usual_type = _columns(sizes.features["event"], "usual_type")
        self.usual_next = _columns(sizes.features["outcome"], "usual_next")

    def forward(self, frames: Frames, endings: Endings) -> tuple[Opening, Following, Seen]:
        """Pose both questions for whole periods."""
        seen = self.see(frames)
        state = self.remember(seen, frames)
        return self.opening(state, seen), self.following(state, seen, endings), seen

    def told(
        self, opening: Opening, following: Following, seen: Seen, true: Choices
    ) -> dict[str, Tensor | Mixture]:
        """Every head's prediction, each told the true choices before it."""
        # An unknown choice reads as the first. The heads that are given it go unscored there.
        true = {name: v if v.is_floating_point() else v.clamp(min=0) for name, v in true.items()}
        told = self.opening_heads.told(opening, true) | self.ending_heads.told(following, true)
        if self.chances is None:
            return told
        option, shot = self.prospects(opening, seen, true["option"][:, None])
        return told | {
            "aim": opening.aim,
            "reach": opening.reach.take_along_dim(
                (true["option"] - 1).clamp(min=0)[:, None, None], 1
            )[:, 0],
            "complete": option.completes[:, 0],
            "value_option": option.value(true["came_off"][:, None] > 0)[:, 0],
            "xg_option": shot.completes,
            "value_missed": shot.if_lost,
            "xpass": following.landing.completes,
            "xg": following.shot.completes,
            "value_after": following.landing.value(true["succeeded"] > 0),
        }

    def prospects(self, opening: Opening, seen: Seen, nodes: Tensor) -> tuple[Prospect, Prospect]:
        """Of a pass to each of these nodes (F, O), or with node 0 a carry; and of a shot."""
        assert self.chances is not None
        keys = opening.options.vectors.take_along_dim((nodes - 1).clamp(min=0)[..., None], 1)
        features = seen.nodes.features.take_along_dim(nodes[..., None], 1)
        options = self.chances.options(opening.state, features, keys * (nodes > 0)[..., None])
        allowed = _allowed(seen)
        options = options._replace(completes=options.completes + allowed.complete[:, None])
        return options, self.chances.shots(opening.state, seen.shots, allowed.xg)

    def see(self, frames: Frames) -> Seen:
        nodes = frames.nodes
        if not frames.partners.numel():  # without positions, half of the features need no reading
            nodes = nodes._replace(features=nodes.features[..., : self.sizes.unobserved])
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
        return Seen(
            token,
            x,
            nodes,
            frames.candidates,
            frames.events,
            frames.shots,
            frames.allowances,
            people,
            roster,
        )

    def embed(self, nodes: Nodes, mirrored: Tensor) -> Tensor:
        identities = self.players(nodes.identity, nodes.side, mirrored)
        return self.node_input(nodes.features, residual=identities)

    def remember(self, seen: Seen, frames: Frames) -> Tensor:
        return self.settle(self.temporal(seen.token, frames.steps, frames.gap_s))

    def settle(self, remembered: Tensor) -> Tensor:
        """The state (F, W) that both questions read, from the temporal stack's output."""
        return self.dropout(self.norm(self.after(remembered)))

    def opening(self, state: Tensor, seen: Seen) -> Opening:
        opening = self.opening_heads(state, seen.encoded, seen.nodes, seen.candidates)
        if self.usual_type:
            allowed, usual = _allowed(seen), USUAL_LOG * seen.events[:, self.usual_type]
            opening = opening._replace(
                type=(opening.type + usual) * allowed.type.exp(),
                pick=opening.pick * allowed.pick.exp()[..., None],
                options=opening.options._replace(spread=allowed.end.exp()),
            )
        if self.chances is None:
            return opening
        aim, reach = self.chances.aims(opening.options.vectors, opening.pick[:, 0])
        value = opening.value + self.chances.threat(seen.shots).float()
        return opening._replace(value=value, aim=aim, reach=reach)

    def following(self, state: Tensor, seen: Seen, endings: Endings) -> Following:
        following = self.ending_heads(state, seen.people, seen.roster, endings)
        if self.usual_next:
            usual = USUAL_LOG * endings.features[:, self.usual_next].view(following.types.shape)
            sharpness = _allowed(seen).next_type.exp()[..., None]
            following = following._replace(types=(following.types + usual) * sharpness)
        if self.chances is None:
            return following
        shot = self.chances.shots(state, endings.shots, _allowed(seen).xg)
        return following._replace(landing=self.landing(state, seen, endings.landing), shot=shot)

    def landing(self, state: Tensor, seen: Seen, features: Tensor) -> Prospect:
        """Of moves with these ends: one in each frame, or any number in a single frame."""
        assert self.chances is not None
        landing = self.chances.landing(features, state)
        return landing._replace(completes=landing.completes + _allowed(seen).xpass)


def _allowed(seen: Seen) -> Allowances:
    return Allowances(*seen.allowances.split(1, -1))


def _columns(names: tuple[str, ...], feature: str) -> slice | None:
    found = [i for i, name in enumerate(names) if name.startswith(f"{feature}[")]
    return slice(found[0], found[-1] + 1) if found else None
