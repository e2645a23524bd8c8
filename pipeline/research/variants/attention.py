"""Self-attention, as the rival of Mamba over a frame's nodes and over time.

B batch, L length, D width.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from pitchmamba.models.mamba import MambaState


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int):
        super().__init__()
        self.heads = heads
        self.in_proj = nn.Linear(width, 3 * width, bias=False)
        self.out_proj = nn.Linear(width, width, bias=False)

    def attend(self, u: Tensor, bias: Tensor) -> Tensor:
        """The last rows of u (B, L, D), as many as ``bias`` has, attend to all of it."""
        q, k, v = self.in_proj(u).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        q = q[:, :, -bias.shape[-2] :]
        # On sequences as short as a frame's nodes, torch's fused form is five times slower there.
        if u.is_cpu and q.dtype == torch.bfloat16 and u.shape[1] <= 64:
            y = (q @ k.mT / q.shape[-1] ** 0.5 + bias).softmax(-1) @ v
        else:
            y = F.scaled_dot_product_attention(q, k, v, bias.to(q.dtype))
        return self.out_proj(y.transpose(1, 2).flatten(2))


class SetAttention(_Attention):
    """Every node attends to every other, as in GraphGPS."""

    def forward(self, u: Tensor, lengths: Tensor) -> Tensor:
        valid = torch.arange(u.shape[1], device=u.device) < lengths[:, None]
        bias = torch.where(valid, 0, -torch.inf).to(u.dtype)
        return self.attend(u, bias[:, None, None].expand(-1, 1, u.shape[1], -1))


class CausalAttention(_Attention):
    """Each step attends to the last ``window``, with a penalty linear in distance (ALiBi)."""

    def __init__(self, width: int, heads: int, window: int):
        super().__init__(width, heads)
        self.window = window

    def step(
        self, u: Tensor, state: MambaState | None, pace: object = None
    ) -> tuple[Tensor, MambaState]:
        """The state is the last inputs, with a flag for those that exist."""
        batch, length, width = u.shape
        if state is None:
            state = MambaState(
                u.new_zeros(batch, self.window, width), u.new_zeros(batch, self.window)
            )
        inputs = torch.cat([state.conv, u], 1)
        exists = torch.cat([state.ssm, u.new_ones(batch, length)], 1)
        steps = torch.arange(inputs.shape[1], device=u.device)
        back = steps[-length:, None] - steps
        slopes = 2 ** (-8 * torch.arange(1, self.heads + 1, device=u.device) / self.heads)
        hidden = (back < 0) | (back >= self.window) | (exists == 0)[:, None, None]
        bias = torch.where(hidden, -torch.inf, -slopes[:, None, None] * back).to(u.dtype)
        return self.attend(inputs, bias), MambaState(inputs[:, length:], exists[:, length:])
