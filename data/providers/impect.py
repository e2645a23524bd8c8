"""Impect's events, with its line-ups, players, squads and matches as in its open data."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import zip_longest
from typing import Any

from msgspec import Struct, field

from pitchmamba.data import spadl
from pitchmamba.data.feed import Feed, Reading, Source
from pitchmamba.data.files import File, read_json
from pitchmamba.data.finding.kinds import Kind
from pitchmamba.data.finding.shelf import Shelf, game_id_of
from pitchmamba.data.match import MatchInfo
from pitchmamba.data.providers.facts import Id, ident, two_teams
from pitchmamba.data.providers.log import OFFSIDE, RED, YELLOW, Event, Log, Point, into_box, metres
from pitchmamba.data.table_files import kickoff

#: Each period's clock starts at a multiple of this.
_PERIOD_S = 10_000
_PLAIN = {
    "KICK_OFF": "pass",
    "THROW_IN": "throw_in",
    "GOAL_KICK": "goalkick",
    "DRIBBLE": "dribble",
    "CLEARANCE": "clearance",
    "INTERCEPTION": "interception",
    "BLOCK": "interception",
    "GROUND_DUEL": "tackle",
    "FOUL": "foul",
    "GK_SAVE": "keeper_save",
    "GK_CATCH": "keeper_claim",
    "OWN_GOAL": "bad_touch",
    "PENALTY_KICK": "shot_penalty",
    "OFFSIDE": OFFSIDE,
    "YELLOW_CARD": YELLOW,
    "SECOND_YELLOW_CARD": RED,
    "YELLOW_RED_CARD": RED,
    "RED_CARD": RED,
}
_SHOTS = {"PENALTY_KICK": "shot_penalty", "DIRECT_FREE_KICK": "shot_freekick"}
_BODYPARTS = {
    "HEAD": "head",
    "BODY": "other",
    "HAND": "other",
    "FOOT_LEFT": "foot_left",
    "FOOT_RIGHT": "foot_right",
}


class _Time(Struct, rename="camel"):
    game_time_in_sec: float

    @property
    def moment(self) -> tuple[int, float]:
        period, seconds = divmod(self.game_time_in_sec, _PERIOD_S)
        return int(period) + 1, round(seconds, 4)


class _XY(Struct):
    x: float | None = None
    y: float | None = None


class _Place(Struct, rename="camel"):
    #: With the acting team playing left to right.
    adj_coordinates: _XY | None = None


class _Person(Struct, rename="camel"):
    id: Id | None = None
    player_id: Id | None = None
    position: str | None = None
    type: str | None = None
    shirt_number: int | None = None


class _Pass(Struct):
    receiver: _Person | None = None


class Raw(Struct, rename="camel"):
    id: Id
    game_time: _Time
    action_type: str
    action: Any = None
    result: str | None = None
    squad_id: Id | None = None
    player: _Person | None = None
    body_part_extended: str | None = None
    start: _Place | None = None
    end: _Place | None = None
    pass_: _Pass | None = field(default=None, name="pass")


class _Move(Struct, rename="camel"):
    game_time: _Time
    player_id: Id
    from_position: str | None = None
    to_position: str | None = None


class _Squad(Struct, rename="camel"):
    id: Id
    players: list[_Person] = []
    starting_positions: list[_Person] = []
    substitutions: list[_Move] = []


class _LineUps(Struct, rename="camel"):
    id: Id
    squad_home: _Squad
    squad_away: _Squad
    date_time: str | None = None


class _Listed(Struct, rename="camel"):
    """A player, a squad or a match."""

    id: Id
    name: str | None = None
    commonname: str | None = None
    home_squad_id: Id | None = None
    away_squad_id: Id | None = None
    scheduled_date: str | None = None


def find(shelf: Shelf) -> Iterator[Source]:
    for file in shelf.take(Kind.IMPECT_EVENTS):
        kinds = Kind.IMPECT_PLAYERS, Kind.IMPECT_SQUADS, Kind.IMPECT_MATCHES
        lists = [item for kind in kinds for item in shelf.nearest(file, kind)]
        line_ups = shelf.partner(file, Kind.IMPECT_LINE_UPS)
        yield Reading(read, (file, line_ups, *lists), {"game_id": game_id_of(file)})


def read(file: File, line_ups: File | None, *lists: File, game_id: str) -> Iterator[Feed]:
    events = read_json(file, list[Raw], "Impect events")
    listed = [entry for each in lists for entry in read_json(each, list[_Listed], "an Impect list")]
    names = {ident(entry.id): entry.commonname for entry in listed if entry.commonname}
    players: list[tuple[Any, ...]] = []
    changes: list[tuple[Any, ...]] = []
    fixture = next((e for e in listed if e.home_squad_id and ident(e.id) == game_id), _Listed(0))
    teams, date = [fixture.home_squad_id, fixture.away_squad_id], fixture.scheduled_date
    if line_ups:
        sheet = read_json(line_ups, _LineUps, "Impect line-ups")
        game_id, date = str(sheet.id), sheet.date_time or date
        teams = [sheet.squad_home.id, sheet.squad_away.id]
        for squad in (sheet.squad_home, sheet.squad_away):
            players += _players(squad, names)
            changes += _changes(squad)
    else:
        players = [
            (ident(e.squad_id), ident(e.player.id), names.get(ident(e.player.id)))
            for e in events
            if e.player
        ]
    home, away = two_teams(*teams, *(event.squad_id for event in events))
    team_names = {str(e.id): e.name for e in listed if e.name and str(e.id) in (home, away)}
    info = MatchInfo("impect", game_id, home, away, str(file), team_names, kickoff(date, file))
    yield impect_log(info, events, players, changes)


def impect_log(
    info: MatchInfo,
    events: list[Raw],
    players: list[tuple[Any, ...]],
    changes: list[tuple[Any, ...]],
) -> Log:
    return Log(info, sorted(events, key=lambda e: e.game_time.moment), _read, players, changes)


def _players(squad: _Squad, names: dict[Any, str]) -> list[tuple[Any, ...]]:
    starts = {p.player_id: p.position for p in squad.starting_positions}
    positions: dict[Any, str | None] = {
        m.player_id: m.to_position for m in squad.substitutions if m.from_position == "BANK"
    }
    return [
        (
            str(squad.id),
            ident(p.id),
            names.get(ident(p.id)),
            spadl.role_id(starts.get(p.id) or positions.get(p.id)),
            p.id in starts,
            p.shirt_number,
        )
        for p in squad.players
    ]


def _changes(squad: _Squad) -> list[tuple[Any, ...]]:
    """A substitution is two moves at one time: one from the bench, and one to it."""
    moves: defaultdict[tuple[int, float], tuple[list[Any], list[Any]]] = defaultdict(
        lambda: ([], [])
    )
    for move in squad.substitutions:
        if "BANK" in (move.from_position, move.to_position):
            moves[move.game_time.moment][move.from_position == "BANK"].append(ident(move.player_id))
    return [
        (str(squad.id), *pair, period, seconds - 1e-3)
        for (period, seconds), halves in moves.items()
        for pair in zip_longest(*halves)
    ]


def _metres(place: _Place | None) -> Point | None:
    xy = place and place.adj_coordinates
    if not xy or xy.x is None or xy.y is None:
        return None
    return metres(xy.x + 52.5, xy.y + 34, spadl.LENGTH_M, spadl.WIDTH_M)


def _read(events: Iterable[Raw]) -> Iterator[Event]:
    for raw in events:
        name, action, end = raw.action_type, str(raw.action), _metres(raw.end)
        receiver = raw.pass_.receiver if raw.pass_ else None
        to_teammate = receiver is not None and receiver.type == "TEAMMATE"
        kind = _PLAIN.get(name)
        if name == "PASS":
            kind = "cross" if action.endswith("CROSS") else "pass"
        elif name == "SHOT":
            kind = _SHOTS.get(action, "shot")
        elif name in ("CORNER", "FREE_KICK"):
            kind = f"{name.lower().replace('_', '')}_{'crossed' if into_box(end) else 'short'}"
        # A neutral pass has come off if a team-mate got it.
        failed = raw.result == "FAIL" or (raw.pass_ and raw.result != "SUCCESS" and not to_teammate)
        result = "fail" if (failed and name != "CLEARANCE") or name == "FOUL" else "success"
        yield Event(
            str(raw.id),
            *raw.game_time.moment,
            ident(raw.squad_id),
            ident(raw.player and raw.player.id),
            name.lower().replace("_", " "),
            kind,
            "owngoal" if name == "OWN_GOAL" else result,
            _BODYPARTS.get(raw.body_part_extended or "", "foot"),
            _metres(raw.start),
            end,
            recipient=ident(receiver.player_id) if receiver and to_teammate else None,
        )
