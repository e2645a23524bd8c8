"""Whom a failed pass was meant for."""

import torch
from torch import Tensor

from pitchmamba.models.chances import REACH_M
from pitchmamba.models.heads import Opening
from pitchmamba.models.inputs import Nodes
from pitchmamba.models.layers import MASKED
from pitchmamba.pipeline.features.records import NOBODY

#: How far a pass strays from its target: in direction, and in falling short or going long. Each is
#: for an observed team-mate, and for one whose place is only expected.
_ANGLE, _SHORT_M, _LONG_M = (0.3, 0.55), (22.0, 22.0), (8.0, 12.0)
#: A pass that strays further than this many of those from everyone was meant for somebody unseen.
_ASTRAY = 2.5


def receptions(opening: Opening, nodes: Nodes) -> Tensor:
    """(F, C, 2): where each candidate would get a pass."""
    return nodes.place[:, :1] + REACH_M * opening.reach


def meant_for(opening: Opening, nodes: Nodes, end: Tensor, draw: Tensor | None = None) -> Tensor:
    """The candidate, or −1, from how likely each was to be tried and how well the pass's end fits him.

    That is the likeliest one. With ``draw``, a uniform number for each pass, it is a sample.
    """
    mates = slice(1, 1 + opening.aim.shape[1])
    seen, start = nodes.observed[:, mates] > 0, nodes.place[:, :1]
    to = nodes.place[:, mates].where(seen[..., None], receptions(opening, nodes).detach()) - start
    off = strays(to, end[:, None] - start, seen).masked_fill(opening.aim < MASKED / 2, -MASKED)
    chances = (opening.aim.detach().log_softmax(-1) - off / 2).softmax(-1)
    picked = (
        chances.argmax(-1) if draw is None else (chances.cumsum(-1)[:, :-1] < draw[:, None]).sum(-1)
    )
    fits = (off.amin(-1) < _ASTRAY**2) | ~seen.any(-1)
    return picked.where(fits & (off.gather(1, picked[:, None])[:, 0] < -MASKED), NOBODY)


def strays(to: Tensor, move: Tensor, seen: Tensor) -> Tensor:
    """How far, squared, a move (F, 1, 2) strays from the way to each candidate (F, C, 2)."""

    def scale(pair: tuple[float, float]) -> Tensor:
        return torch.where(seen, *pair)

    length, further = move.norm(dim=-1), move.norm(dim=-1) - to.norm(dim=-1)
    turn = torch.atan2(move[..., 0] * to[..., 1] - move[..., 1] * to[..., 0], (move * to).sum(-1))
    off = (turn / scale(_ANGLE)) ** 2 + (
        further / scale(_LONG_M).where(further > 0, scale(_SHORT_M))
    ) ** 2
    # A pass that is blocked at once, or has no end, shows little of where it was going.
    return (off * (length / 3).clamp(max=1)).nan_to_num()
