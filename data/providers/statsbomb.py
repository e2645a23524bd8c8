"""StatsBomb's events, line-ups and 360 frames: as in its open data, or as loose files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
from msgspec import Struct

from pitchmamba.data.build import build_match, checked_positions, with_positions
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Cut, Feed, Reading, Source
from pitchmamba.data.files import File, read_json
from pitchmamba.data.finding.kinds import Kind
from pitchmamba.data.finding.shelf import Shelf, game_id_of
from pitchmamba.data.match import PLAYERS, TIMED_CHANGES, Match, MatchInfo, from_rows
from pitchmamba.data.providers import statsbomb_actions as rules
from pitchmamba.data.providers.facts import Id, ident, stated_score, two_teams
from pitchmamba.data.providers.statsbomb_events import EVENTS, Event, event_table, squads
from pitchmamba.data.providers.statsbomb_frames import Frame, frame_tables, shot_frames
from pitchmamba.data.table_files import kickoff


@dataclass(frozen=True)
class Listing:
    """What a list of matches says of one."""

    game_id: str
    home_team_id: str | None = None
    kickoff: str | None = None
    competition: str | None = None
    score: tuple[int, int] | None = None
    #: Whether every event, and not only shots, is placed to a tenth of a yard.
    fine_grid: bool | None = None
    simulated: bool = False


class _Facts(Struct):
    home_team_id: Id | None = None
    competition_name: str | None = None
    xy_fidelity_version: int | None = None


class _Listed(Struct):
    match_id: Id
    home_team: _Facts
    match_date: str
    kick_off: str | None = None
    home_score: int | None = None
    away_score: int | None = None
    competition: _Facts | None = None
    metadata: _Facts | None = None
    simulated: bool = False


class _Player(Struct):
    player_id: Id
    player_name: str
    player_nickname: str | None = None
    jersey_number: int | None = None


class _LineUp(Struct):
    team_id: Id
    lineup: list[_Player]


def find(shelf: Shelf) -> Iterator[Source]:
    files, lists = shelf.take(Kind.STATSBOMB_EVENTS), shelf.take(Kind.STATSBOMB_MATCHES)
    asked = {listing.game_id: (listing, each) for each in lists for listing in _listings(each)}
    if lists and not files:  # the user has named the matches, whose events lie nearby
        files = [f for f in shelf.nearby(Kind.STATSBOMB_EVENTS) if game_id_of(f) in asked]
        shelf.used.update(files)
    spare = shelf.nearby(Kind.STATSBOMB_MATCHES) if files and not lists else []
    listed = asked | {
        listing.game_id: (listing, each) for each in spare for listing in _listings(each)
    }
    for file in files:
        listing, origin = listed.get(game_id_of(file), (Listing(game_id_of(file)), file))
        shelf.used.add(origin)
        partners = (shelf.partner(file, k) for k in (Kind.STATSBOMB_LINE_UPS, Kind.STATSBOMB_360))
        yield Reading(read, (file, *partners), {"listing": listing})
    shelf.without_events += sorted(asked.keys() - set(map(game_id_of, files)))


def _listings(file: Any) -> Iterator[Listing]:
    for match in read_json(file, list[_Listed], "StatsBomb matches"):
        version = (match.metadata or _Facts()).xy_fidelity_version
        yield Listing(
            str(ident(match.match_id)),
            ident(match.home_team.home_team_id),
            kickoff(f"{match.match_date} {match.kick_off or ''}".strip(), file),
            (match.competition or _Facts()).competition_name,
            stated_score(match.home_score, match.away_score),
            None if version is None else version > 1,
            match.simulated,
        )


def read(
    file: File, line_ups: File | None, three_sixty: File | None, listing: Listing
) -> Iterator[Feed]:
    events = read_json(file, list[Event], "StatsBomb events")
    names = [
        (
            ident(team.team_id),
            ident(p.player_id),
            p.player_nickname or p.player_name,
            None,
            None,
            p.jersey_number,
        )
        for team in (read_json(line_ups, list[_LineUp], "StatsBomb line-ups") if line_ups else ())
        for p in team.lineup
    ]
    frames: list[Frame] = []
    doubts = []
    try:
        frames = read_json(three_sixty, list[Frame], "360 frames") if three_sixty else []
    except PitchMambaError as error:
        cause = str(error).removeprefix(f"{three_sixty}: ").rstrip(".")
        doubts.append(
            f"used without frames, since {three_sixty and three_sixty.name} is broken: {cause}"
        )
    feed = statsbomb_feed(listing, str(file), events, names, frames)
    broken = {f"broken 360 file {three_sixty and three_sixty.name} ignored": len(doubts)}
    yield replace(feed, info=feed.info.counting(broken, doubts))


def statsbomb_feed(
    listing: Listing,
    origin: str,
    events: list[Event],
    names: Sequence[tuple[Any, ...]] = (),
    frames: Sequence[Frame] = (),
) -> "StatsBombFeed":
    events = sorted(events, key=lambda event: event.index)
    teams = {str(ident(event.team.id)): event.team.name or "" for event in events}
    info = MatchInfo(
        "simulated" if listing.simulated else "statsbomb",
        listing.game_id,
        *two_teams(listing.home_team_id, *teams),
        origin,
        team_names=teams,
        kickoff=listing.kickoff,
        competition=listing.competition,
        simulated=listing.simulated,
        stated_score=listing.score,
    )
    players = squads(events)
    listed = {row[:2]: row for row in names}
    return StatsBombFeed(
        info,
        event_table(events),
        [each for row in players for each in (listed.get(row[:2], row), row)],
        {frame.event_uuid: frame for frame in frames},
        {e.id: e.shot.freeze_frame for e in events if e.shot and e.shot.freeze_frame},
        listing.fine_grid,
    )


@dataclass(frozen=True)
class StatsBombFeed:
    info: MatchInfo
    events: pl.DataFrame
    players: list[tuple[Any, ...]]
    #: By the id of their event.
    frames: dict[str, Frame]
    shots: dict[str, Any]
    fine_grid: bool | None

    def cut(self, at: Cut) -> "StatsBombFeed":
        last = self.events["id"].to_list().index(at.original_event_id)
        event = self.events.row(last, named=True)
        event = event if at.ended else rules.falsified(event)
        events = pl.concat([self.events[:last], pl.DataFrame([event], EVENTS)])
        frames = {key: self.frames[key] for key in events["id"] if key in self.frames}
        return replace(
            self, info=replace(self.info, stated_score=None), events=events, frames=frames
        )

    def convert(self) -> Match | None:
        events = self.events.filter(pl.col("id").is_first_distinct())
        if events.is_empty():
            return None
        fine_grid, unsure = self._grid(events)
        actions, unplaced = rules.to_actions(events, fine_grid)
        actions = actions.with_columns(derived=pl.col("original_event_id").is_in(unsure))
        repairs = {
            "repeated event dropped": self.events.height - events.height,
            "action without a start point dropped": unplaced,
        }
        unused = events.filter(~pl.col("id").is_in(actions["original_event_id"].implode()))["kind"]
        leaves = (pl.col("kind") == "Substitution") | pl.col("card").is_in(rules.DISMISSALS)
        changes = events.filter(leaves)["team", "player", "other", "period", "seconds"]
        match = build_match(
            replace(
                self.info.counting(repairs),
                unused=dict(Counter(unused.fill_null("other").str.to_lowercase())),
            ),
            actions,
            from_rows(self.players, PLAYERS),
            from_rows(changes.rows(), TIMED_CHANGES),
        )
        if match and self.shots:
            seen = shot_frames(match.actions, self.shots)
            match = replace(match, shot_frames=checked_positions(match, seen))
        if match and self.frames:
            match = with_positions(match, *frame_tables(match.actions, self.frames))
            if not match.info.frames and match.info.actions > 50:
                doubt = "none of its 360 frames is for one of its actions"
                match = replace(match, info=match.info.counting({}, [doubt]))
        return match

    def _grid(self, events: pl.DataFrame) -> tuple[bool, list[str]]:
        """Whether places have decimals, and the first events, which came before that had shown."""
        if self.fine_grid is not None:
            return self.fine_grid, []
        first = events.drop_nulls("x").filter(~pl.col("kind").is_in(["Shot", "Goal Keeper"]))[:30]
        points = first.select("x", "y", "end_x", "end_y").to_numpy()
        shown = (points % 1 != 0).any(1)
        return bool(shown.any()), first["id"][: shown.argmax() + 1].to_list() if shown.any() else []
