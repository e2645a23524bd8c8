"""Small facts of the pitch that several kinds of feature share."""

import math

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
def distance_to_segment(x: float, y: float, ax: float, ay: float, bx: float, by: float) -> float:
    dx, dy = bx - ax, by - ay
    share = max(0.0, min(1.0, ((x - ax) * dx + (y - ay) * dy) / (dx * dx + dy * dy + 1e-9)))
    return norm(x - ax - share * dx, y - ay - share * dy)


@inner
def into_bins(share: float, bins: Array) -> None:
    """Share a value from 0 to 1 between its two nearest bins, so that a layer can bend there."""
    place = max(0.0, min(1.0, share)) * (len(bins) - 1)
    low = min(int(place), len(bins) - 2)
    bins[low], bins[low + 1] = low + 1 - place, place - low
