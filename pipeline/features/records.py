"""The records that the fold reads and keeps.

The input records are the allow-list: feature code can only see a field that is named here.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pitchmamba.data import spadl
from pitchmamba.data.match import KINDS, MAX_PLAYERS

Array = NDArray[Any]
#: One element of a structured array, as numba sees it.
Record = Any

LENGTH, WIDTH = spadl.LENGTH_M, spadl.WIDTH_M
PITCH = np.array([LENGTH, WIDTH])
N_RESULTS, N_BODYPARTS, N_ROLES = len(spadl.RESULTS), len(spadl.BODYPARTS), len(spadl.ROLES)
N_HABITS = 8
NOBODY = -1
MEMORY = 3  # finished actions that features describe one by one
NEIGHBOURS = 4  # edges for each node
PRESSERS = 2  # opponents that get walk tokens
ZONES = 6
PAIRED, PARTNERS = 11, 6  # players who are paired with others, and with how many
AREAS = (5, 4)  # the grid on which each player's places are counted
#: Habits of logging are counted for SPADL's types: by the last one, its success and who acts next,
#: or as a period's first action. The ways are up to three providers', and any other.
N_LOGGED, RELATIONS, WAYS = len(spadl.TYPES), 3, 4
CONTEXTS = N_LOGGED * 2 * RELATIONS + 1
#: What a node can be: whatever a frame shows, a zone of the pitch, or a gap that is filled.
NODE_KINDS = (*KINDS, "zone", "padding")
ACTOR, TEAMMATE, OPPONENT, BALL, ZONE, PADDING = range(len(NODE_KINDS))
#: The same in football's words.
NODE_WORDS = tuple({"actor": "carrier", "teammate": "team-mate"}.get(k, k) for k in NODE_KINDS)


def _record(kind: str, names: str = "", /, **arrays: Any) -> list[Any]:
    return [(n, kind) for n in names.split()] + [(n, kind, size) for n, size in arrays.items()]


# Inputs. ``team`` is 0 at home and 1 away, a player is his row in the match's table of players,
# and a missing value is NOBODY or NaN.
OPENING = np.dtype(_record("f8", "seconds x y") + _record("i4", "period team player"), align=True)
#: What the action set says of a type.
TRAITS = np.dtype(_record("i1", "habit passes shoots restarts shows_place penalty keeps"))
OUTCOME = np.dtype(
    [
        *_record("f8", "end_x end_y"),
        *_record("i4", "type bodypart result recipient"),
        ("does", TRAITS),
    ],
    align=True,
)
#: The previous action's final result and end, which are known once this one begins.
SETTLED = np.dtype(_record("f8", "end_x end_y") + _record("i4", "result"), align=True)
CHANGE = np.dtype(_record("i4", "action leaves enters"))
SIGHTING = np.dtype(_record("f4", "x y vx vy run_m") + _record("i4", "kind player keeper"))
SETTINGS = np.dtype(
    _record("f8", "lane_sigma_m marking_radius_m") + _record("i8", "zones sparse names")
)

# State. Places face the way that the player's or the action's own team attacks.
PLAYER = np.dtype(
    _record("f8", "entered_s last_s last_x last_y recent_x recent_y sum_x sum_y placed actions")
    + _record("f8", "received received_x received_y received_dx received_dy")
    + _record("f8", "passes completed pass_dx pass_dy pass_m", habits=N_HABITS)
    + _record("f4", acted_at=AREAS, received_from=AREAS)
    + _record("i4", "team role identity on_pitch has_entered last_possession kept_goal"),
    align=True,
)
TEAM = np.dtype(
    _record("f8", "goals passes completed pass_m share territory")
    + _record("f4", acted_at=AREAS, received_from=AREAS)
)
ACTION = np.dtype(
    [
        *_record("f8", "elapsed_s x y end_x end_y"),
        *_record("i4", "period team player type bodypart result recipient"),
        ("does", TRAITS),
    ],
    align=True,
)
MATCH = np.dtype(
    _record("f8", "period_began_s possession_began_s possession_began_x frame_s")
    + _record("i4", "frame_size frame_team frame_period")
    + _record("f4", frame=(MAX_PLAYERS, 3))  # the last frame: x, y, and 1 for an opponent
    + _record("i4", "actions period step possession possession_team possession_actions squad_size")
    + _record("f4", passes=(MAX_PLAYERS, MAX_PLAYERS)),
    align=True,
)
LOGGED = np.dtype(
    _record("f8", odds=WAYS)
    + _record("f4", counts=(CONTEXTS, N_LOGGED), totals=CONTEXTS)
    + _record("i4", "context"),
    align=True,
)
#: Working space for a player of the last frame, while he is paired with those of this one.
SEEN_BEFORE = np.dtype(
    _record("f8", "x y passed fit free wanted") + _record("?", "opponent carries"), align=True
)
#: What a node is, apart from its features. ``twin`` is the first node that looks exactly the same.
SPOT = np.dtype(_record("f4", "x y") + _record("i4", "kind player identity observed twin"))
#: What the fold notes of each action. ``anchor`` is the best guess of the ball's place at its end,
#: ``step`` counts the period's earlier actions, and ``linked`` the first nodes, which have edges.
#: ``ways`` holds the chance that the feed is logged in each way.
#: ``anonymous`` is 1 for a frame without names, and 2 if they are only hidden from the model.
NOTE = np.dtype(
    _record("f4", "gap_s anchor_x anchor_y offside_x", ways=WAYS)
    + _record("i4", "step team possession nodes linked teammates framed anonymous recipient")
)


class State(NamedTuple):
    """All that is remembered of some matches, one row each. Its size never changes."""

    match: Array  # (matches,)
    players: Array  # (matches, MAX_PLAYERS)
    teams: Array  # (matches, 2)
    actions: Array  # (matches, 1 + MEMORY): the current action, then finished ones, latest first
    logged: Array  # (matches,)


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
    #: The frames that come with shots' outcomes.
    shot_sightings: Array
    shot_offsets: Array
    #: Each action's row in its match, and the values of users' own features. The fold reads neither.
    rows: Array
    custom: Array


class Graphs(NamedTuple):
    """One graph per action. Nodes run: carrier, team-mates, opponents, zones, ball, padding.

    Within each group the nearest to the ball comes first. ``squad`` holds the players on the pitch
    for the actions whose frame is anonymous. It and the pairs have no rows without any frames.
    """

    notes: Array  # (actions,)
    events: Array  # (actions,)
    endings: Array  # (actions,)
    shots: Array  # (actions,): a shot from here, as the action begins
    taken: Array  # (actions,): the same, given its type, its body part and its own frame
    spots: Array  # (actions, nodes)
    nodes: Array  # (actions, nodes)
    neighbours: Array  # (actions, nodes, NEIGHBOURS); a missing edge points at its own node
    influence: Array  # (actions, nodes, NEIGHBOURS): the weight of a step; 0 for a missing edge
    edges: Array  # (actions, nodes, NEIGHBOURS)
    partners: Array  # (actions or 0, PAIRED, PARTNERS): 0 where there is none
    pairs: Array  # (actions or 0, PAIRED, PARTNERS)
    squad_spots: Array  # (actions or 0, nodes)
    squad: Array  # (actions or 0, nodes)


def records(kind: np.dtype[Any], size: int, /, **fields: Any) -> Array:
    array = np.zeros(size, kind)
    for name, values in fields.items():
        array[name] = values
    return array


def _raw(array: Array) -> Array:
    """numpy copies records field by field, which is far slower than their bytes."""
    return array.view(np.dtype((np.void, array.itemsize)))


def joined(arrays: Sequence[Array]) -> Array:
    return np.concatenate([_raw(array) for array in arrays]).view(arrays[0].dtype)


def taken(array: Array, rows: Any) -> Array:
    return _raw(array)[rows].view(array.dtype)


def clone(array: Array) -> Array:
    return _raw(array).copy().view(array.dtype)


def copied(state: State) -> State:
    return State(*map(clone, state))


def points(records: Array, x: str = "x", y: str = "y") -> Array:
    """Two fields as a last axis."""
    return np.stack([records[x], records[y]], -1)
