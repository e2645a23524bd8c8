"""Small layers that the encoders and heads share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.kernels import simd
from pitchmamba.models.kernels.norm import EPSILON, FusedNorm

#: A logit that takes no probability, yet keeps every gradient finite.
MASKED = -1e4


class Norm(nn.Module):
    """LayerNorm of each row alone, then optionally ReLU. Batch statistics would mix in the future."""

    def __init__(self, width: int, relu: bool = False):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        if simd.fits(x, x.shape[-1]):
            return FusedNorm.apply(x, self.weight, self.bias, self.relu)
        y = F.layer_norm(x, x.shape[-1:], self.weight.to(x.dtype), self.bias.to(x.dtype), EPSILON)
        return y.relu() if self.relu else y


class FeedForward(nn.Module):
    """x + W₂ SiLU(W₁ Norm(x))."""

    def __init__(self, width: int, hidden: int):
        super().__init__()
        self.norm = Norm(width)
        self.up, self.down = nn.Linear(width, hidden), nn.Linear(hidden, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.down(F.silu(self.up(self.norm(x))))
