"""What is remembered of a match, and how each message changes it.

``k`` picks a match's row of the state. Only finished actions enter the statistics.
"""

import math
from typing import Any

import numpy as np

from pitchmamba.data import spadl
from pitchmamba.data.match import MAX_PLAYERS
from pitchmamba.models.kernels.compiling import inner
from pitchmamba.pipeline.features.pitch import facing, norm, on_grid
from pitchmamba.pipeline.features.records import (
    ACTION,
    LENGTH,
    LOGGED,
    MATCH,
    MEMORY,
    NOBODY,
    PLAYER,
    TEAM,
    WIDTH,
    Record,
    State,
)

# Where each role is assumed to stand until it is seen, and how many actions that guess is worth.
_ROLE_X = np.array([50.0, 9.0, 38.0, 53.0, 68.0])
PRIOR_ACTIONS = 0.5
#: How far each action moves the running means of possession and territory.
_DRIFT = 0.02
_SUCCESS, _OWNGOAL = spadl.SUCCESS, spadl.OWNGOAL


def new_state(teams: list[int], roles: list[int], identities: list[int], starters: Any) -> State:
    """One match at kick-off, with these players."""
    state = State(
        np.zeros(1, MATCH),
        np.zeros((1, MAX_PLAYERS), PLAYER),
        np.zeros((1, 2), TEAM),
        np.zeros((1, 1 + MEMORY), ACTION),
        np.zeros(1, LOGGED),
    )
    state.match["possession"] = state.match["possession_team"] = NOBODY
    state.teams["share"], state.teams["territory"] = 0.5, LENGTH / 2
    state.match["squad_size"] = len(teams)
    players = state.players[0, : len(teams)]
    players["team"], players["role"], players["identity"] = teams, roles, identities
    players["recent_x"], players["recent_y"] = _ROLE_X[roles], WIDTH / 2
    players["on_pitch"] = players["has_entered"] = starters
    players["last_possession"] = NOBODY
    return state


@inner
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
def remembered(state: State, k: int, back: int) -> bool:
    """Whether the action that many steps back exists in this period."""
    return back <= state.match[k].step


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
def record_outcome(state: State, k: int, outcome: Record) -> None:
    action = state.actions[k, 0]
    action.type, action.bodypart = outcome.type, outcome.bodypart
    action.recipient, action.does = outcome.recipient, outcome.does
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
    match.step = match.step + 1 if opening.period == match.period else 0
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
    if action.team != match.possession_team and (success or action.does.restarts):
        _start_possession(match, action)
    match.possession_actions += action.team == match.possession_team

    team, rival = state.teams[k, action.team], state.teams[k, 1 - action.team]
    if (success and action.does.shoots) or action.result == _OWNGOAL:
        (team if success else rival).goals += 1
        match.possession_team = NOBODY
    team.share += _DRIFT * (1 - team.share)
    rival.share = 1 - team.share
    team.territory += _DRIFT * (action.x - team.territory)
    rival.territory = LENGTH - team.territory

    measured = action.does.passes and not math.isnan(action.end_x)
    dx, dy = action.end_x - action.x, action.end_y - action.y
    if measured:
        _count_pass(team, success, dx, dy)
    if action.player == NOBODY:
        return
    player = state.players[k, action.player]
    _count_action(player, action, match)
    if action.does.shows_place:
        on_grid(player.acted_at, action.x, action.y, 1.0)
        on_grid(team.acted_at, action.x, action.y, 1.0)
    if measured:
        _count_pass(player, success, dx, dy)
        player.pass_dx += dx
        player.pass_dy += dy
    to = action.recipient if action.recipient != NOBODY else next_teammate
    if measured and success and to != NOBODY and to != action.player:
        match.passes[action.player, to] += 1
        receiver = state.players[k, to]
        receiver.received += 1
        on_grid(receiver.received_from, action.x, action.y, 1.0)
        on_grid(team.received_from, action.x, action.y, 1.0)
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
    passer.pass_m += norm(dx, dy)


@inner
def _count_action(player: Record, action: Record, match: Record) -> None:
    player.actions += 1
    player.kept_goal |= action.does.keeps
    player.habits[action.does.habit] += 1
    player.last_s, player.last_possession = action.elapsed_s, match.possession
    if action.does.restarts or action.does.shows_place:
        player.last_x, player.last_y = action.x, action.y
    else:
        player.last_x, player.last_y = mean_place(player)
    if action.does.shows_place:
        player.placed += 1
        player.sum_x += action.x
        player.sum_y += action.y
        rate = max(0.25, 1 / (player.placed + PRIOR_ACTIONS))
        player.recent_x += rate * (action.x - player.recent_x)
        player.recent_y += rate * (action.y - player.recent_y)
