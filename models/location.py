"""A distribution over the pitch: a mixture of logistics, and a point mass for "stays put".

Providers quantise and clip coordinates, so what is scored is the mass of a small cell, and cells on
the edge take all the mass beyond it. P rows, K components.
"""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

#: Places this close are the same point. It is below any provider's grid and above rounding noise.
SAME_PLACE_M = 0.03
_CELLS = 100  # along each axis, as on Wyscout's grid
_MIN_SCALE_M, _TYPICAL_M = 0.25, 10.0
_BEYOND_M = 1e3


class Mixture(NamedTuple):
    log_weight: Tensor  # (P, K + 1); the last is for staying at the anchor
    mean: Tensor  # (P, K, 2)
    scale: Tensor  # (P, K, 2)
    anchor: Tensor  # (P, 2)

    @staticmethod
    def outputs(components: int) -> int:
        return 6 * components + 1

    @classmethod
    def from_outputs(cls, raw: Tensor, anchor: Tensor, target: Tensor) -> "Mixture":
        """Each mean lies some way from the anchor to the target player, plus an offset."""
        count = raw.shape[-1] // 6
        weight, way, offset, scale = raw.split([count + 1, count, 2 * count, 2 * count], -1)
        base = torch.addcmul(anchor[:, None], way[..., None] + 0.5, (target - anchor)[:, None])
        mean = base + _TYPICAL_M * offset.unflatten(-1, (count, 2))
        scale = _MIN_SCALE_M + _TYPICAL_M / 2 * F.softplus(scale.contiguous()).view(mean.shape)
        return cls(weight.T.log_softmax(0).T, mean, scale, anchor)

    def log_mass(self, place: Tensor, pitch: Tensor) -> Tensor:
        """Of staying, if ``place`` (P, 2) is the anchor, else of the cell centred on it."""
        half = pitch / _CELLS / 2
        low = (place - half).masked_fill(place < half, -_BEYOND_M)[:, None]
        high = (place + half).masked_fill(place > pitch - half, _BEYOND_M)[:, None]
        # σ(b) − σ(a) = σ(b) σ(−a) (1 − exp(a − b)), which is exact far out in the tails.
        a, b = (low - self.mean) / self.scale, (high - self.mean) / self.scale
        axes = F.logsigmoid(b) + F.logsigmoid(-a) + (-torch.expm1((low - high) / self.scale)).log()
        moves = (self.log_weight[:, :-1] + axes.sum(-1)).logsumexp(-1)
        stays = (place - self.anchor).norm(dim=-1) < SAME_PLACE_M
        return torch.where(stays, self.log_weight[:, -1], moves)

    def sample(self, pitch: Tensor, generator: torch.Generator) -> Tensor:
        rows = torch.arange(len(self.anchor), device=pitch.device)
        picked = torch.multinomial(self.log_weight.exp(), 1, generator=generator)[:, 0]
        stays, picked = picked == self.mean.shape[1], picked.clamp(max=self.mean.shape[1] - 1)
        noise = torch.rand(self.anchor.shape, generator=generator, device=pitch.device).logit(1e-6)
        place = (self.mean[rows, picked] + self.scale[rows, picked] * noise).clamp(pitch * 0, pitch)
        return torch.where(stays[:, None], self.anchor, place)
