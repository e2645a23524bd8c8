"""Muon for the hidden matrices and AdamW for the rest, with one schedule."""

from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn

from pitchmamba.models.layers import Identities
from pitchmamba.models.network import Network
from pitchmamba.pipeline.run.config import TrainerConfig

_WARM_UP = 0.03
_MOMENTUM = 0.9


class MuonAdamW(torch.optim.AdamW):
    """Groups marked ``muon`` take orthogonalised momentum steps (Jordan et al., 2024).

    torch's own Muon treats each matrix alone, and these are so small that it would take a quarter
    of every step. Here matrices of one shape go through the iteration together.
    """

    def __init__(self, groups: list[dict[str, Any]], lr: float, half: bool):
        super().__init__(groups, lr, betas=(0.9, 0.98), fused=True)
        self.half = half

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        with torch.enable_grad():
            loss = closure() if closure else None
        for group in self.param_groups:
            if group.get("muon"):
                self._muon_step(group)
        super().step()
        return loss

    def _muon_step(self, group: dict[str, Any]) -> None:
        alike = defaultdict(list)
        for weight in (w for w in group["params"] if w.grad is not None):
            state = self.state[weight]
            if not state:
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
            update = weight.grad.lerp(
                state["momentum"].lerp_(weight.grad, 1 - _MOMENTUM), _MOMENTUM
            )
            weight.grad = None  # so that AdamW passes over it
            pair = (weight, update) if len(weight) <= weight.shape[1] else (weight.T, update.T)
            alike[len(pair[0]), pair[0].shape[1] > 2.2 * len(pair[0])].append(pair)
        for pairs in alike.values():
            # Columns of zeros change nothing, so matrices with as many rows can be stacked.
            updates = nn.utils.rnn.pad_sequence([update.T for _, update in pairs], True).mT
            for (weight, _), update in zip(pairs, self._orthogonal(updates), strict=True):
                # This scale gives the update about AdamW's size, so that both share one rate.
                size = 0.2 * weight.shape[1] ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update[:, : weight.shape[1]], alpha=group["lr"] * size)

    def _orthogonal(self, x: Tensor) -> Tensor:
        """Newton-Schulz steps, which bring each matrix's singular values near one."""
        x = x.to(torch.bfloat16 if self.half else x.dtype, memory_format=torch.contiguous_format)
        x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-7)
        for step in range(4):
            gram = x @ x.mT
            if step == 0:  # a tighter bound on the largest value, which saves a fifth step
                bound = gram.norm(dim=(1, 2), keepdim=True) + 1e-7
                x, gram = x * bound.rsqrt(), gram / bound
            x = torch.baddbmm(
                x, torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445
            )
        return x


def make_optimiser(network: Network, config: TrainerConfig, rate: float, half: bool) -> MuonAdamW:
    """No decay on biases, norms, or Mamba's A, D and step.

    Embeddings always take the full rate, since fine-tuning starts those of new players at zero.
    """
    tables = [m.table for m in network.modules() if isinstance(m, Identities)]
    matrices = [
        m.weight
        for m in network.modules()
        if isinstance(m, nn.Linear) and min(m.weight.shape) >= 32
    ]
    taken = {id(p) for p in (*tables, *matrices)}
    groups: list[dict[str, Any]] = [
        {"params": matrices, "weight_decay": config.weight_decay, "muon": True},
        {"params": tables, "lr": config.learning_rate, "weight_decay": config.identity_decay},
        {"params": [p for p in network.parameters() if id(p) not in taken], "weight_decay": 0.0},
    ]
    return MuonAdamW(groups, rate, half)


def schedule(step: int, steps: int) -> float:
    """A short warm-up, then a straight line to zero."""
    return min((step + 1) / max(1.0, _WARM_UP * steps), max(0.0, 1 - step / steps) / (1 - _WARM_UP))
