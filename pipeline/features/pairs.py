"""How each player of the acting team stands to those around him and his lane.

These are plain relative places, in the frame of the lane from the ball to him. What they mean for a
pass is left for the encoder to learn.
"""

import math

from pitchmamba.models.kernels.compiling import inner
from pitchmamba.pipeline.features.declare import FRAME, ODD, Feature, along_and_across, needing
from pitchmamba.pipeline.features.pitch import distance_to_segment, norm
from pitchmamba.pipeline.features.records import OPPONENT, PARTNERS, Array, Record

FEATURES = needing(
    FRAME,
    Feature("way", "The share of the way to him at which the other stands"),
    Feature("past", "How far the other stands beyond him along the lane, softly"),
    Feature("aside", "The logarithm of the other's distance from the lane's line"),
    Feature("cos", "The cosine of the angle between the two, as seen from the ball"),
    Feature("sin", "Its sine", mirror=ODD),
    Feature("angle", "The root of that sine's size"),
    Feature("near", "The other's nearness to him"),
    *along_and_across("dx dy", "The other's direction from him"),
    Feature("lane_near", "The other's nearness to the lane"),
    Feature("lane_far", "The logarithm of that distance"),
    Feature("run_along", "The other's run along the lane"),
    Feature("run_out", "His run away from it"),
    Feature("parting", "How fast the two are parting"),
)


@inner
def pair_up(spots: Array, nodes: Array, ours: int, partners: Array, pairs: Array) -> None:
    """For each of the first ``ours`` nodes: the observed players nearest to him or to his lane."""
    carrier = spots[0]
    for i in range(min(ours, len(partners))):
        spot, found = spots[i], 0
        for j in range(1, len(spots) if spot.observed else 0):
            other = spots[j]
            if j == i or other.kind > OPPONENT or not other.observed:
                continue
            lane_m = distance_to_segment(other.x, other.y, carrier.x, carrier.y, spot.x, spot.y)
            cost = (1 + lane_m) * (1 - 0.6 / (1 + norm(other.x - spot.x, other.y - spot.y) / 4))
            # Insert in order. Until a pair is described, its first feature holds its cost.
            at, found = found, min(found + 1, PARTNERS)
            while at and cost < pairs[i, at - 1].way:
                if at < PARTNERS:
                    partners[i, at], pairs[i, at].way = partners[i, at - 1], pairs[i, at - 1].way
                at -= 1
            if at < PARTNERS:
                partners[i, at], pairs[i, at].way = j, cost
        for slot in range(found):
            j = partners[i, slot]
            _describe_pair(carrier, spot, spots[j], nodes[i], nodes[j], pairs[i, slot])


@inner
def _describe_pair(
    carrier: Record, spot: Record, other: Record, own: Record, its: Record, out: Record
) -> None:
    length = norm(spot.x - carrier.x, spot.y - carrier.y)
    cos, sin = (spot.x - carrier.x) / (length + 0.5), (spot.y - carrier.y) / (length + 0.5)
    x, y = other.x - carrier.x, other.y - carrier.y
    along, across, far = x * cos + y * sin, y * cos - x * sin, norm(x, y) + 0.5
    out.way, out.past = (
        max(-0.5, min(1.5, along / (length + 0.5))),
        (along - length) / (abs(along - length) + 6),
    )
    out.aside, out.cos, out.sin = math.log1p(abs(across)) - 1.5, along / far, across / far
    out.angle = math.sqrt(abs(across) / far + 1e-3)
    dx, dy = other.x - spot.x, other.y - spot.y
    gap = norm(dx, dy)
    out.near, out.dx, out.dy = 2 / (1 + gap / 4), dx / (gap + 2), dy / (gap + 2)
    lane_m = distance_to_segment(other.x, other.y, carrier.x, carrier.y, spot.x, spot.y)
    out.lane_near, out.lane_far = 2 / (1 + (lane_m / 2.5) ** 2), math.log1p(lane_m) - 2
    # A named frame has velocities, and an anonymous one has runs.
    run_x, run_y = (its.run_x, its.run_y) if its.followed else (its.vx, its.vy)
    own_x, own_y = (own.run_x, own.run_y) if own.followed else (own.vx, own.vy)
    out.run_along = run_x * cos + run_y * sin
    out.run_out = (run_y * cos - run_x * sin) * across / (abs(across) + 0.5)
    out.parting = ((run_x - own_x) * dx + (run_y - own_y) * dy) / (gap + 2)
