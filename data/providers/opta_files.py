"""The three files that hold Opta's events: F24, Stats Perform's MA3 and WhoScored's match JSON."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from typing import Any
from xml.etree.ElementTree import Element

from msgspec import Struct

from pitchmamba.data import spadl
from pitchmamba.data.feed import Feed, Reading, Source
from pitchmamba.data.files import File, read_json, read_xml, shaped
from pitchmamba.data.finding.kinds import Kind
from pitchmamba.data.finding.shelf import Shelf, game_id_of
from pitchmamba.data.match import MatchInfo
from pitchmamba.data.providers.facts import Id, ident, stated_score, two_teams
from pitchmamba.data.providers.opta import Raw, opta_log
from pitchmamba.data.table_files import kickoff


def find(shelf: Shelf) -> Iterator[Source]:
    for file in shelf.take(Kind.OPTA_F24):
        yield Reading(read_f24, (file, shelf.partner(file, Kind.OPTA_F7)))
    for file in shelf.take(Kind.MA3):
        yield Reading(read_ma3, (file, shelf.partner(file, Kind.MA1)))
    for file in shelf.take(Kind.WHOSCORED):
        yield Reading(read_whoscored, (file,), {"game_id": game_id_of(file)})


def _time(text: str | None) -> datetime | None:
    """Opta leaves out the leading zeros of the milliseconds."""
    whole, _, milliseconds = (text or "").rstrip("Z").partition(".")
    with suppress(ValueError):
        return datetime.fromisoformat(f"{whole}.{milliseconds:0>3}+00:00")
    return None


class _F24Event(Struct):
    id: Id
    type_id: int
    period_id: int
    min: int
    sec: float = 0
    team_id: Id | None = None
    player_id: Id | None = None
    outcome: int = 1
    x: float | None = None
    y: float | None = None
    timestamp: str | None = None


def read_f24(file: File, f7: File | None) -> Iterator[Feed]:
    for game in read_xml(file).iter("Game"):
        facts, events = game.attrib, []
        for node in game.iter("Event"):
            e = shaped(node.attrib, _F24Event, f"{file}, event {node.get('id')}", "an Opta event")
            qualifiers = {int(q.attrib["qualifier_id"]): q.get("value") for q in node.iter("Q")}
            events.append(
                Raw(
                    str(e.id),
                    e.type_id,
                    e.period_id,
                    60 * e.min + e.sec,
                    ident(e.team_id),
                    ident(e.player_id),
                    bool(e.outcome),
                    e.x,
                    e.y,
                    qualifiers,
                    _time(e.timestamp),
                )
            )
        sheet, stated = _read_f7(f7, facts.get("id")) if f7 else ([], {})
        facts = stated | facts
        acting = (event.team for event in events)
        home, away = two_teams(facts.get("home_team_id"), facts.get("away_team_id"), *acting)
        names = {
            team: facts.get(f"{side}_team_name") for team, side in ((home, "home"), (away, "away"))
        }
        info = MatchInfo(
            "opta",
            facts.get("id") or game_id_of(file),
            home,
            away,
            str(file),
            {team: name for team, name in names.items() if name},
            kickoff(facts.get("game_date"), file),
            facts.get("competition_name"),
            stated_score=stated_score(facts.get("home_score"), facts.get("away_score")),
        )
        yield opta_log(info, events, sheet)


def _read_f7(file: File, game_id: str | None) -> tuple[list[tuple[Any, ...]], dict[str, Any]]:
    """The squads, and the facts under F24's names. The file for a second leg also holds the first."""
    documents = list(read_xml(file).iter("SoccerDocument"))
    document = next((d for d in documents if d.get("uID") == f"f{game_id}"), documents[0])
    names = {
        player.get("uID"): player.findtext(".//Known")
        or " ".join(filter(None, (player.findtext(".//First"), player.findtext(".//Last"))))
        for player in document.iter("Player")
    }
    sides = {side.attrib["TeamRef"].lstrip("t"): side for side in document.iter("TeamData")}
    sheet = [
        (
            team,
            player.attrib["PlayerRef"].lstrip("p"),
            names.get(player.get("PlayerRef")),
            spadl.role_id(player.get("SubPosition") or player.get("Position")),
            player.get("Status") == "Start",
            int(player.get("ShirtNumber") or 0) or None,
        )
        for team, side in sides.items()
        for player in side.iter("MatchPlayer")
    ]
    facts = {"id": document.get("uID", "").lstrip("f"), "game_date": document.findtext(".//Date")}
    for team, side in sides.items():
        name = document.findtext(f"Team[@uID='t{int(team)}']/Name")
        stated = {"team_id": team, "team_name": name, "score": side.get("Score")}
        facts |= {f"{side.attrib['Side'].lower()}_{key}": value for key, value in stated.items()}
    return sheet, facts


class _Qualifier(Struct, rename="camel"):
    qualifier_id: int
    value: Any = None


class _Ma3Event(Struct, rename="camel"):
    id: Id
    type_id: int
    period_id: int
    time_min: int
    time_sec: float = 0
    contestant_id: Id | None = None
    player_id: Id | None = None
    player_name: str | None = None
    outcome: int | None = 1
    x: float | None = None
    y: float | None = None
    time_stamp: str | None = None
    qualifier: list[_Qualifier] | None = None


def _stats_perform(file: File) -> dict[str, Any]:
    """Its XML has the same names as its JSON, and is brought into that shape."""
    if not file.head(100).lstrip().startswith("<"):
        return read_json(file, dict[str, Any], "a Stats Perform match")
    lists = ("event", "qualifier", "contestant", "lineUp", "player")

    def plain(node: Element) -> Any:
        value: dict[str, Any] = dict(node.attrib)
        for child in node:
            if child.tag in lists:
                value.setdefault(child.tag, []).append(plain(child))
            elif child.tag in ("events", "contestants"):
                value |= plain(child)
            else:
                value[child.tag] = plain(child)
        return (
            value | {"name": node.text}
            if value and not len(node) and node.text
            else value or node.text or {}
        )

    return plain(read_xml(file))


def read_ma3(file: File, ma1: File | None) -> Iterator[Feed]:
    document = _stats_perform(file)
    facts, live = document["matchInfo"], document["liveData"]
    listed = shaped(live.get("event", []), list[_Ma3Event], file, "Stats Perform events")
    events = [
        Raw(
            str(e.id),
            e.type_id,
            e.period_id,
            60 * e.time_min + e.time_sec,
            ident(e.contestant_id),
            ident(e.player_id),
            bool(e.outcome),
            e.x,
            e.y,
            {q.qualifier_id: q.value for q in e.qualifier or ()},
            _time(e.time_stamp),
        )
        for e in listed
    ]
    sheet: list[tuple[Any, ...]] = [
        (
            team["contestantId"],
            player["playerId"],
            player.get("matchName"),
            spadl.role_id(player.get("subPosition") or player.get("position")),
            player.get("position") != "Substitute",
        )
        for team in (_stats_perform(ma1).get("liveData", {}).get("lineUp", []) if ma1 else [])
        for player in team["player"]
    ]
    sheet += dict.fromkeys(
        (ident(e.contestant_id), ident(e.player_id), e.player_name) for e in listed
    )
    home, away = sorted(facts["contestant"], key=lambda team: team.get("position") != "home")
    scores = live.get("matchDetails", {}).get("scores", {})
    goals = scores.get("et") or scores.get("ft") or scores.get("total") or {}
    when = " ".join(str(facts.get(part) or "").rstrip("Z") for part in ("date", "time")).strip()
    info = MatchInfo(
        "statsperform",
        str(facts["id"]),
        str(home["id"]),
        str(away["id"]),
        str(file),
        {str(team["id"]): str(team.get("name", team["id"])) for team in (home, away)},
        kickoff(when or None, file),
        ident(facts.get("competition", {}).get("name")),
        stated_score=stated_score(goals.get("home"), goals.get("away")),
    )
    yield opta_log(info, events, sheet)


class _Coded(Struct):
    value: int


class _Qualified(Struct):
    type: _Coded
    value: Any = None


class _WhoScoredEvent(Struct, rename="camel"):
    id: float
    type: _Coded
    period: _Coded
    minute: int
    second: float | None = None
    team_id: Id | None = None
    player_id: Id | None = None
    outcome_type: _Coded | None = None
    x: float | None = None
    y: float | None = None
    qualifiers: list[_Qualified] = []


class _WhoScoredPlayer(Struct, rename="camel"):
    player_id: Id
    name: str | None = None
    position: str = ""
    is_first_eleven: bool = False
    shirt_no: int | None = None


class _WhoScoredTeam(Struct, rename="camel"):
    team_id: Id
    name: str = ""
    players: list[_WhoScoredPlayer] = []


class _WhoScored(Struct, rename="camel"):
    home: _WhoScoredTeam
    away: _WhoScoredTeam
    events: list[_WhoScoredEvent]
    start_time: str | None = None
    score: str | None = None


_WHOSCORED_ROLES = {"GK": 1, "DM": 3, "AM": 3, "FW": 4, "D": 2, "M": 3}


def read_whoscored(file: File, game_id: str) -> Iterator[Feed]:
    document = read_json(file, dict[str, Any], "a WhoScored match")
    match = shaped(document.get("matchCentreData", document), _WhoScored, file, "a WhoScored match")
    events, second = [], 0.0
    for e in match.events:
        second = second if e.second is None else e.second
        events.append(
            Raw(
                str(ident(e.id)),
                e.type.value,
                e.period.value,
                60 * e.minute + second,
                ident(e.team_id),
                ident(e.player_id),
                bool(e.outcome_type and e.outcome_type.value),
                e.x,
                e.y,
                {q.type.value: q.value for q in e.qualifiers},
            )
        )
    sheet = [
        (
            ident(team.team_id),
            ident(p.player_id),
            p.name,
            next(
                (role for code, role in _WHOSCORED_ROLES.items() if p.position.startswith(code)), 0
            ),
            p.is_first_eleven,
            p.shirt_no,
        )
        for team in (match.home, match.away)
        for p in team.players
    ]
    goals = [side.strip(" *") for side in (match.score or "").split(":")]
    info = MatchInfo(
        "whoscored",
        ident(document.get("matchId") or document.get("game_id")) or game_id,
        str(match.home.team_id),
        str(match.away.team_id),
        str(file),
        {str(team.team_id): team.name for team in (match.home, match.away) if team.name},
        kickoff(match.start_time, file),
        stated_score=stated_score(*goals),
    )
    yield opta_log(info, events, sheet)
