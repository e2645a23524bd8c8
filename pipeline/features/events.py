"""Features of an action's opening, and of the match up to it."""

import math

from pitchmamba.data import spadl
from pitchmamba.models.kernels.compiling import inner
from pitchmamba.models.location import SAME_PLACE_M
from pitchmamba.pipeline.features.declare import (
    FLANK_M,
    MOVE_M,
    NAME,
    OFFSET_M,
    OTHER,
    REVERSED,
    TYPES,
    USUAL_PASS_M,
    Feature,
    Scale,
    along_and_across,
    metres,
    needing,
    place,
)
from pitchmamba.pipeline.features.pitch import facing, in_box, into_bins, norm, on_lines, scaled
from pitchmamba.pipeline.features.records import (
    LENGTH,
    MEMORY,
    N_BODYPARTS,
    N_HABITS,
    N_RESULTS,
    N_ROLES,
    NOBODY,
    WIDTH,
    Record,
    State,
)
from pitchmamba.pipeline.features.state import mean_place, path, remembered

_SUCCESS = spadl.SUCCESS
_CLOCK_S, _TO_GOAL_M, _TERRITORY_M, _PROGRESS_M = 1500.0, 30.0, 12.0, 40.0
#: A usual pass's completion and length, and how much a departure from each counts as one.
_COMPLETED, _COMPLETED_BY, _PASS_M, _PASS_BY_M = 0.8, 0.125, 20.0, 4.0
#: How many usual passes a team's and a player's record starts with.
_TEAM_PRIOR, _PLAYER_PRIOR = 20.0, 6.0
#: ``earlier_recency`` is ln(1 + seconds) less this.
USUAL_RECENCY = 1.5
_COMPLETION, _PASS = Scale(_COMPLETED_BY, "of passes", _COMPLETED), metres(_PASS_BY_M, _PASS_M)

FEATURES = [
    *place("x y", "The start"),
    Feature("width", "Its distance from the long axis", metres(FLANK_M, FLANK_M)),
    Feature("touchline", "It is on a touchline"),
    Feature("goal_line", "It is on a goal line"),
    Feature("corner", "It is at a corner flag"),
    Feature("goal_kick_spot", "It is where converters put goal kicks"),
    Feature("penalty_spot", "It is on the penalty spot"),
    Feature("in_box", "It is in the opponents' box"),
    Feature("in_own_box", "It is in the team's own box"),
    Feature("goal_distance", "Its distance from goal", metres(_TO_GOAL_M, 2 * _TO_GOAL_M)),
    Feature("goal_near", "Its nearness to goal"),
    Feature("goal_angle", "Its bearing from goal", Scale(1, "rad")),
    Feature("own_goal_near", "Its nearness to the team's own goal"),
    Feature("x_bins", "The start along the pitch", size=15, bins=True),
    Feature("y_bins", "The start across it", size=11, mirror=REVERSED, bins=True),
    Feature("period", "The period", size=4),
    Feature("clock", "The time since the period began", Scale(_CLOCK_S, "s", _CLOCK_S)),
    Feature("first", "It is the period's first action"),
    Feature("lead", "The team's lead, up to three goals", Scale(2, "goals")),
    Feature("leading", "The team leads"),
    Feature("trailing", "The team trails"),
    Feature("player_advantage", "It has more players on the pitch, or fewer"),
    Feature("in_possession", "The possession is the team's own"),
    Feature("possession_actions", "The logarithm of the possession's actions"),
    Feature("possession_seconds", "The logarithm of its duration"),
    Feature("possession_progress", "How far it has advanced", metres(_PROGRESS_M)),
    Feature("team_completion", "The team's pass completion so far", _COMPLETION),
    Feature("team_pass_m", "The length of its passes so far", _PASS),
    Feature("team_share", "Its share of recent actions", Scale(0.2, "of actions", 0.5)),
    Feature("team_territory", "Where recent play has been", metres(_TERRITORY_M, LENGTH / 2)),
    Feature("rival_completion", "The opponents' pass completion so far", _COMPLETION),
    Feature("rival_pass_m", "The length of their passes so far", _PASS),
    Feature("actor_unknown", "The feed does not say who acts"),
    *needing(
        NAME,
        Feature("role", "The actor's role", size=N_ROLES),
        Feature("actor_actions", "The logarithm of his actions so far"),
        *place("actor_x actor_y", "His mean place so far"),
        *along_and_across("actor_dx actor_dy", "The start, from that place", metres(OFFSET_M)),
        *along_and_across("actor_pass_dx actor_pass_dy", "His mean pass", metres(USUAL_PASS_M)),
        Feature("actor_pass_m", "The length of his passes so far", _PASS),
        Feature("actor_completion", "His pass completion so far", _COMPLETION),
        Feature("actor_habit", "The share of each group of types among his actions", size=N_HABITS),
    ),
    Feature("previous_type", "The last action's type", size=TYPES),
    Feature("previous_result", "Its result", size=N_RESULTS),
    Feature("previous_bodypart", "Its body part", size=N_BODYPARTS, mirror=OTHER),
    Feature("no_gap", "It began at the same instant"),
    Feature("gap_bins", "The logarithm of the time since it began", size=12, bins=True),
    Feature("at_previous_end", "This action starts where it ended"),
    Feature("from_previous_end", "The logarithm of the distance from its end"),
    Feature("carry_bins", "The root of that distance", size=6, bins=True),
    Feature(
        "earlier_exists", "For each of the last three actions: it is in this period", size=MEMORY
    ),
    Feature("earlier_same_team", "It was the same team's", size=MEMORY),
    Feature("earlier_same_player", "It was the same player's", size=MEMORY),
    Feature("earlier_success", "It succeeded", size=MEMORY),
    Feature("earlier_habit", "Its group of types", size=MEMORY * N_HABITS, bins=True),
    Feature("earlier_recency", "The logarithm of the time since it began", size=MEMORY),
    *along_and_across(
        "earlier_start_dx earlier_start_dy", "Its start, from this one", metres(OFFSET_M), MEMORY
    ),
    *along_and_across(
        "earlier_end_dx earlier_end_dy", "Its end, from this start", metres(MOVE_M), MEMORY
    ),
    Feature("earlier_length", "Its length", metres(OFFSET_M), MEMORY),
    *along_and_across("earlier_cos earlier_sin", "Its direction", size=MEMORY),
]


@inner
def describe_opening(state: State, k: int, out: Record) -> None:
    """Reads the current action's opening and the finished actions."""
    match, action = state.match[k], state.actions[k, 0]
    _describe_place(action.x, action.y, out)
    out.period[action.period - 1] = 1
    out.clock = (action.elapsed_s - match.period_began_s) / _CLOCK_S - 1

    team, rival = state.teams[k, action.team], state.teams[k, 1 - action.team]
    lead = team.goals - rival.goals
    out.lead, out.leading, out.trailing = max(-3.0, min(3.0, lead)) / 2, lead > 0, lead < 0
    out.team_completion, out.team_pass_m = _passing(team, _TEAM_PRIOR)
    out.rival_completion, out.rival_pass_m = _passing(rival, _TEAM_PRIOR)
    out.team_share, out.team_territory = (
        5 * (team.share - 0.5),
        (team.territory - LENGTH / 2) / _TERRITORY_M,
    )
    advantage = 0
    for player in state.players[k, : match.squad_size]:
        advantage += player.on_pitch * (1 if player.team == action.team else -1)
    out.player_advantage = max(-1, min(1, advantage))

    owner = match.possession_team == action.team
    out.in_possession = owner
    out.possession_actions = math.log1p(match.possession_actions) / 2
    out.possession_seconds = math.log1p(action.elapsed_s - match.possession_began_s) / 3
    out.possession_progress = (
        facing(action.x, action.y, owner)[0] - match.possession_began_x
    ) / _PROGRESS_M

    if action.player == NOBODY:
        out.actor_unknown = 1
    else:
        _describe_actor(state.players[k, action.player], action, out)
    out.first = not remembered(state, k, 1)
    for back in range(1, MEMORY + 1):
        if remembered(state, k, back):
            _describe_earlier(state.actions[k, back], action, back - 1, out)
    if not out.first:
        _describe_previous(state.actions[k, 1], action, out)


@inner
def _passing(passer: Record, prior: float) -> tuple[float, float]:
    """Completion and length of passes so far, as departures from the usual."""
    count = passer.passes + prior
    return (
        (passer.completed - _COMPLETED * passer.passes) / count / _COMPLETED_BY,
        (passer.pass_m - _PASS_M * passer.passes) / count / _PASS_BY_M,
    )


@inner
def _describe_place(x: float, y: float, out: Record) -> None:
    wide = abs(y - WIDTH / 2)
    out.x, out.y = scaled(x, y)
    out.width = wide / FLANK_M - 1
    into_bins(x / LENGTH, out.x_bins)
    into_bins(y / WIDTH, out.y_bins)
    out.touchline, out.goal_line = on_lines(x, y)
    out.corner = norm(LENGTH - x, WIDTH / 2 - wide) < 1.5
    out.goal_kick_spot = norm(x - 5, wide) < SAME_PLACE_M
    out.penalty_spot = norm(x - (LENGTH - 11), wide) < 1.5
    out.in_box, out.in_own_box = in_box(x, y), in_box(LENGTH - x, y)
    to_goal = norm(LENGTH - x, wide)
    out.goal_distance, out.goal_near = to_goal / _TO_GOAL_M - 2, 3 * math.exp(-to_goal / 15)
    out.goal_angle = math.atan2(wide, LENGTH - x + 0.5)
    out.own_goal_near = 3 * math.exp(-norm(x, wide) / 15)


@inner
def _describe_actor(actor: Record, action: Record, out: Record) -> None:
    out.role[actor.role] = 1
    out.actor_actions = math.log1p(actor.actions) / 2 - 1
    x, y = mean_place(actor)
    out.actor_x, out.actor_y = scaled(x, y)
    out.actor_dx, out.actor_dy = (action.x - x) / OFFSET_M, (action.y - y) / OFFSET_M
    out.actor_completion, out.actor_pass_m = _passing(actor, _PLAYER_PRIOR)
    out.actor_pass_dx = actor.pass_dx / (actor.passes + _PLAYER_PRIOR) / USUAL_PASS_M
    out.actor_pass_dy = actor.pass_dy / (actor.passes + _PLAYER_PRIOR) / USUAL_PASS_M
    for habit in range(N_HABITS):
        out.actor_habit[habit] = 3 * actor.habits[habit] / (actor.actions + _PLAYER_PRIOR)


@inner
def _describe_earlier(earlier: Record, action: Record, i: int, out: Record) -> None:
    x, y, end_x, end_y = path(earlier, action)
    length = norm(end_x - x, end_y - y)
    out.earlier_exists[i] = 1
    out.earlier_same_team[i] = earlier.team == action.team
    out.earlier_same_player[i] = earlier.player == action.player and action.player != NOBODY
    out.earlier_success[i] = earlier.result == _SUCCESS
    out.earlier_recency[i] = math.log1p(action.elapsed_s - earlier.elapsed_s) - USUAL_RECENCY
    out.earlier_start_dx[i] = (x - action.x) / OFFSET_M
    out.earlier_start_dy[i] = (y - action.y) / OFFSET_M
    out.earlier_end_dx[i] = (end_x - action.x) / MOVE_M
    out.earlier_end_dy[i] = (end_y - action.y) / MOVE_M
    out.earlier_length[i] = length / OFFSET_M
    out.earlier_cos[i], out.earlier_sin[i] = (end_x - x) / (length + 1), (end_y - y) / (length + 1)
    out.earlier_habit[i * N_HABITS + earlier.does.habit] = 1


@inner
def _describe_previous(previous: Record, action: Record, out: Record) -> None:
    out.previous_type[previous.type] = out.previous_bodypart[previous.bodypart] = 1
    out.previous_result[previous.result] = 1
    gap_s = action.elapsed_s - previous.elapsed_s
    out.no_gap = gap_s < 5e-4
    into_bins(math.log1p(gap_s / 0.4) / 5, out.gap_bins)
    _, _, end_x, end_y = path(previous, action)
    carried = norm(action.x - end_x, action.y - end_y)
    out.at_previous_end = carried < SAME_PLACE_M
    out.from_previous_end = math.log1p(carried) / 2
    into_bins(math.sqrt(carried / 50), out.carry_bins)
