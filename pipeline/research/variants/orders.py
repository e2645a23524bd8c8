"""How a frame's nodes are ordered for the scan, and tied to their copies in the frame before."""

import torch
from torch import Tensor

from pitchmamba.models.inputs import NO_SIDE, THEIRS, Frames, Sizes
from pitchmamba.pipeline.features.records import N_ROLES, NOBODY

_SAME_PLAYER_M = 10.0


def fixed_order(name: str, frames: Frames, sizes: Sizes) -> Tensor | None:
    """The nodes of each frame with the most telling last, and then the padding.

    None keeps the canonical order, which also breaks every tie.
    """

    def node(feature: str) -> Tensor:
        return frames.nodes.features[..., sizes.features["node"].index(feature)]

    def edge(feature: str) -> Tensor:
        return frames.edges[..., sizes.features["edge"].index(feature)]

    number = torch.arange(frames.neighbours.shape[1], device=frames.neighbours.device)
    linked = frames.neighbours != number[:, None]
    if name == "distance":
        key = -node("distance")
    elif name == "x":
        key = node("x")
    elif name == "pressure":
        key = -edge("distance")[..., 1].where(linked[..., 1], 9)
    elif name == "centrality":
        key = sum((edge("passes_out") ** 2 + edge("passes_in") ** 2).unbind(-1), node("x") * 0)
    elif name == "role":
        key = torch.stack([role * node(f"role[{role - 1}]") for role in range(1, N_ROLES)]).sum(0)
    elif name == "degree":
        key = (frames.neighbours.where(linked, NOBODY).flatten(1)[..., None] == number).sum(1)
    elif name == "random":  # a hash of the place, so that it is the same in any batch
        x, y = frames.nodes.place.unbind(-1)
        key = ((x * 97).long() * 7919 + (y * 89).long() + number * 104729) * 2654435761 % 1009
    else:
        return None
    key = key.detach().float().masked_fill(frames.nodes.side == NO_SIDE, torch.inf)
    return key.argsort(dim=1, stable=True)


def earlier_copies(frames: Frames, sizes: Sizes) -> Tensor:
    """For each player's node, the same player in the frame before, or −1.

    In anonymous frames that is the nearest node of his team, as long as the same team is acting.
    """
    nodes = frames.nodes
    (side, was), (player, who), (place, stood) = (
        (values[1:, :, None], values[:-1, None])
        for values in (nodes.side, nodes.player, nodes.place)
    )
    same_team = frames.events[1:, sizes.features["event"].index("earlier_same_team[0]")] > 0
    alike, named = same_team[:, None, None] & (side == was), (player != NOBODY) & (who != NOBODY)
    cost = torch.where(
        named, torch.where(player == who, -1, torch.inf), (place - stood).norm(dim=-1)
    )
    least, nearest = cost.masked_fill(
        ~(named | alike) | (side.maximum(was) > THEIRS), torch.inf
    ).min(-1)
    copies = torch.cat([nodes.player[:1].long(), nearest.where(least < _SAME_PLAYER_M, NOBODY)])
    copies[0] = NOBODY
    return copies.masked_fill((frames.steps == 0)[:, None], NOBODY)
