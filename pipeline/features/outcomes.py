"""Features of an action's own outcome, as it is known when the action ends."""

import math

from pitchmamba.models.kernels.compiling import inner
from pitchmamba.models.location import SAME_PLACE_M
from pitchmamba.pipeline.features.declare import (
    FLANK_M,
    FRAME,
    MOVE_M,
    OFFSET_M,
    OTHER,
    RESULT,
    REVERSED,
    TYPES,
    Feature,
    along_and_across,
    metres,
    needing,
    place,
)
from pitchmamba.pipeline.features.geometry import goal_side
from pitchmamba.pipeline.features.pitch import (
    distance_to_segment,
    goal_angle,
    goal_distance,
    in_box,
    into_bins,
    is_inside,
    norm,
    on_lines,
    scaled,
)
from pitchmamba.pipeline.features.records import (
    LENGTH,
    N_BODYPARTS,
    N_RESULTS,
    NOBODY,
    OPPONENT,
    TEAMMATE,
    WIDTH,
    Array,
    Record,
)
from pitchmamba.pipeline.features.shots import keeper_of, keepers_place, open_goal

_FAR_M = 30.0
_LONGEST_M = 70.0
FEATURES = [
    Feature("type", "Its type", size=TYPES),
    Feature("bodypart", "The body part", size=N_BODYPARTS, mirror=OTHER),
    *needing(
        RESULT,
        Feature("result", "Its result", size=N_RESULTS),
        Feature("result_unknown", "Only the next action will show the result"),
        Feature("has_recipient", "The provider names a receiver"),
    ),
    Feature("end_unknown", "The end is not logged, or only the next action will show it"),
    *place("end_x end_y", "The end"),
    *along_and_across("dx dy", "The move from start to end", metres(MOVE_M)),
    Feature("length", "The move's length", metres(OFFSET_M)),
    Feature("stays", "It ends where it starts"),
    Feature("touchline", "It ends on a touchline"),
    Feature("goal_line", "It ends on a goal line"),
    Feature("in_box", "It ends in the opponents' box"),
    Feature("x_bins", "The end along the pitch", size=8, bins=True),
    Feature("y_bins", "The end across it", size=7, mirror=REVERSED, bins=True),
    Feature("length_bins", "The root of the move's length", size=6, bins=True),
    *along_and_across("cos sin", "The move's direction"),
    Feature("goal_near", "The end's nearness to goal"),
    Feature("goal_angle", "The angle between the posts from there"),
    Feature("own_goal_near", "Its nearness to the team's own goal"),
    Feature("width", "Its distance from the long axis", metres(FLANK_M, FLANK_M)),
    *needing(
        FRAME,
        Feature("in_view", "The frame of the action's start shows its end"),
        Feature("mate_near", "The nearness to the end of the nearest team-mate"),
        Feature("rival_near", "The same for the nearest opponent"),
        Feature("race", "The logarithm of that opponent's distance over that team-mate's"),
        Feature(
            "mate_beyond", "How far that team-mate is offside, up to 8 m either way", metres(4.0)
        ),
        Feature("crowd", "Opponents within about 6 m of the end"),
        Feature("lane_blockers", "Opponents near the way there"),
        Feature("open_goal", "The share of the goal that is open from the end"),
        Feature("goal_side", "Opponents in view who are nearer to their goal line than the end"),
    ),
]


@inner
def describe_outcome(action: Record, frame: Array, view: Array, line: float, out: Record) -> None:
    out.type[action.type] = out.bodypart[action.bodypart] = 1
    out.has_recipient = action.recipient != NOBODY
    if action.result == NOBODY:
        out.result_unknown = 1
    else:
        out.result[action.result] = 1
    if math.isnan(action.end_x):
        out.end_unknown = 1
        return
    x, y = action.end_x, action.end_y
    length = norm(x - action.x, y - action.y)
    out.end_x, out.end_y = scaled(x, y)
    out.dx, out.dy = (x - action.x) / MOVE_M, (y - action.y) / MOVE_M
    out.length, out.stays = length / OFFSET_M, length < SAME_PLACE_M
    out.touchline, out.goal_line = on_lines(x, y)
    out.in_box = in_box(x, y)
    into_bins(x / LENGTH, out.x_bins)
    into_bins(y / WIDTH, out.y_bins)
    into_bins(math.sqrt(length / _LONGEST_M), out.length_bins)
    out.cos, out.sin = (x - action.x) / (length + 1), (y - action.y) / (length + 1)
    out.goal_near, out.goal_angle = (
        3 * math.exp(-goal_distance(x, y) / 15),
        2 * min(1.5, goal_angle(x, y)),
    )
    out.own_goal_near = 3 * math.exp(-goal_distance(LENGTH - x, y) / 15)
    out.width = abs(y - WIDTH / 2) / FLANK_M - 1
    if len(frame):
        _describe_landing(action, frame, view, line, out)


@inner
def _describe_landing(action: Record, frame: Array, view: Array, line: float, out: Record) -> None:
    """Who stood near the end as the action began."""
    x, y, mate, rival = action.end_x, action.end_y, _FAR_M, _FAR_M
    for seen in frame:
        gap = norm(seen.x - x, seen.y - y)
        if seen.kind == TEAMMATE and gap < mate:
            mate = gap
            out.mate_beyond = 0 if math.isnan(line) else max(-8.0, min(8.0, seen.x - line)) / 4
        elif seen.kind == OPPONENT:
            rival = min(rival, gap)
            out.crowd += 1 / (1 + (gap / 6) ** 4)
            reach = 1 + 0.08 * norm(seen.x - action.x, seen.y - action.y)
            off = distance_to_segment(seen.x, seen.y, action.x, action.y, x, y)
            out.lane_blockers += 1 / (1 + (off / reach) ** 4)
    out.in_view, out.race = is_inside(x, y, view), math.log((rival + 1) / (mate + 1))
    out.mate_near, out.rival_near = 2 / (1 + (mate / 5) ** 2), 2 / (1 + (rival / 5) ** 2)
    keeper = keeper_of(frame)
    keeper_x, keeper_y = keepers_place(frame, view, keeper)
    out.open_goal = 2 * open_goal(x, y, frame, keeper, keeper_x, keeper_y)[1]
    out.goal_side = goal_side(x, frame) / 4
