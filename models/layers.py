"""Small layers that the encoders and heads share."""

from contextvars import ContextVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.config import EPSILON
from pitchmamba.models.inputs import THEIRS, Sizes
from pitchmamba.models.kernels import with_kernel

#: A logit that takes no probability, yet keeps every gradient finite.
MASKED = -1e4


@with_kernel("norm", lambda: (torch.randn(9, 32), *torch.randn(2, 32), False))
def layer_norm(x: Tensor, weight: Tensor, bias: Tensor, relu: bool) -> Tensor:
    y = F.layer_norm(x, x.shape[-1:], weight.to(x.dtype), bias.to(x.dtype), EPSILON)
    return y.relu() if relu else y


@with_kernel("linear", lambda: (*torch.randn(2, 19, 7), torch.randn(19), True, None))
def linear(
    x: Tensor, weight: Tensor, bias: Tensor | None, silu: bool, residual: Tensor | None
) -> Tensor:
    y = F.linear(x, weight, bias)
    y = F.silu(y) if silu else y
    return y if residual is None else residual + y


class Norm(nn.Module):
    """LayerNorm of each row alone, then optionally ReLU. Batch statistics would mix in the future."""

    def __init__(self, width: int, relu: bool = False):
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(width)), nn.Parameter(torch.zeros(width))
        self.relu = relu

    def forward(self, x: Tensor) -> Tensor:
        return layer_norm(x, self.weight, self.bias, self.relu)


class Linear(nn.Linear):
    """A linear layer, then optionally SiLU, then optionally the addition of ``residual``."""

    def forward(self, x: Tensor, silu: bool = False, residual: Tensor | None = None) -> Tensor:
        return linear(x, self.weight, self.bias, silu, residual)


class Reader(Linear):
    """A linear layer over one block of features. It knows their names, so its weights do too."""

    def __init__(self, sizes: Sizes, block: str, width: int, bias: bool = True):
        super().__init__(len(sizes.features[block]), width, bias)
        self.block, self.names = block, sizes.features[block]

    def forward(self, x: Tensor, silu: bool = False, residual: Tensor | None = None) -> Tensor:
        """Features that ``x`` leaves off its end are zero."""
        weight = self.weight if x.shape[-1] == self.in_features else self.weight[:, : x.shape[-1]]
        return linear(x, weight, self.bias, silu, residual)


class Dropout(nn.Dropout):
    """Draws from the thread's own generator if it has one, so that threads do not race for torch's."""

    generator = ContextVar[torch.Generator | None]("generator", default=None)

    def forward(self, x: Tensor) -> Tensor:
        if not (self.training and self.p):
            return x
        kept = torch.rand(x.shape, generator=self.generator.get(), device=x.device) >= self.p
        return x * (kept.to(x.dtype) / max(1 - self.p, 1e-9))


class FeedForward(nn.Module):
    """x + W₂ SiLU(W₁ Norm(x))."""

    def __init__(self, width: int, hidden: int):
        super().__init__()
        self.norm = Norm(width)
        self.up, self.down = Linear(width, hidden), Linear(hidden, width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        return self.down(self.up(self.norm(x), silu=True), residual=x)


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
