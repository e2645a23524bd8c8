"""Mamba-2's selective scan in matrix form (the "state space dual" of Dao and Gu, 2024).

B batch, L length, H heads, P channels per head, N state size, C chunks, Q steps per chunk.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

CHUNK = 32


def chunked_scan(
    x: Tensor, dt: Tensor, A: Tensor, B: Tensor, C: Tensor, state: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """h[t] = exp(dt[t] A) h[t−1] + dt[t] x[t] B[t]ᵀ and y[t] = h[t] C[t], from ``state`` or zero.

    x and y: (B, L, H, P). dt: (B, L, H). A: (H). B and C: (B, L, N). States: (B, H, P, N).
    Returns y and the last state. A step with dt = 0 leaves the state as it is. Decays and states
    are computed in dt's precision, and the products within a chunk in x's.
    """
    batch, length, heads, width = x.shape
    if length == 1 and state is not None:  # a live feed's step, which is the recurrence itself
        dt = dt[:, 0, :, None, None]
        state = torch.addcmul(
            (dt * A[:, None, None]).exp() * state, dt * x[:, 0, ..., None], B[:, None]
        )
        return (state * C[:, None]).sum(-1)[:, None].to(x.dtype), state
    size = min(CHUNK, length)
    if pad := -length % size:
        x, dt, B, C = (F.pad(v, (0, 0) * (v.ndim - 2) + (0, pad)) for v in (x, dt, B, C))
    x, dt, B, C = (v.unflatten(1, (-1, size)) for v in (x, dt, B, C))
    x = (x * dt[..., None].to(x.dtype)).transpose(2, 3)  # (B, C, H, Q, P)
    steps = (dt * A).transpose(2, 3)  # (B, C, H, Q)
    B, C = B[:, :, None], C[:, :, None]

    # 1. Within each chunk, the scan is a masked matrix product.
    decay = _decay(steps)
    y = ((C @ B.mT) * decay.to(x.dtype)) @ x
    # 2. What each chunk writes into the state by its end.
    written = (x.mT @ (B * decay[..., -1, :, None].to(x.dtype))).to(dt.dtype)  # (B, C, H, P, N)
    if state is None and x.shape[1] == 1:
        return y[:, 0].transpose(1, 2), written[:, 0]
    # 3. The same scan over chunks gives the state that enters each one.
    first = torch.zeros_like(written[:, :1]) if state is None else state[:, None]
    written = torch.cat([first, written], 1).transpose(1, 2)
    elapsed = steps.cumsum(-1)
    with torch.autocast(x.device.type, enabled=False):
        states = _decay(F.pad(elapsed[..., -1].mT, (1, 0))) @ written.flatten(3)
    states = states.view(written.shape).transpose(1, 2)
    # 4. Read that state out at every step.
    y = y + (C * elapsed.exp()[..., None].to(x.dtype)) @ states[:, :-1].mT.to(x.dtype)
    return y.transpose(2, 3).reshape(batch, -1, heads, width)[:, :length], states[:, -1]


def _decay(steps: Tensor) -> Tensor:
    """exp(Σ steps[k] over j < k ≤ i) at [i, j], and 0 where j > i.

    Each sum is formed directly, since subtracting two long sums loses precision.
    """
    size = steps.shape[-1]
    lower = torch.ones(size, size, dtype=steps.dtype, device=steps.device).tril()
    sums = (steps[..., None] * lower.tril(-1)).cumsum(-2)
    # The floor keeps out denormal numbers, which are very slow on a CPU.
    return sums.clamp(min=-40).exp() * lower
