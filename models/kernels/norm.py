"""LayerNorm over the last axis, with an optional ReLU."""

from typing import Any

import torch
from torch import Tensor

from pitchmamba.models.config import EPSILON
from pitchmamba.models.kernels.compiling import compiled, inlined
from pitchmamba.models.kernels.simd import (
    LANES,
    Array,
    add_to,
    flat,
    inverse_root,
    load,
    maximum,
    store,
    total,
    where_positive,
    whole_vectors,
    zeros,
)
from pitchmamba.models.kernels.threads import Crew, crew_for, spread

# For this many numbers, as in a live feed's one frame, calling the kernel costs more than it saves.
_FEW = 4096


def fits(x: Tensor, *_: Any) -> bool:
    return x.numel() > _FEW and whole_vectors(x.shape[-1])


class FusedNorm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, relu: bool) -> Tensor:
        y = x.new_empty(x.shape)
        inputs = ctx.inputs = crew_for(x.numel()), flat(x), flat(weight), flat(bias), relu
        _forward(*inputs, flat(y))
        return y

    @staticmethod
    def backward(ctx: Any, dy: Tensor) -> tuple[Tensor | None, ...]:
        dx, grads = dy.new_empty(dy.shape), torch.zeros(ctx.inputs[0].parts, 3 * dy.shape[-1])
        crew, x, weight, bias, relu = ctx.inputs
        _backward(crew, x, weight, bias, relu, flat(dy), flat(dx), grads.numpy())
        # The spare third keeps the threads' sums on separate cache lines.
        return dx, *grads.sum(0).chunk(3)[:2], None


run = FusedNorm.apply


@compiled
def _forward(crew: Crew, x: Array, weight: Array, bias: Array, relu: bool, y: Array) -> None:
    spread(_forward_part, crew, len(x) // len(weight), (x, weight, bias, relu, y))


@compiled
def _backward(
    crew: Crew, x: Array, weight: Array, bias: Array, relu: bool, dy: Array, dx: Array, grads: Array
) -> None:
    spread(_backward_part, crew, len(x) // len(weight), (x, weight, bias, relu, dy, dx, grads))


@inlined
def _moments(x: Array, at: int, width: int, share: float) -> tuple[float, float]:
    """A row's mean, and the inverse of its standard deviation."""
    sums, squares = zeros(), zeros()
    for c in range(at, at + width, LANES):
        sums += load(x, c)
    mean = total(sums * share)
    for c in range(at, at + width, LANES):
        centred = load(x, c) - mean
        squares += centred * centred
    return mean, inverse_root(total(squares * share + EPSILON / LANES))


@inlined
def _forward_part(
    part: int, first: int, stop: int, x: Array, weight: Array, bias: Array, relu: bool, y: Array
) -> None:
    width = len(weight)
    for at in range(first * width, stop * width, width):
        mean, scale = _moments(x, at, width, 1 / width)
        for c in range(0, width, LANES):
            value = (load(x, at + c) - mean) * scale * load(weight, c) + load(bias, c)
            store(y, at + c, maximum(value, 0.0) if relu else value)


@inlined
def _backward_part(
    part: int,
    first: int,
    stop: int,
    x: Array,
    weight: Array,
    bias: Array,
    relu: bool,
    dy: Array,
    dx: Array,
    grads: Array,
) -> None:
    width = len(weight)
    share, grads = 1 / width, grads[part]
    for at in range(first * width, stop * width, width):
        mean, scale = _moments(x, at, width, share)
        sums, products = zeros(), zeros()
        shift = tilt = mean * 0
        for finish in range(2):
            for c in range(0, width, LANES):
                unit, grad, w = (load(x, at + c) - mean) * scale, load(dy, at + c), load(weight, c)
                if relu:
                    grad = where_positive(unit * w + load(bias, c), grad)
                if finish:
                    store(dx, at + c, (grad * w - shift - unit * tilt) * scale)
                else:
                    add_to(grads, c, grad * unit)
                    add_to(grads, width + c, grad)
                    sums += grad * w
                    products += grad * w * unit
            shift, tilt = total(sums * share), total(products * share)
