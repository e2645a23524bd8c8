"""The causal stack over a period's actions.

F frames, B sequences, L length, D width.
"""

from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from pitchmamba.models.config import TemporalConfig
from pitchmamba.models.layers import Norm
from pitchmamba.models.mamba import Mamba2, MambaState, Spans

#: Each layer's state; empty before the first step.
Memory = tuple[MambaState, ...]


class Temporal(nn.Module):
    """x + Mamba2(Norm(x)), layer by layer. Nothing flows from a later action to an earlier one.

    Another backbone overrides ``mixer``, and how a mixer takes whole sequences or continues them.
    """

    def __init__(self, config: TemporalConfig):
        super().__init__()
        self.config, self.memory = config, config.memory
        self.norms = nn.ModuleList(Norm(config.width) for _ in range(config.layers))
        mixers = [self.mixer(layer) for layer in range(config.layers)]
        for mixer in mixers:
            mixer.out_proj.weight.data /= config.layers**0.5
        self.mixers = nn.ModuleList(mixers)
        self.typical_gap_s: Tensor
        self.register_buffer("typical_gap_s", torch.tensor(2.0))

    def mixer(self, layer: int) -> Any:
        c = self.config
        return Mamba2(c.width, c.d_state, c.expand, c.headdim)

    def whole(self, mixer: Any, u: Tensor, spans: Spans, gap_s: Tensor) -> Tensor:
        return mixer(u, spans)

    def further(
        self, mixer: Any, u: Tensor, state: MambaState | None, gap_s: Tensor
    ) -> tuple[Tensor, MambaState]:
        return mixer.step(u, state)

    def forgets(self, steps: Tensor) -> Tensor:
        """Where the memory is emptied: as a period begins, and after each run of ``memory`` actions."""
        return steps % self.memory == 0 if self.memory else steps == 0

    def forward(self, x: Tensor, steps: Tensor, gap_s: Tensor) -> Tensor:
        """Whole periods that lie one after another in x (F, D)."""
        bounds = torch.cat([self.forgets(steps).nonzero()[:, 0], steps.new_full((1,), len(x))])
        spans = Spans(bounds.long(), bounds.diff().long())
        for norm, mixer in zip(self.norms, self.mixers, strict=True):
            x = x + self.whole(mixer, norm(x), spans, gap_s)
        return x

    def step(
        self, x: Tensor, steps: Tensor, gap_s: Tensor, memory: Memory
    ) -> tuple[Tensor, Memory]:
        """Continue sequences by x (B, L, D). ``steps`` and ``gap_s`` are (B, L)."""
        forgets, outputs = self.forgets(steps), []
        breaks = [t for t, some in enumerate(forgets.any(0).tolist()) if some]
        for first, stop in pairwise(sorted({0, *breaks, x.shape[1]})):
            if first in breaks:
                memory = tuple(MambaState(*_emptied(s, forgets[:, first])) for s in memory)
            h, states = x[:, first:stop], []
            for layer, (norm, mixer) in enumerate(zip(self.norms, self.mixers, strict=True)):
                before = memory[layer] if memory else None
                y, state = self.further(mixer, norm(h), before, gap_s[:, first:stop])
                h = h + y
                states.append(state)
            memory = tuple(states)
            outputs.append(h)
        return torch.cat(outputs, 1), memory


def _emptied(state: MambaState, sequences: Tensor) -> list[Tensor]:
    return [part * ~sequences.view(-1, *(1,) * (part.ndim - 1)) for part in state]
