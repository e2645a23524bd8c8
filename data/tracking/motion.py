"""What frames show of movement, from the past alone. Files and live feeds both come through here.

Places are (frames, things, 2), with the ball first.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
#: An older frame is not used. Velocity is measured over at least the last VELOCITY_S.
STALE_S, VELOCITY_S = 1.0, 0.4
#: Inputs end this long before the touch.
LEAD_S = 0.4
MAX_SPEED, MARGIN_M = 13.0, 8.0
#: A ball has left a player once it is this far from him, and parts from him this fast.
_AWAY_M, _PARTING_SPEED = 2.5, 4.0


def last_frame(seconds: Array, times: Array, first: int = 0) -> Array:
    """The last frame at or before each time, or −1 if there is no fresh one."""
    frame = np.searchsorted(seconds, times + 1e-6, "right") - 1
    return np.where((frame >= first) & (times - seconds[frame] <= STALE_S), frame, -1)


def velocities(seconds: Array, places: Array, now: Array) -> Array:
    before = last_frame(seconds, seconds[now] - VELOCITY_S)
    elapsed = np.where(before >= 0, seconds[now] - seconds[before], np.nan)
    velocity = (places[now] - places[before]) / elapsed[:, None, None]
    # Anyone faster is two tracks that were swapped. The ball has no such limit.
    velocity[:, 1:][np.linalg.norm(velocity[:, 1:], axis=-1) > MAX_SPEED] = np.nan
    return velocity


def distance_run(seconds: Array, places: Array) -> Array:
    steps = np.linalg.norm(np.diff(places, axis=0, prepend=places[:1]), axis=-1)
    plausible = steps <= MAX_SPEED * np.diff(seconds, prepend=seconds[0])[:, None]
    plausible[:, 0] = False
    return np.where(plausible, steps, 0).cumsum(0)


def home_attacks_right(places: Array, away: Array) -> tuple[bool, int]:
    """And the frame from which that is known: the first that shows both teams, in their own halves."""
    teams = places[:, 1:, 0][:, ~away[1:]], places[:, 1:, 0][:, away[1:]]
    shown = np.all([np.isfinite(t).sum(1) >= np.clip(t.shape[1], 1, 5) for t in teams], 0)
    if not shown.any():
        return True, len(shown)
    first = int(shown.argmax())
    return bool(np.nanmean(teams[0][first]) < np.nanmean(teams[1][first])), first


def has_left(ball: Array, actor: Array) -> Array:
    """Whether the ball is on its way from the actor. Each is (…, 4): a place and a velocity."""
    offset, parting = np.split(ball - actor, 2, -1)
    distance = np.linalg.norm(offset, axis=-1)
    along = (offset * parting).sum(-1) / (distance + 1e-9)
    # A ball that only flies past him, or off someone else, does not head straight away.
    straight = along > 0.9 * np.linalg.norm(parting, axis=-1)
    return (distance > _AWAY_M) & (along > _PARTING_SPEED) & straight
