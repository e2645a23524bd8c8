"""A windowed transformer of NMSTPP's size, as the yardstick for training speed.

Written from that model's description. Each target re-encodes the 40 rows before it. Its loader is
left out.
"""

import time

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WINDOW, BATCH, CLASSES, NUMERIC = 40, 256, 9, 14
#: Width and feed-forward width.
SIZES = {"shipped": (23, 1024), "published": (21, 256)}


class WindowedTransformer(nn.Module):
    def __init__(self, width: int, feed_forward: int):
        super().__init__()
        self.kind, self.numeric = (
            nn.Embedding(CLASSES, CLASSES),
            nn.Linear(NUMERIC, width - CLASSES),
        )
        angles = torch.arange(WINDOW)[:, None] / 100 ** (torch.arange(width) // 2 * 2 / width)
        self.positions = torch.where(torch.arange(width) % 2 == 0, angles.sin(), angles.cos())
        self.encoder = nn.TransformerEncoderLayer(width, 1, feed_forward, 0.1, batch_first=True)
        self.read = nn.Linear(width, 21)
        self.gap = nn.Sequential(nn.Linear(21, 21), nn.Linear(21, 1))
        self.place = nn.Sequential(nn.Linear(22, 22), nn.Linear(22, 2))
        self.next_kind = nn.Sequential(nn.Linear(24, 24), nn.Linear(24, 24), nn.Linear(24, CLASSES))

    def forward(self, kinds: Tensor, numeric: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        rows = torch.cat([self.kind(kinds), self.numeric(numeric)], -1) + self.positions
        state = self.read(self.encoder(rows)[:, -1])
        gap = self.gap(state)
        place = self.place(torch.cat([state, gap], -1))
        return gap, place, self.next_kind(torch.cat([state, gap, place], -1))


def events_per_second(size: str, seconds: float = 4.0) -> float:
    """Training speed on random rows, after a warm-up."""
    model = WindowedTransformer(*SIZES[size])
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    kinds, numeric = torch.randint(CLASSES, (BATCH, WINDOW)), torch.rand(BATCH, WINDOW, NUMERIC)
    target, values = torch.randint(CLASSES, (BATCH,)), torch.rand(BATCH, 3)

    def step() -> None:
        gap, place, kind = model(kinds, numeric)
        errors = F.mse_loss(gap, values[:, :1]).sqrt(), F.mse_loss(place, values[:, 1:]).sqrt()
        optimiser.zero_grad()
        (F.cross_entropy(kind, target) + 5 * errors[0] + 10 * errors[1]).backward()
        optimiser.step()

    for _ in range(3):
        step()
    steps, start = 0, time.perf_counter()
    while time.perf_counter() - start < seconds:
        step()
        steps += 1
    return steps * BATCH / (time.perf_counter() - start)
