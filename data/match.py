"""The tables that every provider converts to.

Ids are text. Places are metres on SPADL's pitch, with the acting team playing left to right.
"""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

Columns = dict[str, Any]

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
LABELS: Columns = {
    "result_id": pl.Int8,
    "end_x": pl.Float64,
    "end_y": pl.Float64,
    "receiver_id": pl.String,
    "derived": pl.Boolean,
}
#: One row per action, in match order. ``action_id`` is the row number.
ACTIONS: Columns = {
    "action_id": pl.Int32,
    "original_event_id": pl.String,
    **OPENING,
    **OUTCOME,
    **LABELS,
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
#: Substitutions, and dismissals (null ``player_in``), in force from ``action_id`` on.
CHANGES: Columns = {
    "action_id": pl.Int32,
    "player_out": pl.String,
    "player_in": pl.String,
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
    #: How many rows were dropped or repaired, by cause.
    repairs: dict[str, int] = field(default_factory=dict)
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
    def title(self) -> str:
        home, away = (self.team_names.get(t, t) for t in (self.home_team_id, self.away_team_id))
        return f"{home} v {away}"


@dataclass(frozen=True)
class Match:
    """One validated match. Make it with ``build_match``."""

    info: MatchInfo
    actions: pl.DataFrame
    players: pl.DataFrame
    changes: pl.DataFrame
    positions: pl.DataFrame
    views: pl.DataFrame
