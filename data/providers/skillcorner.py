"""SkillCorner's dynamic events, which describe each spell of a player on the ball.

A spell is up to three actions: how he won the ball, his carry, and how he let it go. The kick that
restarts play is not in the feed.
"""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import polars as pl
from msgspec import Struct

from pitchmamba.data import spadl, table_files
from pitchmamba.data.feed import Feed, Item, Reading, Source
from pitchmamba.data.files import File, read_json, shaped
from pitchmamba.data.finding.kinds import Kind
from pitchmamba.data.finding.shelf import Shelf
from pitchmamba.data.match import MatchInfo
from pitchmamba.data.providers.facts import Id, ident, stated_score, two_teams
from pitchmamba.data.providers.log import Event, Log, Point, into_box, metres

_FRAMES_PER_S = 10
_ENGAGEMENTS = {"foul_committed": ("foul", "fail"), "direct_regain": ("tackle", "success")}


class _Row(Struct):
    event_id: str
    event_type: str
    match_id: Id
    period: int
    frame_start: int
    frame_end: int
    time_start: str
    team_id: Id
    team_shortname: str | None = None
    player_id: Id | None = None
    player_name: str | None = None
    x_start: float | None = None
    y_start: float | None = None
    x_end: float | None = None
    y_end: float | None = None
    start_type: str | None = None
    end_type: str | None = None
    carry: bool | None = None
    is_header: bool | None = None
    hand_pass: bool | None = None
    pass_outcome: str | None = None
    player_targeted_id: Id | None = None
    player_targeted_x_pass: float | None = None
    player_targeted_y_pass: float | None = None
    player_targeted_x_reception: float | None = None
    player_targeted_y_reception: float | None = None
    game_interruption_before: str | None = None
    game_interruption_after: str | None = None


class _Raw(NamedTuple):
    """The start of a row, or its end, since other players' rows come between the two."""

    id: str
    part: int
    frame: int
    row: _Row


class _Frames(Struct):
    start_frame: int
    end_frame: int | None = None
    period: int = 0


class _PlayingTime(Struct):
    total: _Frames | None = None


class _Named(Struct):
    id: Id
    name: str = ""


class _Player(Struct):
    id: Id
    team_id: Id
    short_name: str | None = None
    number: int | None = None
    player_role: _Named | None = None
    start_time: str | None = None
    end_time: str | None = None
    playing_time: _PlayingTime | None = None


class _Meta(Struct):
    home_team: _Named
    away_team: _Named
    date_time: str | None = None
    home_team_score: int | None = None
    away_team_score: int | None = None
    pitch_length: float = spadl.LENGTH_M
    pitch_width: float = spadl.WIDTH_M
    match_periods: list[_Frames] = []
    players: list[_Player] = []


def find(shelf: Shelf) -> Iterator[Source]:
    for table in shelf.take(Kind.SKILLCORNER_EVENTS):
        yield Reading(read, (table, shelf.partner(table, Kind.SKILLCORNER_META)))


def read(item: Item, meta_file: File | None) -> Iterator[Feed]:
    table = table_files.read_table(item)
    table = table.select(c for c in _Row.__struct_fields__ if c in table.columns)
    if table_files.has_decimal_commas(table, ["x_start"]):
        table = table.with_columns(pl.col("^(.*_)?[xy]_.*$").str.replace(",", "."))
    rows = shaped(table.to_dicts(), list[_Row], item, "SkillCorner's dynamic events")
    if not rows:
        return
    teams = {str(ident(row.team_id)): row.team_shortname or "" for row in rows}
    home, away = (_Named(team, teams.get(team, "")) for team in two_teams(*teams))
    meta = read_json(meta_file, _Meta, "a SkillCorner match") if meta_file else _Meta(home, away)
    info = MatchInfo(
        "skillcorner",
        str(ident(rows[0].match_id)),
        str(meta.home_team.id),
        str(meta.away_team.id),
        str(item),
        {str(team.id): team.name for team in (meta.home_team, meta.away_team) if team.name},
        table_files.kickoff(meta.date_time, item),
        stated_score=stated_score(meta.home_team_score, meta.away_team_score),
    )
    players: list[tuple[Any, ...]] = [
        (
            ident(p.team_id),
            ident(p.id),
            p.short_name,
            spadl.role_id(p.player_role and p.player_role.name),
            p.start_time == "00:00:00",
            p.number,
        )
        for p in meta.players
    ]
    players += dict.fromkeys((ident(r.team_id), ident(r.player_id), r.player_name) for r in rows)
    events = [
        _Raw(row.event_id, part, frame, row)
        for row in rows
        for part, frame in enumerate((row.frame_start, row.frame_end))
    ]
    events.sort(key=lambda event: (event.row.period, event.frame))
    reader = partial(_read, meta=meta, teams=(info.home_team_id, info.away_team_id))
    yield Log(info, events, reader, players, _changes(meta))


def _changes(meta: _Meta) -> list[tuple[Any, ...]]:
    """Whoever comes on replaces a team-mate who left at that time, in his position if possible."""
    spells = [
        (p, p.playing_time.total) for p in meta.players if p.playing_time and p.playing_time.total
    ]
    leave = [(p, spell.end_frame or 0) for p, spell in spells if p.end_time]
    moves: list[tuple[Any, Any, Any, int]] = []
    for player, spell in (pair for pair in spells if pair[0].start_time != "00:00:00"):
        mates = [
            m for m in leave if (m[0].team_id, m[0].end_time) == (player.team_id, player.start_time)
        ]
        replaced = max(mates, key=lambda m: m[0].player_role == player.player_role, default=None)
        leave = [mate for mate in leave if mate is not replaced]
        moves.append((player.team_id, replaced and replaced[0].id, player.id, spell.start_frame))
    moves += [(player.team_id, player.id, None, frame) for player, frame in leave]
    changes = []
    for *who, frame in sorted(moves, key=lambda move: move[-1]):
        # A change during a break belongs to the period after it.
        if period := next(
            (p for p in meta.match_periods if frame < (p.end_frame or 1e9) - 20), None
        ):
            seconds = (frame - period.start_frame) / _FRAMES_PER_S - 0.01
            changes.append((*map(ident, who), period.period, seconds))
    return changes


def _read(events: Iterable[_Raw], meta: _Meta, teams: tuple[str, str]) -> Iterator[Event]:
    def place(x: float | None, y: float | None) -> Point | None:
        length, width = meta.pitch_length, meta.pitch_width
        return (
            None if x is None or y is None else metres(x + length / 2, y + width / 2, length, width)
        )

    stoppage: tuple[str | None, str | None] = None, None
    for _, ends, frame, row in events:
        minutes, _, seconds = row.time_start.rpartition(":")
        clock = 60 * int(minutes) + float(seconds) + (frame - row.frame_start) / _FRAMES_PER_S
        start, end = place(row.x_start, row.y_start), place(row.x_end, row.y_end)
        event = Event(
            row.event_id,
            row.period,
            round(clock - (*spadl.PERIOD_START_S, 7200)[row.period - 1], 1),
            ident(row.team_id),
            ident(row.player_id),
            row.event_type.replace("_", " "),
        )
        on_the_ball = row.event_type == "player_possession"
        if ends and row.event_type == "on_ball_engagement" and row.end_type in _ENGAGEMENTS:
            kind, result = _ENGAGEMENTS[row.end_type]
            yield event._replace(type=kind, result=result, start=end)
        elif ends and on_the_ball:
            reception = place(row.player_targeted_x_reception, row.player_targeted_y_reception)
            target = reception or place(row.player_targeted_x_pass, row.player_targeted_y_pass)
            yield _release(row, event._replace(start=end), reception, target)
            stoppage = event.team, row.game_interruption_after
        elif on_the_ball:
            if row.game_interruption_before in ("goal_for", "goal_against"):
                yield from _unlogged_goal(row, event, stoppage, teams)
            if (row.start_type or "").endswith("interception"):
                yield event._replace(type="interception", start=start)
            if row.carry:
                lost = row.end_type == "possession_loss"
                result = "fail" if lost else "success"
                yield event._replace(type="dribble", result=result, start=start, end=end)
        elif ends:
            yield event


def _release(row: _Row, event: Event, reception: Point | None, target: Point | None) -> Event:
    event = event._replace(
        bodypart="head" if row.is_header else "other" if row.hand_pass else "foot"
    )
    if row.game_interruption_after == "goal_against":
        return event._replace(type="bad_touch", result="owngoal")
    if row.end_type == "shot" or row.game_interruption_after == "goal_for":
        scored = row.game_interruption_after == "goal_for"
        goal = (spadl.LENGTH_M, spadl.WIDTH_M / 2) if scored else None
        return event._replace(type="shot", result="success" if scored else "fail", end=goal)
    if row.end_type == "pass":
        wide = event.start and event.start[0] > 75 and abs(event.start[1] - 34) > 20.16
        results = {"successful": "success", "offside": "offside"}
        return event._replace(
            type="cross" if wide and into_box(target) else "pass",
            result=results.get(row.pass_outcome or "", "fail"),
            end=reception,
            ends_at_next=reception is None,
            recipient=ident(row.player_targeted_id),
        )
    if row.end_type == "clearance":
        return event._replace(type="clearance")
    lost = row.end_type == "possession_loss" and not row.carry
    return event._replace(type="bad_touch" if lost else None, result="fail")


def _unlogged_goal(
    row: _Row, kick_off: Event, stoppage: tuple[str | None, str | None], teams: tuple[str, str]
) -> Iterator[Event]:
    """A goal straight from a restart shows only in the kick-off after it."""
    if not (stoppage[1] or "").startswith(("goal_for", "goal_against")):
        theirs = row.game_interruption_before == "goal_against"
        scorer = teams[kick_off.team == teams[0]] if theirs else kick_off.team
        kind = "shot_penalty" if (stoppage[1] or "").startswith("penalty") else "shot"
        yield kick_off._replace(team=scorer, player=None, type=kind, end=(spadl.LENGTH_M, 34))
