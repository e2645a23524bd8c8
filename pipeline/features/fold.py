"""The fold over a match: each action begins, is described, and ends.

A season, a live feed and a rollout all pass through ``begin`` and ``end``. ``begin`` is not given
the action's outcome, and neither is given a later row, so features are clean by construction.
"""

import math

from pitchmamba.models.kernels.compiling import compiled_without_memory, inner
from pitchmamba.pipeline.features import habits
from pitchmamba.pipeline.features.edges import connect
from pitchmamba.pipeline.features.events import describe_opening
from pitchmamba.pipeline.features.geometry import describe_geometry, offside_x
from pitchmamba.pipeline.features.motion import describe_motion, remember_frame
from pitchmamba.pipeline.features.nodes import count_nodes, describe_nodes, name_nodes, place_nodes
from pitchmamba.pipeline.features.outcomes import describe_outcome
from pitchmamba.pipeline.features.pairs import pair_up
from pitchmamba.pipeline.features.records import (
    NOBODY,
    OPPONENT,
    TEAMMATE,
    ZONES,
    Array,
    Graphs,
    Messages,
    Record,
    State,
)
from pitchmamba.pipeline.features.shots import describe_shot, describe_taking
from pitchmamba.pipeline.features.state import change, record_opening, record_outcome


@compiled_without_memory
def fold(
    state: State,
    feed: Messages,
    one_settings: Array,
    ways: Array,
    scratch: Array,
    graphs: Graphs,
    begins: bool,
    ends: bool,
) -> int:
    """Pass the actions through the state, and describe as many of the last as ``graphs`` has rows.

    A state of one row takes the actions in turn. With one row for each action, they belong to
    separate matches. A live feed has only one half of an action, and picks ``begins`` or ``ends``.
    ``ways`` holds the known habits of logging, if the run has any.
    Returns the most nodes that any of the graphs needs, so a first pass can size them.
    """
    settings, applied, most = one_settings[0], 0, 0
    for i in range(len(feed.openings)):
        k, row = i % len(state.match), i - len(feed.openings) + len(graphs.notes)
        frame = feed.sightings[feed.sighting_offsets[i] : feed.sighting_offsets[i + 1]]
        view = feed.views[feed.view_offsets[i] : feed.view_offsets[i + 1]]
        logged, action = state.logged[k], state.actions[k, 0]
        if begins:
            while applied < len(feed.changes) and feed.changes[applied].action <= i:
                change(state, k, feed.changes[applied].leaves, feed.changes[applied].enters)
                applied += 1
            if len(ways) and state.match[k].actions:
                habits.count(logged, ways, action.type)
            record_opening(state, k, feed.openings[i], feed.settled[i])
            logged.context = habits.context_of(state.actions[k, 1], action, state.match[k].step > 0)
            size = count_nodes(state, k, frame) + ZONES * settings.zones
            most = max(most, size)
            if row >= 0:
                assert size <= graphs.spots.shape[1], "The graphs have too few nodes."
                begin(state, k, frame, view, settings, scratch, graphs, row)
                if len(ways):
                    habits.weigh_ways(logged, graphs.notes[row].ways)
                    habits.describe_types(
                        logged, ways, logged.context, graphs.events[row].usual_type
                    )
            remember_frame(state.match[k], action, frame)
        if ends:
            record_outcome(state, k, feed.outcomes[i])
        if ends and row >= 0:
            end(
                action,
                frame,
                view,
                feed.shot_sightings[feed.shot_offsets[i] : feed.shot_offsets[i + 1]],
                graphs,
                row,
            )
            if len(ways):
                habits.describe_next(logged, ways, action, graphs.endings[row])
    for later in feed.changes[applied : len(feed.changes) if begins else 0]:
        change(state, 0, later.leaves, later.enters)
    return most


@inner
def begin(
    state: State,
    k: int,
    frame: Array,
    view: Array,
    settings: Record,
    scratch: Array,
    graphs: Graphs,
    row: int,
) -> None:
    """Describe the action that has just begun, and its graph."""
    note, spots, nodes = graphs.notes[row], graphs.spots[row], graphs.nodes[row]
    match, action = state.match[k], state.actions[k, 0]
    describe_opening(state, k, graphs.events[row])
    note.step, note.team, note.possession = match.step, action.team, match.possession
    note.gap_s = action.elapsed_s - state.actions[k, 1].elapsed_s if match.step else math.nan
    note.framed, note.offside_x = len(frame) > 0, offside_x(action.x, frame)

    anonymous = len(frame) > 0
    for seen in frame:
        anonymous &= (
            not settings.names or seen.player == NOBODY or seen.kind not in (TEAMMATE, OPPONENT)
        )
    # An anonymous frame is described, and then the players on the pitch without it.
    for squad in range(1 + anonymous):
        places, described = (
            (graphs.squad_spots[row], graphs.squad[row]) if squad else (spots, nodes)
        )
        shown = frame[: 0 if squad else len(frame)]
        count = place_nodes(
            state, k, shown, anonymous and not squad, settings.zones > squad, places
        )
        describe_nodes(state, k, places[:count], described)
        note.nodes = note.nodes if squad else count
    spots, opponents = spots[: note.nodes], 0
    for spot in spots:
        note.teammates += spot.kind == TEAMMATE
        opponents += spot.kind == OPPONENT
    if len(frame):
        describe_geometry(graphs.events[row], frame, view, settings, spots, nodes)
    if anonymous:
        describe_motion(state, k, frame, settings.names > 0, scratch, spots, nodes)
    if len(frame):
        pair_up(spots, nodes, 1 + note.teammates, graphs.partners[row], graphs.pairs[row])
    connect(match, settings, len(frame) > 0, graphs, row)
    note.anonymous = 1 + name_nodes(frame, spots) if anonymous else 0
    # A what-if may have taken every opponent off the pitch, and that much is known without a frame.
    deserted = opponents == 0 and state.teams[k, 1 - action.team].passes > 0
    describe_shot(action.x, action.y, frame, view, len(frame) > 0 or deserted, graphs.shots[row])


@inner
def end(
    action: Record, frame: Array, view: Array, shot_frame: Array, graphs: Graphs, row: int
) -> None:
    """Describe the action that has just ended."""
    note, known = graphs.notes[row], not math.isnan(action.end_x)
    describe_outcome(action, frame, view, note.offside_x, graphs.endings[row])
    note.recipient = action.recipient
    note.anchor_x = action.end_x if known else action.x
    note.anchor_y = action.end_y if known else action.y
    graphs.taken[row] = graphs.shots[row]
    if len(shot_frame):
        describe_shot(
            action.x, action.y, shot_frame, view[:0], len(shot_frame) > 0, graphs.taken[row]
        )
    describe_taking(action, graphs.taken[row])
