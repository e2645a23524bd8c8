"""Wyscout's files: the public layout of whole competitions, and the answers of its API."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Generic, TypeVar

import polars as pl
from msgspec import Struct, field

from pitchmamba.data import spadl
from pitchmamba.data.build import build_match
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Cut, Feed, Reading, Source
from pitchmamba.data.files import File, read_json
from pitchmamba.data.finding.kinds import Kind
from pitchmamba.data.finding.shelf import Shelf, likeliest
from pitchmamba.data.match import PLAYERS, TIMED_CHANGES, Match, MatchInfo, from_rows
from pitchmamba.data.providers import wyscout_actions as rules
from pitchmamba.data.providers.facts import stated_score, two_teams
from pitchmamba.data.providers.wyscout_events import Event, EventV3
from pitchmamba.data.table_files import kickoff

_ROLES = {"GK": 1, "DF": 2, "MD": 3, "FW": 4}
#: v3 names a position, such as RCB3 or LAMF.
_POSITIONS = {"GK": 1, "B": 2, "MF": 3, "": 4}
_Event = TypeVar("_Event", Event, EventV3)


class _Role(Struct):
    code2: str | None = None


class _Player(Struct, rename="camel"):
    wy_id: int
    short_name: str | None = None
    role: _Role | None = None


class _Team(Struct, rename="camel"):
    wy_id: int | None = None
    name: str | None = None
    #: The API wraps each team, and each player, once more.
    team: "_Team | None" = None


class _Wrapped(Struct):
    player: _Player | None = None


class _Member(Struct, rename="camel"):
    player_id: int
    red_cards: int | str | None = None
    shirt_number: int | None = None


class _Substitution(Struct, rename="camel"):
    minute: int
    player_out: int | None = None
    player_in: int | None = None


class _Formation(Struct):
    """Some sheets hold the text "null" in place of an empty list."""

    lineup: list[_Member] | str | None = None
    bench: list[_Member] | str | None = None
    substitutions: list[_Substitution] | str | None = None


class _Side(Struct, rename="camel"):
    team_id: int
    side: str
    score: int | None = None
    score_et: int | None = field(default=None, name="scoreET")
    formation: _Formation | None = None


class _Sheet(Struct, rename="camel"):
    wy_id: int
    teams_data: dict[str, _Side]
    dateutc: str | int | None = None
    simulated: bool = False


class _Answer(Struct, Generic[_Event]):
    events: list[_Event]
    match: _Sheet | None = None
    teams: dict[str, _Team] = {}
    players: dict[str, list[_Wrapped | None]] = {}


def find(shelf: Shelf) -> Iterator[Source]:
    for kind in (Kind.WYSCOUT_EVENTS, Kind.WYSCOUT_V3):
        for file in shelf.take(kind):
            yield _source(shelf, file, kind)
    # A competition may be named by its file of matches.
    for listing in shelf.asked_for(Kind.WYSCOUT_MATCHES):
        if listing.place in shelf.given and listing not in shelf.used:
            for file in likeliest(listing, shelf.nearest(listing, Kind.WYSCOUT_EVENTS, use=False)):
                shelf.used.add(file)
                yield _source(shelf, file, Kind.WYSCOUT_EVENTS)


def _source(shelf: Shelf, file: Any, kind: Kind) -> Source:
    published = re.fullmatch(r"events_(\D+)", file.name.stem, re.I)
    listings = shelf.nearest(file, Kind.WYSCOUT_MATCHES, use=False)
    if published:
        listings = [f for f in listings if f.name.stem.lower() == f"matches_{published[1]}".lower()]
    elif len(listings) > 1:
        listings = likeliest(file, listings)
    shelf.used.update(listings[:1])
    partners = {
        f"matches_{published and published[1]}.json": listings,
        "players.json": shelf.nearest(file, Kind.WYSCOUT_PLAYERS),
        "teams.json": shelf.nearest(file, Kind.WYSCOUT_TEAMS),
    }
    if published and any(partners.values()):
        for name in (name for name, found in partners.items() if not found):
            raise PitchMambaError(f"{file}: its partner {name} is missing.")
    parts = (file, *(found[0] if found else None for found in partners.values()))
    facts = {"v3": kind == Kind.WYSCOUT_V3, "competition": published and published[1]}
    return Reading(read, parts, facts, several=bool(published))


def read(
    file: File,
    matches: File | None,
    players: File | None,
    teams: File | None,
    v3: bool,
    competition: str | None,
) -> Iterator[Feed]:
    def listed(partner: File | None, shape: Any, what: str) -> list[Any]:
        found = read_json(partner, list[shape] | shape, f"Wyscout {what}") if partner else []
        return found if isinstance(found, list) else [found]

    people = listed(players, _Player, "players")
    clubs = {team.wy_id: team.name for team in listed(teams, _Team, "teams")}
    sheets = {sheet.wy_id: sheet for sheet in listed(matches, _Sheet, "matches")}
    if teams and None in clubs:
        raise PitchMambaError(f"{teams}: expected Wyscout teams, but wyId is missing.")
    shape: Any = EventV3 if v3 else Event
    document = read_json(file, list[shape] | _Answer[shape], "Wyscout events")
    answer = document if isinstance(document, _Answer) else _Answer(document)
    if not answer.events:
        raise PitchMambaError(f"{file}: the file holds no events.")
    clubs |= {int(key): (team.team or team).name for key, team in answer.teams.items()}
    people += [
        each.player for squad in answer.players.values() for each in squad if each and each.player
    ]
    known = {
        p.wy_id: (_unescape(p.short_name), _ROLES.get((p.role and p.role.code2) or "", 0))
        for p in people
    }
    if v3:
        known, clubs = (
            named_in_events(answer.events) | known,
            teams_in_events(answer.events) | clubs,
        )
    sheets |= {answer.match.wy_id: answer.match} if answer.match else {}
    tables = event_tables(answer.events)
    del document, answer
    if matches and (unlisted := tables.keys() - sheets.keys()):
        raise PitchMambaError(f"{file}: match {min(unlisted)} has events, but is not in {matches}.")
    for game_id in list(sheets if competition and matches else tables):
        events = tables.pop(game_id, from_rows([], rules.EVENTS))
        feed = wyscout_feed(game_id, events, sheets.get(game_id), known, clubs, str(file))
        yield replace(feed, info=replace(feed.info, competition=competition))


def named_in_events(events: Iterable[EventV3]) -> dict[int, tuple[str | None, int]]:
    known: dict[int, tuple[str | None, int]] = {}
    for person in (event.player for event in events if event.player and event.player.id):
        role = next(r for code, r in _POSITIONS.items() if code in (person.position or ""))
        known.setdefault(person.id or 0, (person.name, role if person.position else 0))
    return known


def teams_in_events(events: Iterable[EventV3]) -> dict[Any, str | None]:
    return {team.id: team.name for e in events for team in (e.team, e.opponent_team) if team}


def event_tables(events: Sequence[Event | EventV3]) -> dict[int, pl.DataFrame]:
    """Each match's events in order of time."""
    columns = {"match": pl.Int64} | rules.EVENTS
    table = from_rows((event.row() for event in events), columns)
    table = table.sort("period", "seconds", maintain_order=True)
    parts = table.partition_by("match", as_dict=True, include_key=False)
    return {key[0]: part for key, part in parts.items()}


def wyscout_feed(
    game_id: int,
    events: pl.DataFrame,
    sheet: _Sheet | None,
    people: dict[int, tuple[str | None, int]],
    clubs: dict[Any, str | None],
    origin: str,
) -> "WyscoutFeed":
    sides = sorted(sheet.teams_data.values() if sheet else (), key=lambda side: side.side != "home")
    players: list[tuple[Any, ...]] = []
    changes: list[tuple[Any, ...]] = []
    for side in sides:
        formation, team = side.formation or _Formation(), str(side.team_id)
        for starts, group in ((True, formation.lineup), (False, formation.bench)):
            for member in group if isinstance(group, list) else ():
                player = _id(member.player_id)
                facts = people.get(member.player_id, (None, 0))
                players.append((team, player, *facts, starts, member.shirt_number))
                if str(member.red_cards).isdecimal() and (minute := int(member.red_cards or 0)):
                    changes.append((team, player, None, None, None, minute))
        for s in formation.substitutions if isinstance(formation.substitutions, list) else ():
            changes.append((team, _id(s.player_out), _id(s.player_in), None, None, s.minute))
    unnamed = sum(row[2] is None for row in players)
    if not players:
        actors = events.select("team", "player").unique(maintain_order=True).rows()
        players = [(str(team), _id(who), *people.get(who, (None, 0))) for team, who in actors]
    listed = [side.team_id for side in sides] or (list(clubs) if len(clubs) == 2 else [])
    acting = events["team"].unique(maintain_order=True).drop_nulls()
    home, away = two_teams(*listed, *acting)
    goals = [max(s.score, s.score_et or 0) for s in sides if s.score is not None]
    simulated = bool(sheet and sheet.simulated)
    info = MatchInfo(
        "simulated" if simulated else "wyscout",
        str(game_id),
        home,
        away,
        origin,
        {
            str(team): _unescape(name) or ""
            for team, name in clubs.items()
            if str(team) in (home, away)
        },
        kickoff(sheet and sheet.dateutc, origin),
        simulated=simulated,
        stated_score=stated_score(*goals),
    )
    info = info.counting({"player missing from players.json given no role": unnamed})
    return WyscoutFeed(info, events, players, changes)


@dataclass(frozen=True)
class WyscoutFeed:
    info: MatchInfo
    events: pl.DataFrame
    #: Rows of ``PLAYERS``, and the team sheet's rows of ``TIMED_CHANGES``.
    players: list[tuple[Any, ...]]
    changes: list[tuple[Any, ...]]

    def convert(self) -> Match | None:
        events = self.events.filter(pl.col("id").is_first_distinct())
        if events.is_empty():
            return None
        places = pl.col("x", "y", "end_x", "end_y")
        points = events.select(places).to_numpy()
        actions, repairs, unused = rules.to_actions(events.with_columns(places.clip(0, 100)))
        repairs["repeated event dropped"] = self.events.height - events.height
        repairs["coordinate outside the pitch clipped"] = ((points < 0) | (points > 100)).sum()
        info = replace(self.info.counting(repairs), unused=unused)
        return build_match(info, actions, *self.team_sheets())

    def team_sheets(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The players, and the changes with the dismissals among the events."""
        sent_off = self.events.filter(rules.has(*rules.DISMISSAL))
        dismissals = [
            (str(team), _id(player), None, *when)
            for team, player, *when in sent_off["team", "player", "period", "seconds"].rows()
        ]
        return from_rows(self.players, PLAYERS), from_rows(self.changes + dismissals, TIMED_CHANGES)

    def cut(self, at: Cut) -> "WyscoutFeed":
        last = self.events["id"].to_list().index(int(at.original_event_id or 0))
        event = self.events.row(last, named=True)
        event = event if at.ended else rules.falsified(event)
        events = pl.concat([self.events[:last], pl.DataFrame([event], rules.EVENTS)])
        now = (spadl.PERIOD_START_S[at.period_id - 1] + at.time_seconds) / 60
        now = min(now, 44.99) if at.period_id == 1 else max(now, 46)
        acted = set(events["player"].cast(pl.String))
        changes = [change for change in self.changes if change[5] <= now or change[2] in acted]
        info = replace(self.info, stated_score=None)
        return replace(self, info=info, events=events, changes=changes)


def _id(value: int | None) -> str | None:
    return str(value) if value else None


def _unescape(name: str | None) -> str | None:
    """Decode the literal ``\\u00e9`` escapes in the published names, and keep real UTF-8."""
    return name and re.sub(
        r"\\u([0-9a-cA-CeEfF][0-9a-fA-F]{3})", lambda code: chr(int(code[1], 16)), name
    )
