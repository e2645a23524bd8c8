"""Each action's touch: the frame in which its player plays the ball.

A logged time misses it by about a second. So each frame near that time is scored by how close the
ball is to the player and to the logged place, and by what then happens to the ball. The actions are
taken in order, and none is placed by a later one.
"""

from statistics import median
from typing import NamedTuple

import numpy as np

from pitchmamba.data import spadl
from pitchmamba.data.tracking.motion import Array

#: How far from its expected time a touch is sought, and the spread of logged times.
WINDOW_S, _SPREAD_S = 5.0, 1.2
#: A player reaches a ball this near, and none further than this, as tracking measures it.
_REACH_M, _BEYOND_M = 1.0, 3.0
#: The spread of logged places: at first, and at least.
_PLACE_M, _EXACT_M = 3.0, 0.3
#: The ball's velocity is taken over this long on each side of a frame, and its flight over this.
_KICK_S, _FLIGHT_S = 0.12, 0.6
#: The clocks' offset and the places' spread are the median misses of this many latest actions.
_LATEST = 40
#: What counts against a touch before the last action's, and one that passes over a clear release.
_OUT_OF_ORDER, _SKIPPING, _CLEAR = 4.0, 3.0, 8.0
_RELEASES = [*spadl.PASSES, *spadl.SHOTS, *spadl.type_ids("clearance", "keeper_punch")]


class Logged(NamedTuple):
    """One period's actions, on the tracking's clock and map."""

    seconds: Array
    start: Array
    type: Array
    #: (actions, things): the actor, or his whole team where he cannot be told from it.
    who: Array


def find_touches(seconds: Array, places: Array, logged: Logged) -> Array:
    """A frame for each action, or −1."""
    ball, touches = places[:, 0], np.full(len(logged.seconds), -1)
    before, after, later = (
        np.searchsorted(seconds, seconds + step - 0.021).clip(max=len(seconds) - 1)
        for step in (-_KICK_S, _KICK_S, _FLIGHT_S)
    )
    arriving, leaving = (
        (ball[b] - ball[a]) / (seconds[b] - seconds[a] + 1e-9)[:, None]
        for a, b in ((before, slice(None)), (slice(None), after))
    )
    kick = np.nan_to_num(np.linalg.norm(leaving - arriving, axis=1))
    misses, strays, last = [0.0], [_PLACE_M], -1
    for i, (time, start, kind, who) in enumerate(zip(*logged, strict=True)):
        expected = time + median(misses[-_LATEST:])
        near = np.arange(*np.searchsorted(seconds, [expected - WINDOW_S, expected + WINDOW_S]))
        gap, gap_before, gap_later = (
            _gaps(places[f], who) for f in (near, before[near], later[near])
        )
        score = _evidence(kick[near], gap, gap_before, gap_later, kind in _RELEASES)
        if kind in _RELEASES:
            clear = seconds[near[(score > _CLEAR) & (near > last)]]
            score -= _SKIPPING * (seconds[near] > clear.min(initial=np.inf) + _FLIGHT_S)
        stray = np.linalg.norm(ball[near] - start, axis=1)
        score -= _doubt(stray, max(_EXACT_M, median(strays[-_LATEST:]))) / 2
        score -= _doubt(seconds[near] - expected, _SPREAD_S) + _OUT_OF_ORDER * (near <= last)
        if (within := (gap <= _BEYOND_M) & np.isfinite(stray)).any():
            best = np.where(within, score, -np.inf).argmax()
            last = touches[i] = near[best]
            misses.append(seconds[last] - time)
            strays.append(stray[best])
    return touches


def _gaps(places: Array, who: Array) -> Array:
    gaps = np.linalg.norm(places[:, who] - places[:, :1], axis=-1)
    return np.nan_to_num(gaps, nan=np.inf).min(1, initial=99)


def _doubt(miss: Array, spread: float) -> Array:
    """Student's log-density, with its sign changed."""
    return 2.5 * np.log1p((miss / spread) ** 2 / 4)


def _evidence(kick: Array, gap: Array, before: Array, later: Array, releases: bool) -> Array:
    """A touch changes the ball's velocity. After a pass or shot it is gone, and before any other
    action it was usually still on its way."""
    score = 2 * np.log1p(kick.clip(max=30)) - _doubt((gap - _REACH_M).clip(0), 0.4) - 0.5 * gap
    if releases:
        return score + 1.2 * (later - gap).clip(0, 4)
    return score + (before - gap).clip(0, 1) - (later - gap).clip(0, 4) / 2
