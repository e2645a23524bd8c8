"""A location's distribution with the earlier links summed out: its best point, and its grid."""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from pitchmamba.models.kernels.compiling import compiled_loosely
from pitchmamba.models.location import Mixture
from pitchmamba.pipeline.features.records import LENGTH, WIDTH, Array

#: The grid's cells are 3 m long and 2 m wide. Cell ``i * ROWS + j`` starts at (3i, 2j).
COLUMNS, ROWS = 35, 34
CELL_M = np.array([LENGTH / COLUMNS, WIDTH / ROWS])
_ITERATIONS = 16
#: The share of the mass below which a component is left out of the grid.
_SLIGHT = 1e-7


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
        out, most = np.empty_like(self.anchor), np.diff(self.bounds).max() * self.mean.shape[1] + 1
        _points(self, np.empty((4, most), np.float32), out)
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
        out = np.zeros((len(self.anchor), COLUMNS, ROWS), np.float32)
        _grids(self, np.empty((2, COLUMNS + 1)), np.empty((2, COLUMNS), np.float32), out)
        stays = np.add.reduceat(self.weight[:, -1], self.bounds[:-1])
        out.reshape(len(out), -1)[np.arange(len(out)), cell_of(self.anchor)] += stays
        return out


@compiled_loosely
def _points(p: Places, scratch: Array, out: Array) -> None:
    weights, xs, ys, radii = scratch[0], scratch[1], scratch[2], scratch[3]
    for f in range(len(out)):
        # Places are measured from the anchor, which is component 0.
        ax, ay, count, x, y = p.anchor[f, 0], p.anchor[f, 1], 1, np.float32(0), np.float32(0)
        weights[0], xs[0], ys[0], radii[0] = 0, 0, 0, 0.01
        for i in range(p.bounds[f], p.bounds[f + 1]):
            weights[0] += p.weight[i, -1]
            for k in range(p.mean.shape[1]):
                weights[count] = p.weight[i, k]
                xs[count] = min(max(p.mean[i, k, 0], 0), LENGTH) - ax
                ys[count] = min(max(p.mean[i, k, 1], 0), WIDTH) - ay
                radii[count] = 4.2 * (p.scale[i, k, 0] ** 2 + p.scale[i, k, 1] ** 2)
                x, y = x + weights[count] * xs[count], y + weights[count] * ys[count]
                count += 1
        for _ in range(_ITERATIONS):
            pulls = pulls_x = pulls_y = np.float32(0)
            for i in range(count):
                dx, dy = xs[i] - x, ys[i] - y
                pull = weights[i] / np.sqrt(dx * dx + dy * dy + radii[i])
                pulls, pulls_x, pulls_y = pulls + pull, pulls_x + pull * dx, pulls_y + pull * dy
            x, y = x + pulls_x / pulls, y + pulls_y / pulls
        out[f, 0], out[f, 1] = min(max(ax + x, 0), LENGTH), min(max(ay + y, 0), WIDTH)


@compiled_loosely
def _grids(p: Places, above: Array, masses: Array, out: Array) -> None:
    for f in range(len(out)):
        for i in range(p.bounds[f], p.bounds[f + 1]):
            for k in range(p.mean.shape[1]):
                if p.weight[i, k] < _SLIGHT:
                    continue
                for axis, cells in enumerate((COLUMNS, ROWS)):
                    # The odds of lying beyond each edge fall by one ratio, so two exponentials do.
                    sharpness = 1 / p.scale[i, k, axis]
                    odds = math.exp(min(600.0, p.mean[i, k, axis] * sharpness))
                    ratio = math.exp(-CELL_M[axis] * sharpness)
                    for edge in range(1, cells):
                        odds = above[axis, edge] = max(1e-30, odds * ratio)
                    for edge in range(1, cells):
                        above[axis, edge] /= 1 + above[axis, edge]
                    above[axis, 0], above[axis, cells] = 1, 0
                    for cell in range(cells):
                        masses[axis, cell] = max(1e-15, above[axis, cell] - above[axis, cell + 1])
                for column in range(COLUMNS):
                    share = p.weight[i, k] * masses[0, column]
                    for row in range(ROWS):
                        out[f, column, row] += share * masses[1, row]
