"""The one gate from a provider's rows to a validated ``Match``."""

import hashlib
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.action_sets import SPADL, UNKNOWN, ActionSet
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.match import (
    ACTIONS,
    MAX_PLAYERS,
    PLAYERS,
    POSITIONS,
    TIMED_CHANGES,
    UNKNOWN_TEAM,
    VIEWS,
    WHOLE_NUMBER,
    Match,
    MatchInfo,
    conform,
    from_rows,
)
from pitchmamba.data.sense import clocks, direction, line_ups, places, score

MAX_ACTIONS = 20_000
FINGERPRINT_ACTIONS = 12

_RANGES = {
    "period_id": (1, 4),
    "time_seconds": (-1e9, 1e9),
    "start_x": (0, spadl.LENGTH_M),
    "start_y": (0, spadl.WIDTH_M),
    "end_x": (0, spadl.LENGTH_M),
    "end_y": (0, spadl.WIDTH_M),
    "result_id": (0, len(spadl.RESULTS) - 1),
    "bodypart_id": (0, len(spadl.BODYPARTS) - 1),
}
_NO_POSITIONS, _NO_VIEWS = conform(None, POSITIONS), conform(None, VIEWS)


def build_match(
    info: MatchInfo,
    actions: pl.DataFrame,
    players: pl.DataFrame | None = None,
    changes: pl.DataFrame | None = None,
    action_set: ActionSet = SPADL,
) -> Match | None:
    """Check a match for football sense, and split its actions into opening, outcome and labels.

    ``actions`` holds SPADL's columns without inserted dribbles, each team playing left to right,
    with any of ``ACTIONS``' other columns that the provider can tell. ``result_late`` and
    ``end_late`` mark values that its reader takes from later events. ``changes`` holds
    ``TIMED_CHANGES``. The result is None if no action remains. The types of any other
    ``action_set`` say nothing of places.
    """
    where, repairs = f"{info.origin}, match {info.game_id}", Counter[str]()
    actions, as_spadl = _usable(actions, action_set, where, repairs), action_set == SPADL
    if actions.is_empty():
        return None
    teams = {info.home_team_id, info.away_team_id}
    if strangers := set(actions["team_id"].unique()) - teams:
        raise PitchMambaError(
            f"{where}: team {min(strangers, key=str)} acts, but the match is between "
            f"{info.home_team_id} and {info.away_team_id}."
        )
    actions = clocks.on_period_clocks(actions, where, repairs)
    actions = actions.sort("period_id", "time_seconds", maintain_order=True)
    doubts = direction.direction_doubts(actions, where) if as_spadl else []
    actions = places.in_their_places(actions, repairs) if as_spadl else actions
    actions = _split_by_moment(actions, action_set)
    repairs["action by an unknown player"] += actions["player_id"].null_count()

    stated = conform(changes, TIMED_CHANGES).filter(pl.col("team_id").is_in(list(teams)))
    players, odd_sheets = line_ups.checked_starters(
        _everyone(players, actions, stated, teams, where)
    )
    placed = line_ups.placed_changes(stated, actions)
    changes = line_ups.lawful_changes(actions, players, placed, repairs)

    home, away = score.goals(actions, info.home_team_id).sum(0).tolist()
    doubts += odd_sheets + clocks.clock_doubts(actions)
    doubts += score.score_doubts(actions, (home, away), info.stated_score)
    ids = {
        "game_id": pl.Series([info.game_id]),
        "team_id": pl.Series(list(teams - {UNKNOWN_TEAM})),
        "player_id": players["player_id"],
        "original_event_id": actions["original_event_id"],
    }
    text = {c for c, v in ids.items() if not v.str.contains(WHOLE_NUMBER).all()}
    info = replace(
        info.counting(repairs, doubts),
        score=(home, away),
        has_line_ups=bool(players["starter"].any()),
        text_ids=sorted(text | set(info.text_ids)),
        actions=actions.height,
        fingerprint=_fingerprint(actions),
    )
    return Match(
        info, actions, players, changes, _NO_POSITIONS, _NO_VIEWS, _NO_POSITIONS, action_set
    )


def with_positions(
    match: Match,
    positions: pl.DataFrame,
    views: pl.DataFrame | None = None,
    repairs: dict[str, int] | None = None,
) -> Match:
    """The match with observed positions, keyed by its ``action_id``."""
    positions = checked_positions(match, positions)
    info = replace(match.info.counting(repairs or {}), frames=positions["action_id"].n_unique())
    views = conform(views, VIEWS).sort("action_id", maintain_order=True)
    return replace(match, info=info, positions=positions, views=views)


def checked_positions(match: Match, positions: pl.DataFrame) -> pl.DataFrame:
    positions = conform(positions.fill_nan(None), POSITIONS).drop_nulls(["x", "y"])
    crowds = np.bincount(positions["action_id"].to_numpy(), minlength=1)
    if crowds.max() > MAX_PLAYERS:
        raise PitchMambaError(
            f"{match.info.origin}, action {crowds.argmax()}: {crowds.max()} players in one frame, "
            f"and the limit is {MAX_PLAYERS}."
        )
    positions = positions.with_columns(pl.col("keeper").fill_null(False))
    return positions.sort("action_id", maintain_order=True)


def _next_start(axis: str, size: float) -> pl.Expr:
    start = pl.col(f"start_{axis}").shift(-1)
    return (
        pl.when(pl.col("team_id").shift(-1) == pl.col("team_id"))
        .then(start)
        .otherwise(size - start)
    )


#: Ends each clearance where the next action starts, as socceraction does.
CLEARANCE_ENDS = [
    pl.when(pl.col("type_id") == spadl.CLEARANCE)
    .then(_next_start(axis, size))
    .otherwise(f"end_{axis}")
    .alias(f"end_{axis}")
    for axis, size in (("x", spadl.LENGTH_M), ("y", spadl.WIDTH_M))
]


def _usable(
    actions: pl.DataFrame, action_set: ActionSet, where: str, repairs: Counter[str]
) -> pl.DataFrame:
    if actions.height > MAX_ACTIONS:
        raise PitchMambaError(
            f"{where}: {actions.height:,} actions, and the limit for a match is {MAX_ACTIONS:,}. "
            "Do several matches share one id?"
        )
    if actions.is_empty():
        return actions
    ranges = _RANGES | {"type_id": (0, len(action_set.types) - 1)}
    values = {column: actions[column].cast(pl.Float64).to_numpy() for column in ranges}
    shoot_out = values["period_id"] == 5
    unplaced = np.isnan(values["start_x"] + values["start_y"]) & ~shoot_out
    repairs["shoot-out action dropped"] += int(shoot_out.sum())
    repairs["action without a start point dropped"] += int(unplaced.sum())
    kept = ~(shoot_out | unplaced)
    for column, (low, high) in ranges.items():
        value = values[column]
        fine = ((low <= value) & (value <= high)) | (np.isnan(value) & column.startswith("end_"))
        if (bad := kept & ~fine).any():
            row = int(bad.argmax())
            event = actions.row(row, named=True).get("original_event_id")
            raise PitchMambaError(
                f"{where}, {f'action {row}' if event is None else f'event {event}'}: {column} is "
                f"{actions[column][row]}, expected {low:g} to {high:g}."
            )
    columns = ACTIONS | {"result_late": pl.Boolean, "end_late": pl.Boolean}
    return conform(actions if kept.all() else actions.filter(kept), columns)


@cache
def _by_moment(action_set: ActionSet) -> list[pl.Expr]:
    result, recorded = pl.col("result_id"), pl.col("known_result_id")
    result_known = pl.col("result_late").ne_missing(True) & (recorded != UNKNOWN)
    has_end = pl.col("end_x").is_not_null() & pl.col("end_y").is_not_null()
    end_known = pl.col("end_late").ne_missing(True) & has_end
    passes = pl.col("type_id").is_in(action_set.ids(action_set.passes))
    completed = passes & (result == spadl.SUCCESS)
    next_by_teammate = (
        (pl.col("team_id").shift(-1) == pl.col("team_id"))
        & (pl.col("period_id").shift(-1) == pl.col("period_id"))
        & pl.col("player_id").shift(-1).ne_missing(pl.col("player_id"))
    )
    teammate = pl.when(next_by_teammate).then(pl.col("player_id").shift(-1))
    split = {
        "action_id": pl.int_range(pl.len(), dtype=pl.Int32),
        "given_id": pl.coalesce("given_id", pl.int_range(pl.len())),
        "derived": pl.col("derived").fill_null(False),
        "known_result_id": pl.when(result_known).then(recorded),
        "known_end_x": pl.when(end_known).then("known_end_x"),
        "known_end_y": pl.when(end_known).then("known_end_y"),
        "end_x": pl.when(has_end).then("end_x"),
        "end_y": pl.when(has_end).then("end_y"),
        "recipient_id": pl.when("names_receiver").then("recipient_id"),
        "intended_id": pl.when(passes & ~completed).then("recipient_id"),
        "receiver_id": pl.when(completed).then(pl.coalesce("recipient_id", teammate)),
    }
    return [split.get(name, pl.col(name)).alias(name) for name in ACTIONS]


def _split_by_moment(actions: pl.DataFrame, action_set: ActionSet) -> pl.DataFrame:
    """Hide from the outcome whatever a converter may have read from later rows."""
    result, *end = (
        actions[f"known_{column}"].fill_null(actions[column]).to_numpy()
        for column in ("result_id", "end_x", "end_y")
    )
    known = action_set.as_it_ends(actions["type_id"].to_numpy(), result, np.stack(end, 1))
    return actions.with_columns(
        pl.Series("known_result_id", known.result, pl.Int8),
        pl.Series("known_end_x", known.end[:, 0], nan_to_null=True),
        pl.Series("known_end_y", known.end[:, 1], nan_to_null=True),
        names_receiver=known.names_receiver,
    ).select(_by_moment(action_set))


def _everyone(
    sheet: pl.DataFrame | None,
    actions: pl.DataFrame,
    changes: pl.DataFrame,
    teams: set[str],
    where: str,
) -> pl.DataFrame:
    """The team sheets, and anyone who acts, receives or is changed without being on them."""
    people: dict[tuple[str, str], list[object]] = {}
    for team, player, *facts in conform(sheet, PLAYERS).rows():
        known = people.setdefault((team, player), facts)
        known[:] = [old or new for old, new in zip(known, facts, strict=True)]
    for table, column in (
        (actions, "player_id"),
        (actions, "recipient_id"),
        (changes, "player_out"),
        (changes, "player_in"),
    ):
        named = zip(table["team_id"].to_list(), table[column].to_list(), strict=True)
        people |= {key: [None] * 4 for key in dict.fromkeys(named) if key not in people}
    rows = [
        (team, player, name, role or 0, bool(starter), shirt)
        for (team, player), (name, role, starter, shirt) in people.items()
        if player is not None and team in teams
    ]
    if len(rows) > MAX_PLAYERS:
        raise PitchMambaError(
            f"{where}: {len(rows)} players, and the limit for a match is {MAX_PLAYERS}. "
            "Do several matches share one id?"
        )
    return from_rows(rows, PLAYERS)


def _fingerprint(actions: pl.DataFrame) -> str:
    # The small shift keeps values that lie on a rounding boundary on one side of it.
    first = actions[:FINGERPRINT_ACTIONS, ["time_seconds", "start_x", "start_y"]].rows()
    floors = [tuple(int(value + 0.0037) for value in row) for row in first]
    return hashlib.sha256(repr(floors).encode()).hexdigest()[:20]
