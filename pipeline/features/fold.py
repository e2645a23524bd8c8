"""The fold over a match: each action begins, is described, and ends.

A season, a live feed and a rollout all pass through ``begin`` and ``end``. ``begin`` is not given
the action's outcome, and neither is given a later row, so features are clean by construction.
"""

import math

import numpy as np

from pitchmamba.data.match import MAX_PLAYERS
from pitchmamba.models.kernels.compiling import compiled, inner
from pitchmamba.pipeline.features.edges import connect
from pitchmamba.pipeline.features.events import describe_opening
from pitchmamba.pipeline.features.geometry import describe_geometry
from pitchmamba.pipeline.features.motion import describe_motion, remember_frame
from pitchmamba.pipeline.features.nodes import count_nodes, describe_nodes, place_nodes
from pitchmamba.pipeline.features.outcomes import describe_outcome
from pitchmamba.pipeline.features.records import (
    NOBODY,
    OPPONENT,
    SEEN_BEFORE,
    TEAMMATE,
    ZONES,
    Array,
    Graphs,
    Messages,
    Record,
    State,
)
from pitchmamba.pipeline.features.state import change, record_opening, record_outcome


@compiled
def fold(
    state: State, messages: Messages, settings: Array, graphs: Graphs, begins: bool, ends: bool
) -> int:
    """Pass the actions through the state, and describe as many of the last as ``graphs`` has rows.

    A state of one row takes the actions in turn. With one row for each action, they belong to
    separate matches. A live feed has only one half of an action, and picks ``begins`` or ``ends``.
    Returns the most nodes that any of the graphs needs, so a first pass can size them.
    """
    scratch = np.empty(MAX_PLAYERS, SEEN_BEFORE)
    return _fold(state, messages, settings[0], scratch, graphs, begins, ends)


@inner
def _fold(
    state: State,
    messages: Messages,
    settings: Record,
    scratch: Array,
    graphs: Graphs,
    begins: bool,
    ends: bool,
) -> int:
    applied = most = 0
    for i in range(len(messages.openings)):
        k, row = i % len(state.match), i - len(messages.openings) + len(graphs.notes)
        if begins:
            while applied < len(messages.changes) and messages.changes[applied].action <= i:
                change(state, k, messages.changes[applied].leaves, messages.changes[applied].enters)
                applied += 1
            record_opening(state, k, messages.openings[i], messages.settled[i])
            seen, shown = messages.sighting_offsets, messages.view_offsets
            frame = messages.sightings[seen[i] : seen[i + 1]]
            size = count_nodes(state, k, frame) + ZONES * settings.zones
            most = max(most, size)
            if row >= 0:
                assert size <= graphs.spots.shape[1], "The graphs have too few nodes."
                view = messages.views[shown[i] : shown[i + 1]]
                begin(state, k, frame, view, settings, scratch, graphs, row)
            remember_frame(state.match[k], state.actions[k, 0], frame)
        if ends:
            record_outcome(state, k, messages.outcomes[i])
        if ends and row >= 0:
            end(state.actions[k, 0], graphs, row)
    for later in messages.changes[applied : len(messages.changes) if begins else 0]:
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

    anonymous = len(frame) > 0
    for seen in frame:
        anonymous &= seen.player == NOBODY or seen.kind not in (TEAMMATE, OPPONENT)
    count = place_nodes(state, k, frame, anonymous, settings.zones != 0, spots)
    note.anonymous, note.nodes = anonymous, count
    for spot in spots[:count]:
        note.teammates += spot.kind == TEAMMATE
    describe_nodes(state, k, spots[:count], nodes)
    if len(frame):
        describe_geometry(graphs.events[row], frame, view, settings, spots[:count], nodes)
    if anonymous:
        describe_motion(state, k, scratch, spots[:count], nodes)
    connect(match, settings, len(frame) > 0, graphs, row)
    if anonymous:
        squad = graphs.squad_spots[row]
        count = place_nodes(state, k, frame[:0], not anonymous, not anonymous, squad)
        describe_nodes(state, k, squad[:count], graphs.squad[row])


@inner
def end(action: Record, graphs: Graphs, row: int) -> None:
    """Describe the action that has just ended."""
    describe_outcome(action, graphs.endings[row])
    note, known = graphs.notes[row], not math.isnan(action.end_x)
    note.recipient = action.recipient
    note.anchor_x = action.end_x if known else action.x
    note.anchor_y = action.end_y if known else action.y
