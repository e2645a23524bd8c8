"""The Mamba-2 mixer, with the parameter names of ``mamba_ssm.Mamba2``.

B batch, L length, D model width, E inner width, N state size, H heads, W convolution taps.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.backend import scan_for
from pitchmamba.models.kernels import mixer, simd
from pitchmamba.models.kernels.norm import EPSILON
from pitchmamba.models.layers import Linear


class MambaState(NamedTuple):
    conv: Tensor  # (B, W − 1, channels): the last inputs before the convolution, newest last
    ssm: Tensor


class Spans(NamedTuple):
    """Sequence i takes the first ``lengths[i]`` rows from ``bounds[i]`` on; the rest is padding."""

    bounds: Tensor
    lengths: Tensor

    @classmethod
    def even(
        cls, count: int, room: int, device: torch.device, lengths: Tensor | None = None
    ) -> "Spans":
        lengths = torch.full((count,), room, device=device) if lengths is None else lengths
        return cls(torch.arange(0, (count + 1) * room, room, device=device), lengths)

    def rows(self, reverse: bool = False) -> tuple[Tensor, Tensor]:
        """Each sequence's rows in scan order (B, L), and which of them exist.

        Only the valid part is flipped, or padding would enter the backward scan first.
        """
        steps = torch.arange(int(self.lengths.max()), device=self.lengths.device)
        valid = steps < self.lengths[:, None]
        steps = self.lengths[:, None] - 1 - steps if reverse else steps
        return self.bounds[:-1, None] + steps * valid, valid


class Pace(NamedTuple):
    """Ties the step to the clock: the decay becomes exp(Δ g A)."""

    gap: Tensor  # g, (B, L)
    writes: bool  # whether g also scales what a step writes


def step_bias(size: int) -> Tensor:
    """The inverse softplus of steps drawn log-uniformly from 0.001 to 0.1."""
    dt = torch.empty(size).uniform_(math.log(1e-3), math.log(0.1)).exp()
    return dt + torch.log(-torch.expm1(-dt))


def causal_conv(conv: nn.Conv1d, x: Tensor, past: Tensor | None) -> tuple[Tensor, Tensor]:
    """SiLU of a depthwise convolution over (B, L, channels), and its state for the next call."""
    taps, length = conv.kernel_size[0], x.shape[1]
    x = F.pad(x, (0, 0, taps - 1, 0)) if past is None else torch.cat([past.to(x.dtype), x], 1)
    assert conv.bias is not None
    weight, y = conv.weight[:, 0].T.to(x.dtype).contiguous(), conv.bias.to(x.dtype)
    for tap in range(taps):
        y = torch.addcmul(y, x[:, tap : tap + length], weight[tap])
    return F.silu(y), x[:, length:]


class Mamba2(nn.Module):
    """out_proj(RMSNorm((scan(x) + D x) ⊙ SiLU(z))), with one group of B and C.

    Without ``selective``, Δ, B and C are learned constants, as in S5.
    """

    def __init__(
        self,
        d_model: int,
        d_state: int,
        expand: int,
        headdim: int,
        d_conv: int = 4,
        selective: bool = True,
    ):
        super().__init__()
        self.inner, self.d_state = expand * d_model, d_state
        self.heads = self.inner // headdim
        channels = self.inner + 2 * d_state
        self.in_proj = Linear(d_model, self.inner + channels + self.heads, bias=False)
        self.conv1d = nn.Conv1d(channels, channels, d_conv, groups=channels)
        self.dt_bias = nn.Parameter(step_bias(self.heads))
        self.A_log = nn.Parameter(torch.empty(self.heads).uniform_(1, 16).log())
        self.D = nn.Parameter(torch.ones(self.heads))
        self.norm = nn.RMSNorm(self.inner, EPSILON)
        self.out_proj = Linear(self.inner, d_model, bias=False)
        self.selective, self.fusable = selective, selective and d_conv == mixer.TAPS
        if not selective:
            self.frozen_BC = nn.Parameter(torch.randn(2, d_state) / d_state**0.25)

    def forward(self, u: Tensor, spans: Spans, reverse: bool = False, last: bool = False) -> Tensor:
        """Mix whole sequences that lie one after another in u (rows, D). Padding gives zeros.

        ``reverse`` scans each from its end. ``last`` returns each one's final step alone.
        """
        zxbcdt, headdim = self.in_proj(u), self.inner // self.heads
        if simd.fits(zxbcdt, headdim, 2 * self.d_state) and self.fusable:
            sizes = self.inner, self.d_state, self.heads
            y = mixer.FusedMixer.apply(zxbcdt, self._packed(), *spans, sizes, reverse, last)
        else:
            y = self.mix_spans(zxbcdt, spans, reverse, last)
        return self.out_proj(y)

    def step(
        self, u: Tensor, state: MambaState | None, pace: Pace | None = None
    ) -> tuple[Tensor, MambaState]:
        """Continue sequences from ``state``, or from nothing, by any number of steps."""
        y, state = self._mix(self.in_proj(u), state, pace)
        return self.out_proj(y), state

    def mix_spans(self, zxbcdt: Tensor, spans: Spans, reverse: bool, last: bool) -> Tensor:
        """What the fused kernel computes, as a chunked matrix scan."""
        rows, valid = spans.rows(reverse)
        y = self._mix(zxbcdt[rows], None, None)[0]
        if last:
            return y.take_along_dim(spans.lengths[:, None, None] - 1, 1)[:, 0]
        return y.new_zeros(len(zxbcdt), self.inner).index_copy(0, rows[valid], y[valid])

    def _mix(
        self, zxbcdt: Tensor, state: MambaState | None, pace: Pace | None
    ) -> tuple[Tensor, MambaState]:
        z, xBC, dt = zxbcdt.split([self.inner, self.conv1d.in_channels, self.heads], -1)
        xBC, conv = causal_conv(self.conv1d, xBC, state.conv if state else None)
        x, B, C = xBC.split([self.inner, self.d_state, self.d_state], -1)
        x = written = x.unflatten(-1, (self.heads, -1))
        dt = F.softplus(dt + self.dt_bias)
        if not self.selective:
            B, C = (v.to(x.dtype).expand_as(B) for v in self.frozen_BC)
            dt = F.softplus(self.dt_bias).expand_as(dt)
        if pace is not None:
            dt = dt * pace.gap[..., None]
            written = x if pace.writes else x / pace.gap[..., None, None].to(x.dtype)
        scan = scan_for(x.device)
        y, ssm = scan(written, dt, -self.A_log.exp(), B, C, state.ssm if state else None)
        y = torch.addcmul(y, x, self.D[:, None].to(x.dtype)).flatten(2) * F.silu(z)
        y = F.rms_norm(y, (self.inner,), self.norm.weight.to(y.dtype), EPSILON)
        return y, MambaState(conv, ssm)

    def _packed(self) -> Tensor:
        assert self.conv1d.bias is not None
        taps = self.conv1d.weight[:, 0].T.flatten()
        A = -self.A_log.exp()
        return torch.cat([taps, self.conv1d.bias, self.norm.weight, self.dt_bias, A, self.D])
