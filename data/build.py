"""The one gate from a provider's rows to a validated ``Match``."""

import hashlib
from collections import Counter
from dataclasses import replace

import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.match import (
    ACTIONS,
    CHANGES,
    PLAYERS,
    POSITIONS,
    VIEWS,
    Columns,
    Match,
    MatchInfo,
)

MAX_ACTIONS = 20_000
MAX_PLAYERS = 56  # with the ball and the zones, the nodes of a frame fit in 64 bits
MAX_PERIOD_S = 2 * 3600.0
FINGERPRINT_ACTIONS = 12

_RANGES = {
    "period_id": (1, 4),
    "time_seconds": (0, MAX_PERIOD_S),
    "start_x": (0, spadl.LENGTH_M),
    "start_y": (0, spadl.WIDTH_M),
    "end_x": (0, spadl.LENGTH_M),
    "end_y": (0, spadl.WIDTH_M),
    "type_id": (0, len(spadl.TYPES) - 1),
    "result_id": (0, len(spadl.RESULTS) - 1),
    "bodypart_id": (0, len(spadl.BODYPARTS) - 1),
}
_TIMED_CHANGES: Columns = {
    "period_id": pl.Int8,
    "time_seconds": pl.Float64,
    "minute": pl.Int32,
    "player_out": pl.String,
    "player_in": pl.String,
}


def build_match(
    info: MatchInfo,
    actions: pl.DataFrame,
    players: pl.DataFrame | None = None,
    changes: pl.DataFrame | None = None,
) -> Match | None:
    """Validate a match, and split its actions into opening, outcome and labels.

    ``actions`` holds SPADL's columns without inserted dribbles, each team playing left to right,
    with ``recipient_id``, ``derived`` and ``known_*`` where the provider can tell.
    ``result_late`` and ``end_late`` mark values that its reader takes from later events.
    ``changes`` holds ``player_out`` and ``player_in``, and either ``period_id`` and
    ``time_seconds`` or a ``minute``. The result is None if no action remains.
    """
    where = f"{info.origin}, match {info.game_id}"
    if actions.height > MAX_ACTIONS:
        raise PitchMambaError(
            f"{where}: {actions.height:,} actions, and the limit for a match is {MAX_ACTIONS:,}. "
            "Do several matches share one id?"
        )
    repairs = Counter(info.repairs)
    actions = actions.fill_nan(None)
    for cause, bad in {
        "shoot-out action dropped": pl.col("period_id") == 5,
        "action without a start point dropped": pl.any_horizontal(
            pl.col("start_x", "start_y").is_null()
        ),
    }.items():
        kept = actions.filter(~bad.fill_null(False))
        repairs[cause] += actions.height - kept.height
        actions = kept
    if actions.is_empty():
        return None
    _check_values(actions, where)
    actions = _split_by_moment(actions.sort("period_id", "time_seconds", maintain_order=True))
    teams = {info.home_team_id, info.away_team_id}
    if strangers := set(actions["team_id"]) - teams:
        raise PitchMambaError(
            f"{where}: team {min(strangers, key=str)} acts, but the match is between "
            f"{info.home_team_id} and {info.away_team_id}."
        )
    repairs["action by an unknown player"] += actions["player_id"].null_count()

    players = _with_actors(conform(players, PLAYERS), actions, where)
    ids = {
        "game_id": pl.Series([info.game_id]),
        "team_id": pl.Series(list(teams)),
        "player_id": pl.concat([players["player_id"], actions["receiver_id"]]),
        "original_event_id": actions["original_event_id"],
    }
    text = {c for c, v in ids.items() if not v.str.contains(r"^(0|-?[1-9][0-9]{0,17})$").all()}
    info = replace(
        info,
        text_ids=sorted(text | set(info.text_ids)),
        repairs=dict(+repairs),
        actions=actions.height,
        fingerprint=_fingerprint(actions),
    )
    changes = _place_changes(conform(changes, _TIMED_CHANGES), actions, players)
    return Match(info, actions, players, changes, conform(None, POSITIONS), conform(None, VIEWS))


def with_positions(
    match: Match,
    positions: pl.DataFrame,
    views: pl.DataFrame | None = None,
    repairs: dict[str, int] | None = None,
) -> Match:
    """The match with observed positions, keyed by its ``action_id``."""
    positions = conform(positions.fill_nan(None), POSITIONS).drop_nulls(["x", "y"])
    positions = positions.with_columns(pl.col("keeper").fill_null(False))
    crowds = positions["action_id"].value_counts().filter(pl.col("count") > MAX_PLAYERS)
    if crowds.height:
        raise PitchMambaError(
            f"{match.info.origin}, action {crowds[0, 0]}: {crowds[0, 1]} players in one frame, "
            f"and the limit is {MAX_PLAYERS}."
        )
    info = replace(
        match.info,
        frames=positions["action_id"].n_unique(),
        repairs=dict(Counter(match.info.repairs) + Counter(repairs)),
    )
    return replace(
        match,
        info=info,
        positions=positions.sort("action_id", maintain_order=True),
        views=conform(views, VIEWS).sort("action_id", maintain_order=True),
    )


def turned(rows: pl.Expr, *names: str) -> list[pl.Expr]:
    """These x and y columns, seen from the other end of the pitch in the given rows."""
    sizes = {name: spadl.LENGTH_M if name.endswith("x") else spadl.WIDTH_M for name in names}
    return [pl.when(rows).then(size - pl.col(c)).otherwise(c).alias(c) for c, size in sizes.items()]


def ending_clearances(actions: pl.DataFrame) -> pl.DataFrame:
    """End each clearance where the next action starts, as socceraction does."""
    clearance = pl.col("type_id") == spadl.CLEARANCE
    ends = {
        f"end_{axis}": pl.when(clearance)
        .then(pl.col(f"start_{axis}").shift(-1))
        .otherwise(f"end_{axis}")
        for axis in "xy"
    }
    other_team = pl.col("team_id").shift(-1) != pl.col("team_id")
    return actions.with_columns(**ends).with_columns(turned(clearance & other_team, *ends))


def conform(table: pl.DataFrame | None, columns: Columns) -> pl.DataFrame:
    """Exactly these columns and types, with nulls for those that the table lacks."""
    if table is None or table.is_empty():
        return pl.DataFrame(schema=columns)
    missing = (pl.lit(None).alias(name) for name in columns if name not in table.columns)
    return table.with_columns(missing).select(pl.col(c).cast(kind) for c, kind in columns.items())


def _check_values(actions: pl.DataFrame, where: str) -> None:
    for column, (low, high) in _RANGES.items():
        fine = actions[column].is_between(low, high).fill_null(column.startswith("end_"))
        if not fine.all():
            row = fine.arg_min() or 0
            event = actions.row(row, named=True).get("original_event_id")
            raise PitchMambaError(
                f"{where}, {f'action {row}' if event is None else f'event {event}'}: {column} is "
                f"{actions[column][row]}, expected {low:g} to {high:g}."
            )


def _split_by_moment(actions: pl.DataFrame) -> pl.DataFrame:
    """Hide from the outcome whatever a converter may have read from later rows."""
    actions = conform(actions, ACTIONS | {"result_late": pl.Boolean, "end_late": pl.Boolean})
    kind, result = pl.col("type_id"), pl.col("result_id")
    # Null would name an offside as surely as the result itself, so it reads as a failure.
    recorded = pl.coalesce("known_result_id", result.replace(spadl.OFFSIDE, spadl.FAIL))
    result_known = pl.col("result_late").ne_missing(True) & (kind != spadl.GOAL_KICK)
    has_end = pl.col("end_x").is_not_null() & pl.col("end_y").is_not_null()
    end_known = pl.col("end_late").ne_missing(True) & (kind != spadl.CLEARANCE)
    completed = kind.is_in(spadl.PASSES) & (result == spadl.SUCCESS)
    next_by_teammate = (
        (pl.col("team_id").shift(-1) == pl.col("team_id"))
        & (pl.col("period_id").shift(-1) == pl.col("period_id"))
        & pl.col("player_id").shift(-1).ne_missing(pl.col("player_id"))
    )
    actions = actions.with_columns(
        action_id=pl.int_range(pl.len(), dtype=pl.Int32),
        derived=pl.col("derived").fill_null(False),
        known_result_id=pl.when(result_known).then(recorded),
        known_end_x=pl.when(end_known & has_end).then(pl.coalesce("known_end_x", "end_x")),
        known_end_y=pl.when(end_known & has_end).then(pl.coalesce("known_end_y", "end_y")),
        end_x=pl.when(has_end).then("end_x"),
        end_y=pl.when(has_end).then("end_y"),
        recipient_id=pl.when(completed).then("recipient_id"),
        receiver_id=pl.when(completed).then(
            pl.coalesce(
                "recipient_id", pl.when(next_by_teammate).then(pl.col("player_id").shift(-1))
            )
        ),
    )
    return actions.select(ACTIONS.keys())


def _with_actors(players: pl.DataFrame, actions: pl.DataFrame, where: str) -> pl.DataFrame:
    """The team sheets, and anyone who acts or receives without being on them."""
    named = (actions.select("team_id", player_id=c) for c in ("player_id", "recipient_id"))
    actors = pl.concat(named).unique(maintain_order=True)
    players = (
        pl.concat([players, conform(actors, PLAYERS)])
        .drop_nulls("player_id")
        .unique(["team_id", "player_id"], keep="first", maintain_order=True)
        .with_columns(pl.col("role_id").fill_null(0), pl.col("starter").fill_null(False))
    )
    if players.height > MAX_PLAYERS:
        raise PitchMambaError(
            f"{where}: {players.height} players, and the limit for a match is {MAX_PLAYERS}. "
            "Do several matches share one id?"
        )
    return players


def _place_changes(
    changes: pl.DataFrame, actions: pl.DataFrame, players: pl.DataFrame
) -> pl.DataFrame:
    """Tie each change to the first action that it applies to."""
    period, seconds = actions["period_id"].to_numpy(), actions["time_seconds"].to_numpy()
    clock = seconds + pl.Series(spadl.PERIOD_START_S).to_numpy()[period - 1]
    named = {None, *players["player_id"]}
    placed = []
    for change in changes.iter_rows(named=True):
        if not {change["player_out"], change["player_in"]} <= named:
            continue
        if (minute := change["minute"]) is None:
            later = seconds > change["time_seconds"]
            due = (period > change["period_id"]) | ((period == change["period_id"]) & later)
        elif minute in (45, 46):  # how team sheets write half-time
            due = period > 1
        else:
            due = (clock >= 60 * minute) & ((period > 1) | (minute < 45))
        # A minute is vague, so the new player may act before it. A timed change is an event of
        # the feed, and until it comes nobody knows who left.
        if minute is not None and change["player_in"] is not None:
            due |= actions["player_id"].eq_missing(change["player_in"]).to_numpy()
        if due.any():
            placed.append((int(due.argmax()), change["player_out"], change["player_in"]))
    return pl.DataFrame(placed, schema=CHANGES, orient="row").sort("action_id", maintain_order=True)


def _fingerprint(actions: pl.DataFrame) -> str:
    # The small shift keeps values that lie on a rounding boundary on one side of it.
    first = actions.head(FINGERPRINT_ACTIONS).select(
        (pl.col("time_seconds", "start_x", "start_y") + 0.0037).floor().cast(pl.Int64)
    )
    return hashlib.sha256(repr(first.rows()).encode()).hexdigest()[:20]
