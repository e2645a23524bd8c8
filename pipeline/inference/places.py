"""A location's distribution with the earlier links summed out: its best point, and its grid."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pitchmamba.models.jit import compiled, inner
from pitchmamba.models.kernels.simd import (
    LANES,
    add_to,
    clear,
    get,
    load,
    root,
    sigmoid,
    store,
    total,
    zeros,
)
from pitchmamba.models.kernels.threads import Team, spread, team_for
from pitchmamba.models.location import Mixture
from pitchmamba.pipeline.graphs.layout import LENGTH, WIDTH, Array

#: The grid's cells are 3 m long and 2 m wide. Cell ``i * ROWS + j`` starts at (3i, 2j).
COLUMNS, ROWS = 35, 34
CELL_M = np.array([LENGTH / COLUMNS, WIDTH / ROWS])
_ITERATIONS = 16
_ROOM = 3 * LANES  # whole vectors for the edges along either axis


def cell_of(places: Array) -> Array:
    column, row = np.minimum((places + 1e-4) // CELL_M, (COLUMNS - 1, ROWS - 1)).astype(int).T
    return column * ROWS + row


class Places(NamedTuple):
    """For each frame, a weighted sum of mixtures. Frame f has those from ``bounds[f]`` on."""

    bounds: Array
    weight: Array  # (mixtures, components + 1), summing to 1 in each frame; the last stays put
    mean: Array
    scale: Array
    anchor: Array  # (frames, 2)

    @classmethod
    def of(cls, rows: Tensor, weight: Tensor, mixture: Mixture, anchor: Tensor) -> "Places":
        bounds = torch.searchsorted(rows, torch.arange(len(anchor) + 1, device=rows.device))
        parts = (
            bounds,
            weight[:, None] * mixture.log_weight.exp(),
            mixture.mean,
            mixture.scale,
            anchor,
        )
        return cls(*(part.contiguous().cpu().numpy() for part in parts))

    def only(self, frame: int) -> "Places":
        bounds = self.bounds[frame : frame + 2]
        own = (part[slice(*bounds)] for part in (self.weight, self.mean, self.scale))
        return Places(bounds - bounds[0], *own, self.anchor[frame : frame + 1])  # type: ignore[call-arg]

    def point(self) -> Array:
        """The point of least expected distance, (frames, 2).

        The expected distance to a component is taken as √(d² + r²), with d the distance to its mean
        and r set by its spread so that both curve alike at the mean. Weiszfeld's iteration does the rest.
        """
        team, out = team_for(20 * self.mean.size), np.empty_like(self.anchor)
        room = (int(np.diff(self.bounds).max()) * self.mean.shape[1] // LANES + 2) * LANES
        _points(team, self, np.empty((team.parts, 4 * room), np.float32), out)
        return out

    def medians(self) -> Array:
        """The median along each axis, (frames, 2), which has the least expected error on that axis."""
        rows = np.repeat(np.arange(len(self.anchor)), np.diff(self.bounds))
        stays = np.add.reduceat(self.weight[:, -1:], self.bounds[:-1])
        low, high = np.zeros_like(self.anchor), np.full_like(self.anchor, (LENGTH, WIDTH))
        for _ in range(12):
            middle = (low + high) / 2
            below = (1 + np.tanh((middle[rows, None] - self.mean) / self.scale / 2)) / 2
            below = np.add.reduceat(
                np.einsum("mk,mka->ma", self.weight[:, :-1], below), self.bounds[:-1]
            )
            past = below + stays * (middle >= self.anchor) >= 0.5
            low, high = np.where(past, low, middle), np.where(past, middle, high)
        return (low + high) / 2

    def grid(self) -> Array:
        """Each cell's mass, (frames, COLUMNS, ROWS). Cells on the edge take all that lies beyond."""
        team, out = (
            team_for(50 * self.mean.size),
            np.empty((len(self.anchor), COLUMNS, ROWS), np.float32),
        )
        edges = np.outer(CELL_M, np.arange(_ROOM + 1)).astype(np.float32)
        edges[:, 0], edges[0, COLUMNS:], edges[1, ROWS:] = -1e6, 1e6, 1e6
        _grids(team, self, edges, np.empty((team.parts, (COLUMNS + 2) * _ROOM), np.float32), out)
        stays = np.add.reduceat(self.weight[:, -1], self.bounds[:-1])
        out.reshape(len(out), -1)[np.arange(len(out)), cell_of(self.anchor)] += stays
        return out


@compiled
def _points(team: Team, places: Places, scratch: Array, out: Array) -> None:
    spread(_points_part, team, len(out), (places, scratch, out))


@compiled
def _grids(team: Team, places: Places, edges: Array, scratch: Array, out: Array) -> None:
    spread(_grids_part, team, len(out), (places, edges, scratch, out))


@inner
def _points_part(part: int, first: int, stop: int, p: Places, scratch: Array, out: Array) -> None:
    s = scratch[part]
    W, X, Y, R = 0, len(s) // 4, len(s) // 2, 3 * len(s) // 4
    for f in range(first, stop):
        # Places are measured from the anchor, which is component 0.
        ax, ay, count, x, y = p.anchor[f, 0], p.anchor[f, 1], 1, 0.0, 0.0
        s[W], s[X], s[Y], s[R] = 0, 0, 0, 0.01
        for i in range(p.bounds[f], p.bounds[f + 1]):
            s[W] += p.weight[i, -1]
            for k in range(p.mean.shape[1]):
                s[W + count] = p.weight[i, k]
                s[X + count] = min(max(p.mean[i, k, 0], 0), LENGTH) - ax
                s[Y + count] = min(max(p.mean[i, k, 1], 0), WIDTH) - ay
                s[R + count] = 4.2 * (p.scale[i, k, 0] ** 2 + p.scale[i, k, 1] ** 2)
                x, y = x + s[W + count] * s[X + count], y + s[W + count] * s[Y + count]
                count += 1
        for offset in (W, X, Y, R):
            store(s, offset + count, zeros() + (1.0 if offset == R else 0.0))
        for _ in range(_ITERATIONS):
            pulls, pulls_x, pulls_y = zeros(), zeros(), zeros()
            for i in range(0, count, LANES):
                dx, dy = load(s, X + i) - x, load(s, Y + i) - y
                pull = load(s, W + i) / root(dx * dx + dy * dy + load(s, R + i))
                pulls, pulls_x, pulls_y = pulls + pull, pulls_x + pull * dx, pulls_y + pull * dy
            share = 1 / total(pulls)
            x, y = x + total(pulls_x) * share, y + total(pulls_y) * share
        out[f, 0], out[f, 1] = min(max(ax + x, 0), LENGTH), min(max(ay + y, 0), WIDTH)


@inner
def _grids_part(
    part: int, first: int, stop: int, p: Places, edges: Array, scratch: Array, out: Array
) -> None:
    s, cells = scratch[part], 2 * _ROOM
    for f in range(first, stop):
        clear(s, cells, len(s))
        for i in range(p.bounds[f], p.bounds[f + 1]):
            for k in range(p.mean.shape[1]):
                for axis in range(2):
                    mean, sharpness = p.mean[i, k, axis], 1 / p.scale[i, k, axis]
                    for j in range(0, _ROOM, LANES):
                        low = sigmoid((load(edges[axis], j) - mean) * sharpness)
                        high = sigmoid((load(edges[axis], j + 1) - mean) * sharpness)
                        store(s, axis * _ROOM + j, high - low)
                weight = p.weight[i, k]
                for j in range(0, _ROOM, LANES):
                    across = load(s, _ROOM + j) * weight
                    for column in range(COLUMNS):
                        add_to(s, cells + column * _ROOM + j, across * get(s, column))
        for column in range(COLUMNS):
            for row in range(ROWS):
                out[f, column, row] = get(s, cells + column * _ROOM + row)
