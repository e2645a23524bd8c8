"""All of a Mamba-2 mixer between its two projections: convolution, scan, gate and norm.

Short sequences are strung into tiles, with a reset between them, so that every loop is long. The
backward pass recomputes each tile instead of storing it, so both passes stay in the cache.
E inner width, N state size, H heads.
"""

import functools
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from pitchmamba.models.config import EPSILON
from pitchmamba.models.kernels.compiling import compiled, inlined
from pitchmamba.models.kernels.simd import (
    LANES,
    Array,
    add_to,
    clear,
    exp,
    flat,
    get,
    inverse_root,
    load,
    put,
    registers,
    sigmoid,
    softplus,
    store,
    total,
    totals,
    whole_vectors,
    zeros,
)
from pitchmamba.models.kernels.threads import Crew, crew_for, spread

TAPS = 4
_TILE = 16


def fits(zxbcdt: Tensor, mixer: Any, *_: Any) -> bool:
    widths = mixer.inner // mixer.heads, 2 * mixer.d_state
    return mixer.conv1d.kernel_size == (TAPS,) and whole_vectors(*widths)


def run(
    zxbcdt: Tensor, mixer: Any, spans: tuple[Tensor, Tensor], reverse: bool, last: bool
) -> Tensor:
    """See ``mamba.mix_spans``."""
    taps, A = mixer.conv1d.weight[:, 0].T.flatten(), -mixer.A_log.exp()
    packed = torch.cat([taps, mixer.conv1d.bias, mixer.norm.weight, mixer.dt_bias, A, mixer.D])
    sizes = mixer.inner, mixer.d_state, mixer.heads
    return FusedMixer.apply(zxbcdt, packed, *spans, sizes, reverse, last)


class _Shape(NamedTuple):
    states: tuple[int, ...]  # N long, so that N is a constant of the compiled code
    inner: int
    heads: int
    reverse: int
    last: int  # whether only each sequence's last step has an output
    steps: int  # the most that a tile holds
    # Where each parameter starts in the packed array; the convolution's taps come first.
    conv_bias: int
    norm: int
    dt_bias: int
    A: int
    D: int
    # Where each array starts in a thread's scratch space; the convolution's output comes first.
    y: int
    dt: int
    decay: int
    carry: int  # 0 at a sequence's first step, else 1
    slope: int
    dt_slope: int
    d_dt: int
    d_act: int
    history: int
    d_BC: int
    scratch: int


@functools.lru_cache(maxsize=256)
def _shape(longest: int, E: int, N: int, H: int, reverse: bool, last: bool) -> _Shape:
    channels, steps = E + 2 * N, (longest + _TILE) // LANES * LANES + LANES
    parameters = accumulate([TAPS * channels, channels, E, H, H])
    widths = [channels, E, H, H, 1, channels, H, H, channels, N * LANES, 2 * N * LANES]
    # The spare vector keeps the arrays from lying a power of two apart.
    scratch = accumulate(steps * width + LANES for width in widths)
    return _Shape((0,) * N, E, H, int(reverse), int(last), steps, *parameters, *scratch)


class FusedMixer(torch.autograd.Function):
    """(rows, 2E + 2N + H) to (rows, E), or to (sequences, E) with ``last``. Padding gives zeros.

    Sequence i takes the first ``lengths[i]`` of the rows from ``bounds[i]`` to ``bounds[i + 1]``.
    ``packed`` holds the convolution's weight (taps, channels) and bias, the norm's weight,
    dt_bias, A and D.
    """

    @staticmethod
    def forward(
        ctx: Any,
        zxbcdt: Tensor,
        packed: Tensor,
        bounds: Tensor,
        lengths: Tensor,
        sizes: tuple[int, int, int],
        reverse: bool,
        last: bool,
    ) -> Tensor:
        shape = _shape(int(lengths.numpy().max()), *sizes, reverse, last)
        crew = crew_for(zxbcdt.numel())
        out = zxbcdt.new_empty(len(lengths) if last else len(zxbcdt), shape.inner)
        inputs = ctx.inputs = crew, shape, flat(zxbcdt), flat(packed), flat(bounds), flat(lengths)
        _forward(*inputs, *_scratch(crew, shape), flat(out))
        return out

    @staticmethod
    def backward(ctx: Any, d_out: Tensor) -> tuple[Tensor | None, ...]:
        crew, shape, zxbcdt, packed, bounds, lengths = ctx.inputs
        d_in = d_out.new_empty(len(zxbcdt)).view(bounds[-1], -1)
        # The spare lanes keep the threads' sums on separate cache lines.
        grads = torch.zeros(crew.parts, len(packed) // LANES * LANES + 3 * LANES)
        inputs = crew, shape, zxbcdt, packed, bounds, lengths
        _backward(*inputs, *_scratch(crew, shape), flat(d_out), flat(d_in), grads.numpy())
        return d_in, grads.sum(0)[: len(packed)], None, None, None, None, None


def _scratch(crew: Crew, s: _Shape) -> tuple[Array, Array]:
    """For each thread: floats, and for each step of a tile its input row and its output row."""
    return torch.empty(crew.parts, s.scratch).numpy(), np.empty((crew.parts, 2 * s.steps + 16), int)


@compiled
def _forward(
    crew: Crew,
    s: _Shape,
    u: Array,
    p: Array,
    bounds: Array,
    lengths: Array,
    w: Array,
    rows: Array,
    out: Array,
) -> None:
    spread(_forward_part, crew, len(lengths), (s, u, p, bounds, lengths, w, rows, out))


@compiled
def _backward(
    crew: Crew,
    s: _Shape,
    u: Array,
    p: Array,
    bounds: Array,
    lengths: Array,
    w: Array,
    rows: Array,
    d_out: Array,
    du: Array,
    dp: Array,
) -> None:
    spread(_backward_part, crew, len(lengths), (s, u, p, bounds, lengths, w, rows, d_out, du, dp))


@inlined
def _forward_part(
    part: int,
    first: int,
    stop: int,
    s: _Shape,
    u: Array,
    p: Array,
    bounds: Array,
    lengths: Array,
    scratch: Array,
    all_rows: Array,
    out: Array,
) -> None:
    E, w, rows = s.inner, scratch[part], all_rows[part]
    width = 2 * E + 2 * len(s.states) + s.heads
    for b in range(first, first if s.last else stop):
        clear(out, (bounds[b] + lengths[b]) * E, bounds[b + 1] * E)
    while first < stop:
        first, steps = _next_tile(s, first, stop, bounds, lengths, w, rows)
        _recur(s, u, p, steps, w, rows)
        for t in range(steps):
            at, to = get(rows, 2 * t) * width, get(rows, 2 * t + 1) * E
            if to < 0:
                continue
            squares = zeros()
            for c in range(0, E, LANES):
                z = load(u, at + c)
                gated = load(w, s.y + t * E + c) * z * sigmoid(z)
                store(w, s.y + t * E + c, gated)
                squares += gated * gated
            put(w, s.dt + t, total(squares * (1 / E)))  # the steps are no longer needed
        for t in range(steps):
            to = get(rows, 2 * t + 1) * E
            if to >= 0:
                scale = inverse_root(get(w, s.dt + t) + EPSILON)
                for c in range(0, E, LANES):
                    store(out, to + c, load(w, s.y + t * E + c) * scale * load(p, s.norm + c))


@inlined
def _backward_part(
    part: int,
    first: int,
    stop: int,
    s: _Shape,
    u: Array,
    p: Array,
    bounds: Array,
    lengths: Array,
    scratch: Array,
    all_rows: Array,
    d_out: Array,
    du: Array,
    grads: Array,
) -> None:
    E, N, H = s.inner, len(s.states), s.heads
    w, rows, dp = scratch[part], all_rows[part], grads[part]
    channels, width = E + 2 * N, 2 * E + 2 * N + H
    for b in range(first, stop):
        for i in range((bounds[b] + lengths[b]) * width, bounds[b + 1] * width):
            put(du, i, 0.0)
    while first < stop:
        first, steps = _next_tile(s, first, stop, bounds, lengths, w, rows)
        _recur(s, u, p, steps, w, rows)
        _gate_backward(s, u, p, steps, w, rows, d_out, du, dp)
        clear(w, s.d_dt, s.d_dt + steps * H)
        for c in range(0, E, LANES):
            _scan_backward(s, p, c, steps, w, dp)
        for t in range(steps):
            for n in range(0, 2 * N, LANES):
                store(
                    w, s.d_act + t * channels + E + n, totals(w, s.d_BC + (t * 2 * N + n) * LANES)
                )
        for h in range(H):
            d_bias = np.float32(0)
            for t in range(steps):
                d_raw = get(w, s.d_dt + t * H + h) * get(w, s.dt_slope + t * H + h)
                put(du, get(rows, 2 * t) * width + E + channels + h, d_raw)
                d_bias += d_raw
            dp[s.dt_bias + h] += d_bias
        _conv_backward(s, u, p, steps, w, rows, du, dp)


@inlined
def _next_tile(
    s: _Shape, b: int, stop: int, bounds: Array, lengths: Array, w: Array, rows: Array
) -> tuple[int, int]:
    """List the steps of sequences from ``b`` on. Returns the next sequence and the steps' count."""
    steps = 0
    while b < stop and steps < _TILE:
        start, length = get(bounds, b), get(lengths, b)
        for t in range(length):
            row = start + (length - 1 - t if s.reverse else t)
            rows[2 * steps] = row
            rows[2 * steps + 1] = (b if t == length - 1 else -1) if s.last else row
            put(w, s.carry + steps, t > 0)
            steps += 1
        b += 1
    return b, steps


@inlined
def _recur(s: _Shape, u: Array, p: Array, steps: int, w: Array, rows: Array) -> None:
    """The convolution with its SiLU, the steps and their decays, and then the scan, up to y."""
    E, N, H = s.inner, len(s.states), s.heads
    channels, width = E + 2 * N, 2 * E + 2 * N + H
    for t in range(steps):
        at = get(rows, 2 * t) * width + E + channels
        for h in range(H):
            put(w, s.dt + t * H + h, get(u, at + h) + get(p, s.dt_bias + h))
            put(w, s.decay + t * H + h, get(p, s.A + h))
    for c in range(0, channels, LANES):
        w0, w1, w2 = load(p, c), load(p, channels + c), load(p, 2 * channels + c)
        w3, bias = load(p, 3 * channels + c), load(p, s.conv_bias + c)
        sum1, sum2, sum3 = zeros(), zeros(), zeros()  # what earlier inputs add to the next steps
        for t in range(steps):
            x, carry = load(u, get(rows, 2 * t) * width + E + c), get(w, s.carry + t)
            value = bias + w3 * x + sum1 * carry
            sum1, sum2, sum3 = w2 * x + sum2 * carry, w1 * x + sum3 * carry, w0 * x
            gate = sigmoid(value)
            store(w, t * channels + c, value * gate)
            store(w, s.slope + t * channels + c, gate + value * gate * (1 - gate))
    for i in range(0, steps * H, LANES):
        raw = load(w, s.dt + i)
        dt = softplus(raw)
        store(w, s.dt + i, dt)
        store(w, s.decay + i, exp(dt * load(w, s.decay + i)))
        store(w, s.dt_slope + i, sigmoid(raw))
    state = registers(s.states)
    for c in range(0, E, LANES):
        h = c * H // E
        clear(state, 0, N * LANES)
        for t in range(steps):
            x, B = load(w, t * channels + c), t * channels + E
            decay = get(w, s.decay + t * H + h) * get(w, s.carry + t)
            write, y = x * get(w, s.dt + t * H + h), x * get(p, s.D + h)
            for n in range(N):
                value = load(state, n * LANES) * decay + write * get(w, B + n)
                store(state, n * LANES, value)
                y += value * get(w, B + N + n)
            store(w, s.y + t * E + c, y)


@inlined
def _gate_backward(
    s: _Shape,
    u: Array,
    p: Array,
    steps: int,
    w: Array,
    rows: Array,
    d_out: Array,
    du: Array,
    dp: Array,
) -> None:
    """Back through the norm and the gate. Writes dz, and replaces y by its gradient."""
    E = s.inner
    width = 2 * E + 2 * len(s.states) + s.heads
    gates, sums = s.d_act, s.history  # neither space is in use yet
    for t in range(steps):
        at, to = get(rows, 2 * t) * width, get(rows, 2 * t + 1) * E
        squares, products = zeros(), zeros()
        for c in range(0, E if to >= 0 else 0, LANES):
            z = load(u, at + c)
            gate = sigmoid(z)
            store(w, gates + t * E + c, gate)
            gated = load(w, s.y + t * E + c) * z * gate
            squares += gated * gated
            products += gated * load(d_out, to + c) * load(p, s.norm + c)
        put(w, sums + 2 * t, total(squares * (1 / E)))
        put(w, sums + 2 * t + 1, total(products * (1 / E)))
    for t in range(steps):
        at, to, y_at = get(rows, 2 * t) * width, get(rows, 2 * t + 1) * E, s.y + t * E
        if to < 0:
            clear(w, y_at, y_at + E)
            clear(du, at, at + E)
            continue
        scale = inverse_root(get(w, sums + 2 * t) + EPSILON)
        tilt = get(w, sums + 2 * t + 1) * scale * scale * scale
        for c in range(0, E, LANES):
            z, y, gate = load(u, at + c), load(w, y_at + c), load(w, gates + t * E + c)
            grad, gated = load(d_out, to + c) * scale, y * z * gate
            add_to(dp, s.norm + c, grad * gated)
            d_gated = grad * load(p, s.norm + c) - gated * tilt
            store(du, at + c, d_gated * y * gate * (1 + z * (1 - gate)))
            store(w, y_at + c, d_gated * z * gate)


@inlined
def _scan_backward(s: _Shape, p: Array, c: int, steps: int, w: Array, dp: Array) -> None:
    """Back through the scan of 16 channels. dB and dC are left as vectors that await their sums."""
    E, N, H = s.inner, len(s.states), s.heads
    h, channels = c * H // E, E + 2 * N
    state = registers(s.states)
    clear(state, 0, N * LANES)
    for t in range(steps):
        decay = get(w, s.decay + t * H + h) * get(w, s.carry + t)
        write, dy = load(w, t * channels + c) * get(w, s.dt + t * H + h), load(w, s.y + t * E + c)
        for n in range(N):
            kept = load(state, n * LANES) * decay
            store(w, s.history + (t * N + n) * LANES, kept)
            value = kept + write * get(w, t * channels + E + n)
            store(state, n * LANES, value)
            d_C = s.d_BC + (t * 2 * N + N + n) * LANES
            store(w, d_C, load(w, d_C) + dy * value if c else dy * value)

    A, d_A, d_D = get(p, s.A + h), zeros(), zeros()
    clear(state, 0, N * LANES)  # from here on, the state's gradient
    for t in range(steps - 1, -1, -1):
        x, dy, B = load(w, t * channels + c), load(w, s.y + t * E + c), t * channels + E
        dt, decay = get(w, s.dt + t * H + h), get(w, s.decay + t * H + h) * get(w, s.carry + t)
        write, d_write, d_exponent = x * dt, zeros(), zeros()
        for n in range(N):
            grad = load(state, n * LANES) + dy * get(w, B + N + n)
            store(state, n * LANES, grad * decay)
            d_write += grad * get(w, B + n)
            d_exponent += grad * load(w, s.history + (t * N + n) * LANES)
            d_B = s.d_BC + (t * 2 * N + n) * LANES
            store(w, d_B, load(w, d_B) + grad * write if c else grad * write)
        store(w, s.d_act + t * channels + c, d_write * dt + dy * get(p, s.D + h))
        d_D += dy * x
        d_A += d_exponent * dt
        d_dt = s.d_dt + t * H + h
        put(w, d_dt, get(w, d_dt) + total(d_write * x + d_exponent * A))
    dp[s.A + h] += total(d_A)
    dp[s.D + h] += total(d_D)


@inlined
def _conv_backward(
    s: _Shape, u: Array, p: Array, steps: int, w: Array, rows: Array, du: Array, dp: Array
) -> None:
    E = s.inner
    channels = E + 2 * len(s.states)
    for c in range(0, channels, LANES):
        w0, w1, w2 = load(p, c), load(p, channels + c), load(p, 2 * channels + c)
        w3 = load(p, 3 * channels + c)
        g1, g2, g3 = zeros(), zeros(), zeros()  # the gradients of the next three steps
        d0, d1, d2, d3, d_bias = zeros(), zeros(), zeros(), zeros(), zeros()
        for t in range(steps - 1, -1, -1):
            at, carry = get(rows, 2 * t) * (E + channels + s.heads) + E + c, get(w, s.carry + t)
            g0 = load(w, s.d_act + t * channels + c) * load(w, s.slope + t * channels + c)
            x = load(u, at)
            store(du, at, w3 * g0 + w2 * g1 + w1 * g2 + w0 * g3)
            d0, d1, d2, d3, d_bias = d0 + x * g3, d1 + x * g2, d2 + x * g1, d3 + x * g0, d_bias + g0
            g1, g2, g3 = g0 * carry, g1 * carry, g2 * carry
        add_to(dp, c, d0)
        add_to(dp, channels + c, d1)
        add_to(dp, 2 * channels + c, d2)
        add_to(dp, 3 * channels + c, d3)
        add_to(dp, s.conv_bias + c, d_bias)
