"""Line-ups beside a SPADL table: socceraction's ``player_games``, or a table of the user's own."""

from itertools import zip_longest
from typing import Any

import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.table_files import flags, has_decimal_commas, ids, numbers, refuse

_MINUTES = ("minutes_played", "minute_in", "minute_out")
_ROLE_CODES = {"gk": 1, "df": 2, "def": 2, "md": 3, "mf": 3, "mid": 3, "fw": 4, "fwd": 4}
Row = dict[str, Any]


def line_up_rows(table: pl.DataFrame, origin: object) -> list[Row]:
    """Each row with ids as text, ``starter``, and any minutes as numbers."""
    starter = "is_starter" if "is_starter" in table.columns else "starter"
    minutes = [column for column in _MINUTES if column in table.columns]
    comma = has_decimal_commas(table, minutes)
    table = table.with_columns(
        *(ids(table, c, origin) for c in ("game_id", "team_id", "player_id") if c in table.columns),
        *(numbers(table, column, comma, origin) for column in minutes),
        flags(table, starter, origin).alias("starter"),
    )
    for column in minutes:
        refuse(table, ~table[column].is_between(-30, 200), column, "minutes of a match.", origin)
    return table.to_dicts()


def name_of(row: Row) -> str | None:
    return row.get("nickname") or row.get("player_name")


def role_of(row: Row) -> int:
    position = next(filter(None, map(row.get, ("role", "position", "starting_position_name"))), "")
    return _ROLE_CODES.get(str(position).lower()) or spadl.role_id(position)


def shirt_of(row: Row) -> int | None:
    number = str(row.get("jersey_number")).removesuffix(".0")
    return int(number) or None if number.isdecimal() and len(number) < 4 else None


def sheet_changes(rows: list[Row], period_minutes: list[int]) -> list[tuple[Any, ...]]:
    """Rows of ``TIMED_CHANGES``. ``period_minutes`` is how long each period has lasted."""
    total = max((row.get("minutes_played") or 0 for row in rows), default=0)

    def on_the_clock(minute: float) -> int:
        """socceraction's minutes count the stoppage time of earlier periods too."""
        for end, length, played in zip((45, 90, 105), (45, 45, 15), period_minutes, strict=False):
            if minute > end and total not in (90, 120):
                minute = max(end, minute - max(0, played - length))
        return int(minute)

    changes: list[tuple[Any, ...]] = []
    for team in dict.fromkeys(row["team_id"] for row in rows):
        leave, enter = [], []
        for row in (row for row in rows if row["team_id"] == team):
            played, who = row.get("minutes_played"), row["player_id"]
            if row.get("minute_out") is not None and row["minute_out"] < max(total, 90):
                leave.append((int(row["minute_out"]), who))
            elif row["starter"] and played is not None and played < total:
                leave.append((on_the_clock(played), who))
            if not row["starter"] and row.get("minute_in") is not None:
                enter.append((int(row["minute_in"]), who))
            elif not row["starter"] and played:
                enter.append((on_the_clock(total - played), who))
        for minute, player in list(leave):
            if pair := next((each for each in enter if abs(each[0] - minute) <= 1), None):
                changes.append((team, player, pair[1], None, None, minute))
                leave.remove((minute, player))
                enter.remove(pair)
        # A substitute who did not last to the end has minutes that do not say when he came on.
        for left, came in zip_longest(sorted(leave), sorted(enter), fillvalue=(None, None)):
            changes.append(
                (team, left[1], came[1], None, None, came[0] if left[0] is None else left[0])
            )
    return changes
