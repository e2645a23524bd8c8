"""What may be read of a StatsBomb event, as a table. Whatever else an event holds may be hindsight."""

from collections.abc import Sequence
from typing import Annotated, Any

import polars as pl
from msgspec import Meta, Struct, field

from pitchmamba.data import spadl
from pitchmamba.data.match import Columns, from_rows
from pitchmamba.data.providers.facts import Id, ident

Location = Annotated[list[float], Meta(min_length=2)]


class Named(Struct, gc=False):
    id: Id | None = None
    name: str | None = None


class Standing(Struct, gc=False):
    """A player in a line-up, or in a shot's freeze frame."""

    player: Named | None = None
    position: Named | None = None
    jersey_number: int | None = None
    location: Location | None = None
    teammate: bool = False


class Details(Struct, gc=False):
    """Of a pass, a shot, a duel and so on."""

    type: Named | None = None
    outcome: Named | None = None
    body_part: Named | None = None
    height: Named | None = None
    card: Named | None = None
    cross: bool | None = None
    end_location: Location | None = None
    recipient: Named | None = None
    replacement: Named | None = None
    lineup: list[Standing] | None = None
    freeze_frame: list[Standing] | None = None
    statsbomb_xg: float | None = None


class Event(Struct, gc=False):
    id: str
    index: int
    period: int
    #: pandas takes it for a date, and writes milliseconds.
    timestamp: str | int
    type: Named
    team: Named
    player: Named | None = None
    position: Named | None = None
    location: Location | None = None
    pass_: Details | None = field(default=None, name="pass")
    shot: Details | None = None
    carry: Details | None = None
    dribble: Details | None = None
    duel: Details | None = None
    interception: Details | None = None
    goalkeeper: Details | None = None
    clearance: Details | None = None
    foul_committed: Details | None = None
    bad_behaviour: Details | None = None
    substitution: Details | None = None
    tactics: Details | None = None

    @property
    def seconds(self) -> float:
        if isinstance(self.timestamp, int):
            return self.timestamp % 86_400_000 / 1000
        hours, minutes, seconds = self.timestamp.split(":")
        return round(3600 * int(hours[-2:]) + 60 * int(minutes) + float(seconds), 6)


#: The field that holds the details of each type of event.
DETAILS = {
    "Pass": "pass_",
    "Shot": "shot",
    "Carry": "carry",
    "Dribble": "dribble",
    "Duel": "duel",
    "Interception": "interception",
    "Goal Keeper": "goalkeeper",
    "Clearance": "clearance",
    "Foul Committed": "foul_committed",
    "Bad Behaviour": "bad_behaviour",
    "Substitution": "substitution",
    "Starting XI": "tactics",
}
#: Places are yards on a pitch of 120 by 80, with y from the top. ``other`` receives or comes on.
EVENTS: Columns = {
    "id": pl.String,
    "index": pl.Int64,
    "period": pl.Int64,
    "seconds": pl.Float64,
    **dict.fromkeys(("team", "player", "kind"), pl.String),
    **dict.fromkeys(("x", "y", "end_x", "end_y"), pl.Float64),
    "in_goal_mouth": pl.Boolean,
    **dict.fromkeys(("subtype", "outcome", "body_part", "height", "card", "other"), pl.String),
    "cross": pl.Boolean,
    "xg": pl.Float64,
}
_NO_DETAILS, _NOBODY, _NOWHERE = Details(), Named(), (None, None)


def event_table(events: Sequence[Event]) -> pl.DataFrame:
    return from_rows(map(_row, events), EVENTS).sort("period", "seconds", "index")


def _row(event: Event) -> tuple[Any, ...]:
    kind = event.type.name
    details = getattr(event, DETAILS.get(kind or "", "carry")) or _NO_DETAILS
    start = event.location or _NOWHERE
    end = (kind != "Goal Keeper" and details.end_location) or start
    other = details.recipient or details.replacement
    return (
        event.id,
        event.index,
        event.period,
        event.seconds,
        ident(event.team.id),
        event.player and ident(event.player.id),
        kind,
        start[0],
        start[1],
        end[0],
        end[1],
        len(end) > 2,
        (details.type or _NOBODY).name,
        (details.outcome or _NOBODY).name,
        (details.body_part or _NOBODY).name,
        (details.height or _NOBODY).name,
        (details.card or _NOBODY).name,
        other and ident(other.id),
        bool(details.cross),
        details.statsbomb_xg,
    )


def squads(events: Sequence[Event]) -> list[tuple[Any, ...]]:
    """Rows of ``PLAYERS``, from the events, since the line-up file's positions are hindsight."""
    rows = []
    for event in events:
        team = ident(event.team.id)
        if event.type.name == "Starting XI" and event.tactics:
            for each in event.tactics.lineup or ():
                who, role = each.player or _NOBODY, spadl.role_id((each.position or _NOBODY).name)
                rows.append((team, ident(who.id), who.name, role, True, each.jersey_number))
        elif event.substitution and (enters := event.substitution.replacement):
            role = spadl.role_id((event.position or _NOBODY).name)
            rows.append((team, ident(enters.id), enters.name, role, False, None))
    actors = {(e.team.id, e.player.id): e.player.name for e in events if e.player}
    return rows + [(ident(team), ident(player), name) for (team, player), name in actors.items()]
