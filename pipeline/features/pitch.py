"""Small facts of the pitch that several kinds of feature share."""

import math

from pitchmamba.data.spadl import GOAL_M
from pitchmamba.models.kernels.compiling import inner
from pitchmamba.pipeline.features.declare import ACROSS_M, ALONG_M
from pitchmamba.pipeline.features.records import LENGTH, WIDTH, Array

_ON_A_LINE_M = 0.3
_BOX_DEPTH_M, _BOX_HALF_WIDTH_M = 16.5, 20.16


@inner
def norm(dx: float, dy: float) -> float:
    return math.sqrt(dx * dx + dy * dy)


@inner
def scaled(x: float, y: float) -> tuple[float, float]:
    return (x - LENGTH / 2) / ALONG_M, (y - WIDTH / 2) / ACROSS_M


@inner
def facing(x: float, y: float, same_team: bool) -> tuple[float, float]:
    """A place of one team, as the same team or the other one sees it."""
    return (x, y) if same_team else (LENGTH - x, WIDTH - y)


@inner
def on_lines(x: float, y: float) -> tuple[bool, bool]:
    """On a touchline, and on a goal line."""
    return min(y, WIDTH - y) < _ON_A_LINE_M, min(x, LENGTH - x) < _ON_A_LINE_M


@inner
def in_box(x: float, y: float) -> bool:
    return x > LENGTH - _BOX_DEPTH_M and abs(y - WIDTH / 2) < _BOX_HALF_WIDTH_M


@inner
def goal_distance(x: float, y: float) -> float:
    return norm(LENGTH - x, y - WIDTH / 2)


@inner
def goal_angle(x: float, y: float) -> float:
    """Between the posts, as seen from here."""
    depth, wide = max(LENGTH - x, 0.3), y - WIDTH / 2
    return math.atan2(GOAL_M * depth, depth * depth + wide * wide - GOAL_M * GOAL_M / 4)


@inner
def is_inside(x: float, y: float, view: Array) -> bool:
    """A frame without a view shows everything."""
    inside = len(view) == 0
    for corner in range(len(view)):
        ax, ay, bx, by = view[corner - 1, 0], view[corner - 1, 1], view[corner, 0], view[corner, 1]
        inside ^= (ay > y) != (by > y) and x < ax + (bx - ax) * (y - ay) / (by - ay)
    return inside


@inner
def _between(share: float, count: int) -> tuple[int, float]:
    """The lower of two neighbouring bins, and the upper one's share."""
    place = max(0.0, min(1.0, share)) * (count - 1)
    low = min(int(place), count - 2)
    return low, place - low


@inner
def on_grid(grid: Array, x: float, y: float, added: float) -> float:
    """Add to the four nearest points of a grid over the pitch, and return its value here."""
    (i, further), (j, wider), value = (
        _between(x / LENGTH, grid.shape[0]),
        _between(y / WIDTH, grid.shape[1]),
        0.0,
    )
    for corner in range(4):
        share = (further if corner // 2 else 1 - further) * (wider if corner % 2 else 1 - wider)
        grid[i + corner // 2, j + corner % 2] += added * share
        value += share * grid[i + corner // 2, j + corner % 2]
    return value


@inner
def distance_to_segment(x: float, y: float, ax: float, ay: float, bx: float, by: float) -> float:
    dx, dy = bx - ax, by - ay
    share = max(0.0, min(1.0, ((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy + 1e-9)))
    return norm(x - ax - share * dx, y - ay - share * dy)


@inner
def into_bins(share: float, bins: Array) -> None:
    """Share a value from 0 to 1 between its two nearest bins, so that a layer can bend there."""
    low, upper = _between(share, len(bins))
    bins[low], bins[low + 1] = 1 - upper, upper
