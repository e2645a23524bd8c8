"""Features that users add, of an action or of a player.

They see the whole match, so only ``audit`` shows that they are clean.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from pitchmamba.data import Match, PitchMambaError, spadl
from pitchmamba.pipeline.features.records import NODE_WORDS, OPPONENT, Array
from pitchmamba.pipeline.features.registry import Registry

#: Each returns a polars expression over its table, or anything array-like.
Function = Callable[..., Any]
FEATURES = Registry[Function]("feature", "graph.features", "features")


def feature(function: Function) -> Function:
    """Declare a feature of an action, under its function's name.

    It takes the match, and gives one number for each row of ``match.actions``. Scale it to about
    one; null reads as 0.
    """
    FEATURES.items[function.__name__] = function
    return function


def player_feature(function: Function) -> Function:
    """Declare a feature of a player. It takes the match and a table of ``players`` as actions begin,
    and gives one number for each row of that table."""
    vars(function)["of_players"] = True
    return feature(function)


def symmetric(function: Function) -> Function:
    """Declare that a feature or target is the same on a pitch mirrored across its long axis.

    Training mirrors periods only if every one is.
    """
    vars(function)["symmetric"] = True
    return function


def is_of_players(name: str) -> bool:
    return getattr(FEATURES[name], "of_players", False)


def event_features(match: Match, names: Sequence[str]) -> Array:
    """(actions, features)"""
    results = {name: FEATURES[name](match) for name in names}
    return np.nan_to_num(evaluated(results, match.actions, "actions", match), posinf=0, neginf=0)


def player_features(match: Match, rows: Array, spots: Array, names: Sequence[str]) -> Array:
    """(actions, nodes, features), for these rows of the match. Nodes that are no player get 0."""
    action, node = np.nonzero(spots["kind"] <= OPPONENT)
    seen, info = spots[action, node], match.info
    sheet = pl.concat([match.players, match.players.clear(1)])[seen["player"]]
    acts = match.actions["action_id", "period_id", "time_seconds", "team_id"][rows[action]]
    away = (acts["team_id"] != info.home_team_id).to_numpy() ^ (seen["kind"] == OPPONENT)
    players = acts.with_columns(
        team_id=pl.Series([info.home_team_id, info.away_team_id]).gather(away.astype(int)),
        player_id=sheet["player_id"],
        role=pl.Series(spadl.ROLES).gather(sheet["role_id"].fill_null(0)),
        kind=pl.Series(NODE_WORDS).gather(seen["kind"].copy()),
        observed=seen["observed"] > 0,
        **{axis: seen[axis].copy() for axis in "xy"},
        **{f"ball_{axis}": spots[axis][action, 0] for axis in "xy"},
    )
    results = {name: FEATURES[name](match, players) for name in names}
    values = np.zeros((*spots.shape, len(names)), np.float32)
    values[action, node] = evaluated(results, players, "rows of players", match)
    return np.nan_to_num(values, posinf=0, neginf=0)


def evaluated(results: Mapping[str, Any], table: pl.DataFrame, rows: str, match: Match) -> Array:
    """What users' functions returned, as one column each. Null is NaN."""
    values = np.zeros((table.height, len(results)), np.float32)
    for column, (name, value) in enumerate(results.items()):
        if isinstance(value, pl.Expr):
            value = table.with_columns(value.cast(pl.Float32).alias(name))[name]
        if np.shape(value) != (len(values),):
            raise PitchMambaError(
                f"{name}: shape {np.shape(value)}, expected one number for each of the "
                f"{len(values)} {rows} in match {match.info.game_id}."
            )
        values[:, column] = value.cast(pl.Float32) if isinstance(value, pl.Series) else value
    return values
