"""What observed positions say: lanes, pressure, offside, velocity and the edge of the view."""

import math

from pitchmamba.models.kernels.compiling import inner
from pitchmamba.pipeline.features.declare import (
    FLANK_M,
    FRAME,
    MOVE_M,
    OFFSET_M,
    Feature,
    Scale,
    along_and_across,
    metres,
    needing,
)
from pitchmamba.pipeline.features.pitch import distance_to_segment, norm
from pitchmamba.pipeline.features.records import (
    ACTOR,
    BALL,
    LENGTH,
    MEMORY,
    NOBODY,
    OPPONENT,
    TEAMMATE,
    WIDTH,
    Array,
    Record,
)
from pitchmamba.pipeline.features.shots import keeper_of, keepers_place, open_goal

_FAR_M, _SPEED_MS, _RUN_M = 30.0, 3.0, 6000.0

FEATURES = needing(
    FRAME,
    *along_and_across("vx vy", "His velocity", Scale(_SPEED_MS, "m/s")),
    Feature("moving_known", "How far that velocity can be trusted"),
    Feature("run", "The distance that he has run", metres(_RUN_M)),
    Feature("unseen_near", "His nearness to the edge of the view"),
    Feature("sideways", "How far his direction from the ball is sideways"),
    Feature("width", "His distance from the long axis", metres(FLANK_M, FLANK_M)),
    Feature("widening", "That distance less the carrier's", metres(MOVE_M)),
    Feature("progress", "How much nearer to goal he is than the carrier", metres(MOVE_M)),
    Feature("inward", "Whether a pass to him turns the ball infield"),
    Feature("momentum", "His direction along each of the last actions, by its length", size=MEMORY),
    Feature("pressure", "The nearness of his nearest rival"),
    Feature("space", "The logarithm of that rival's distance"),
    *along_and_across("marker_dx marker_dy", "That rival's direction"),
    Feature("crowd", "Rivals within about 6 m"),
    Feature("support", "Team-mates within about 6 m"),
    Feature("offside", "Whether he is beyond the offside line, softly"),
    Feature("beyond", "How far beyond that line he is, up to 8 m either way", metres(4.0)),
    Feature("open_goal", "The share of the goal that is open from his place"),
    Feature(
        "goal_side", "Opponents in view who are nearer to their goal line", Scale(4, "players")
    ),
    Feature("lane_openness", "How open the lane to him is, from −1 to 1"),
    Feature("lane_wide", "The logarithm of the lane's width"),
    Feature("lane_angle", "The root of the angle to the nearest opponent in it"),
    Feature("lane_blockers", "Opponents in the lane"),
    Feature("screened", "Team-mates in the lane"),
    Feature("beside_angle", "The angle to the team-mate most in line with him"),
    Feature("presser_along", "How far the carrier's presser stands in his direction"),
)


@inner
def describe_geometry(
    event: Record, frame: Array, view: Array, settings: Record, spots: Array, nodes: Array
) -> None:
    """Reads the one frame observed at or before the action's opening."""
    line, keeper = _offside_line(spots, frame), keeper_of(frame)
    keeper_x, keeper_y = keepers_place(frame, view, keeper)
    for i in range(len(spots)):
        spot, out = spots[i], nodes[i]
        if not spot.observed:
            continue
        for seen in frame:
            if _shows(seen, spot):
                _describe_sighting(seen, settings.names or spot.kind != BALL, out)
                out.run *= settings.names
        _describe_bearing(event, spots[0], spot, out)
        if len(view):
            out.unseen_near = 2 * math.exp(-_distance_to_unseen(spot, view) / 5)
        if spot.kind > OPPONENT:
            continue
        _describe_marking(spots, i, settings.marking_radius_m, out)
        out.offside = math.tanh((spot.x - line) / 3) + 1
        if spot.kind <= TEAMMATE:
            out.beyond = max(-8.0, min(8.0, spot.x - line)) / 4
            out.open_goal = 2 * open_goal(spot.x, spot.y, frame, keeper, keeper_x, keeper_y)[1]
            out.goal_side = goal_side(spot.x, frame) / 4
        if spot.kind == TEAMMATE:
            _describe_lane(spots, i, settings.lane_sigma_m, out)


@inner
def lane_openness(spots: Array, i: int, j: int, sigma_m: float) -> float:
    """1 − exp(−d²/2σ²), d being the nearest observed rival's distance to the segment i to j."""
    a, b, nearest = spots[i], spots[j], _FAR_M
    for other in spots:
        if other.observed and rivals(other, a):
            nearest = min(nearest, distance_to_segment(other.x, other.y, a.x, a.y, b.x, b.y))
    return 1 - math.exp(-(nearest**2) / (2 * sigma_m**2))


@inner
def rivals(a: Record, b: Record) -> bool:
    return max(a.kind, b.kind) == OPPONENT and a.kind != b.kind


@inner
def _shows(seen: Record, spot: Record) -> bool:
    if spot.kind in (ACTOR, BALL):
        return seen.kind == spot.kind
    if spot.player != NOBODY:
        return seen.player == spot.player
    return seen.kind == spot.kind and seen.x == spot.x and seen.y == spot.y


@inner
def _describe_sighting(seen: Record, moves: bool, out: Record) -> None:
    if seen.keeper:
        out.role[0] = 1
    if moves and not math.isnan(seen.vx + seen.vy):
        speed = max(_SPEED_MS, norm(seen.vx, seen.vy) / 4)  # a fast ball stays in range
        out.moving_known, out.vx, out.vy = 1, seen.vx / speed, seen.vy / speed
    if not math.isnan(seen.run_m):
        out.run = seen.run_m / _RUN_M


@inner
def _describe_bearing(event: Record, carrier: Record, spot: Record, out: Record) -> None:
    """Folds and products of other features, which a few dozen matches are too few to teach."""
    wide, own = abs(spot.y - WIDTH / 2), abs(carrier.y - WIDTH / 2)
    out.sideways, out.width, out.widening = abs(out.sin), wide / FLANK_M - 1, (wide - own) / MOVE_M
    out.progress = (norm(LENGTH - carrier.x, own) - norm(LENGTH - spot.x, wide)) / MOVE_M
    out.inward = out.across[0] * math.tanh((carrier.y - WIDTH / 2) / 3)
    for back in range(MEMORY):
        length_m = OFFSET_M * event.earlier_length[back]
        out.momentum[back] = out.along[back] * math.log1p(length_m) / 2


@inner
def _describe_marking(spots: Array, i: int, radius_m: float, out: Record) -> None:
    spot, nearest = spots[i], _FAR_M
    for j in range(len(spots)):
        other = spots[j]
        if j == i or not other.observed or other.kind > OPPONENT:
            continue
        dx, dy = other.x - spot.x, other.y - spot.y
        distance = norm(dx, dy)
        closeness = 1 / (1 + (distance / 6) ** 4)
        if not rivals(spot, other):
            out.support += closeness
            continue
        out.crowd += closeness
        if distance < nearest:
            nearest = distance
            out.marker_dx, out.marker_dy = dx / (distance + 2), dy / (distance + 2)
    out.pressure, out.space = 2 * math.exp(-nearest / radius_m), math.log1p(nearest) - 2


@inner
def _describe_lane(spots: Array, i: int, sigma_m: float, out: Record) -> None:
    """The lane from the carrier: how wide it is, and who stands in it."""
    carrier, mate = spots[0], spots[i]
    length = norm(mate.x - carrier.x, mate.y - carrier.y) + 1e-3
    cos, sin = (mate.x - carrier.x) / length, (mate.y - carrier.y) / length
    out.lane_openness = 2 * lane_openness(spots, 0, i, sigma_m) - 1
    tightest, widest, beside, presser = 1.2, 15.0, -1.0, _FAR_M
    for j in range(1, len(spots)):
        other = spots[j]
        if j == i or not other.observed or other.kind > OPPONENT:
            continue
        dx, dy = other.x - carrier.x, other.y - carrier.y
        along, across = dx * cos + dy * sin, abs(dy * cos - dx * sin)
        distance = norm(dx, dy)
        if other.kind == TEAMMATE:
            beside = max(beside, along / (distance + 1e-3))
        elif distance < presser:
            presser = distance
            out.presser_along = 2 * along / (distance + 0.5) * math.exp(-distance / 6)
        # Soft edges, so that a centimetre never changes a feature by much.
        between = min(1.0, max(0.0, along)) * min(1.0, max(0.0, (length + 1 - along) / 2))
        if between == 0:
            continue
        angle = math.atan2(across, along)
        if other.kind == OPPONENT:
            tightest = min(tightest, angle + 1.2 * (1 - between))
            widest = min(widest, across + 15 * (1 - between))
            out.lane_blockers += between / (1 + (angle / 0.25) ** 2)
        else:
            out.screened += 2 * between / (1 + (angle / 0.2) ** 2)
    out.beside_angle = 2 * math.sqrt(math.sqrt(2.001 - 2 * beside)) - 1.5
    out.lane_angle, out.lane_wide = 3 * math.sqrt(tightest) - 2, math.log1p(widest) - 1.5


@inner
def goal_side(x: float, frame: Array) -> float:
    count = 0.0
    for seen in frame:
        count += (seen.kind == OPPONENT) * min(1.0, max(0.0, (seen.x - x) / 2 + 0.5))
    return count


@inner
def offside_x(x: float, frame: Array) -> float:
    """The line by the laws, for a ball at ``x``. NaN where no outfield opponent is in view."""
    keeper, last, second = keeper_of(frame), LENGTH, math.nan
    if keeper != NOBODY:
        last = frame[keeper].x
    for i in range(len(frame)):
        if frame[i].kind == OPPONENT and i != keeper and not second >= min(last, frame[i].x):
            last, second = max(last, frame[i].x), min(last, frame[i].x)
    return second if math.isnan(second) else max(second, x, LENGTH / 2)


@inner
def _offside_line(spots: Array, frame: Array) -> float:
    """The deepest outfield opponent in view, but never behind the ball or the halfway line."""
    line = max(spots[0].x, LENGTH / 2)
    for seen in frame:
        if seen.kind == OPPONENT and not seen.keeper:
            line = max(line, seen.x)
    return line


@inner
def _distance_to_unseen(spot: Record, view: Array) -> float:
    """To the nearest edge of the view, not counting edges that run along the pitch's own lines."""
    nearest = _FAR_M
    for corner in range(len(view)):
        ax, ay, bx, by = view[corner - 1, 0], view[corner - 1, 1], view[corner, 0], view[corner, 1]
        x, y = (ax + bx) / 2, (ay + by) / 2
        if min(x, LENGTH - x, y, WIDTH - y) > 0.5:
            nearest = min(nearest, distance_to_segment(spot.x, spot.y, ax, ay, bx, by))
    return nearest
