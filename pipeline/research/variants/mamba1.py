"""The Mamba-1 mixer, with the parameter names of ``mamba_ssm.Mamba``.

B batch, L length, D model width, E inner width, N state size.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.mamba import MambaState, causal_conv, step_bias


class Pace(NamedTuple):
    """Ties the step to the clock: the decay becomes exp(Δ g A)."""

    gap: Tensor  # g, (B, L)
    writes: bool  # whether g also scales what a step writes


def linear_scan(decay: Tensor, write: Tensor) -> Tensor:
    """h[t] = decay[t] h[t−1] + write[t] along axis 1, from h = 0, by merging neighbouring steps."""
    length = write.shape[1]
    if length == 1:
        return write
    if length % 2:
        decay, write = (torch.cat([v, v[:, :1]], 1) for v in (decay, write))
    (a0, a1), (b0, b1) = (v.unflatten(1, (-1, 2)).unbind(2) for v in (decay, write))
    odd = linear_scan(a1 * a0, a1 * b0 + b1)
    even = a0 * torch.cat([torch.zeros_like(odd[:, :1]), odd[:, :-1]], 1) + b0
    return torch.stack([even, odd], 2).flatten(1, 2)[:, :length]


class Mamba1(nn.Module):
    """out_proj((scan(x) + D x) ⊙ SiLU(z)), with a decay for every channel and state."""

    def __init__(self, d_model: int, d_state: int, expand: int, d_conv: int = 4):
        super().__init__()
        inner, rank = expand * d_model, math.ceil(d_model / 16)
        self.splits = [rank, d_state, d_state]
        self.in_proj = nn.Linear(d_model, 2 * inner, bias=False)
        self.conv1d = nn.Conv1d(inner, inner, d_conv, groups=inner)
        self.x_proj = nn.Linear(inner, sum(self.splits), bias=False)
        self.dt_proj = nn.Linear(rank, inner)
        self.dt_proj.bias = nn.Parameter(step_bias(inner))
        self.A_log = nn.Parameter(torch.arange(1.0, d_state + 1).log().repeat(inner, 1))
        self.D = nn.Parameter(torch.ones(inner))
        self.out_proj = nn.Linear(inner, d_model, bias=False)

    def step(
        self, u: Tensor, state: MambaState | None, pace: Pace | None = None
    ) -> tuple[Tensor, MambaState]:
        """Continue sequences u (B, L, D) from ``state``, or from nothing."""
        x, z = self.in_proj(u).chunk(2, -1)
        x, conv = causal_conv(self.conv1d, x, state.conv if state else None)
        dt, B, C = self.x_proj(x).split(self.splits, -1)
        dt = written = F.softplus(self.dt_proj(dt).float())
        if pace is not None:
            dt = dt * pace.gap[..., None]
            written = dt if pace.writes else written
        decay = (dt[..., None] * -self.A_log.exp()).exp()  # (B, L, E, N)
        write = (written * x)[..., None] * B[:, :, None]
        if state:
            write = torch.cat([write[:, :1] + decay[:, :1] * state.ssm[:, None], write[:, 1:]], 1)
        states = linear_scan(decay, write)
        y = (states * C[:, :, None]).sum(-1) + self.D * x
        return self.out_proj(y.to(z.dtype) * F.silu(z)), MambaState(conv, states[:, -1])
