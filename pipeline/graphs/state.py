"""What is remembered of a match, and how each message changes it.

``k`` picks a match's row of the state. Only finished actions enter the statistics.
"""

import math

import numpy as np

from pitchmamba.data import spadl
from pitchmamba.data.build import MAX_PLAYERS
from pitchmamba.models.jit import compiled, inner
from pitchmamba.pipeline.graphs import layout
from pitchmamba.pipeline.graphs.layout import (
    HABIT,
    LENGTH,
    MEMORY,
    NOBODY,
    WIDTH,
    Record,
    State,
)

IS_PASS, IS_SHOT, IS_RESTART = (
    np.isin(np.arange(layout.N_TYPES), ids) for ids in (spadl.PASSES, spadl.SHOTS, spadl.RESTARTS)
)
# Set pieces say little of where a player plays, and Wyscout's saves lie at the wrong end.
_SHOWS_PLACE = ~IS_RESTART & (np.arange(layout.N_TYPES) != spadl.TYPES.index("keeper_save"))
# Where each role is assumed to stand until it is seen, and how many actions that guess is worth.
_ROLE_X = np.array([50.0, 9.0, 38.0, 53.0, 68.0])
PRIOR_ACTIONS = 0.5
_SUCCESS, _OWNGOAL = spadl.SUCCESS, spadl.OWNGOAL


def new_state() -> State:
    """The state of one match before anyone is named."""
    state = State(
        np.zeros(1, layout.MATCH),
        np.zeros((1, MAX_PLAYERS), layout.PLAYER),
        np.zeros((1, 2), layout.TEAM),
        np.zeros((1, 1 + MEMORY), layout.ACTION),
    )
    state.match["possession"] = state.match["possession_team"] = NOBODY
    state.teams["share"], state.teams["territory"] = 0.5, LENGTH / 2
    return state


def enrol(state: State, teams: list[int], roles: list[int], identities: list[int]) -> slice:
    """Name more players, not yet on the pitch, in the first match. Returns their rows."""
    first = int(state.match["squad_size"][0])
    rows = slice(first, first + len(teams))
    players = state.players[0, rows]
    players["team"], players["role"], players["identity"] = teams, roles, identities
    players["recent_x"], players["recent_y"] = _ROLE_X[roles], WIDTH / 2
    players["last_possession"] = NOBODY
    state.match["squad_size"] = rows.stop
    return rows


@compiled
def change(state: State, k: int, leaves: int, enters: int) -> None:
    if leaves != NOBODY:
        state.players[k, leaves].on_pitch = 0
        state.players[k, leaves].has_entered = 1
    if enters != NOBODY:
        state.players[k, enters].on_pitch = 1
    if enters != NOBODY and not state.players[k, enters].has_entered:
        player = state.players[k, enters]
        player.has_entered = 1
        player.entered_s = state.actions[k, 0].elapsed_s
        if leaves != NOBODY:  # he most likely takes the place of the player whom he replaces
            player.recent_x, player.recent_y = mean_place(state.players[k, leaves])


@inner
def mean_place(player: Record) -> tuple[float, float]:
    if player.placed == 0:
        return player.recent_x, player.recent_y
    weight = player.placed + PRIOR_ACTIONS
    return (
        (player.sum_x + PRIOR_ACTIONS * _ROLE_X[player.role]) / weight,
        (player.sum_y + PRIOR_ACTIONS * WIDTH / 2) / weight,
    )


@inner
def facing(x: float, y: float, same_team: bool) -> tuple[float, float]:
    """A place of one team, as the same team or the other one sees it."""
    return (x, y) if same_team else (LENGTH - x, WIDTH - y)


@inner
def record_outcome(state: State, k: int, outcome: Record) -> None:
    action = state.actions[k, 0]
    action.type, action.bodypart = outcome.type, outcome.bodypart
    action.recipient = outcome.recipient
    action.result, action.end_x, action.end_y = outcome.result, outcome.end_x, outcome.end_y


@inner
def record_opening(state: State, k: int, opening: Record, settled: Record) -> None:
    """Move the last action into history and start the next."""
    match, actions = state.match[k], state.actions[k]
    if match.actions:
        same_spell = opening.period == match.period and opening.team == actions[0].team
        settle(state, k, settled, opening.player if same_spell else NOBODY)
        for back in range(MEMORY, 0, -1):
            actions[back] = actions[back - 1]
    action = actions[0]
    if opening.period != match.period:
        match.period, match.period_began_s = opening.period, action.elapsed_s
        match.possession_team = NOBODY
    action.period, action.team, action.player = opening.period, opening.team, opening.player
    action.elapsed_s = match.period_began_s + opening.seconds
    action.x, action.y = opening.x, opening.y
    if match.possession_team == NOBODY:
        _start_possession(match, action)
    if opening.player != NOBODY and not state.players[k, opening.player].has_entered:
        change(state, k, NOBODY, opening.player)
    match.actions += 1


@inner
def settle(state: State, k: int, settled: Record, next_teammate: int) -> None:
    """Count the finished action, now that all of it is known."""
    match, action = state.match[k], state.actions[k, 0]
    action.result, action.end_x, action.end_y = settled.result, settled.end_x, settled.end_y
    success = action.result == _SUCCESS
    if action.team != match.possession_team and (success or IS_RESTART[action.type]):
        _start_possession(match, action)
    match.possession_actions += action.team == match.possession_team

    team, rival = state.teams[k, action.team], state.teams[k, 1 - action.team]
    if (success and IS_SHOT[action.type]) or action.result == _OWNGOAL:
        (team if success else rival).goals += 1
        match.possession_team = NOBODY
    team.share += 0.02 * (1 - team.share)
    rival.share = 1 - team.share
    team.territory += 0.02 * (action.x - team.territory)
    rival.territory = LENGTH - team.territory

    measured = IS_PASS[action.type] and not math.isnan(action.end_x)
    dx, dy = action.end_x - action.x, action.end_y - action.y
    if measured:
        _count_pass(team, success, dx, dy)
    if action.player == NOBODY:
        return
    player = state.players[k, action.player]
    _count_action(player, action, match)
    if measured:
        _count_pass(player, success, dx, dy)
        player.pass_dx += dx
        player.pass_dy += dy
    to = action.recipient if action.recipient != NOBODY else next_teammate
    if measured and success and to != NOBODY and to != action.player:
        match.passes[action.player, to] += 1
        receiver = state.players[k, to]
        receiver.received += 1
        receiver.received_x += action.end_x
        receiver.received_y += action.end_y
        receiver.received_dx += dx
        receiver.received_dy += dy


@inner
def _start_possession(match: Record, action: Record) -> None:
    match.possession += 1
    match.possession_team, match.possession_actions = action.team, 0
    match.possession_began_s, match.possession_began_x = action.elapsed_s, action.x


@inner
def _count_pass(passer: Record, success: bool, dx: float, dy: float) -> None:
    passer.passes += 1
    passer.completed += success
    passer.pass_m += math.sqrt(dx * dx + dy * dy)


@inner
def _count_action(player: Record, action: Record, match: Record) -> None:
    player.actions += 1
    player.habits[HABIT[action.type]] += 1
    player.last_s, player.last_possession = action.elapsed_s, match.possession
    if IS_RESTART[action.type] or _SHOWS_PLACE[action.type]:
        player.last_x, player.last_y = action.x, action.y
    else:
        player.last_x, player.last_y = mean_place(player)
    if _SHOWS_PLACE[action.type]:
        player.placed += 1
        player.sum_x += action.x
        player.sum_y += action.y
        rate = max(0.25, 1 / (player.placed + PRIOR_ACTIONS))
        player.recent_x += rate * (action.x - player.recent_x)
        player.recent_y += rate * (action.y - player.recent_y)
