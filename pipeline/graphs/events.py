"""Features of an action's opening, and of its outcome. Values are scaled to about one."""

import math

from pitchmamba.data import spadl
from pitchmamba.models.jit import inner
from pitchmamba.models.location import SAME_PLACE_M
from pitchmamba.pipeline.graphs.layout import (
    HABIT,
    LENGTH,
    MEMORY,
    N_HABITS,
    NOBODY,
    WIDTH,
    Array,
    Record,
    State,
)
from pitchmamba.pipeline.graphs.state import facing, mean_place

_SUCCESS = spadl.SUCCESS
#: The metres in one unit of the features that others turn back into metres.
X_UNIT_M, Y_UNIT_M, START_UNIT_M, END_UNIT_M, LENGTH_UNIT_M = 26, 20, 20, 15, 20
#: ``earlier_recency`` is ln(1 + seconds) less this.
USUAL_RECENCY = 1.5


@inner
def describe_opening(state: State, k: int, out: Record) -> None:
    """Reads the current action's opening and the finished actions."""
    match, action = state.match[k], state.actions[k, 0]
    _describe_place(action.x, action.y, out)
    out.period[action.period - 1] = 1
    out.clock = (action.elapsed_s - match.period_began_s) / 1500 - 1

    team, rival = state.teams[k, action.team], state.teams[k, 1 - action.team]
    lead = team.goals - rival.goals
    out.lead, out.leading, out.trailing = max(-3.0, min(3.0, lead)) / 2, lead > 0, lead < 0
    out.team_completion, out.team_pass_m = _passing(team, 20.0)
    out.rival_completion, out.rival_pass_m = _passing(rival, 20.0)
    out.team_share, out.team_territory = 5 * (team.share - 0.5), (team.territory - LENGTH / 2) / 12
    advantage = 0
    for player in state.players[k, : match.squad_size]:
        advantage += player.on_pitch * (1 if player.team == action.team else -1)
    out.player_advantage = max(-1, min(1, advantage))

    owner = match.possession_team == action.team
    out.in_possession = owner
    out.possession_actions = math.log1p(match.possession_actions) / 2
    out.possession_seconds = math.log1p(action.elapsed_s - match.possession_began_s) / 3
    out.possession_progress = (facing(action.x, action.y, owner)[0] - match.possession_began_x) / 40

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
def remembered(state: State, k: int, back: int) -> bool:
    """Whether the action that many steps back exists in this period."""
    return state.actions[k, back].period == state.match[k].period


@inner
def path(earlier: Record, action: Record) -> tuple[float, float, float, float]:
    """An earlier action's start and end as the acting team sees them. No end reads as the start."""
    same = earlier.team == action.team
    x, y = facing(earlier.x, earlier.y, same)
    if math.isnan(earlier.end_x):
        return x, y, x, y
    end_x, end_y = facing(earlier.end_x, earlier.end_y, same)
    return x, y, end_x, end_y


@inner
def describe_ending(action: Record, out: Record) -> None:
    """Reads the current action's own recorded outcome."""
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
    out.dx, out.dy, out.length = (x - action.x) / 15, (y - action.y) / 15, length / 20
    out.stays = length < SAME_PLACE_M
    out.touchline, out.goal_line = _on_lines(x, y)
    out.in_box = _in_box(x, y)
    _spread(x / LENGTH, out.x_bins)
    _spread(y / WIDTH, out.y_bins)
    _spread(math.sqrt(length / 70), out.length_bins)


@inner
def norm(dx: float, dy: float) -> float:
    return math.sqrt(dx * dx + dy * dy)


@inner
def scaled(x: float, y: float) -> tuple[float, float]:
    return (x - LENGTH / 2) / X_UNIT_M, (y - WIDTH / 2) / Y_UNIT_M


@inner
def _spread(share: float, bins: Array) -> None:
    """Share a value from 0 to 1 between its two nearest bins, so that a layer can bend there."""
    place = max(0.0, min(1.0, share)) * (len(bins) - 1)
    low = min(int(place), len(bins) - 2)
    bins[low], bins[low + 1] = low + 1 - place, place - low


@inner
def _on_lines(x: float, y: float) -> tuple[bool, bool]:
    return min(y, WIDTH - y) < 0.3, min(x, LENGTH - x) < 0.3


@inner
def _in_box(x: float, y: float) -> bool:
    return x > LENGTH - 16.5 and abs(y - WIDTH / 2) < 20.16


@inner
def _passing(passer: Record, prior: float) -> tuple[float, float]:
    """Completion and length of passes so far, as departures from the usual 80% and 20 m."""
    count = passer.passes + prior
    return (
        8 * (passer.completed - 0.8 * passer.passes) / count,
        (passer.pass_m - 20 * passer.passes) / count / 4,
    )


@inner
def _describe_place(x: float, y: float, out: Record) -> None:
    wide = abs(y - WIDTH / 2)
    out.x, out.y = scaled(x, y)
    out.width = wide / 17 - 1
    _spread(x / LENGTH, out.x_bins)
    _spread(y / WIDTH, out.y_bins)
    out.touchline, out.goal_line = _on_lines(x, y)
    out.corner = norm(LENGTH - x, WIDTH / 2 - wide) < 1.5
    out.goal_kick_spot = norm(x - 5, wide) < SAME_PLACE_M
    out.penalty_spot = norm(x - (LENGTH - 11), wide) < 1.5
    out.in_box, out.in_own_box = _in_box(x, y), _in_box(LENGTH - x, y)
    to_goal = norm(LENGTH - x, wide)
    out.goal_distance, out.goal_near = to_goal / 30 - 2, 3 * math.exp(-to_goal / 15)
    out.goal_angle = math.atan2(wide, LENGTH - x + 0.5)
    out.own_goal_near = 3 * math.exp(-norm(x, wide) / 15)


@inner
def _describe_actor(actor: Record, action: Record, out: Record) -> None:
    out.role[actor.role] = 1
    out.actor_actions = math.log1p(actor.actions) / 2 - 1
    x, y = mean_place(actor)
    out.actor_x, out.actor_y = scaled(x, y)
    out.actor_dx, out.actor_dy = (action.x - x) / 20, (action.y - y) / 20
    out.actor_completion, out.actor_pass_m = _passing(actor, 6.0)
    out.actor_pass_dx = actor.pass_dx / (actor.passes + 6) / 6
    out.actor_pass_dy = actor.pass_dy / (actor.passes + 6) / 6
    for habit in range(N_HABITS):
        out.actor_habit[habit] = 3 * actor.habits[habit] / (actor.actions + 6)


@inner
def _describe_earlier(earlier: Record, action: Record, i: int, out: Record) -> None:
    x, y, end_x, end_y = path(earlier, action)
    length = norm(end_x - x, end_y - y)
    out.earlier_exists[i] = 1
    out.earlier_same_team[i] = earlier.team == action.team
    out.earlier_same_player[i] = earlier.player == action.player and action.player != NOBODY
    out.earlier_success[i] = earlier.result == _SUCCESS
    out.earlier_recency[i] = math.log1p(action.elapsed_s - earlier.elapsed_s) - USUAL_RECENCY
    out.earlier_start_dx[i] = (x - action.x) / START_UNIT_M
    out.earlier_start_dy[i] = (y - action.y) / START_UNIT_M
    out.earlier_end_dx[i] = (end_x - action.x) / END_UNIT_M
    out.earlier_end_dy[i] = (end_y - action.y) / END_UNIT_M
    out.earlier_length[i] = length / LENGTH_UNIT_M
    out.earlier_cos[i], out.earlier_sin[i] = (end_x - x) / (length + 1), (end_y - y) / (length + 1)
    out.earlier_habit[i * N_HABITS + HABIT[earlier.type]] = 1


@inner
def _describe_previous(previous: Record, action: Record, out: Record) -> None:
    out.previous_type[previous.type] = out.previous_bodypart[previous.bodypart] = 1
    out.previous_result[previous.result] = 1
    gap_s = action.elapsed_s - previous.elapsed_s
    out.no_gap = gap_s < 5e-4
    _spread(math.log1p(gap_s / 0.4) / 5, out.gap_bins)
    _, _, end_x, end_y = path(previous, action)
    carried = norm(action.x - end_x, action.y - end_y)
    out.at_previous_end = carried < SAME_PLACE_M
    out.from_previous_end = math.log1p(carried) / 2
    _spread(math.sqrt(carried / 50), out.carry_bins)
