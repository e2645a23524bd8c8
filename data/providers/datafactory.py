"""Datafactory's match file, which groups its events by kind."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from msgspec import Struct

from pitchmamba.data import spadl
from pitchmamba.data.feed import Feed, Reading, Source
from pitchmamba.data.files import File, read_json
from pitchmamba.data.finding.kinds import Kind
from pitchmamba.data.finding.shelf import Shelf
from pitchmamba.data.match import MatchInfo
from pitchmamba.data.providers.facts import Id, ident, stated_score
from pitchmamba.data.providers.log import OFF, OFFSIDE, ON, RED, YELLOW, Event, Log, Point, metres
from pitchmamba.data.table_files import kickoff

_CODES = {
    (3,): (YELLOW, "fail"),
    (4, 5): (RED, "fail"),
    (9, 11): ("shot", "success"),
    (10,): ("bad_touch", "owngoal"),
    (12,): ("shot_freekick", "success"),
    (13,): ("shot_penalty", "success"),
    (28,): ("corner_crossed", "success"),
    (29, 30): ("clearance", "success"),
    (31, 32, 36, 37): ("foul", "fail"),
    (33, 34, 35): ("shot", "fail"),
    (43, 44, 45): ("shot_penalty", "fail"),
    (46,): ("throw_in", "success"),
    (47,): (OFFSIDE, "fail"),
    (48,): ("goalkick", "success"),
    (180,): ("pass", "success"),
    (181,): ("pass", "fail"),
    (182,): ("tackle", "success"),
    (507, 509): ("take_on", "success"),
}
_ACTIONS = {code: action for codes, action in _CODES.items() for code in codes}
_HEADED_GOAL, _COACH = 11, 5


class _Time(Struct):
    half: int
    m: int
    s: float | None = None


class _XY(Struct):
    x: float
    y: float


class Raw(Struct, rename="camel"):
    t: _Time
    type: int | None = None
    team: Id | None = None
    plyr_id: Id | None = None
    recv_id: Id | None = None
    ctch_by: Id | None = None
    off_id: Id | None = None
    in_id: Id | None = None
    coord: dict[str, _XY] | None = None
    id: str = ""


class _Name(Struct, rename="camel"):
    short_name: str | None = None


class _Player(Struct, rename="camel"):
    team_id: Id
    posn_id: int | None = None
    squad_no: int | None = None
    substitute: bool = True
    name: _Name | None = None


class _Fixture(Struct, rename="camel"):
    match_id: Id
    home_team_id: Id
    away_team_id: Id
    home_team_name: str = ""
    away_team_name: str = ""
    date: Id | None = None
    scheduled_start: str | None = None
    competition: str | None = None


class _Score(Struct):
    score: int | None = None


class _Document(Struct, rename="camel"):
    match: _Fixture
    incidences: dict[str, dict[str, Raw] | list[Raw] | None]
    players: dict[str, _Player] = {}
    score_status: dict[str, _Score] = {}


def find(shelf: Shelf) -> Iterator[Source]:
    return (Reading(read, (file,)) for file in shelf.take(Kind.DATAFACTORY))


def read(file: File) -> Iterator[Feed]:
    document = read_json(file, _Document, "a Datafactory match")
    events = {}  # a goal is filed among the shots too
    for group in document.incidences.values():
        for key, event in group.items() if isinstance(group, dict) else ():
            event.id, events[key] = key, event
    fixture = document.match
    home, away = str(fixture.home_team_id), str(fixture.away_team_id)
    one, other = (document.score_status.get(team, _Score()).score for team in (home, away))
    info = MatchInfo(
        "datafactory",
        str(fixture.match_id),
        home,
        away,
        str(file),
        {home: fixture.home_team_name or home, away: fixture.away_team_name or away},
        kickoff(fixture.date and f"{fixture.date} {fixture.scheduled_start or ''}", file),
        fixture.competition,
        stated_score=stated_score(one, other),
    )
    players = [
        (
            ident(p.team_id),
            player,
            p.name and p.name.short_name,
            p.posn_id if p.posn_id in (1, 2, 3, 4) else 0,
            not p.substitute,
            p.squad_no,
        )
        for player, p in document.players.items()
        if p.posn_id != _COACH
    ]
    yield datafactory_log(info, list(events.values()), players)


def datafactory_log(info: MatchInfo, events: list[Raw], players: list[tuple[Any, ...]]) -> Log:
    played = (event for event in events if 1 <= event.t.half <= 4)
    events = sorted(played, key=lambda e: (e.t.half, e.t.m, e.t.s or 0, len(e.id), e.id))
    reader = partial(_read, teams=(info.home_team_id, info.away_team_id))
    return Log(info, events, reader, players, one_map=True)


def _metres(raw: Raw, which: str) -> Point | None:
    point = (raw.coord or {}).get(which)
    return metres(1 + point.x, 1 - point.y, 2, 2) if point else None


def _read(events: Iterable[Raw], teams: tuple[str, str]) -> Iterator[Event]:
    for raw in events:
        kind, result = _ACTIONS.get(raw.type or 0, (None, "success"))
        start, end = _metres(raw, "1"), _metres(raw, "2")
        if kind == "corner_crossed" and end and abs(end[1] - spadl.WIDTH_M / 2) > 20.16:
            kind = "corner_short"
        event = Event(
            raw.id,
            raw.t.half,
            60 * raw.t.m + (raw.t.s or 0) - spadl.PERIOD_START_S[raw.t.half - 1],
            ident(raw.team),
            ident(raw.plyr_id),
            f"type {raw.type}",
            kind,
            result,
            "head" if raw.type == _HEADED_GOAL else "other" if kind == "throw_in" else "foot",
            start,
            end,
            ends_at_next=kind == "goalkick" and end is None,
            recipient=ident(raw.recv_id),
        )
        if raw.off_id or raw.in_id:
            yield event._replace(type=OFF, player=ident(raw.off_id))
            yield event._replace(type=ON, player=ident(raw.in_id))
            continue
        yield event
        if raw.ctch_by:
            rival, keeper = teams[event.team == teams[0]], ident(raw.ctch_by)
            yield Event(*event[:3], rival, keeper, event.kind, "keeper_save", bodypart="other")
