"""The records that the compiled feature code reads and writes.

Input records are the allow-list: feature code can only see a field that is named here. Feature
records are all float32, so an array of them is also a matrix whose columns have names.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from pitchmamba.data import spadl
from pitchmamba.data.build import MAX_PLAYERS

Array = NDArray[Any]
#: One element of a structured array, as numba sees it.
Record = Any

LENGTH, WIDTH = spadl.LENGTH_M, spadl.WIDTH_M
N_TYPES, N_RESULTS, N_BODYPARTS = len(spadl.TYPES), len(spadl.RESULTS), len(spadl.BODYPARTS)
N_ROLES = len(spadl.ROLES)
NOBODY = -1
MEMORY = 3  # finished actions that features describe one by one
NEIGHBOURS = 4  # edges for each node
PRESSERS = 2  # opponents that get walk tokens
ZONES = 6
ACTOR, TEAMMATE, OPPONENT, BALL, ZONE, PADDING = range(6)

_HABITS = (
    ("pass",),
    ("cross",),
    ("take_on", "dribble"),
    ("shot", "shot_freekick", "shot_penalty"),
    ("clearance",),
    ("interception", "tackle", "foul"),
    ("throw_in",),
)
N_HABITS = len(_HABITS) + 1
#: For each type, its group among a player's habits; the last group takes the rest.
HABIT = np.array(
    [next((i for i, g in enumerate(_HABITS) if t in g), len(_HABITS)) for t in spadl.TYPES]
)


def _record(kind: str, names: str = "", /, **arrays: Any) -> list[Any]:
    return [(n, kind) for n in names.split()] + [(n, kind, size) for n, size in arrays.items()]


# Inputs. ``team`` is 0 at home and 1 away, a player is his row in the match's table of players,
# and a missing value is NOBODY or NaN.
OPENING = np.dtype(_record("f8", "seconds x y") + _record("i4", "period team player"), align=True)
OUTCOME = np.dtype(
    _record("f8", "end_x end_y") + _record("i4", "type bodypart result recipient"), align=True
)
#: The previous action's final result and end, which are known once this one begins.
SETTLED = np.dtype(_record("f8", "end_x end_y") + _record("i4", "result"), align=True)
CHANGE = np.dtype(_record("i4", "action leaves enters"))
SIGHTING = np.dtype(_record("f4", "x y vx vy run_m") + _record("i4", "kind player keeper"))
SETTINGS = np.dtype(_record("f8", "lane_sigma_m marking_radius_m") + _record("i8", "zones"))

# State. Places face the way that the player's or the action's own team attacks.
PLAYER = np.dtype(
    _record("f8", "entered_s last_s last_x last_y recent_x recent_y sum_x sum_y placed actions")
    + _record("f8", "received received_x received_y received_dx received_dy")
    + _record("f8", "passes completed pass_dx pass_dy pass_m", habits=N_HABITS)
    + _record("i4", "team role identity on_pitch has_entered last_possession"),
    align=True,
)
TEAM = np.dtype(_record("f8", "goals passes completed pass_m share territory"))
ACTION = np.dtype(
    _record("f8", "elapsed_s x y end_x end_y")
    + _record("i4", "period team player type bodypart result recipient"),
    align=True,
)
MATCH = np.dtype(
    _record("f8", "period_began_s possession_began_s possession_began_x frame_s")
    + _record("i4", "frame_size frame_team frame_period")
    + _record("f4", frame=(MAX_PLAYERS, 3))  # the last frame: x, y, and 1 for an opponent
    + _record("i4", "actions period possession possession_team possession_actions squad_size")
    + _record("f4", passes=(MAX_PLAYERS, MAX_PLAYERS)),
    align=True,
)
#: Working space for a player of the last frame, while he is paired with those of this one.
SEEN_BEFORE = np.dtype(
    _record("f8", "x y passed fit free wanted") + _record("?", "opponent carries"), align=True
)


class State(NamedTuple):
    """All that is remembered of some matches, one row each. Its size never changes."""

    match: Array  # (matches,)
    players: Array  # (matches, MAX_PLAYERS)
    teams: Array  # (matches, 2)
    actions: Array  # (matches, 1 + MEMORY): the current action, then finished ones, latest first


# Features. Places face the way that the acting team attacks.
_EARLIER = (
    "exists same_team same_player success recency start_dx start_dy end_dx end_dy length cos sin"
)
EVENT = np.dtype(
    _record(
        "f4",
        "x y width touchline goal_line corner goal_kick_spot penalty_spot in_box in_own_box "
        "goal_distance goal_near goal_angle own_goal_near clock first lead leading trailing "
        "player_advantage no_gap at_previous_end from_previous_end in_possession "
        "possession_actions possession_seconds possession_progress actor_unknown actor_actions "
        "actor_x actor_y actor_dx actor_dy actor_pass_dx actor_pass_dy actor_pass_m "
        "actor_completion team_completion team_pass_m team_share team_territory "
        "rival_completion rival_pass_m",
        x_bins=15,
        y_bins=11,
        gap_bins=12,
        carry_bins=6,
        period=4,
        role=N_ROLES,
        actor_habit=N_HABITS,
        previous_type=N_TYPES,
        previous_result=N_RESULTS,
        previous_bodypart=N_BODYPARTS,
        earlier_habit=MEMORY * N_HABITS,
    )
    + [(f"earlier_{name}", "f4", MEMORY) for name in _EARLIER.split()]
)
ENDING = np.dtype(
    _record(
        "f4",
        "result_unknown end_unknown end_x end_y dx dy length stays touchline goal_line in_box "
        "has_recipient",
        type=N_TYPES,
        result=N_RESULTS,
        bodypart=N_BODYPARTS,
        x_bins=8,
        y_bins=7,
        length_bins=6,
    )
)
NODE = np.dtype(
    _record(
        "f4",
        # Every node
        "x y dx dy distance near cos sin observed from_origin "
        # Players whose identity is known
        "placed recent_dx recent_dy last_dx last_dy last_near just_acted acted_lately acted_before "
        "in_possession rate share_from_carrier passes_from_carrier passes_to_carrier "
        "received_dx received_dy receives_dx receives_dy minutes substitute "
        # Observed nodes
        "vx vy moving_known run lane_openness lane_wide lane_angle lane_blockers screened "
        "pressure space marker_dx marker_dy crowd support offside unseen_near",
        kind=5,
        role=N_ROLES - 1,
        back=2,
        along=MEMORY,
        across=MEMORY,
    )
    # Stored runs rely on the order so far. New columns go last.
    + _record(
        "f4",
        # Observed nodes
        "beside_angle presser_along sideways width widening progress inward "
        # Anonymous players, followed from the frame before
        "followed had_ball run_x run_y run_speed run_seconds own_run_x own_run_y",
        runs_along=3,  # his own, the carrier's and everyone's
        runs_across=3,
        momentum=MEMORY,
    )
)
EDGE = np.dtype(
    _record("f4", "distance cos sin same_team lane_openness marking dvx dvy passes_out passes_in")
)
#: What a node is, apart from its features. ``twin`` is the first node that looks exactly the same.
SPOT = np.dtype(_record("f4", "x y") + _record("i4", "kind player identity observed twin"))
#: What the fold notes of each action. ``anchor`` is the best guess of the ball's place at its end.
NOTE = np.dtype(
    _record("f4", "gap_s anchor_x anchor_y") + _record("i4", "possession nodes teammates anonymous")
)


class Graphs(NamedTuple):
    """One graph per action. Nodes run: carrier, team-mates, opponents, zones, ball, padding.

    Within each group the nearest to the ball comes first. ``squad`` holds the players on the pitch
    for the actions whose frame is anonymous; it has no rows for a match without such frames.
    """

    notes: Array  # (actions,)
    events: Array  # (actions,)
    endings: Array  # (actions,)
    spots: Array  # (actions, nodes)
    nodes: Array  # (actions, nodes)
    neighbours: Array  # (actions, nodes, NEIGHBOURS); a missing edge points at its own node
    influence: Array  # (actions, nodes, NEIGHBOURS): the weight of a step; 0 for a missing edge
    edges: Array  # (actions, nodes, NEIGHBOURS)
    squad_spots: Array  # (actions or 0, nodes)
    squad: Array  # (actions or 0, nodes)


def empty_graphs(actions: int, nodes: int, anonymous: bool) -> Graphs:
    squad = (actions if anonymous else 0, nodes)
    edges = (actions, nodes, NEIGHBOURS)
    return Graphs(
        np.zeros(actions, NOTE),
        np.zeros(actions, EVENT),
        np.zeros(actions, ENDING),
        np.zeros((actions, nodes), SPOT),
        np.zeros((actions, nodes), NODE),
        np.zeros(edges, np.int8),
        np.zeros(edges, np.float32),
        np.zeros(edges, EDGE),
        np.zeros(squad, SPOT),
        np.zeros(squad, NODE),
    )


def as_known(kind: Array, result: Array, end: Array) -> tuple[Array, Array]:
    """Results and ends less what only the next action can show, as a match's ``known_*`` columns."""
    result = np.where(result == spadl.OFFSIDE, spadl.FAIL, result)
    known_end = np.where((kind == spadl.CLEARANCE)[:, None], np.nan, end)
    return np.where(kind == spadl.GOAL_KICK, NOBODY, result), known_end


def matrix(records: Array) -> Array:
    """Feature records as float32 with one more axis, without a copy."""
    return records.view(np.float32).reshape(*records.shape, records.dtype.itemsize // 4)


def column_names(record: np.dtype[Any]) -> list[str]:
    """The names of ``matrix``'s columns."""
    return [
        f"{name}[{i}]" if record[name].shape else name
        for name in record.names or ()
        for i in range(record[name].itemsize // 4)
    ]


def frame_columns() -> list[int]:
    """The node features that are zero without observed positions."""
    at = column_names(NODE).index
    return [*range(at("vx"), at("kind[0]")), *range(at("beside_angle"), NODE.itemsize // 4)]
