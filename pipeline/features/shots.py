"""Features of a shot from where the action starts: the goal's size, and who is in the way."""

import math

from pitchmamba.data import spadl
from pitchmamba.models.kernels.compiling import inner
from pitchmamba.pipeline.features.declare import FRAME, Feature, Scale, metres, needing
from pitchmamba.pipeline.features.pitch import (
    distance_to_segment,
    goal_angle,
    goal_distance,
    is_inside,
    norm,
)
from pitchmamba.pipeline.features.records import (
    LENGTH,
    NOBODY,
    OPPONENT,
    TEAMMATE,
    WIDTH,
    Array,
    Record,
)

_RANGE_M, _KEEPERS_GROUND_M = 40.0, 12.0
#: How far a defender and a keeper reach, and how much more for each metre that the ball travels.
_REACH_M, _KEEPERS_REACH_M, _REACH_GROWS = 0.5, 0.9, 0.04
_TARGETS = 7  # points across the goal's mouth
_HEADS = tuple(map(spadl.BODYPARTS.index, ("head", "head/other")))
_OTHER = spadl.BODYPARTS.index("other")

FEATURES = [
    Feature("distance", "The distance from goal, up to 40 m", metres(10.0, 17.0)),
    Feature("log_distance", "Its logarithm"),
    Feature("angle", "The angle between the posts", Scale(0.4, "rad", 0.4)),
    Feature("log_angle", "Its logarithm"),
    Feature("bearing", "The bearing from goal", Scale(0.5, "rad", 0.5)),
    Feature("taken", "The shot has been taken, so that the next four are known"),
    Feature("header", "It is a header"),
    Feature("other_part", "It is neither kicked nor headed"),
    Feature("free_kick", "It is a free kick"),
    Feature("penalty", "It is a penalty"),
    *needing(
        FRAME,
        Feature("seen", "Positions are observed"),
        Feature("blocked", "The share of the goal that outfield players cover"),
        Feature("open", "The share that nobody covers, not even the keeper"),
        Feature("no_keeper", "The keeper is beaten, or out of the picture"),
        Feature("keeper_near", "The keeper's nearness to the ball"),
        Feature("keeper_out", "His distance from goal", metres(4.0)),
        Feature("keeper_aside", "His distance from the line to the goal's centre", metres(2.0)),
        Feature("pressed", "The nearness of the nearest outfield opponent"),
        Feature("crowd", "Outfield opponents within about 3 m"),
        Feature("in_the_way", "Players near the line to goal"),
    ),
]


@inner
def keeper_of(frame: Array) -> int:
    """His place in the frame. Where none is marked, it is the deepest opponent if he is near goal."""
    deepest = NOBODY
    for i in range(len(frame)):
        if frame[i].kind == OPPONENT:
            if frame[i].keeper:
                return i
            if deepest == NOBODY or frame[i].x > frame[deepest].x:
                deepest = i
    return (
        deepest
        if deepest != NOBODY and LENGTH - frame[deepest].x < _KEEPERS_GROUND_M / 4
        else NOBODY
    )


@inner
def _stops(x: float, y: float, by_x: float, by_y: float, aim_y: float, reach_m: float) -> float:
    """How surely a player there stops a shot from here at this point of the goal."""
    reach_m += _REACH_GROWS * norm(by_x - x, by_y - y)
    off = (distance_to_segment(by_x, by_y, x, y, LENGTH, aim_y) / reach_m) ** 2
    return min(1.0, max(0.0, by_x - x + 1)) / (1 + off * off)


@inner
def _aim(target: int) -> float:
    return WIDTH / 2 + spadl.GOAL_M * ((target + 0.5) / _TARGETS - 0.5)


@inner
def open_goal(
    x: float, y: float, frame: Array, keeper: int, keeper_x: float, keeper_y: float
) -> tuple[float, float]:
    """The share of the goal that outfield opponents cover from here, and the share that is open."""
    if goal_distance(x, y) > _RANGE_M:
        return 1.0, 0.0
    clear = free = 0.0
    for target in range(_TARGETS):
        passes = 1.0
        for i in range(len(frame)):
            if frame[i].kind == OPPONENT and i != keeper and frame[i].x > x - 1:
                passes *= 1 - _stops(x, y, frame[i].x, frame[i].y, _aim(target), _REACH_M)
        clear += passes / _TARGETS
        free += (
            passes
            * (1 - _stops(x, y, keeper_x, keeper_y, _aim(target), _KEEPERS_REACH_M))
            / _TARGETS
        )
    return 1 - clear, free


@inner
def keepers_place(frame: Array, view: Array, keeper: int) -> tuple[float, float]:
    """Out of view, he is taken to be on his line. With the goal in view and empty, he is far away."""
    if keeper != NOBODY:
        return frame[keeper].x, frame[keeper].y
    opponents = 0
    for seen in frame:
        opponents += seen.kind == OPPONENT
    posts = is_inside(LENGTH - 1, _aim(0), view) and is_inside(LENGTH - 1, _aim(_TARGETS - 1), view)
    return -_RANGE_M if posts or not opponents else LENGTH - 1, WIDTH / 2


@inner
def describe_shot(x: float, y: float, frame: Array, view: Array, seen: bool, out: Record) -> None:
    distance, angle = goal_distance(x, y), goal_angle(x, y)
    out.distance, out.log_distance = (
        (min(distance, _RANGE_M) - 17) / 10,
        2 * math.log((distance + 1) / 18),
    )
    out.angle, out.log_angle = angle / 0.4 - 1, 1.5 * math.log(angle / 0.4 + 0.05)
    out.bearing = math.atan2(abs(y - WIDTH / 2), LENGTH - x + 0.1) / 0.5 - 1
    if not seen:
        return
    keeper = keeper_of(frame)
    keeper_x, keeper_y = keepers_place(frame, view, keeper)
    out.seen = 1
    out.blocked, out.open = open_goal(x, y, frame, keeper, keeper_x, keeper_y)
    out.no_keeper = beaten = min(1.0, max(0.0, (x - keeper_x + 0.5) / 2))
    aside = distance_to_segment(keeper_x, keeper_y, x, y, LENGTH, WIDTH / 2)
    out.keeper_near = (1 - beaten) * 2 / (1 + (norm(keeper_x - x, keeper_y - y) / 3) ** 2)
    out.keeper_out = min(_KEEPERS_GROUND_M, goal_distance(keeper_x, keeper_y)) / 4
    out.keeper_aside = min(aside, 5.0) / 2
    pressed = crowd = in_the_way = 0.0
    for i in range(len(frame)):
        other = frame[i]
        if i != keeper and other.kind in (TEAMMATE, OPPONENT):
            gap = norm(other.x - x, other.y - y)
            in_the_way += _stops(x, y, other.x, other.y, WIDTH / 2, 3 * _REACH_M) / 2
            if other.kind == OPPONENT:
                pressed, crowd = (
                    max(pressed, 2 / (1 + (gap / 1.5) ** 2)),
                    crowd + 1 / (1 + (gap / 3) ** 4),
                )
    out.pressed, out.crowd, out.in_the_way = pressed, crowd, in_the_way


@inner
def describe_taking(action: Record, out: Record) -> None:
    """Reads the action's type and body part, and neither its end nor its result."""
    out.taken, out.header, out.other_part = 1, action.bodypart in _HEADS, action.bodypart == _OTHER
    out.penalty = action.does.penalty
    out.free_kick = action.does.shoots and action.does.restarts and not action.does.penalty
