"""A sparse graph of influence.

Each node has at most four edges. Messages come in along them, and walks go out:

    carrier    → his presser and his three best options
    team-mate  → the carrier, his marker and his two best options
    opponent   → the carrier, the player he marks and his two nearest covers
    ball, zone → the carrier and the nearest players of each side

With positions, an option is a near team-mate with an open lane. Without, he is a near team-mate
who has had many passes from this player so far. Estimated places say little of the opponents, so a
sparse graph then links only the nearest two.
"""

import math

from pitchmamba.models.kernels.compiling import inner
from pitchmamba.pipeline.features.declare import (
    FRAME,
    OFFSET_M,
    Feature,
    along_and_across,
    metres,
    needing,
)
from pitchmamba.pipeline.features.geometry import lane_openness, rivals
from pitchmamba.pipeline.features.nodes import ROOT_PASSES
from pitchmamba.pipeline.features.pitch import norm
from pitchmamba.pipeline.features.records import (
    NEIGHBOURS,
    NOBODY,
    OPPONENT,
    PRESSERS,
    TEAMMATE,
    Graphs,
    Record,
)

FEATURES = [
    Feature("distance", "The edge's length", metres(OFFSET_M)),
    *along_and_across("cos sin", "Its direction"),
    Feature("same_team", "It joins team-mates"),
    *needing(
        FRAME,
        Feature("lane_openness", "How open its lane is, from 0 to 1"),
        Feature("marking", "How tightly one marks the other"),
        *along_and_across("dvx dvy", "Their relative velocity"),
    ),
    Feature("passes_out", "The root of the passes along it so far"),
    Feature("passes_in", "The root of those the other way"),
]


@inner
def connect(match: Record, settings: Record, framed: bool, graphs: Graphs, row: int) -> None:
    """Choose and describe the edges of one frame whose nodes are in place."""
    note = graphs.notes[row]
    spots, nodes = graphs.spots[row, : note.nodes], graphs.nodes[row]
    neighbours, influence, edges = graphs.neighbours[row], graphs.influence[row], graphs.edges[row]
    for i in range(len(neighbours)):
        neighbours[i, :] = i
    ours = theirs = 1 + int(note.teammates)
    while spots[theirs].kind == OPPONENT:
        theirs += 1
    note.linked = len(spots)
    if settings.sparse and not framed:
        note.linked = theirs = min(theirs, ours + PRESSERS)
    for i in range(note.linked):
        spot = spots[i]
        defends = spot.kind == OPPONENT
        rival = (1, ours) if defends else (ours, theirs)
        friend = (ours, theirs) if defends else (1, ours)
        # Slot 0 is the carrier and slot 1 the nearest rival. The carrier's own slot 0 is free.
        neighbours[i, 0] = 0
        nearest = math.inf
        for j in range(rival[0], rival[1]):
            gap = (spots[j].x - spot.x) ** 2 + (spots[j].y - spot.y) ** 2
            if gap < nearest:
                nearest, neighbours[i, 1] = gap, j
        first = second = third = math.inf
        one = two = three = i
        for j in range(friend[0], friend[1]):
            if j == i:
                continue
            cost = (spots[j].x - spot.x) ** 2 + (spots[j].y - spot.y) ** 2 + 25
            if not framed:
                cost /= 1 + _passes(match, spot, spots[j])
            elif i == 0:
                cost /= 1.2 + nodes[j].lane_openness
            if cost < first:
                first, second, third, one, two, three = cost, first, second, j, one, two
            elif cost < second:
                second, third, two, three = cost, second, j, two
            elif cost < third:
                third, three = cost, j
        neighbours[i, 2], neighbours[i, 3] = one, two
        if i == 0:
            neighbours[i, 0] = three

        for slot in range(NEIGHBOURS):
            j = neighbours[i, slot]
            if j == i:
                continue
            other, out = spots[j], edges[i, slot]
            dx, dy = other.x - spot.x, other.y - spot.y
            distance = norm(dx, dy)
            out.distance, out.cos, out.sin = (
                distance / OFFSET_M,
                dx / (distance + 1),
                dy / (distance + 1),
            )
            out.same_team = spot.kind <= OPPONENT and not rivals(spot, other)
            out.passes_out = math.sqrt(_passes(match, spot, other)) / ROOT_PASSES
            out.passes_in = math.sqrt(_passes(match, other, spot)) / ROOT_PASSES
            if framed and spot.observed and other.observed:
                if spot.kind <= TEAMMATE and out.same_team:
                    out.lane_openness = lane_openness(spots, i, j, settings.lane_sigma_m)
                if rivals(spot, other):
                    out.marking = math.exp(-distance / settings.marking_radius_m)
                if nodes[i].moving_known and nodes[j].moving_known:
                    out.dvx, out.dvy = nodes[j].vx - nodes[i].vx, nodes[j].vy - nodes[i].vy
            weight = 1 + out.lane_openness + 3 * out.marking + out.passes_out
            # Everyone links to the carrier, so walks would otherwise keep returning to him.
            influence[i, slot] = weight / (1 + distance / OFFSET_M) / (3 if j == 0 else 1)


@inner
def _passes(match: Record, giver: Record, taker: Record) -> float:
    if giver.player == NOBODY or taker.player == NOBODY:
        return 0.0
    return match.passes[giver.player, taker.player]
