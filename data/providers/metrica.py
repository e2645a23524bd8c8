"""Metrica's events: the table of its first two open matches, and the JSON with EPTS metadata."""

import math
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import pairwise, zip_longest
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from msgspec import Struct, field

from pitchmamba.data import spadl, table_files
from pitchmamba.data.feed import Feed, Item, Reading, Source
from pitchmamba.data.files import File, read_json, read_xml
from pitchmamba.data.finding.kinds import Kind
from pitchmamba.data.finding.shelf import Shelf, game_id_of
from pitchmamba.data.match import MatchInfo
from pitchmamba.data.providers.facts import Id, ident, stated_score, two_teams
from pitchmamba.data.providers.log import RED, YELLOW, Event, Log, Point, metres

_SET_PIECES = {"THROW IN": "throw_in", "CORNER KICK": "corner", "FREE KICK": "freekick"}
_HALVES = ("first_half", "second_half", "first_extra_half", "second_extra_half")
#: Both players of a duel get events, and these are within this many seconds.
_SAME_DUEL_S = 1.5
_CROSSED_FROM_M = 25


class Raw(NamedTuple):
    id: str
    period: int
    #: Seconds since the recording began.
    time: float
    team: str | None
    player: str | None
    type: str
    subtypes: frozenset[str]
    start: Point | None
    end: Point | None
    recipient: str | None


class _Named(Struct):
    name: str = ""
    id: Id | None = None


class _Point(Struct):
    time: float | None = None
    x: float | None = None
    y: float | None = None

    @property
    def place(self) -> Point | None:
        return metres(self.x, None if self.y is None else 1 - self.y)


class JsonEvent(Struct):
    index: int
    period: int
    team: _Named
    type: _Named
    start: _Point
    end: _Point | None = None
    subtypes: list[_Named] | _Named | None = None
    player: _Named | None = field(default=None, name="from")
    to: _Named | None = None

    def raw(self) -> Raw:
        subtypes = [self.subtypes] if isinstance(self.subtypes, _Named) else self.subtypes or []
        return Raw(
            str(self.index),
            self.period,
            float(self.start.time),  # type: ignore[arg-type]
            ident(self.team.id),
            ident(self.player and self.player.id),
            self.type.name,
            frozenset(subtype.name for subtype in subtypes),
            self.start.place,
            self.end.place if self.end else None,
            ident(self.to and self.to.id),
        )


class _Document(Struct):
    data: list[JsonEvent]


def find(shelf: Shelf) -> Iterator[Source]:
    for file in shelf.take(Kind.METRICA_JSON):
        meta = shelf.partner(file, Kind.EPTS_META)
        yield Reading(read_events, (file, meta), {"game_id": game_id_of(file)})
    for table in shelf.take(Kind.METRICA_CSV):
        yield Reading(read_table, (table,), {"game_id": game_id_of(table)})


def read_table(item: Item, game_id: str) -> Iterator[Feed]:
    table = table_files.read_table(item)
    numbers = ("period_id", "start_time_[s]", *spadl.PLACES)
    table_files.require(table, (*numbers, "team", "type_name", "to"), "Metrica's events", item)
    comma = table_files.has_decimal_commas(table, spadl.PLACES)
    table = table.with_columns(table_files.numbers(table, c, comma, item) for c in numbers)
    for column in (*numbers[:2], "team", "type_name"):
        table_files.refuse(table, table[column].is_null(), column, "a value.", item)
    events = [
        Raw(
            str(number),
            int(row["period_id"]),
            row["start_time_[s]"],
            row["team"],
            _player(row["from"]),
            row["type_name"],
            frozenset((row["subtype"] or "").split("-")),
            _Point(x=row["start_x"], y=row["start_y"]).place,
            _Point(x=row["end_x"], y=row["end_y"]).place,
            _player(row["to"]),
        )
        for number, row in enumerate(table.iter_rows(named=True), 1)
    ]
    yield metrica_log(MatchInfo("metrica", game_id, "Home", "Away", str(item)), events, {})


def _player(name: str | None) -> str | None:
    return name and name.replace(" ", "")  # the open data has both Player26 and Player 26


def read_events(file: File, meta_file: File | None, game_id: str) -> Iterator[Feed]:
    events = read_json(file, _Document, "Metrica events").data
    yield json_log(game_id, str(file), events, read_xml(meta_file) if meta_file else None)


def json_log(game_id: str, origin: str, listed: list[JsonEvent], meta: Element | None) -> Log:
    events = [event.raw() for event in listed]
    teams = {str(e.team.id): e.team.name for e in listed}
    named = [(ident(e.team.id), ident(e.player.id), e.player.name) for e in listed if e.player]
    goals = None if meta is None else meta.find(".//Score")
    if meta is not None:
        teams = {t.attrib["id"]: t.findtext("Name", "") for t in meta.iter("Team")} | teams
    local = None if goals is None else goals.get("idLocalTeam")
    home, away = two_teams(*sorted(teams, key=lambda team: team != local))
    facts: dict[str, Any] = {"team_names": teams}
    if meta is None or not {p.get("id") for p in meta.iter("Player")} & {e.player for e in events}:
        doubts = [] if meta is None else ["its metadata names other players, and was not used"]
        info = MatchInfo("metrica", game_id, home, away, origin, doubts=doubts, **facts)
        return metrica_log(info, events, {}, list(dict.fromkeys(named)))

    facts["stated_score"] = stated_score(*(side.text for side in meta.iterfind(".//Score/*")))
    facts["kickoff"] = table_files.kickoff(meta.findtext(".//Session/Start"), origin)
    rate, settings = float(meta.findtext(".//FrameRate", "25")), _settings(meta)
    starts = {
        p: int(settings[f"{h}_start"]) / rate
        for p, h in enumerate(_HALVES, 1)
        if settings.get(f"{h}_start")
    }
    team = next(team for team in meta.iter("Team") if team.get("id") == home)
    way = _settings(team).get("attack_direction_first_half")
    sides = {1: way == "left_to_right", 2: way != "left_to_right"} if way else {}
    info = MatchInfo("metrica", game_id, home, away, origin, **facts)
    return metrica_log(info, events, starts, *_team_sheets(meta, starts, rate), sides)


def _settings(node: Element) -> dict[str, str]:
    return {p.findtext("Name", ""): p.findtext("Value", "") for p in node.iter("ProviderParameter")}


def _team_sheets(
    meta: Element, starts: dict[int, float], rate: float
) -> tuple[list[tuple[Any, ...]], list[tuple[Any, ...]]]:
    """The metadata lists everyone alike. Its layouts of the tracking show who plays when."""
    team_of = {player.get("id"): player.get("teamId") for player in meta.iter("Player")}
    owner = {channel.get("id"): channel.get("playerId") for channel in meta.iter("PlayerChannel")}
    spells = [
        (
            int(layout.attrib["startFrame"]) / rate,
            list(
                dict.fromkeys(
                    owner[c.get("playerChannelId")] for c in layout.iter("PlayerChannelRef")
                )
            ),
        )
        for layout in meta.iter("DataFormatSpecification")
    ]
    changes = []
    for (_, before), (time, after) in pairwise(spells):
        period = max((p for p, start in starts.items() if start <= time), default=1)
        for team in dict.fromkeys(team_of.values()):
            leave, enter = (
                [p for p in these if p not in those and team_of[p] == team]
                for these, those in ((before, after), (after, before))
            )
            pairs = zip_longest(leave, enter)
            changes += [(team, *pair, period, time - starts.get(period, 0)) for pair in pairs]
    players = [
        (
            player.get("teamId"),
            player.get("id"),
            player.findtext("Name"),
            spadl.role_id(_settings(player).get("position_type")),
            bool(spells) and player.get("id") in spells[0][1],
            int(player.findtext("ShirtNumber") or 0) or None,
        )
        for player in meta.iter("Player")
    ]
    return players, changes


def metrica_log(
    info: MatchInfo,
    events: list[Raw],
    starts: dict[int, float],
    players: Iterable[tuple[Any, ...]] = (),
    changes: Iterable[tuple[Any, ...]] = (),
    sides: dict[int, bool] | None = None,
) -> Log:
    events = sorted(events, key=lambda event: (event.period, event.time))
    reader = partial(_read, starts=starts)
    return Log(info, events, reader, list(players), list(changes), True, sides or {})


def _read(events: Iterable[Raw], starts: dict[int, float]) -> Iterator[Event]:
    starts, holder, last_duel = dict(starts), None, -1e9
    #: A set piece is an event of its own, just before the kick.
    set_piece: frozenset[str] = frozenset()
    for raw in events:
        has, kind = raw.subtypes, None
        result = "success" if raw.type in ("PASS", "CARRY", "RECOVERY") or "WON" in has else "fail"
        if raw.type == "SET PIECE":
            set_piece = has
        elif raw.type in ("PASS", "BALL LOST", "BALL OUT", "SHOT"):
            kind, result = _kick(raw, set_piece, result)
            set_piece = frozenset()
        elif raw.type == "CARD":
            kind = YELLOW if has == {"YELLOW"} else RED
        elif raw.type == "CHALLENGE" and "FAULT" in has:
            kind = "foul" if "LOST" in has else None
        elif "THEFT" in has or ("TACKLE" in has and raw.team != holder):
            kind = "tackle" if raw.time - last_duel > _SAME_DUEL_S else None
            last_duel = raw.time
        elif raw.type == "CHALLENGE":
            kind = "take_on" if "DRIBBLE" in has and raw.team == holder else None
        elif raw.type == "RECOVERY":
            cut_out = has & {"INTERCEPTION", "BLOCKED"}
            kind = "keeper_save" if "SAVED" in has else "interception" if cut_out else None
        elif raw.type == "CARRY":
            kind = "dribble"
        if raw.type in ("PASS", "CARRY", "SET PIECE", "RECOVERY"):
            holder = raw.team
        by_hand = kind in ("throw_in", "keeper_save")
        yield Event(
            raw.id,
            raw.period,
            raw.time - starts.setdefault(raw.period, raw.time),
            raw.team,
            raw.player,
            raw.type.lower(),
            kind,
            result,
            "head" if "HEAD" in has else "other" if by_hand else "foot",
            raw.start,
            raw.end if kind not in ("tackle", "interception", "foul", "keeper_save") else None,
            recipient=raw.recipient,
        )


def _kick(raw: Raw, set_piece: frozenset[str], result: str) -> tuple[str | None, str]:
    has = raw.subtypes
    restart = next((name for word, name in _SET_PIECES.items() if word in set_piece), None)
    if raw.type == "SHOT":
        kind = "shot_penalty" if "PENALTY" in set_piece else "shot_freekick" if restart else "shot"
        return kind, "success" if "GOAL" in has else "fail"
    if "GOAL" in has:
        return "bad_touch", "owngoal"
    if "HAND BALL" in has:
        return "foul", "fail"
    result = "offside" if "OFFSIDE" in has else result
    if restart == "throw_in":
        return restart, result
    if restart:
        far = raw.start and raw.end and math.dist(raw.start, raw.end) >= _CROSSED_FROM_M
        return f"{restart}_{'crossed' if far or 'CROSS' in has else 'short'}", result
    for word, kind in (("GOAL KICK", "goalkick"), ("CLEARANCE", "clearance"), ("CROSS", "cross")):
        if word in has:
            return kind, "success" if kind == "clearance" else result
    if "THEFT" in has:  # the other side of a tackle
        return None, result
    return "pass" if raw.end and "FORCED" not in has else "bad_touch", result
