"""The tables that every provider converts to.

Ids are text. Places are metres on SPADL's pitch, with the acting team playing left to right.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import chain, islice, repeat, zip_longest
from typing import Any

import polars as pl

from pitchmamba.data.action_sets import SPADL, ActionSet

Columns = dict[str, Any]
MAX_PLAYERS = 56  # with the ball and the zones, the nodes of a frame fit in 64 bits
#: The id of a team that a feed has not named yet.
UNKNOWN_TEAM = "unknown"
#: Ids of this form are numbers in results.
WHOLE_NUMBER = r"^(0|-?[1-9][0-9]{0,17})$"
#: The provider of a table that names none.
NO_PROVIDER = "spadl"

#: Known when the action begins. An unknown actor has a null ``player_id``.
OPENING: Columns = {
    "period_id": pl.Int8,
    "time_seconds": pl.Float64,
    "team_id": pl.String,
    "player_id": pl.String,
    "start_x": pl.Float64,
    "start_y": pl.Float64,
}
#: Known when the action ends. ``known_*`` is null where a converter reads it from later rows.
#: ``recipient_id`` is the receiver of a completed pass, where the provider itself names him.
OUTCOME: Columns = {
    "type_id": pl.Int8,
    "bodypart_id": pl.Int8,
    "known_result_id": pl.Int8,
    "known_end_x": pl.Float64,
    "known_end_y": pl.Float64,
    "recipient_id": pl.String,
}
#: Known once the next action begins. The end is null where the provider gives no point.
#: A ``derived`` row, or the row before it, is such an action only because of the next raw events.
#: ``intended_id`` is whom the provider says that a failed pass was meant for.
#: ``touch_seconds`` is on the tracking's clock, from the period's first frame.
LABELS: Columns = {
    "result_id": pl.Int8,
    "end_x": pl.Float64,
    "end_y": pl.Float64,
    "receiver_id": pl.String,
    "derived": pl.Boolean,
    "intended_id": pl.String,
    "provider_xg": pl.Float32,
    "touch_seconds": pl.Float64,
}
#: One row per action, in match order. ``action_id`` is the row number, and ``given_id`` is the id
#: that users see: a table's own ``action_id``, or else the same. ``logged_*`` is where the feed had
#: a start that was moved.
ACTIONS: Columns = {
    "action_id": pl.Int32,
    "given_id": pl.Int64,
    "original_event_id": pl.String,
    **OPENING,
    **OUTCOME,
    **LABELS,
    "logged_x": pl.Float64,
    "logged_y": pl.Float64,
}
#: Everyone named in the match. ``role_id`` indexes ``spadl.ROLES``. Without a line-up nobody is
#: a starter, and a player is on the pitch from his first action.
PLAYERS: Columns = {
    "team_id": pl.String,
    "player_id": pl.String,
    "name": pl.String,
    "role_id": pl.Int8,
    "starter": pl.Boolean,
    "shirt": pl.Int16,
}
#: Who leaves and who enters, in force from ``action_id`` on. Either may be null.
CHANGES: Columns = {
    "action_id": pl.Int32,
    "team_id": pl.String,
    "player_out": pl.String,
    "player_in": pl.String,
}
#: The same as a feed gives them: at a time, or in a minute of the match clock as on a team sheet.
TIMED_CHANGES: Columns = {
    "team_id": pl.String,
    "player_out": pl.String,
    "player_in": pl.String,
    "period_id": pl.Int64,
    "time_seconds": pl.Float64,
    "minute": pl.Int64,
}
KINDS = ("actor", "teammate", "opponent", "ball")
#: Who stood where when an action began. A frame is anonymous when all its ids are null.
#: Velocity (m/s) and the distance run so far are null where they are not observed.
POSITIONS: Columns = {
    "action_id": pl.Int32,
    "kind": pl.Enum(KINDS),
    "player_id": pl.String,
    "keeper": pl.Boolean,
    "x": pl.Float32,
    "y": pl.Float32,
    "vx": pl.Float32,
    "vy": pl.Float32,
    "run_m": pl.Float32,
}
#: The corners of the part of the pitch that a frame shows, in order. None: all of it.
VIEWS: Columns = {"action_id": pl.Int32, "x": pl.Float32, "y": pl.Float32}

TABLES = {
    "actions": ACTIONS,
    "players": PLAYERS,
    "changes": CHANGES,
    "positions": POSITIONS,
    "views": VIEWS,
    "shot_frames": POSITIONS,
}


@dataclass(frozen=True)
class MatchInfo:
    """What is known of a match without reading its tables."""

    provider: str
    game_id: str
    home_team_id: str
    away_team_id: str
    #: The file that errors name.
    origin: str
    team_names: dict[str, str] = field(default_factory=dict)
    #: ISO 8601 without a zone, such as ``2017-08-11T18:45:00``.
    kickoff: str | None = None
    competition: str | None = None
    simulated: bool = False
    #: For a table that names no provider: which tables share its ids for players and teams.
    table: str = ""
    #: How many rows were dropped or repaired, by cause.
    repairs: dict[str, int] = field(default_factory=dict)
    #: How many events became no action, by the provider's word for them.
    unused: dict[str, int] = field(default_factory=dict)
    #: What makes no football sense, and could not be repaired.
    doubts: list[str] = field(default_factory=list)
    #: The goals of the home and the away team: among the actions, and as the file states them.
    score: tuple[int, int] = (0, 0)
    stated_score: tuple[int, int] | None = None
    has_line_ups: bool = False
    actions: int = 0
    #: The id columns that hold more than plain whole numbers, and so are text in predictions too.
    text_ids: list[str] = field(default_factory=list)
    #: How many actions have observed positions.
    frames: int = 0
    #: A digest of the first actions, which recognises the match under any ids.
    fingerprint: str = ""

    @property
    def key(self) -> str:
        return f"{self.provider}:{self.game_id}"

    @property
    def id_space(self) -> str:
        """Within one, the same id is the same player or team."""
        return self.table or self.provider

    @property
    def title(self) -> str:
        home, away = (self.team_names.get(t, t) for t in (self.home_team_id, self.away_team_id))
        return f"{home} v {away}"

    def counting(self, repairs: Mapping[str, int], doubts: Iterable[str] = ()) -> "MatchInfo":
        total = Counter(self.repairs) + Counter({cause: int(n) for cause, n in repairs.items()})
        return replace(self, repairs=dict(total), doubts=[*self.doubts, *doubts])


@dataclass(frozen=True)
class Match:
    """One validated match. Make it with ``build_match``."""

    info: MatchInfo
    actions: pl.DataFrame
    players: pl.DataFrame
    changes: pl.DataFrame
    positions: pl.DataFrame
    views: pl.DataFrame
    #: Frames that only shots have, so that nothing which predicts the type may read them.
    shot_frames: pl.DataFrame
    #: What ``type_id`` indexes.
    action_set: ActionSet = SPADL


def conform(table: pl.DataFrame | None, columns: Columns) -> pl.DataFrame:
    """Exactly these columns and types, with nulls for those that the table lacks."""
    if table is None or table.is_empty():
        return pl.DataFrame(schema=columns)
    have = table.to_dict()
    return pl.DataFrame(
        [
            pl.Series(name, dtype=kind).extend_constant(None, table.height)
            if name not in have
            else have[name]
            if have[name].dtype == kind
            else have[name].cast(kind)
            for name, kind in columns.items()
        ]
    )


def from_rows(rows: Iterable[tuple[Any, ...]], columns: Columns) -> pl.DataFrame:
    """A table from rows that may leave out the last columns. A value that does not fit is null."""
    values: list[list[Any]] = [[] for _ in columns]
    rows = iter(rows)
    while some := list(islice(rows, 256)):  # few enough that they are freed before any collection
        parts = chain(zip_longest(*some), repeat((None,) * len(some)))
        for column, part in zip(values, parts, strict=False):
            column += part
    named = zip(columns.items(), values, strict=True)
    return pl.DataFrame([pl.Series(name, v, kind, strict=False) for (name, kind), v in named])
