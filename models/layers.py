"""Small layers that the encoders and heads share."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.kernels import linear, simd
from pitchmamba.models.kernels.norm import EPSILON, FusedNorm

#: A logit that takes no probability, yet keeps every gradient finite.
MASKED = -1e4
# For this many numbers, as in a live feed's one frame, calling the kernel costs more than it saves.
_FEW = 4096


class Norm(nn.Module):
    """LayerNorm of each row alone, then optionally ReLU. Batch statistics would mix in the future."""

    def __init__(self, width: int, relu: bool = False):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        if x.numel() > _FEW and simd.fits(x, x.shape[-1]):
            return FusedNorm.apply(x, self.weight, self.bias, self.relu)
        y = F.layer_norm(x, x.shape[-1:], self.weight.to(x.dtype), self.bias.to(x.dtype), EPSILON)
        return y.relu() if self.relu else y


class Linear(nn.Linear):
    """A linear layer, then optionally SiLU, then optionally the addition of ``residual``."""

    def forward(self, x: Tensor, silu: bool = False, residual: Tensor | None = None) -> Tensor:
        weight, bias = self.weight, self.bias
        if linear.suits(x, weight):
            return linear.fused_linear(x, weight, bias, silu, residual)
        y = F.linear(x, weight, bias)
        y = F.silu(y) if silu else y
        return y if residual is None else residual + y


class FeedForward(nn.Module):
    """x + W₂ SiLU(W₁ Norm(x))."""

    def __init__(self, width: int, hidden: int):
        super().__init__()
        self.norm = Norm(width)
        self.up, self.down = Linear(width, hidden), Linear(hidden, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(self.up(self.norm(x), silu=True), residual=x)
