"""How players are moving. Anonymous frames have no velocities, so those come from the frame before."""

import numpy as np

from pitchmamba.models.kernels.compiling import inner
from pitchmamba.pipeline.features.declare import (
    FRAME,
    ODD,
    Feature,
    Scale,
    along_and_across,
    needing,
)
from pitchmamba.pipeline.features.pitch import facing, norm
from pitchmamba.pipeline.features.records import (
    BALL,
    MEMORY,
    NOBODY,
    OPPONENT,
    Array,
    Record,
    State,
)
from pitchmamba.pipeline.features.state import remembered

_RUN_MS, _SINCE_S = 3.0, 3.0
FEATURES = needing(
    FRAME,
    Feature("followed", "How surely he is one of the players of the frame before"),
    Feature("had_ball", "How surely he is the one who had the ball there"),
    *along_and_across("run_x run_y", "His run since that frame", Scale(_RUN_MS, "m/s")),
    Feature("run_speed", "Its speed", Scale(_RUN_MS, "m/s")),
    Feature("run_seconds", "The time since that frame", Scale(_SINCE_S, "s")),
    *along_and_across("own_run_x own_run_y", "His run less everyone's"),
    Feature("runs_along", "His run, the carrier's and everyone's, along his lane", size=3),
    Feature("runs_across", "The same, across his lane", size=3, mirror=ODD),
)

_SAME_INSTANT_S, _USUAL_GAP_S, _WITHIN_S = 0.5, 1.5, 5.0
_ROUNDS = 12
#: How much likelier an exact fit is than a player who has just come into view, or left it.
_FIT_ODDS = 300.0


@inner
def remember_frame(match: Record, action: Record, frame: Array) -> None:
    """Keep an action's frame, unless the one that is kept is from all but the same instant."""
    if len(frame) == 0 or (
        match.frame_period == action.period and action.elapsed_s - match.frame_s < _SAME_INSTANT_S
    ):
        return
    match.frame_s, match.frame_team, match.frame_period = (
        action.elapsed_s,
        action.team,
        action.period,
    )
    match.frame_size = 0
    for seen in frame:
        if seen.kind != BALL:
            kept = match.frame[match.frame_size]
            kept[0], kept[1], kept[2] = seen.x, seen.y, seen.kind == OPPONENT
            match.frame_size += 1


@inner
def describe_motion(
    state: State, k: int, frame: Array, names: bool, scratch: Array, spots: Array, nodes: Array
) -> None:
    """For the players of an anonymous frame, from the one that was kept."""
    match, action = state.match[k], state.actions[k, 0]
    if not names and (nodes[1].moving_known or nodes[0].moving_known):
        return _take_velocities(state, k, frame, spots, nodes)
    elapsed_s, same = action.elapsed_s - match.frame_s, match.frame_team == action.team
    if match.frame_period != action.period or elapsed_s > _WITHIN_S:
        return
    before, count = scratch[: match.frame_size], 0
    for j in range(len(before)):
        kept, was = match.frame[j], before[j]
        was.x, was.y = facing(kept[0], kept[1], same)
        was.opponent, was.carries, was.passed = (kept[2] > 0) == same, False, 0
    for spot in spots:
        count += spot.kind <= OPPONENT
    _recognise(state, k, before)
    _take_nearest(before, elapsed_s, spots[:count], nodes)
    _match_all(before, elapsed_s, spots[:count], nodes)
    _relate(elapsed_s, spots[:count], nodes)


@inner
def _take_velocities(state: State, k: int, frame: Array, spots: Array, nodes: Array) -> None:
    """Tracking's velocities, as the runs that two frames a usual time apart would show."""
    passer, count = NOBODY, 0
    for back in range(MEMORY, 0, -1):
        if (
            remembered(state, k, back)
            and state.actions[k, back].player != state.actions[k, 0].player
        ):
            passer = state.actions[k, back].player
    for i in range(len(spots)):
        out, count = nodes[i], count + (spots[i].kind <= OPPONENT)
        share = _USUAL_GAP_S / (_USUAL_GAP_S + 0.3)
        out.followed, out.run_x, out.run_y = out.moving_known, share * out.vx, share * out.vy
        for seen in frame:
            if seen.player == passer != NOBODY and seen.x == spots[i].x and seen.y == spots[i].y:
                out.had_ball = 2
    _relate(_USUAL_GAP_S, spots[:count], nodes)


@inner
def _recognise(state: State, k: int, before: Array) -> None:
    """Whoever had the ball in the kept frame is the present carrier, or has since passed it on."""
    action = state.actions[k, 0]
    for back in range(MEMORY, 0, -1):
        earlier = state.actions[k, back]
        kept = remembered(state, k, back) and earlier.elapsed_s == state.match[k].frame_s
        if kept and earlier.player != NOBODY:
            x, y = facing(earlier.x, earlier.y, earlier.team == action.team)
            nearest, who = 2.0, NOBODY
            for j in range(len(before)):
                gap = norm(before[j].x - x, before[j].y - y)
                if gap < nearest and before[j].opponent == (earlier.team != action.team):
                    nearest, who = gap, j
            if who != NOBODY:
                before[who].carries = earlier.player == action.player
                before[who].passed = earlier.player != action.player
            return


@inner
def _take_nearest(before: Array, elapsed_s: float, spots: Array, nodes: Array) -> None:
    """Take each player for the nearest of his team, trusted by how far off the next one is."""
    for i in range(len(spots)):
        spot, out = spots[i], nodes[i]
        if out.moving_known:
            continue
        nearest = second = 3 + 8 * elapsed_s
        dx = dy = 0.0
        for was in before:
            if was.opponent != (spot.kind == OPPONENT):
                continue
            distance = norm(spot.x - was.x, spot.y - was.y)
            if distance < nearest:
                nearest, second, dx, dy = distance, nearest, spot.x - was.x, spot.y - was.y
            else:
                second = min(second, distance)
        out.moving_known = trust = min(1.0, 1.5 * (1 - nearest / (second + 1e-6)))
        out.vx, out.vy = trust * dx / (elapsed_s + 0.5) / 1.5, trust * dy / (elapsed_s + 0.5) / 1.5


@inner
def _match_all(before: Array, elapsed_s: float, spots: Array, nodes: Array) -> None:
    """Pair the two frames softly and one to one, by Sinkhorn's scaling, and give the expected runs.

    Both teams shift with the ball, often by more than the gap between neighbours. So each round
    also refits their common drift.
    """
    spread = 4 * (1 + 1.3 * elapsed_s) ** 2
    drift_x = drift_y = 0.0
    for was in before:
        was.free, was.wanted = 1, 0
    for _ in range(_ROUNDS):
        sum_x = sum_y = paired = 0.0
        for i in range(len(spots)):
            spot, out = spots[i], nodes[i]
            total, dx, dy, passed = 1.0, 0.0, 0.0, 0.0
            for was in before:
                was.fit = 0
                someone_else = was.passed if i == 0 else was.carries
                if was.opponent == (spot.kind == OPPONENT) and not someone_else:
                    gap = (spot.x - was.x - drift_x) ** 2 + (spot.y - was.y - drift_y) ** 2
                    was.fit = (spread / (spread + gap)) ** 4 * _FIT_ODDS
                    was.fit *= 8 if was.carries else 1
                    weight = was.fit * was.free
                    total, passed = total + weight, passed + weight * was.passed
                    dx, dy = dx + weight * (spot.x - was.x), dy + weight * (spot.y - was.y)
            share = 1 / total
            for was in before:
                was.wanted += was.fit * share
            out.followed, out.had_ball = 1 - share, 2 * passed * share
            scale = share / (elapsed_s + 0.3) / _RUN_MS
            out.run_x, out.run_y = dx * scale, dy * scale
            sum_x, sum_y, paired = sum_x + dx * share, sum_y + dy * share, paired + 1 - share
        for was in before:
            was.free, was.wanted = 1 / (1 + was.wanted), 0
        drift_x, drift_y = sum_x / (paired + 1), sum_y / (paired + 1)


@inner
def _relate(elapsed_s: float, spots: Array, nodes: Array) -> None:
    """Each run against the rest's; and it, theirs and the carrier's, along and across his lane."""
    sum_x = sum_y = 0.0
    followed = 1.0
    for i in range(len(spots)):
        sum_x, sum_y = sum_x + nodes[i].run_x, sum_y + nodes[i].run_y
        followed += nodes[i].followed
    flow_x, flow_y = np.float32(1.5 * sum_x / followed), np.float32(1.5 * sum_y / followed)
    for i in range(len(spots)):
        out = nodes[i]
        out.run_speed, out.run_seconds = norm(out.run_x, out.run_y), elapsed_s / _SINCE_S
        out.own_run_x, out.own_run_y = 1.5 * out.run_x - flow_x, 1.5 * out.run_y - flow_y
        carrier = nodes[0]
        runs = (out.run_x, out.run_y), (carrier.run_x, carrier.run_y), (flow_x, flow_y)
        for n, (x, y) in enumerate(runs):
            out.runs_along[n] = out.cos * x + out.sin * y
            out.runs_across[n] = out.sin * x - out.cos * y
