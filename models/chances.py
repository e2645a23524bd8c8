"""Chances given a choice, and what it is worth either way.

F frames, C candidates, O options, W the width of the state. A value is two logits: that the acting
team scores first within ten actions, and that it concedes first.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.config import ModelConfig
from pitchmamba.models.inputs import Sizes
from pitchmamba.models.layers import Linear, Reader

#: 76% of penalties were scored in Wyscout's German, Italian and Spanish seasons. And its logit.
PENALTY_CHANCE = 0.76
PENALTY = math.log(PENALTY_CHANCE / (1 - PENALTY_CHANCE))
#: Metres in one unit of the expected pass to a candidate.
REACH_M = 20.0
#: Hardly a shot is taken at an empty goal with nobody near, so data cannot teach its chance. At best it
#: is this, it falls away below this angle between the posts, and a header has this share of it.
_EMPTY_GOAL, _NARROW_RAD, _HEADED = 0.95, 0.3, 0.75
#: The feature ``pressed`` when the nearest outfield opponent is 15 m away.
_ALONE = 0.02
_WIDTH = 64
_USUAL_VALUE = -4.2, -5.2


class Prospect(NamedTuple):
    """Logits: that it comes off (…, 1), and its value (…, 2) if it does and if it does not."""

    completes: Tensor
    if_complete: Tensor
    if_lost: Tensor

    def value(self, completed: Tensor) -> Tensor:
        return self.if_complete.where(completed[..., None], self.if_lost)


class _Judge(nn.Module):
    """Reads a prospect off some features and the state. A straight path from the features keeps
    their effects going beyond what training has shown."""

    def __init__(self, sizes: Sizes, block: str, state: int, usual: float):
        super().__init__()
        self.features, self.state = Reader(sizes, block, _WIDTH), Linear(state, _WIDTH, bias=False)
        self.mix, self.out = Linear(_WIDTH, _WIDTH), Linear(_WIDTH, 5)
        self.straight = Reader(sizes, block, 5, bias=False)
        self.straight.weight.data.zero_()
        self.out.bias.data = torch.tensor([usual, *_USUAL_VALUE, *_USUAL_VALUE])

    def forward(self, features: Tensor, state: Tensor, more: Tensor | float = 0.0) -> Prospect:
        hidden = self.mix(F.silu(self.features(features) + self.state(state) + more), silu=True)
        with torch.autocast(
            state.device.type, enabled=False
        ):  # bfloat16 is coarse for small chances
            logits = self.out(hidden.float()) + self.straight(features.float())
        return Prospect(*logits.split([1, 2, 2], -1))


class Chances(nn.Module):
    def __init__(self, config: ModelConfig, sizes: Sizes):
        super().__init__()
        width = config.temporal.width
        self.aim = Linear(config.pointer_width, 3)
        self.key = Linear(config.pointer_width, _WIDTH, bias=False)
        self.option = _Judge(sizes, "node", width, 1.5)
        self.landing = _Judge(sizes, "landing", width, 1.5)
        self.shot = _Judge(sizes, "shot", width, -2.3)
        self.threat = nn.Sequential(Reader(sizes, "shot", 16), nn.SiLU(), Linear(16, 2, bias=False))
        self.columns = {name: i for i, name in enumerate(sizes.features["shot"])}

    def aims(self, keys: Tensor, pick: Tensor) -> tuple[Tensor, Tensor]:
        """Whom a pass is meant for, as logits (F, C), and where each would get it, from the ball (F, C, 2).

        ``pick`` holds the logits of who receives one that arrives.
        """
        lean, reach = self.aim(keys).float().split([1, 2], -1)
        return pick + lean[..., 0], reach

    def options(self, state: Tensor, nodes: Tensor, keys: Tensor) -> Prospect:
        """A pass to each of these nodes (F, O, ·), or for the carrier's own node a carry."""
        return self.option(nodes, state[:, None], self.key(keys))

    def shots(self, state: Tensor, features: Tensor, shift: Tensor) -> Prospect:
        """Shots are few, so they do not train the state. A goal's value needs no head."""
        prospect = self.shot(features, state.detach())
        penalty, angle, header, open, no_keeper, pressed = (
            features[:, self.columns[name], None]
            for name in ("penalty", "angle", "header", "open", "no_keeper", "pressed")
        )
        on_target = -torch.expm1(-0.4 * (angle + 1) / _NARROW_RAD) * (1 - (1 - _HEADED) * header)
        deserted = no_keeper * open * (-pressed / _ALONE).exp()
        logits = (prospect.completes + shift).lerp((_EMPTY_GOAL * on_target).logit(1e-3), deserted)
        return prospect._replace(completes=logits.masked_fill(penalty > 0, PENALTY))
