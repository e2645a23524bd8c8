"""SPADL tables as socceraction's users keep them, with the tables that go beside them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from pitchmamba.data import spadl
from pitchmamba.data.build import build_match
from pitchmamba.data.errors import PitchMambaError
from pitchmamba.data.feed import Cut, Feed, Frame, Item, Reading, Source, falsified
from pitchmamba.data.files import File, read_json
from pitchmamba.data.finding.kinds import Kind, kind_of_table
from pitchmamba.data.finding.shelf import Shelf
from pitchmamba.data.match import (
    NO_PROVIDER,
    PLAYERS,
    TIMED_CHANGES,
    Match,
    MatchInfo,
    from_rows,
)
from pitchmamba.data.providers import spadl_checks as checks
from pitchmamba.data.providers import spadl_line_ups as line_ups
from pitchmamba.data.providers.facts import stated_score, two_teams
from pitchmamba.data.providers.spadl_line_ups import Row
from pitchmamba.data.sense import direction
from pitchmamba.data.table_files import ARROW, PARQUET, TEXT, ids, kickoff, read_table, read_tables

_BESIDE = (Kind.GAMES, Kind.TEAMS, Kind.PLAYERS, Kind.LINE_UPS)
_DRIBBLE = spadl.TYPES.index("dribble")
_OPTA = ("opta", "statsperform", "whoscored")
#: How far a table's other matches settle the layout of one that has only just begun.
_OTHER_MATCHES = 3.0


def find(shelf: Shelf) -> Iterator[Source]:
    # An earlier prediction table is read only when it is named.
    named = [
        item
        for item in shelf.asked_for(Kind.OUTPUT)
        if item.place in shelf.given or item in shelf.given
    ]
    shelf.used.update(named)
    for table in shelf.take(Kind.ACTIONS) + named:
        beside = [item for kind in _BESIDE for item in shelf.nearest(table, kind)]
        yield Reading(read, (table, *beside), several=True)


def explain(item: Item) -> None:
    """Raise what is wrong with something that the user named, if it can be taken for a table."""
    if isinstance(item, File) and item.suffix == ".json":
        read_json(item)
    elif isinstance(item, Frame) or item.suffix in TEXT + PARQUET + ARROW:
        checks.typed(read_table(item), "", str(item))


def read(item: Item, *beside: Item) -> Iterator[Feed]:
    origin, own = str(item), read_tables(item)
    # socceraction's stores may hold other tables of actions, such as the atomic ones.
    parts = {name: t for name, t in own.items() if kind_of_table(t.columns) == Kind.ACTIONS}
    parts = {name: t for name, t in parts.items() if name.startswith("actions")} or parts or own
    if not any(part.height for part in parts.values()):
        raise PitchMambaError(f"{origin}: holds no actions.")
    rows = pl.concat(
        [
            checks.typed(t, name.removeprefix("actions/game_"), origin)
            for name, t in parts.items()
            if t.height
        ],
        how="diagonal_relaxed",
    )
    others = [(item, own[name]) for name in own.keys() - parts.keys()]
    tables = _Beside(others + [(each, t) for each in beside for t in read_tables(each).values()])
    games = [checks.in_order(game, origin) for game in rows.partition_by("game_id")]
    sheets = [
        tables.games.get(game["game_id"][0], {})
        | {key: value for key, value in game.row(0, named=True).items() if value is not None}
        for game, _ in games
    ]
    dates = {facts.get("game_date") for facts in sheets}
    longest = sorted(range(len(games)), key=lambda number: -games[number][0].height)[:3]
    layouts = {
        n: direction.signs_of_one_map(
            games[n][0], sheets[n].get("home_team_id") or sheets[n]["team_id"]
        ).sum()
        for n in longest
    }
    for number, ((game, repairs), facts) in enumerate(zip(games, sheets, strict=True)):
        facts["game_date"] = kickoff(facts.get("game_date"), origin, dates)
        prior = np.clip(
            sum(v for n, v in layouts.items() if n != number), -_OTHER_MATCHES, _OTHER_MATCHES
        )
        yield _feed(game, facts, tables, repairs, origin, float(prior))


class _Beside:
    """The tables of games, teams, players and line-ups, by id."""

    def __init__(self, tables: list[tuple[Item, pl.DataFrame]]):
        self.games: dict[str, Row] = {}
        self.teams: dict[str, Row] = {}
        self.players: dict[str, Row] = {}
        self.line_ups: defaultdict[str | None, list[Row]] = defaultdict(list)
        keyed = {
            Kind.GAMES: ("game_id", self.games),
            Kind.TEAMS: ("team_id", self.teams),
            Kind.PLAYERS: ("player_id", self.players),
        }
        for origin, table in tables:
            kind = kind_of_table(table.columns)
            if kind == Kind.LINE_UPS:
                if "team_id" not in table.columns:
                    raise PitchMambaError(f"{origin}: the line-ups lack team_id.")
                for row in line_ups.line_up_rows(table, origin):
                    self.line_ups[row.get("game_id")].append(row)
            elif kind in keyed:
                key, known = keyed[kind]
                columns = [ids(table, c, origin) for c in table.columns if c.endswith("_id")]
                known |= {row[key]: row for row in table.with_columns(columns).to_dicts()}


@dataclass(frozen=True)
class TableFeed:
    info: MatchInfo
    #: In order, as the table has them: in its direction of play, and with any inserted dribbles.
    rows: pl.DataFrame
    players: list[tuple[Any, ...]]
    line_up: list[Row]
    knows_home: bool
    #: Above 0 if the table's other matches have both teams on one map.
    prior: float
    whole: bool = True

    def convert(self) -> Match | None:
        rows = self.rows.filter(~self._inserted())
        if rows.is_empty():
            return None
        actions, one_map = direction.from_either_layout(rows, self.info.home_team_id, self.prior)
        if self.whole:
            self._check_layout(rows, one_map)
        # Wyscout's "no point" survives conversion as one of two corners.
        no_point = pl.any_horizontal(
            ((pl.col("end_x") - x).abs() + (pl.col("end_y") - y).abs() < 1e-6)
            for x, y in ((0, spadl.WIDTH_M), (spadl.LENGTH_M, 0))
        ) & pl.col("type_id").is_in(spadl.PASSES + spadl.SHOTS)
        repairs = {
            "inserted dribble dropped": self.rows.height - actions.height,
            "end point that stands for 'no point' masked": actions.filter(no_point).height,
            "match with home_team_id found already flipped": self.knows_home and one_map < 0,
        }
        actions = actions.with_columns(
            pl.when(~no_point).then(pl.col("end_x", "end_y")),
            result_late=spadl.is_type("interception") & (self.info.provider in _OPTA),
        )
        lasted = actions.group_by("period_id").agg(pl.col("time_seconds").max()).sort("period_id")
        changes = line_ups.sheet_changes(
            self.line_up, [round(s / 60) for s in lasted["time_seconds"]]
        )
        sheets = from_rows(self.players, PLAYERS), from_rows(changes, TIMED_CHANGES)
        return build_match(self.info.counting(repairs), actions, *sheets)

    def _check_layout(self, rows: pl.DataFrame, one_map: float) -> None:
        where = f"{self.info.origin}, match {self.info.game_id}"
        if (rows["team_id"] == self.info.home_team_id).all():
            return
        if not self.knows_home and one_map > -direction.CLEAR_HANDOVER:
            cause = (
                "the teams play towards opposite ends"
                if one_map > 1
                else "too few actions show the direction of play"
            )
            raise PitchMambaError(
                f"{where}: {cause}, and home_team_id is missing. Add that column, or a games table "
                "beside the file."
            )
        if -direction.CLEAR_HANDOVER < one_map < 0:
            raise PitchMambaError(
                f"{where}: too few actions show whether the away team plays right to left, as "
                "home_team_id implies, or is already flipped. Give more of the match."
            )

    def cut(self, at: Cut) -> "TableFeed":
        placed = self.rows["start_x"].is_not_null() & self.rows["start_y"].is_not_null()
        last = (placed & ~self._inserted()).arg_true()[at.action_id]
        row = self.rows[last : last + 1]
        kept = (
            at.ended
            or row["result_id"][0] == spadl.OWNGOAL
            or row["type_id"][0] == spadl.KEEPER_SAVE
        )
        rows = pl.concat([self.rows[:last], row if kept else falsified(row)])
        return replace(self, info=replace(self.info, stated_score=None), rows=rows, whole=False)

    def _inserted(self) -> pl.Series:
        """The dribbles that socceraction builds from the following action. Opta logs none itself."""
        rows, dribble = self.rows, pl.col("type_id") == _DRIBBLE
        if self.info.provider in _OPTA:
            return rows.select(dribble).to_series()
        if "original_event_id" in rows.columns and rows["original_event_id"].count():
            return rows.select(dribble & pl.col("original_event_id").is_null()).to_series()
        time, team = pl.col("time_seconds"), pl.col("team_id")
        midway = (time - (time.shift(1) + time.shift(-1)) / 2).abs() < 0.011
        joins = pl.all_horizontal(
            team == team.shift(1),
            pl.col("player_id").eq_missing(pl.col("player_id").shift(-1)),
            *((pl.col(f"start_{a}") - pl.col(f"end_{a}").shift(1)).abs() < 0.02 for a in "xy"),
        )
        return rows.select((dribble & midway & joins).fill_null(False)).to_series()


def _feed(
    game: pl.DataFrame,
    facts: Row,
    tables: _Beside,
    repairs: dict[str, int],
    origin: str,
    prior: float,
) -> TableFeed:
    game_id, home = facts["game_id"], facts.get("home_team_id")
    acting = game["team_id"].unique(maintain_order=True).to_list()
    sides = list(dict.fromkeys(filter(None, [home, *acting, facts.get("away_team_id")])))
    if len(sides) > 2:
        raise PitchMambaError(
            f"{origin}, match {game_id}: teams {', '.join(sides[:4])} are named, expected two."
        )

    def own_names(kind: str) -> dict[str, str]:
        pair = f"{kind}_id", f"{kind}_name"
        return (
            dict(game.select(pair).drop_nulls().unique().rows()) if pair[1] in game.columns else {}
        )

    team_names = {t: tables.teams.get(t, {}).get("team_name") for t in sides} | own_names("team")
    line_up = [
        row for row in tables.line_ups[game_id] or tables.line_ups[None] if row["team_id"] in sides
    ]
    actors = game.select("team_id", "player_id").unique(maintain_order=True).to_dicts()
    names = own_names("player")
    people = [
        tables.players.get(row["player_id"], {}) | {k: v for k, v in row.items() if v is not None}
        for row in line_up + actors
    ]
    players = [
        (
            row["team_id"],
            row.get("player_id"),
            names.get(row.get("player_id", "")) or line_ups.name_of(row),
            line_ups.role_of(row),
            row.get("starter"),
            line_ups.shirt_of(row),
        )
        for row in people
    ]
    provider = str(facts.get("provider", NO_PROVIDER)).lower()
    goals = [facts.get(f"{side}_score") for side in ("home", "away")]
    info = MatchInfo(
        provider,
        game_id,
        *two_teams(*sides),
        origin,
        team_names={team: str(name) for team, name in team_names.items() if name},
        kickoff=facts["game_date"],
        competition=facts.get("competition_id") and str(facts["competition_id"]),
        simulated=provider == "simulated",
        table="" if "provider" in facts else origin,
        stated_score=stated_score(*goals) if home else None,
    )
    numbered = "action_id" in game.columns and not game["action_id"].has_nulls()
    rows = game.select(
        *(column for column in checks.KEPT if column in game.columns),
        given_id=pl.col("action_id").cast(pl.Int64) if numbered else pl.lit(None, pl.Int64),
    )
    return TableFeed(info.counting(repairs), rows, players, line_up, home is not None, prior)
