"""The causal stack over a period's actions.

F frames, B sequences, L length, D width.
"""

from typing import cast

import torch
from torch import Tensor, nn

from pitchmamba.models.attention import CausalAttention
from pitchmamba.models.config import TemporalConfig
from pitchmamba.models.layers import Norm
from pitchmamba.models.mamba import Mamba2, MambaState, Pace, Spans
from pitchmamba.models.mamba1 import Mamba1

Mixer = Mamba1 | Mamba2 | CausalAttention
#: Each layer's state; empty at the start of a sequence.
Memory = tuple[MambaState, ...]

_PACE_RANGE = (0.1, 10.0)


def _mixer(config: TemporalConfig, layer: int) -> Mixer:
    c = config
    if c.backbone == "transformer" or (c.backbone == "hybrid" and layer % 2):
        return CausalAttention(c.width, max(1, c.width // c.headdim), c.window)
    if c.backbone == "mamba1":
        return Mamba1(c.width, c.d_state, c.expand)
    return Mamba2(c.width, c.d_state, c.expand, c.headdim, selective=c.backbone != "frozen")


class Temporal(nn.Module):
    """x + Mixer(Norm(x)), layer by layer. Nothing flows from a later action to an earlier one."""

    typical_gap_s: Tensor

    def __init__(self, config: TemporalConfig):
        super().__init__()
        layers = 0 if config.backbone == "none" else config.layers
        self.config, self.memory = config, config.memory
        self.norms = nn.ModuleList(Norm(config.width) for _ in range(layers))
        self.mixers = nn.ModuleList(_mixer(config, layer) for layer in range(layers))
        for mixer in self.mixers:
            cast(Mixer, mixer).out_proj.weight.data /= layers**0.5
        self.register_buffer("typical_gap_s", torch.tensor(2.0))

    def forward(self, x: Tensor, lengths: tuple[int, ...], gap_s: Tensor) -> Tensor:
        """Whole sequences that lie one after another in x (F, D)."""
        if cut := self.memory:
            lengths = tuple(min(cut, n - at) for n in lengths for at in range(0, n, cut))
        sizes = torch.tensor((0, *lengths), device=x.device)
        spans = Spans(sizes.cumsum(0), sizes[1:])
        for norm, mixer in zip(self.norms, self.mixers, strict=True):
            if isinstance(mixer, Mamba2) and self.config.clock == "feature":
                x = x + mixer(norm(x), spans)
            else:
                rows, valid = spans.rows()
                x = (
                    x
                    + cast(Mixer, mixer).step(norm(x)[rows], None, self._pace(gap_s[rows]))[0][
                        valid
                    ]
                )
        return x

    def step(self, x: Tensor, gap_s: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Continue sequences by x (B, L, D), with gaps (B, L)."""
        pace, states = self._pace(gap_s), []
        for layer, (norm, mixer) in enumerate(zip(self.norms, self.mixers, strict=True)):
            y, state = cast(Mixer, mixer).step(norm(x), memory[layer] if memory else None, pace)
            x = x + y
            states.append(state)
        return x, tuple(states)

    def _pace(self, gap_s: Tensor) -> Pace | None:
        if self.config.clock == "feature":
            return None
        gap = (gap_s / self.typical_gap_s).nan_to_num(1.0).clamp(*_PACE_RANGE)
        return Pace(gap, writes=self.config.clock == "tied_step")
