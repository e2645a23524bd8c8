"""Features of an action's own outcome, as it is known when the action ends."""

import math

from pitchmamba.models.kernels.compiling import inner
from pitchmamba.models.location import SAME_PLACE_M
from pitchmamba.pipeline.features.declare import (
    MOVE_M,
    OFFSET_M,
    OTHER,
    REVERSED,
    TYPES,
    Feature,
    along_and_across,
    metres,
    place,
)
from pitchmamba.pipeline.features.pitch import in_box, into_bins, norm, on_lines, scaled
from pitchmamba.pipeline.features.records import (
    LENGTH,
    N_BODYPARTS,
    N_RESULTS,
    NOBODY,
    WIDTH,
    Record,
)

_LONGEST_M = 70.0
FEATURES = [
    Feature("type", "Its type", size=TYPES),
    Feature("bodypart", "The body part", size=N_BODYPARTS, mirror=OTHER),
    Feature("result", "Its result", size=N_RESULTS),
    Feature("result_unknown", "Only the next action will show the result"),
    Feature("has_recipient", "The provider names a receiver"),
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
]


@inner
def describe_outcome(action: Record, out: Record) -> None:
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
