"""The Mamba-2 mixer, with the parameter names of ``mamba_ssm.Mamba2``.

B batch, L length, D model width, E inner width, N state size, H heads, W convolution taps.
"""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.backend import Scan, scan_for
from pitchmamba.models.config import EPSILON
from pitchmamba.models.kernels import with_kernel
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
    """out_proj(RMSNorm((scan(x) + D x) ⊙ SiLU(z))), with one group of B and C."""

    def __init__(self, d_model: int, d_state: int, expand: int, headdim: int, d_conv: int = 4):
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

    def forward(self, u: Tensor, spans: Spans, reverse: bool = False, last: bool = False) -> Tensor:
        """Mix whole sequences that lie one after another in u (rows, D). Padding gives zeros.

        ``reverse`` scans each from its end. ``last`` returns each one's final step alone.
        """
        return self.out_proj(mix_spans(self.in_proj(u), self, spans, reverse, last))

    def step(
        self, u: Tensor, state: MambaState | None, scan: Scan | None = None
    ) -> tuple[Tensor, MambaState]:
        """Continue sequences (B, L, D) from ``state``, or from nothing, by any number of steps."""
        y, state = self.mix(self.in_proj(u), state, scan)
        return self.out_proj(y), state

    def mix(
        self, zxbcdt: Tensor, state: MambaState | None, scan: Scan | None = None
    ) -> tuple[Tensor, MambaState]:
        """All between the two projections. ``scan`` replaces the device's own."""
        z, xBC, dt = zxbcdt.split([self.inner, self.conv1d.in_channels, self.heads], -1)
        xBC, conv = causal_conv(self.conv1d, xBC, state.conv if state else None)
        x, B, C = xBC.split([self.inner, self.d_state, self.d_state], -1)
        x, dt = x.unflatten(-1, (self.heads, -1)), F.softplus(dt + self.dt_bias)
        scan = scan or scan_for(x)
        y, ssm = scan(x, dt, -self.A_log.exp(), B, C, state.ssm if state else None)
        y = torch.addcmul(y, x, self.D[:, None].to(x.dtype)).flatten(2) * F.silu(z)
        y = F.rms_norm(y, (self.inner,), self.norm.weight.to(y.dtype), EPSILON)
        return y, MambaState(conv, ssm)


def _example() -> tuple[Any, ...]:
    spans = Spans.even(3, 7, torch.device("cpu"), torch.tensor([7, 1, 5]))
    return torch.randn(21, 82), Mamba2(32, 8, 1, 16), spans, True, False


@with_kernel("mixer", _example)
def mix_spans(zxbcdt: Tensor, mixer: Mamba2, spans: Spans, reverse: bool, last: bool) -> Tensor:
    rows, valid = spans.rows(reverse)
    y = mixer.mix(zxbcdt[rows], None)[0]
    if last:
        return y.take_along_dim(spans.lengths[:, None, None] - 1, 1)[:, 0]
    return y.new_zeros(len(zxbcdt), mixer.inner).index_copy(0, rows[valid], y[valid])
