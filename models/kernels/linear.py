"""A float32 linear layer without gradients, with its SiLU or residual in the same pass.

torch calls MKL for these, which runs at half speed on AMD's CPUs, and oneDNN spends what it gains on
compiling each match's shapes anew. M rows, K inputs, N outputs.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from pitchmamba.models.kernels.compiling import compiled, inlined
from pitchmamba.models.kernels.simd import (
    LANES,
    Array,
    flat,
    get,
    load,
    put,
    registers,
    sigmoid,
    store,
)
from pitchmamba.models.kernels.threads import Crew, crew_for, spread

# A tile of sums stays in registers: this many rows of two vectors. Only AVX-512 has enough of them.
_ROWS, _COLUMNS = 8, 2 * LANES
_TILE = (0,) * (2 * _ROWS)
_WIDE_REGISTERS = torch.backends.cpu.get_cpu_capability() == "AVX512"
# With fewer rows, laying the weights out costs more than it saves.
_FEWEST_ROWS = 256


def fits(x: Tensor, weight: Tensor, *_: object) -> bool:
    return (
        x.numel() >= _FEWEST_ROWS * weight.shape[1]
        and _WIDE_REGISTERS
        and x.dtype == torch.float32
        and not (weight.requires_grad or x.requires_grad or torch.is_autocast_enabled("cpu"))
    )


def run(
    x: Tensor, weight: Tensor, bias: Tensor | None, silu: bool, residual: Tensor | None
) -> Tensor:
    outputs, inputs = weight.shape
    # (N / _COLUMNS, K + 1, _COLUMNS): each tile's weights lie together, with its bias last.
    panels = F.pad(weight, (0, 1, 0, -outputs % _COLUMNS))
    if bias is not None:
        panels[:outputs, -1] = bias
    panels = panels.view(-1, _COLUMNS, inputs + 1).mT
    y = x.new_empty(*x.shape[:-1], outputs)
    crew = crew_for(y.numel())
    crew = crew._replace(parts=min(crew.parts, y.numel() // outputs // _ROWS))  # a whole tile each
    added = np.empty(0, np.float32) if residual is None else flat(residual)
    _forward(crew, flat(x), flat(panels), inputs, outputs, silu, added, flat(y))
    return y


@compiled
def _forward(
    crew: Crew, x: Array, panels: Array, K: int, N: int, silu: bool, added: Array, y: Array
) -> None:
    spread(_forward_part, crew, len(x) // K, (x, panels, K, N, silu, added, y))


@inlined
def _forward_part(
    part: int,
    first: int,
    stop: int,
    x: Array,
    panels: Array,
    K: int,
    N: int,
    silu: bool,
    added: Array,
    y: Array,
) -> None:
    sums, tile, lanes = registers(_TILE), registers(_TILE), registers((0,))
    for start in range(first, stop, _ROWS):
        row = min(start, stop - _ROWS)  # the last tile overlaps the one before
        for column in range(0, N, _COLUMNS):
            panel = column * (K + 1)
            for i in range(2 * _ROWS):
                store(sums, i * LANES, load(panels, panel + K * _COLUMNS + i % 2 * LANES))
            for k in range(K):
                left = load(panels, panel + k * _COLUMNS)
                right = load(panels, panel + k * _COLUMNS + LANES)
                for r in range(_ROWS):
                    value, at = get(x, (row + r) * K + k), r * _COLUMNS
                    store(sums, at, load(sums, at) + left * value)
                    store(sums, at + LANES, load(sums, at + LANES) + right * value)
            for i in range(2 * _ROWS):  # the loop below would keep the sums out of registers
                store(tile, i * LANES, load(sums, i * LANES))
            for r in range(_ROWS):
                for c in range(column, min(column + _COLUMNS, N), LANES):
                    out, to = load(tile, r * _COLUMNS + c - column), (row + r) * N + c
                    if silu:
                        out *= sigmoid(out)
                    if c + LANES <= N:
                        store(y, to, out + load(added, to) if len(added) else out)
                        continue
                    store(lanes, 0, out)
                    for j in range(N - c):
                        put(y, to + j, get(lanes, j) + (get(added, to + j) if len(added) else 0))
