"""Backbones over time other than the default, and steps that follow the clock.

B sequences, L length, D width.
"""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.backend import Scan, scan_for
from pitchmamba.models.config import TemporalConfig
from pitchmamba.models.mamba import Mamba2, MambaState, Spans
from pitchmamba.models.temporal import Temporal
from pitchmamba.pipeline.research.variants.attention import CausalAttention
from pitchmamba.pipeline.research.variants.mamba1 import Mamba1, Pace

_PACE_RANGE = (0.1, 10.0)


class PacedMamba2(Mamba2):
    """Mamba-2 with its step tied to the clock. Unless ``selective``, Δ, B and C are learned
    constants, as in S5."""

    def __init__(self, *sizes: int, selective: bool = True):
        super().__init__(*sizes)
        self.frozen_BC = (
            None if selective else nn.Parameter(torch.randn(2, self.d_state) / self.d_state**0.25)
        )

    def step(
        self, u: Tensor, state: MambaState | None, pace: Any = None
    ) -> tuple[Tensor, MambaState]:
        return super().step(u, state, self._scan(pace))

    def _scan(self, pace: Pace | None) -> Scan:
        def scan(
            x: Tensor, dt: Tensor, A: Tensor, B: Tensor, C: Tensor, state: Tensor | None
        ) -> Any:
            if self.frozen_BC is not None:
                B, C = (v.to(x.dtype).expand_as(B) for v in self.frozen_BC)
                dt = F.softplus(self.dt_bias).expand_as(dt)
            if pace is not None:
                dt = dt * pace.gap[..., None]
                x = x if pace.writes else x / pace.gap[..., None, None].to(x.dtype)
            return scan_for(x)(x, dt, A, B, C, state)

        return scan


class TemporalVariant(Temporal):
    def __init__(self, config: TemporalConfig):
        super().__init__(replace(config, layers=0) if config.backbone == "none" else config)

    def mixer(self, layer: int) -> Any:
        c = self.config
        if c.backbone == "transformer" or (c.backbone == "hybrid" and layer % 2):
            return CausalAttention(c.width, max(1, c.width // c.headdim), c.window)
        if c.backbone == "mamba1":
            return Mamba1(c.width, c.d_state, c.expand)
        return PacedMamba2(
            c.width, c.d_state, c.expand, c.headdim, selective=c.backbone != "frozen"
        )

    def whole(self, mixer: Any, u: Tensor, spans: Spans, gap_s: Tensor) -> Tensor:
        rows, valid = spans.rows()
        return self.further(mixer, u[rows], None, gap_s[rows])[0][valid]

    def further(
        self, mixer: Any, u: Tensor, state: MambaState | None, gap_s: Tensor
    ) -> tuple[Tensor, MambaState]:
        if self.config.clock == "feature":
            return mixer.step(u, state)
        gap = (gap_s / self.typical_gap_s).nan_to_num(1.0).clamp(*_PACE_RANGE)
        return mixer.step(u, state, Pace(gap, writes=self.config.clock == "tied_step"))
