"""Which way each team plays.

Where a file does not say, the first actions show it. A row is turned as its own past says. The few
rows that come before the past can say are turned with the rest, and marked ``derived``.
"""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pitchmamba.data import spadl
from pitchmamba.data.errors import PitchMambaError

Array = NDArray[Any]
_HALFWAY = spadl.LENGTH_M / 2
#: For each type: 1 if it happens in the opponent's half, and −1 if in the team's own.
_END = np.zeros(len(spadl.TYPES))
_END[[*spadl.SHOTS, *spadl.type_ids("corner_crossed", "corner_short")]] = 1
_END[[spadl.GOAL_KICK, *spadl.type_ids("keeper_claim", "keeper_punch", "keeper_pick_up")]] = -1
#: How much each kind of sign counts, as against a shot, a corner or a goal kick.
_KICK_OFF, CLEAR_HANDOVER, _HANDOVER, _PERIOD_BEFORE = 0.5, 0.4, 0.07, 2.25


def signs_of_attacking_right(actions: pl.DataFrame) -> Array:
    """For each row, how strongly it shows that its team attacks to the right; below 0, the left."""
    x = actions["start_x"].fill_null(_HALFWAY).to_numpy() - _HALFWAY
    y = actions["start_y"].fill_null(0).to_numpy() - spadl.WIDTH_M / 2
    signs = _END[actions["type_id"].to_numpy()] * np.sign(x) * (np.abs(x) > 15)
    period, team = actions["period_id"].to_numpy(), actions["team_id"].to_list()
    # A kick-off is played back into the team's own half, at once or after a tap.
    for first in np.flatnonzero(np.diff(period, prepend=0)):
        for row in range(first + 1, min(first + 5, len(x)) * (np.hypot(x, y)[first] < 10)):
            if team[row] != team[first] or period[row] != period[first]:
                break
            if abs(x[row]) > 4:
                signs[row] -= _KICK_OFF * np.sign(x[row])
                break
    return signs


def _settled(signs: Array, prior: float) -> tuple[float, Array]:
    """The verdict, and the rows up to which the past did not yet give it."""
    running = prior + np.append(0, signs.cumsum())
    unsure = np.flatnonzero((running * running[-1] <= 0) | (np.abs(running) < 1e-9))
    return float(running[-1]), np.arange(len(signs)) <= unsure.max(initial=-1)


def facing_right(
    actions: pl.DataFrame, home: str, stated: dict[int, bool], repairs: Counter[str]
) -> pl.DataFrame:
    """From one map of the pitch to each team playing left to right.

    ``stated`` says, for some periods, whether the home team attacks to the right.
    """
    side = np.where(actions["team_id"] == home, 1, -1)
    signs, period = signs_of_attacking_right(actions) * side, actions["period_id"].to_numpy()
    turn, unsure = np.zeros((2, len(side)), bool)
    right: dict[int, bool] = {}
    for number in np.unique(period).tolist():
        rows = period == number
        if number in stated:
            right[number] = stated[number]
        else:  # teams change ends at half-time, but toss again for extra time
            changed = number % 2 == 0 and number - 1 in right
            prior = _PERIOD_BEFORE * (-1 if right[number - 1] else 1) if changed else 0
            verdict, unsure[rows] = _settled(signs[rows], prior)
            right[number] = verdict >= 0
        turn[rows] = (side[rows] > 0) != right[number]
    repairs["action turned before the direction of play had shown"] += int(unsure.sum())
    return _turned(actions, turn, unsure)


def signs_of_one_map(actions: pl.DataFrame, home: str) -> Array:
    """For each row, how strongly it shows both teams on one map, and not each facing right.

    When the ball changes team, the next action starts near where the last one ended: on one map at
    the same place, else at its mirror image.
    """
    start = actions.select("start_x", "start_y").to_numpy()
    end = np.roll(actions.select("end_x", "end_y").to_numpy(), 1, 0)
    same, mirrored = (
        np.linalg.norm(start - to, axis=1) for to in (end, (spadl.LENGTH_M, spadl.WIDTH_M) - end)
    )
    handed_over = actions.select(
        (pl.col("team_id") != pl.col("team_id").shift())
        & (pl.col("period_id") == pl.col("period_id").shift())
        & ~spadl.is_type("clearance", "goalkick", "keeper_save").shift()
        & ~spadl.is_type("keeper_save")
    ).to_series()
    clear = (np.abs(mirrored - same) > 20) & (np.minimum(same, mirrored) < 12)
    weight = np.where(clear, CLEAR_HANDOVER, _HANDOVER) * handed_over.fill_null(False).to_numpy()
    away = (actions["team_id"] != home).to_numpy()
    return (
        weight * np.sign(np.nan_to_num(mirrored - same)) - signs_of_attacking_right(actions) * away
    )


def from_either_layout(
    actions: pl.DataFrame, home: str, prior: float
) -> tuple[pl.DataFrame, float]:
    """A table's rows facing right, and how sure it is that they were on one map; below 0, were not."""
    verdict, unsure = _settled(signs_of_one_map(actions, home), prior)
    away = (actions["team_id"] != home).to_numpy()
    return _turned(actions, away & (verdict >= 0), unsure & away), verdict


def _turned(actions: pl.DataFrame, turn: Array, unsure: Array) -> pl.DataFrame:
    return actions.with_columns(
        *spadl.turned(pl.lit(pl.Series(turn)), *spadl.PLACES), derived=pl.Series(unsure)
    )


def direction_doubts(actions: pl.DataFrame, where: str) -> list[str]:
    """Name a period in which one team shoots and restarts at the wrong end.

    That happens in providers' own files. If both teams do, or one does throughout, it is refused.
    """
    signs, period = signs_of_attacking_right(actions), actions["period_id"].to_numpy()
    signs, team = signs * (np.abs(signs) >= 1), actions["team_id"].to_numpy()

    def backwards(rows: Array, share: float = 0.6) -> bool:
        return (wrong := (signs[rows] < 0).sum()) >= 3 and wrong > share * np.count_nonzero(
            signs[rows]
        )

    periods, teams = np.unique(period[signs < 0]), np.unique(team[signs < 0])
    scopes = [f"in period {n}," for n in periods if len(teams) > 1 and backwards(period == n, 0.7)]
    scopes += [
        f"for team {who}," for who in teams if len(periods) > 1 and backwards(team == who, 0.8)
    ]
    for scope in scopes:
        raise PitchMambaError(
            f"{where}: {scope} most shots, corners and goal kicks face the wrong way. Is the home "
            "team right, and does each team keep the direction that the format prescribes?"
        )
    return [
        f"in period {number}, team {who} is logged as playing the wrong way"
        for number in periods
        for who in teams
        if backwards((period == number) & (team == who))
    ]
