"""The fold over a match: each action begins, is described, and ends.

A season, a live feed and a rollout all pass through ``begin`` and ``end``. ``begin`` is not given
the action's outcome, and neither is given a later row, so features are clean by construction.
"""

import math
from typing import NamedTuple

import numpy as np

from pitchmamba.data.build import MAX_PLAYERS
from pitchmamba.models.jit import compiled, inner
from pitchmamba.models.kernels.threads import Team, spread
from pitchmamba.pipeline.graphs.edges import connect
from pitchmamba.pipeline.graphs.events import describe_ending, describe_opening, remembered
from pitchmamba.pipeline.graphs.geometry import describe_geometry
from pitchmamba.pipeline.graphs.layout import (
    NOBODY,
    OPPONENT,
    SEEN_BEFORE,
    TEAMMATE,
    ZONES,
    Array,
    Graphs,
    Record,
    State,
)
from pitchmamba.pipeline.graphs.motion import describe_motion, remember_frame
from pitchmamba.pipeline.graphs.nodes import count_nodes, describe_nodes, place_nodes
from pitchmamba.pipeline.graphs.state import change, record_opening, record_outcome


class Messages(NamedTuple):
    """What arrives for a run of actions. Frames and views are ragged, with offsets per action."""

    openings: Array
    settled: Array  # row i is about the action before i
    outcomes: Array
    changes: Array
    sightings: Array
    sighting_offsets: Array
    views: Array
    view_offsets: Array


@compiled
def fold(
    state: State, messages: Messages, settings: Array, graphs: Graphs, begins: bool, ends: bool
) -> int:
    """Pass the actions through the state, and describe them if ``graphs`` has rows.

    A state of one row takes the actions in turn. With one row for each action, they belong to
    separate matches. A live feed has only one half of an action, and picks ``begins`` or ``ends``.
    Returns the most nodes that any of the graphs needs, so a first pass can size them.
    """
    stop = len(messages.openings)
    first = stop - len(graphs.notes)
    scratch = np.empty(MAX_PLAYERS, SEEN_BEFORE)
    return _fold(state, messages, settings, scratch, graphs, first, first, stop, begins, ends)


@inner
def _fold(
    state: State,
    messages: Messages,
    settings: Array,
    scratch: Array,
    graphs: Graphs,
    origin: int,
    first: int,
    stop: int,
    begins: bool,
    ends: bool,
) -> int:
    """Describe the actions from ``first`` to ``stop``. Row 0 of ``graphs`` is action ``origin``."""
    applied = most = 0
    for i in range(stop):
        k, row = i % len(state.match), i - origin
        if begins:
            while applied < len(messages.changes) and messages.changes[applied].action <= i:
                change(state, k, messages.changes[applied].leaves, messages.changes[applied].enters)
                applied += 1
            record_opening(state, k, messages.openings[i], messages.settled[i])
            seen, shown = messages.sighting_offsets, messages.view_offsets
            frame = messages.sightings[seen[i] : seen[i + 1]]
            most = max(most, count_nodes(state, k, frame) + ZONES * settings[0].zones)
            if i >= first:
                assert most <= graphs.spots.shape[1], "The graphs have too few nodes."
                view = messages.views[shown[i] : shown[i + 1]]
                begin(state, k, frame, view, settings[0], scratch, graphs, row)
            remember_frame(state.match[k], state.actions[k, 0], frame)
        if ends:
            record_outcome(state, k, messages.outcomes[i])
        if ends and i >= first:
            end(state.actions[k, 0], graphs, row)
    return most


@compiled
def fold_in_parts(
    team: Team, states: State, messages: Messages, settings: Array, graphs: Graphs, first: int
) -> None:
    """Describe one match's actions from ``first`` on. Each thread catches up on its own state."""
    scratch = np.empty((len(states.match), MAX_PLAYERS), SEEN_BEFORE)
    spread(
        _fold_part, team, len(graphs.notes), (states, messages, settings, scratch, graphs, first)
    )


@inner
def _fold_part(
    part: int,
    start: int,
    stop: int,
    states: State,
    messages: Messages,
    settings: Array,
    scratch: Array,
    graphs: Graphs,
    first: int,
) -> None:
    own = slice(part, part + 1)
    state = State(states.match[own], states.players[own], states.teams[own], states.actions[own])
    _fold(
        state,
        messages,
        settings,
        scratch[part],
        graphs,
        first,
        first + start,
        first + stop,
        True,
        True,
    )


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
    describe_opening(state, k, graphs.events[row])
    note.possession = state.match[k].possession
    note.gap_s = math.nan
    if remembered(state, k, 1):
        note.gap_s = state.actions[k, 0].elapsed_s - state.actions[k, 1].elapsed_s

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
    connect(state.match[k], settings, len(frame) > 0, graphs, row)
    if anonymous:
        squad = graphs.squad_spots[row]
        count = place_nodes(state, k, frame[:0], False, False, squad)
        describe_nodes(state, k, squad[:count], graphs.squad[row])


@inner
def end(action: Record, graphs: Graphs, row: int) -> None:
    """Describe the action that has just ended."""
    describe_ending(action, graphs.endings[row])
    note, known = graphs.notes[row], not math.isnan(action.end_x)
    note.anchor_x = action.end_x if known else action.x
    note.anchor_y = action.end_y if known else action.y
